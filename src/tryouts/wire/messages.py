"""Anthropic's Messages format: read a request.

Fields that only Chat Completions has a place for, such as `tool_choice`, go into `Settings.extra` in its spelling.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from ..records import Image, Json, Message, Request, Settings, Text
from ..records.conversation import Part, UnknownPart, message_of
from ..util.nesting import decode_object
from .chat_completions import function_tool, named_tool, read_tool_call, schema_format, unknown_fields

_OWN_BLOCKS = {"tool_use", "tool_result", "image", "document", "thinking", "redacted_thinking"}
TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
# Fields that say how Anthropic's servers deliver, keep or bill a response. Other unknown fields are passed on.
_HOSTING_FIELDS = {"model", "stream", "metadata", "service_tier", "speed", "inference_geo", "cache_control"}
_HOSTING_FIELDS |= {"context_management", "container", "mcp_servers", "diagnostics"}
# Claude Code sends this as its first system block. It is new in each request, so no prompt cache would ever hit.
_BILLING_HEADER = "x-anthropic-billing-header:"


class _Turn(msgspec.Struct):
    role: str
    content: str | list[Json] | None = None


class _Request(msgspec.Struct):
    messages: list[_Turn]
    system: str | list[Json] | None = None
    tools: list[Json] | None = None
    tool_choice: Json | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    thinking: Json | None = None
    stop_sequences: list[str] | None = None
    output_config: Json | None = None
    output_format: Json | None = None  # its name while it was a beta


def is_request(fields: Json) -> bool:
    """Return whether a request has anything that Chat Completions lacks. If not, both formats read it alike."""
    if any("tool_calls" in turn or turn.get("role") == "tool" for turn in fields["messages"]):
        return False
    blocks = (
        block for turn in fields["messages"] if isinstance(turn.get("content"), list) for block in turn["content"]
    )
    return (
        any(map(fields.get, ("system", "stop_sequences", "output_config", "output_format")))
        or any("input_schema" in tool for tool in fields.get("tools") or ())
        or any(block.get("type") in _OWN_BLOCKS for block in blocks)
    )


def read_request(fields: Json) -> Request:
    """Read a request. Tools that only Anthropic's servers define are left out. Raises ValueError if invalid."""
    known = msgspec.convert(fields, _Request)
    parts = [part for part in _parts(known.system or None) if not _is_billing_header(part)]
    system, thinking = [message_of("system", parts)] if parts else [], known.thinking or {}
    choice, shape = known.tool_choice or {}, (known.output_config or {}).get("format") or known.output_format
    extra = {name: value for name, value in unknown_fields(fields, _Request).items() if name not in _HOSTING_FIELDS}
    extra |= {
        "reasoning_effort": (known.output_config or {}).get("effort"),
        "tool_choice": named_tool(choice["name"]) if "name" in choice else TOOL_CHOICES.get(choice.get("type", "")),
        "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
        "stop": known.stop_sequences,
        "response_format": shape and schema_format(shape),
    }
    return Request(
        messages=[*system, *(message for turn in known.messages for message in _messages(turn))],
        max_tokens=max(0, known.max_tokens or 0),
        settings=Settings(
            temperature=known.temperature,
            top_p=known.top_p,
            thinking=thinking.get("type") != "disabled" if thinking else None,
            reasoning_budget=msgspec.convert(thinking.get("budget_tokens"), int | None),
            extra=extra,
        ),
        tools=[function_tool(tool, tool["input_schema"]) for tool in known.tools or () if "input_schema" in tool],
    )


def _is_billing_header(part: Part) -> bool:
    return isinstance(part, Text) and part.text.startswith(_BILLING_HEADER) and "\n" not in part.text.strip()


def tool_input(arguments: str) -> Json:
    """Return a call's arguments as the object that this API demands. Bad JSON is wrapped for the agent to reject."""
    with suppress(ValueError):
        return decode_object(arguments or "{}")
    return {"invalid_json": arguments}


def _messages(turn: _Turn) -> Iterator[Message]:
    """Yield a turn's messages. Each result of a tool is one, and comes before what the user says in the same turn."""
    if turn.role not in ("user", "assistant", "system"):
        raise ValueError(f"a message has the role {turn.role!r}")
    role: Any = turn.role
    blocks = turn.content if isinstance(turn.content, list) else []
    parts, calls, results = _parts(turn.content), [], 0
    for block in blocks:
        if block.get("type") == "tool_result":
            results += 1
            call_id = msgspec.convert(block["tool_use_id"], str | None)
            yield message_of("tool", _parts(block.get("content")), tool_call_id=call_id)
        elif block.get("type") == "tool_use":
            calls.append(read_tool_call(block["name"], block["input"], block.get("id")))
    if role == "assistant" and not any(isinstance(part, Image | UnknownPart) for part in parts):
        parts = [Text("".join(part.text for part in parts if isinstance(part, Text)))]  # citations split a sentence
    if parts or not results:
        thought = "".join(block.get("thinking", "") for block in blocks if block.get("type") == "thinking")
        yield replace(message_of(role, parts, calls), reasoning=thought)


def _parts(content: str | list[Json] | None) -> list[Part]:
    parts: list[Part] = []
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content or ():
        match block:
            case {"type": "text", "text": text} | {"type": "document", "source": {"type": "text", "data": text}}:
                parts.append(Text(msgspec.convert(text, str)))
            case {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
                parts.append(Image(f"data:{kind};base64,{data}"))
            case {"type": "image", "source": {"type": "url", "url": str(url)}}:
                parts.append(Image(url))
            case {"type": "tool_reference", "tool_name": name}:  # what a client's own search for tools has found
                parts.append(Text(f"The tool {name} can now be called."))
            case {"type": "tool_use" | "tool_result" | "thinking" | "redacted_thinking"}:
                pass
            case _:
                parts.append(UnknownPart(block))
    return parts
