"""Apps that are written with the providers' own packages get through `record` what they get without it."""

import json

import anthropic
import openai
from scripted import Scripted, stream

import tryouts

ASKED = [{"role": "user", "content": "Where is order A7?"}]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
USE = {"type": "tool_use", "id": "use1", "name": "find", "input": {"order": "A7"}}
MESSAGE = {"id": "1", "type": "message", "role": "assistant", "model": "big", "usage": {"output_tokens": 1}}


def anthropic_stream():
    pieces = ({"type": "input_json_delta", "partial_json": piece} for piece in ('{"order"', ': "A7"}'))
    events = [
        {"type": "message_start", "message": MESSAGE | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": USE | {"input": {}}},
        *({"type": "content_block_delta", "index": 0, "delta": piece} for piece in pieces),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


class BothApis(Scripted):
    """Streams a tool call, and answers the tool's result whole."""

    async def _handle(self, http):
        is_streamed = (await http.json()).get("stream")
        if http.path == "/v1/messages":
            events, whole = anthropic_stream(), MESSAGE | {"content": [{"type": "text", "text": "Shipped"}]}
        else:
            events = stream(tool_calls=[("find", {"order": "A7"})])
            whole = {"choices": [{"message": {"role": "assistant", "content": "Shipped"}, "finish_reason": "stop"}]}
        return await self._send(http, events if is_streamed else (200, whole))


def openai_app(base_url):
    client = openai.OpenAI(base_url=base_url, api_key="sk-SECRET-1", max_retries=0)
    given = {"model": "big", "tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]}
    chunks = client.chat.completions.create(messages=ASKED, stream=True, **given)
    [call] = (call for chunk in chunks for choice in chunk.choices for call in choice.delta.tool_calls or ())
    turns = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call.id, "content": "sent"}]
    reply = client.chat.completions.create(messages=ASKED + turns, **given).choices[0].message
    return json.loads(call.function.arguments), reply.content


def anthropic_app(base_url):
    client = anthropic.Anthropic(base_url=base_url.removesuffix("/v1"), api_key="sk-SECRET-2", max_retries=0)
    given = {"model": "big", "max_tokens": 99, "system": "Help.", "tools": [{"name": "find", "input_schema": SCHEMA}]}
    with client.messages.stream(messages=ASKED, **given) as events:
        [use] = events.get_final_message().content
    result = {"type": "tool_result", "tool_use_id": use.id, "content": "sent"}
    turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return use.input, client.messages.create(messages=ASKED + turns, **given).content[0].text


def test_tools_and_streams_of_both_packages_pass_and_make_a_task(request, tmp_path):
    request.addfinalizer((server := BothApis()).stop)
    with tryouts.record(server.url, "log.jsonl") as base_url:
        assert openai_app(base_url) == anthropic_app(base_url) == ({"order": "A7"}, "Shipped")

    log = (tmp_path / "log.jsonl").read_text()
    assert (len(log.splitlines()), "SECRET" in log) == (4, False)
    references = [case.reference.answer_and_calls for case in tryouts.Catalog().load("log.jsonl").cases]
    assert sorted(text.replace(" ", "") for text in references) == ["Shipped"] * 2 + ['find({"order":"A7"})'] * 2
