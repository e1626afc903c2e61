"""The providers' own packages, checking every field, use any candidate through the gateway in each API."""

import asyncio
import json
import urllib.error
import urllib.request

import anthropic
import openai
import pytest
from hypothesis import given, strategies as st
from scripted import event, llama_props, stream

from tryouts.gateway.agent import AgentGateway
from tryouts.gateway.loopback import listen
from tryouts.gateway.recorder import Recorder
from tryouts.gateway.server import Gateway
from tryouts.machine.slots import Demand
from tryouts.models.candidates import resolve
from tryouts.records import Reply, Settings, ToolCall
from tryouts.wire.messages_client import MessagesStream
from tryouts.wire.messages_responder import MessagesResponder
from tryouts.wire.responses_client import ResponsesStream
from tryouts.wire.responses_responder import ResponsesResponder

ASKED = [{"role": "user", "content": "Where is order A7?"}]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
USAGE = {"prompt_tokens": 30, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 20}}
CALLS = [("find", {"order": "A7"}), ("find", {"order": "B2"})]
THINKING = {"type": "enabled", "budget_tokens": 1024}
OVERFLOW = (400, {"error": {"message": "the request exceeds the available context size", "code": 400}})
PIXEL = "iVBORw0KGgo="


def through(source, app, gateway=lambda model: Gateway(model, "local")):
    """What `app` returns when it is given the gateway's address."""

    async def serve():
        async with resolve([source])[0].open(Demand()) as model:
            model.max_tries = 2
            with listen(0) as listener:
                async with gateway(model).serving(listener):
                    return await asyncio.to_thread(app, f"http://127.0.0.1:{listener.getsockname()[1]}")

    return asyncio.run(serve())


def with_openai(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, _strict_response_validation=True)


def with_anthropic(url):
    return anthropic.Anthropic(base_url=url, api_key="none", max_retries=0, _strict_response_validation=True)


def respond(url, streamed=True, **fields):
    api, fields = with_openai(url).responses, {"model": "any", "input": ASKED} | fields
    if not streamed:
        return api.create(**fields)
    with api.stream(**fields) as events:
        seen = list(events)
    assert [each.sequence_number for each in seen] == list(range(len(seen)))
    return seen[-1].response


def message(url, streamed=True, **fields):
    api, fields = with_anthropic(url).messages, {"model": "any", "max_tokens": 2000, "messages": ASKED} | fields
    if not streamed:
        return api.create(**fields)
    with api.stream(**fields) as events:
        return events.get_final_message()


def calls_then_answers(request):
    if request["messages"][-1]["role"] == "tool":
        return stream("Both shipped.", usage=USAGE)
    return stream("Let me look.", reasoning="Use find.", tool_calls=CALLS, usage=USAGE)


def assert_second_turn(request):
    _, _, said, *results = request["messages"]
    assert request["messages"][:2] == [{"role": "system", "content": "Be brief."}, *ASKED]
    assert (said["content"], said["reasoning_content"]) == ("Let me look.", "Use find.")
    assert [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in said["tool_calls"]] == CALLS
    assert results == [{"role": "tool", "content": "sent", "tool_call_id": f"call{n}"} for n in (0, 1)]
    assert request["tools"] == [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]


@pytest.mark.parametrize("streamed", [True, False])
def test_a_turn_with_tools_and_reasoning_in_responses(scripted, streamed):
    def app(url):
        fields = {"instructions": "Be brief.", "tools": [{"type": "function", "name": "find", "parameters": SCHEMA}]}
        first = respond(url, streamed, **fields)
        calls = [item.call_id for item in first.output if item.type == "function_call"]
        results = [{"type": "function_call_output", "call_id": id, "output": "sent"} for id in calls]
        return first, respond(url, streamed, input=[*ASKED, *first.output, *results], **fields)

    first, second = through((server := scripted(calls_then_answers)).url, app)

    assert [item.type for item in first.output] == ["reasoning", "message", "function_call", "function_call"]
    assert (second.output_text, second.status, second.model) == ("Both shipped.", "completed", "local")
    assert (first.usage.input_tokens, first.usage.input_tokens_details.cached_tokens) == (30, 20)
    assert_second_turn(server.requests[1])


