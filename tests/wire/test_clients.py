"""Candidates that are asked in the Responses and Messages APIs. Our own gateway, which reads both, stands in front."""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, strategies as st
from mutations import mutated
from scripted import stream

from tryouts.gateway.loopback import listen
from tryouts.gateway.server import Gateway
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.records import Candidate, Image, Message, Reply, Request, Settings, Text, ToolCall
from tryouts.wire import messages_client, responses_client
from tryouts.wire.faults import Fault
from tryouts.wire.messages_client import MessagesStream
from tryouts.wire.messages_responder import MessagesResponder
from tryouts.wire.responses_client import ResponsesStream
from tryouts.wire.responses_responder import ResponsesResponder

APIS = pytest.mark.parametrize("api", ["openai-responses", "anthropic-messages"])
TOOL = {"type": "function", "function": {"name": "find", "description": "Finds.", "parameters": {"type": "object"}}}
CALLS = (ToolCall("find", '{"order":"A7"}', "c1"), ToolCall("find", "{}", "c2"))
CONVERSATION = [
    Message("system", "Be brief."),
    Message("user", (Text("Where is this?"), Image("data:image/png;base64,iVBORw0KGgo="))),
    Message("assistant", "Let me look.", tool_calls=CALLS),
    Message("tool", "sent", tool_call_id="c1"),
    Message("tool", "lost", tool_call_id="c2"),
    Message("user", "Again."),
]


def ask(server, api, monkeypatch, request):
    """Return the reply of the Pi provider that speaks `api`, and the headers that it was sent."""
    headers = {}

    async def note_headers(http, _):
        headers.update(http.headers)

    async def through_gateway():
        async with resolve([server.url])[0].open(Demand()) as model:
            (gateway := Gateway(model, "m")).app.on_response_prepare.append(note_headers)
            with listen(0) as listener:
                provider = {"baseUrl": f"http://127.0.0.1:{listener.getsockname()[1]}", "api": api, "apiKey": "k-123"}
                Path("models.json").write_text(json.dumps({"providers": {"home": provider}}))
                async with gateway.serving(listener), resolve(["pi:home/m"])[0].open(Demand()) as client:
                    return await client.chat(request)

    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(Path.cwd()))
    return asyncio.run(through_gateway()), headers


@APIS
@pytest.mark.parametrize("is_streamed", [True, False])
def test_a_pi_provider_gets_the_request_that_a_chat_would_and_gives_its_reply(scripted, monkeypatch, api, is_streamed):
    usage = {"prompt_tokens": 30, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 20}}
    server = scripted(stream("One more look.", reasoning="Hm.", tool_calls=[("find", {"id": 7})], usage=usage))
    extra = {"tool_choice": {"type": "function", "function": {"name": "find"}}, "parallel_tool_calls": False}
    settings = Settings(temperature=0.5, stream=is_streamed, thinking=True, extra=extra | {"stop": ["END"]})
    request = Request(messages=CONVERSATION, max_tokens=99, settings=settings, tools=[TOOL], response_schema={"a": 1})

    reply, headers = ask(server, api, monkeypatch, request)

    direct = resolve([server.url])[0]

    async def chat_body():
        async with direct.connect() as connected:
            return json.loads(json.dumps(connected.encode(request)))

    same = ("messages", "tools", "max_tokens", "temperature", "response_format", *settings.extra)
    expected = asyncio.run(chat_body())
    assert {name: server.requests[0][name] for name in same} == {name: expected[name] for name in same}
    assert (reply.status, reply.text, reply.reasoning) == ("completed", "One more look.", "Hm.")
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [("find", {"id": 7})]
    assert (reply.call.prompt_tokens, reply.call.cached_tokens, reply.call.output_tokens) == (30, 20, 9)
    assert (reply.call.first_token_s is not None) == is_streamed
    assert headers.get("x-api-key") == ("k-123" if api == "anthropic-messages" else None)


