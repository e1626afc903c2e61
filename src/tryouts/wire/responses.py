"""OpenAI's Responses format: read a request, and a response that was saved whole or as its events.

Fields that only Chat Completions has a place for, such as `tool_choice`, go into `Settings.extra` in its spelling.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from ..records import Image, Json, Message, Reply, Request, Settings, Text, ToolCall
from ..records.conversation import Part, UnknownPart, message_of
from .chat_completions import function_tool, named_tool, schema_format
from .stream import arguments_text

_ROLES: Json = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_STATUSES: dict[Any, Any] = {None: "completed", "completed": "completed", "failed": "error"}


class _Request(msgspec.Struct):
    input: str | list[Json]
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    text: Json | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None


def read_request(fields: Json) -> Request:
    """Read a request, but not what `previous_response_id` stands for. Tools that OpenAI's servers run are left out.

    Raises ValueError if it is none.
    """
    known = msgspec.convert(fields, _Request)
    system = [Message("system", known.instructions)] if known.instructions else []
    items = [{"role": "user", "content": known.input}] if isinstance(known.input, str) else known.input
    choice, shape = known.tool_choice, (known.text or {}).get("format")
    if isinstance(choice, dict):
        choice = named_tool(choice["name"]) if choice.get("type") == "function" else choice.get("mode")
    extra = {
        "tool_choice": choice,
        "parallel_tool_calls": known.parallel_tool_calls,
        "response_format": schema_format(shape) if shape and "schema" in shape else shape,
    }
    return Request(
        messages=[*system, *_messages(items)],
        max_tokens=known.max_output_tokens or 0,
        settings=Settings(temperature=known.temperature, top_p=known.top_p, extra=extra),
        tools=[function_tool(t, t.get("parameters")) for t in known.tools or () if t.get("type") == "function"],
    )


def read_response(fields: Json) -> Reply:
    """Read a whole response. It is `skipped` if it holds what only OpenAI's servers can make, such as a search."""
    status, output = _STATUSES.get(fields.get("status"), "cut_off"), _messages(fields["output"])
    if any(message.attachments for message in output):
        return Reply(status="skipped")
    return Reply(output[-1].text, tool_calls=output[-1].tool_calls, status=status) if output else Reply(status=status)


def final_response(events: Iterable[Json]) -> Json:
    """Return the whole response, which a stream repeats in the event that ends it."""
    response: Json = {"status": "incomplete", "output": []}
    items = []
    for event in events:
        response = event.get("response") or response
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
    return response | {"output": response.get("output") or items}


def _messages(items: Iterable[Json]) -> list[Message]:
    """Turn items into messages. The text and the calls of one reply are items in a row, and become one message."""
    messages: list[Message] = []
    for item in items:
        match item:
            case {"type": "reasoning"}:
                continue
            case {"type": "function_call", "name": name, "arguments": arguments}:
                call = ToolCall(name, arguments_text(arguments or "{}"), item.get("call_id", ""))
                message = message_of("assistant", [], [call])
            case {"type": "function_call_output", "call_id": id, "output": output}:
                message = message_of("tool", _parts(output), tool_call_id=id)
            case {"role": role, "content": content}:
                message = message_of(_ROLES[role], _parts(content))
            case _:
                message = message_of("assistant", [UnknownPart(item)])
        if message.role == "assistant" and messages and messages[-1].role == "assistant":
            earlier = messages.pop()
            parts = [part for part in (*earlier.parts, *message.parts) if part != Text("")]
            message = message_of("assistant", parts, (*earlier.tool_calls, *message.tool_calls))
        messages.append(message)
    return messages


def _parts(content: str | list[Json]) -> list[Part]:
    return [Text(content)] if isinstance(content, str) else list(map(_part, content))


def _part(fields: Json) -> Part:
    match fields:
        case {"text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"type": "input_image", "image_url": str(url)}:
            return Image(url)
    return UnknownPart(fields)
