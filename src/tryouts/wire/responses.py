"""OpenAI's Responses format: read a request, and a response that was saved whole or as its events.

Fields that only Chat Completions has a place for, such as `tool_choice`, go into `Settings.extra` in its spelling.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from ..records import Image, Json, Message, Reply, Request, Settings, Text
from ..records.conversation import Part, UnknownPart, message_of
from .chat_completions import function_tool, named_tool, read_tool_call, schema_format, unknown_fields

_ROLES: Json = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_STATUSES: dict[Any, Any] = {None: "completed", "completed": "completed", "failed": "error"}
# Fields that say how OpenAI's servers deliver, keep or bill a response. Other unknown fields are passed on.
_HOSTING_FIELDS = {"model", "stream", "stream_options", "store", "include", "metadata", "client_metadata", "user"}
_HOSTING_FIELDS |= {"background", "service_tier", "safety_identifier", "truncation", "context_management"}
_HOSTING_FIELDS |= {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "max_tool_calls"}
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _Request(msgspec.Struct):
    input: str | list[Json]
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    text: Json | None = None
    reasoning: Json | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None


def read_request(fields: Json) -> Request:
    """Read a request, but not what `previous_response_id` stands for. Tools that OpenAI's servers run are left out.

    Raises ValueError if it is not a valid request.
    """
    known = msgspec.convert(fields, _Request)
    system = [Message("system", known.instructions)] if known.instructions else []
    items = [{"role": "user", "content": known.input}] if isinstance(known.input, str) else known.input
    choice, shape = known.tool_choice, (known.text or {}).get("format")
    if isinstance(choice, dict):
        choice = named_tool(_full_name(choice)) if "name" in choice else choice.get("mode")
    extra = {name: value for name, value in unknown_fields(fields, _Request).items() if name not in _HOSTING_FIELDS}
    extra |= {
        "reasoning_effort": (known.reasoning or {}).get("effort"),
        "tool_choice": choice,
        "parallel_tool_calls": known.parallel_tool_calls,
        "response_format": schema_format(shape) if shape and "schema" in shape else shape,
    }
    return Request(
        messages=[*system, *_messages(items)],
        max_tokens=max(0, known.max_output_tokens or 0),
        settings=Settings(temperature=known.temperature, top_p=known.top_p, extra=extra),
        tools=[_as_function(name, tool) for name, tool in client_tools(known.tools or ()).items()],
    )


def client_tools(tools: Iterable[Json]) -> dict[str, Json]:
    """Return the tools that the client runs, by the name that the model is given. A namespace is spread out."""
    spread: list[Json] = []
    for tool in tools:
        is_group = tool.get("type") == "namespace"
        spread += [inner | {"namespace": tool["name"]} for inner in tool["tools"]] if is_group else [tool]
    return {_full_name(tool): tool for tool in spread if tool.get("type") in ("function", "custom")}


def _full_name(fields: Json) -> str:
    return "__".join(filter(None, (fields.get("namespace"), fields["name"])))


def _as_function(name: str, tool: Json) -> Json:
    """A custom tool takes free text, which no chat template knows. It becomes a function with one argument."""
    if tool["type"] == "function":
        return function_tool(tool | {"name": name}, tool.get("parameters"))
    grammar = (tool.get("format") or {}).get("definition")
    description = "\n\n".join(filter(None, (tool.get("description"), grammar and f"Grammar of `input`:\n{grammar}")))
    return function_tool({"name": name, "description": description}, _FREE_TEXT)


def read_response(fields: Json) -> Reply:
    """Read a whole response. It is `skipped` if it holds what only OpenAI's servers can make, such as a search."""
    is_hosted = any(message.attachments for message in _messages(fields["output"]))
    return Reply(status="skipped") if is_hosted else read_written(fields)


def read_written(fields: Json) -> Reply:
    """Read what the model wrote in a whole response, and pass over any tools that the server ran itself."""
    status, output = _STATUSES.get(fields.get("status"), "cut_off"), _messages(fields["output"])
    last = output[-1] if output else Message("assistant", "")
    return Reply(last.text, last.reasoning, last.tool_calls, status)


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
    """Turn items into messages. The items of one reply come in a row, and become one message."""
    rows = groupby(filter(None, map(_message, items)), lambda message: message.role)
    return [message for role, row in rows for message in ([_joined([*row])] if role == "assistant" else row)]


def _message(item: Json) -> Message | None:
    match item:
        case {"type": "reasoning"}:
            thought = "".join(part["text"] for part in item.get("content") or ())
            return Message("assistant", "", reasoning=thought) if thought else None
        case {"type": "function_call" | "custom_tool_call"}:
            arguments = {"input": item["input"]} if "input" in item else item["arguments"] or "{}"
            return message_of("assistant", [], [read_tool_call(_full_name(item), arguments, item.get("call_id"))])
        case {"type": "function_call_output" | "custom_tool_call_output", "call_id": id, "output": output}:
            return message_of("tool", _parts(output), tool_call_id=msgspec.convert(id, str | None))
        case {"role": role, "content": content}:
            return message_of(_ROLES[role], _parts(content))
    return message_of("assistant", [UnknownPart(item)])


def _joined(pieces: Sequence[Message]) -> Message:
    parts = [part for piece in pieces for part in piece.parts if part != Text("")]
    reply = message_of("assistant", parts, [call for piece in pieces for call in piece.tool_calls])
    return replace(reply, reasoning="".join(piece.reasoning for piece in pieces))


def _parts(content: str | list[Json]) -> list[Part]:
    return [Text(content)] if isinstance(content, str) else list(map(_part, content))


def _part(fields: Json) -> Part:
    match fields:
        case {"text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"type": "input_image", "image_url": str(url)}:
            return Image(url)
    return UnknownPart(fields)