@APIS
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (stream("So", finish="length"), "cut_off"),
        ((400, {"error": {"message": "the request exceeds the available context size"}}), "context_overflow"),
        ((400, {"error": {"message": "no"}}), "error"),
    ],
)
def test_a_reply_ends_as_it_would_in_a_chat(scripted, monkeypatch, api, answer, status):
    request = Request(messages=[Message("user", "Hi")], max_tokens=99)

    assert ask(scripted(answer), api, monkeypatch, request)[0].status == status


@pytest.mark.parametrize(("room", "status", "last_cap"), [(30, "completed", 24), (0, "context_overflow", 1)])
def test_an_api_that_demands_an_output_cap_gets_one_that_fits(scripted, room, status, last_cap):
    caps = []

    def messages(request):
        caps.append(request["max_tokens"])
        if caps[-1] > room and request["messages"][-1]["content"] != "Say hello.":
            text = f"input length and `max_tokens` exceed context limit: {200_000 - room} + {caps[-1]} > 200000"
            return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": text}}
        return {"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}

    async def chat():
        url = scripted(routes={"/v1/messages": messages}).url
        async with resolve([Candidate(source=url, backend="anthropic-messages")])[0].open(Demand()) as model:
            return await model.chat(Request(messages=[Message("user", "Hi")], max_tokens=99))

    assert (asyncio.run(chat()).status, caps[-1]) == (status, last_cap)


@given(st.data(), st.sampled_from([(MessagesResponder, MessagesStream), (ResponsesResponder, ResponsesStream)]))
def test_a_damaged_stream_gives_a_reply_or_a_fault(data, api):
    responder, reader = api[0]("m"), api[1]()
    sent = responder.token_events("Hi", "Hm") + responder.last_events(Reply("Hi", tool_calls=CALLS))
    events = data.draw(mutated([json.loads(line[6:]) for line in sent.split(b"\n") if line.startswith(b"data: ")]))
    try:
        reader.feed("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), 0)
    except Fault:
        return
    assert isinstance(Message("assistant", (reply := reader.reply(0)).text, "", reply.tool_calls).text_and_calls, str)


@pytest.mark.parametrize(("status", "finish_reason"), [("completed", "tool_calls"), ("incomplete", "length")])
def test_a_reply_is_read_although_the_server_ran_a_tool_of_its_own(status, finish_reason):
    output = [
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "42"}]},
        {"type": "function_call", "name": "find", "arguments": "{}", "call_id": "c2"},
    ]
    reader = ResponsesStream()

    reader.read_event(json.dumps({"status": status, "output": output}).encode(), None)

    reply = reader.reply(0)
    assert (reply.text, reply.tool_calls, reply.call.finish_reason) == ("42", CALLS[1:], finish_reason)


@pytest.mark.parametrize(
    ("encode", "responder"),
    [(messages_client.encode_request, MessagesResponder), (responses_client.encode_request, ResponsesResponder)],
)
@pytest.mark.parametrize("odd", [None, -1, [], {"a": 1}])
def test_a_field_of_the_wrong_type_is_refused_or_else_can_be_stored(encode, responder, odd):
    fields = json.loads(json.dumps(encode(Request(messages=CONVERSATION, max_tokens=99, tools=[TOOL]), "m", {})))
    for damaged in each_value_replaced(fields, odd):
        try:
            request = responder("m").decode(damaged).request
        except ValueError:
            continue
        assert msgspec.json.decode(msgspec.json.encode(request.messages), type=list[Message]) == request.messages
        assert request.max_tokens >= 0


def each_value_replaced(document, odd):
    """Yield copies of a JSON value, each with `odd` in another place."""
    if isinstance(document, dict):
        for key, value in document.items():
            yield from (document | {key: other} for other in (odd, *each_value_replaced(value, odd)))
    elif isinstance(document, list):
        for n, value in enumerate(document):
            yield from ([*document[:n], other, *document[n + 1 :]] for other in (odd, *each_value_replaced(value, odd)))