@pytest.mark.parametrize("streamed", [True, False])
def test_a_turn_with_tools_and_reasoning_in_messages(scripted, streamed):
    def app(url):
        fields = {"system": "Be brief.", "tools": [{"name": "find", "input_schema": SCHEMA}], "thinking": THINKING}
        first = message(url, streamed, **fields)
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": "sent"} for use in first.content[2:]]
        turns = [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
        return first, message(url, streamed, messages=ASKED + turns, **fields)

    first, second = through((server := scripted(calls_then_answers, routes=llama_props())).url, app)

    assert [block.type for block in first.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert (first.stop_reason, second.stop_reason, second.content[0].text) == ("tool_use", "end_turn", "Both shipped.")
    assert (first.usage.input_tokens, first.usage.cache_read_input_tokens, first.usage.output_tokens) == (10, 20, 9)
    assert_second_turn(server.requests[1])
    assert server.requests[1]["chat_template_kwargs"] == {"enable_thinking": True}
    assert server.requests[1]["thinking_budget_tokens"] == 1024


def test_a_tool_call_in_messages_never_has_the_id_of_an_earlier_one(scripted):
    def app(url):
        turns, ids = [*ASKED], []
        for _ in range(3):
            uses = message(url, messages=turns).content
            results = [{"type": "tool_result", "tool_use_id": use.id, "content": "sent"} for use in uses]
            turns += [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
            ids += [use.id for use in uses]
        return ids

    assert len(set(through(scripted(stream(tool_calls=CALLS)).url, app))) == 6


@pytest.mark.parametrize("streamed", [True, False])
def test_a_client_that_did_not_ask_for_thinking_finds_the_text_first(scripted, streamed):
    reply = through(scripted(stream("Sent.", reasoning="Hm.")).url, lambda url: message(url, streamed))

    assert [block.text for block in reply.content] == ["Sent."]


def test_what_a_request_sets_arrives_and_what_only_a_host_knows_does_not(scripted):
    own = {"chat_template_kwargs": {"enable_thinking": False}, "min_p": 0.1, "temperature": 0.25}
    shape = {"type": "json_schema", "schema": SCHEMA}

    def app(url):
        hosted = {"store": False, "prompt_cache_key": "k", "tools": [{"type": "web_search"}], "tool_choice": "auto"}
        text = {"format": shape | {"name": "reply"}}
        respond(url, False, max_output_tokens=77, reasoning={"effort": "low"}, text=text, extra_body=own, **hosted)
        output = {"effort": "low", "format": shape}
        message(url, False, max_tokens=77, output_config=output, metadata={"user_id": "u"}, extra_body=own)

    through((server := scripted("{}")).url, app)

    expected = own | {"max_tokens": 77, "reasoning_effort": "low", "messages": ASKED, "model": "scripted"}
    expected["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}
    assert [{k: v for k, v in each.items() if "stream" not in k} for each in server.requests] == [expected] * 2


def test_images_arrive(scripted):
    url = f"data:image/png;base64,{PIXEL}"
    source = {"type": "base64", "media_type": "image/png", "data": PIXEL}

    def app(base):
        respond(base, input=[{"role": "user", "content": [{"type": "input_image", "image_url": url}]}])
        message(base, messages=[{"role": "user", "content": [{"type": "image", "source": source}]}])

    through((server := scripted()).url, app)

    sent = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    assert [each["messages"] for each in server.requests] == [sent, sent]


def test_an_agents_many_system_messages_become_a_chat_that_strict_templates_take(scripted):
    def app(url):
        turns = zip(("developer", "user", "developer", "user"), "bcde", strict=True)
        respond(url, instructions="a", input=[{"role": role, "content": text} for role, text in turns])
        system = ["x-anthropic-billing-header: cc_version=2.1; cch=a5145;", "a\n\nb"]
        turns = zip(("user", "system", "user"), "cde", strict=True)
        said = [{"role": role, "content": text} for role, text in turns]
        message(url, system=[{"type": "text", "text": text} for text in system], messages=said)

    through((server := scripted()).url, app)

    sent = [{"role": "system", "content": "a\n\nb"}, {"role": "user", "content": "c\n\nd\n\ne"}]
    assert [each["messages"] for each in server.requests] == [sent, sent]


def test_custom_tools_and_namespaces_come_back_as_they_were_offered(scripted):
    group = {"type": "namespace", "name": "shop", "description": "", "tools": [{"type": "function", "name": "find"}]}
    tools = [{"type": "custom", "name": "patch"}, group]
    calls = [("patch", {"input": "+a\n"}), ("shop__find", {"order": "A7"})]

    def app(url):
        first = respond(url, tools=tools)
        result = {"type": "custom_tool_call_output", "call_id": "call0", "output": "done"}
        respond(url, tools=tools, input=[*ASKED, *first.output, result])
        return first.output

    patch, find = through((server := scripted(stream(tool_calls=calls))).url, app)

    assert (patch.type, patch.input, find.namespace, find.name) == ("custom_tool_call", "+a\n", "shop", "find")
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["patch", "shop__find"]
    _, said, result = server.requests[1]["messages"]
    assert [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in said["tool_calls"]] == calls
    assert result == {"role": "tool", "content": "done", "tool_call_id": "call0"}


def test_a_reply_that_is_cut_off_inside_a_call_says_so(scripted):
    server = scripted(stream(tool_calls=[("find", '{"order": "A')], finish="length"))

    response, reply = through(server.url, lambda url: (respond(url), message(url)))

    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (reply.stop_reason, reply.content[0].input) == ("max_tokens", {"invalid_json": '{"order": "A'})


def test_a_filtered_reply_says_so(scripted):
    server = scripted(stream("So", finish="content_filter"))

    response, reply = through(server.url, lambda url: (respond(url), message(url)))

    assert (response.incomplete_details.reason, reply.stop_reason) == ("content_filter", "refusal")


def test_a_full_context_is_told_in_the_words_on_which_agents_compact(scripted):
    def app(url):
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
            message(url)
        with pytest.raises(openai.BadRequestError, check=lambda error: error.code == "context_length_exceeded"):
            respond(url, False)
        return post(f"{url}/v1/responses", {"input": "Hi", "stream": True})

    status, text = through(scripted(OVERFLOW).url, app)

    last = json.loads(text.rpartition("data: ")[2])
    assert (status, last["type"]) == (200, "response.failed")
    assert last["response"]["error"]["code"] == "context_length_exceeded"


def test_a_stream_whose_retry_differs_raises_in_both_packages(scripted):
    server = scripted(lambda _: [event({"content": "One "})] if len(server.requests) % 2 else "Two")

    def app(url):
        for ask, error in ((respond, openai.APIError), (message, anthropic.APIError)):
            with pytest.raises(error, match="middle of this reply"):
                ask(url)

    through(server.url, app)


def post(url, body):
    try:
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_what_cannot_be_passed_on_is_refused_by_name_at_any_spelling_of_the_path(scripted):
    document = {"type": "document", "source": {"type": "base64", "data": ""}}
    refused = [
        ("/v1/responses", {"input": "Hi", "previous_response_id": "resp_1"}, "whole conversation"),
        ("/responses", {"input": [{"type": "item_reference", "id": "1"}]}, "item_reference"),
        ("/v1//responses", {"input": [{"role": "king", "content": "Hi"}]}, "king"),
        ("/v1/v1/messages?beta=true", {"messages": [{"role": "user", "content": [document]}]}, "document"),
        ("/v1/messages", {"messages": []}, "no message"),
    ]

    answers = through((server := scripted()).url, lambda url: [post(url + path, body) for path, body, _ in refused])

    assert [(status, words in text) for (status, text), (*_, words) in zip(answers, refused, strict=True)] == [
        (400, True)
    ] * len(refused)
    assert not server.requests


def test_an_agent_is_metered_and_held_to_the_candidates_settings_in_each_api(scripted):
    recorders = []

    def gateway(model):
        recorders.append(Recorder(model, Settings(temperature=0), seed=5))
        return AgentGateway(recorders[0], "local", live=False)

    def app(url):
        unsafe = {"temperature": 1, "lora": [{"id": 0}]}
        return respond(url, extra_body=unsafe).output_text, message(url, thinking=THINKING, extra_body=unsafe)

    text, reply = through((server := scripted(stream("It has shipped.", usage=USAGE))).url, app, gateway)

    assert text == reply.content[0].text == "It has shipped."
    assert [exchange.reply.call.output_tokens for exchange in recorders[0].exchanges] == [9, 9]
    assert [(each["temperature"], each["seed"]) for each in server.requests] == [(0, 5), (0, 6)]
    assert not any(each.keys() & {"lora", "chat_template_kwargs"} for each in server.requests)


def counts(url, **fields):
    counted = with_openai(url).responses.input_tokens.count(model="any", input=ASKED)
    other = with_anthropic(url).messages.count_tokens(model="any", messages=ASKED, **fields)
    return counted.input_tokens, other.input_tokens


def test_tokens_are_estimated_without_a_call_where_the_server_cannot_count(scripted):
    tools = [{"name": "find", "description": "word " * 100, "input_schema": SCHEMA}]

    bare, with_tools = through((server := scripted()).url, lambda url: counts(url, tools=tools))

    assert bare == 4 and 125 < with_tools < 200 and not server.requests


def test_a_real_server_counts_what_it_then_reads(small_model):
    def app(url):
        return counts(url), respond(url, max_output_tokens=4).usage, message(url, max_tokens=4).usage

    counted, first, second = through(str(small_model), app)

    assert {*counted, second.input_tokens + second.cache_read_input_tokens} == {first.input_tokens}


WORDS = st.sampled_from(
    [
        "type",
        "role",
        "content",
        "text",
        "name",
        "input",
        "arguments",
        "call_id",
        "output",
        "tools",
        "tool_choice",
        "format",
        "schema",
        "source",
        "user",
        "system",
        "assistant",
        "function",
        "function_call",
        "custom",
        "namespace",
        "tool_use",
        "tool_result",
        "thinking",
        "reasoning",
        "image",
        "messages",
        "model",
        "custom_tool_call",
        "function_call_output",
        "tool_use_id",
        "budget_tokens",
        "input_schema",
    ]
)
VALUES = st.recursive(
    WORDS | st.none() | st.integers(0, 2), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner)
)


@given(st.dictionaries(WORDS, VALUES), st.lists(st.dictionaries(WORDS, VALUES), max_size=3))
def test_any_json_is_a_request_or_a_value_error(fields, turns):
    for api, field in ((ResponsesResponder, "input"), (MessagesResponder, "messages")):
        try:
            request = api("local").decode({field: ASKED + turns} | fields).request
        except ValueError:
            continue
        assert request.messages and all(isinstance(each.text_and_calls, str) for each in request.messages)


@given(st.lists(st.text()), st.lists(st.dictionaries(st.text(), st.text()), max_size=2))
def test_a_stream_in_any_pieces_reads_back_as_its_reply(pieces, arguments):
    calls = tuple(ToolCall("f", json.dumps(each), f"call{n}") for n, each in enumerate(arguments))
    reply = Reply("".join(pieces), tool_calls=calls)
    for api, reader in ((MessagesResponder, MessagesStream()), (ResponsesResponder, ResponsesStream())):
        responder = api("local")
        data = b"".join([*(responder.token_events(text, None) for text in pieces), responder.last_events(reply)])
        reader.feed(data, 0)
        again = reader.reply(0)
        assert (again.text, [json.loads(call.arguments) for call in again.tool_calls]) == (reply.text, arguments)
