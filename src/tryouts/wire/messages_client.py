"""A client's side of Anthropic's Messages format: write a request, and read the response."""

from collections.abc import Sequence
from itertools import groupby

from ..records import Image, Json, Message, Request, Text
from ..records.conversation import Part
from .chat_completions import request_fields
from .event_stream import EventStream
from .faults import classify_error
from .messages import TOOL_CHOICES, tool_input
from .stream import PartialToolCall, as_count

_FINISH_REASONS = {"tool_use": "tool_calls", "refusal": "content_filter"}
_FINISH_REASONS |= dict.fromkeys(("max_tokens", "model_context_window_exceeded", "pause_turn"), "length")


def encode_request(request: Request, model: str, runtime_fields: Json) -> Json:
    """Return a request's body. Reasoning is not sent back, since the API takes only what it has signed."""
    match fields := request_fields(request, model, runtime_fields):
        case {"thinking": {"budget_tokens": int(budget)}, "max_tokens": int(cap)} if budget >= cap:
            del fields["thinking"]  # the API refuses a budget that is not below the output cap
    config = {"effort": fields.pop("reasoning_effort", None), "format": _format(fields.pop("response_format", None))}
    choice, stop = _tool_choice(fields.pop("tool_choice", None)), fields.pop("stop", None)
    if fields.pop("parallel_tool_calls", None) is False and choice != {"type": "none"}:
        choice = {"type": "auto"} | choice | {"disable_parallel_tool_use": True}
    translated = {
        "system": "\n\n".join(message.text for message in request.messages if message.role == "system"),
        "tools": list(map(_tool, fields.pop("tools", ()))),
        "tool_choice": choice,
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "output_config": {name: value for name, value in config.items() if value},
    }
    given = {name: value for name, value in translated.items() if value}
    return {"messages": _turns(request.messages)} | given | fields


def _format(shape: object) -> Json | None:
    match shape:
        case {"json_schema": {"schema": schema}}:
            return {"type": "json_schema", "schema": schema}
    return None


def _tool(tool: Json) -> Json:
    match tool:
        case {"function": dict(function)}:
            named = {key: value for key, value in function.items() if key != "parameters"}
            return named | {"input_schema": function.get("parameters") or {"type": "object"}}
    return tool


def _tool_choice(choice: object) -> Json:
    match choice:
        case {"function": {"name": name}}:
            return {"type": "tool", "name": name}
        case dict():
            return choice
    return next(({"type": kind} for kind, in_chat in TOOL_CHOICES.items() if in_chat == choice), {})


def _turns(messages: Sequence[Message]) -> list[Json]:
    """Return turns that alternate between the user, who also gives the results of tools, and the assistant."""
    spoken = (message for message in messages if message.role != "system" and _blocks(message))
    turns = groupby(spoken, lambda message: "assistant" if message.role == "assistant" else "user")
    return [{"role": role, "content": [block for one in turn for block in _blocks(one)]} for role, turn in turns]


def _blocks(message: Message) -> list[Json]:
    blocks = [_block(part) for part in message.parts if not isinstance(part, Text) or part.text]
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": tool_input(call.arguments)}
        for call in message.tool_calls
    ]


def _block(part: Part) -> Json:
    if isinstance(part, Image) and part.url.startswith("data:"):
        kind, _, data = part.url.removeprefix("data:").partition(";base64,")
        return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
    if isinstance(part, Image):
        return {"type": "image", "source": {"type": "url", "url": part.url}}
    return {"type": "text", "text": part.text} if isinstance(part, Text) else part.extra


class MessagesStream(EventStream):
    def __init__(self) -> None:
        super().__init__()
        self.is_hosted = False  # it holds what only Anthropic's servers can make, such as a search
        self._open_calls: dict[int, PartialToolCall] = {}  # by the index of their block
        self._counts: dict[str, int] = {}

    def read_fields(self, event: Json, now_s: float | None) -> None:
        match event:
            case {"type": "error"}:
                raise classify_error(event.get("error") or event)
            case {"type": "message_start", "message": dict(message)}:
                self._read_totals(message)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                self._read_block(index, block, now_s)
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                self._read_block(index, delta, now_s)
            case {"type": "message_delta", "delta": dict(delta)}:
                self._read_totals(delta | {"usage": event.get("usage")})
            case {"content": str(text)}:
                self.read_fields(event | {"content": [{"type": "text", "text": text}]}, now_s)
            case {"content": list(blocks)}:
                for index, block in enumerate(blocks):
                    self._read_block(index, block, now_s)
                self._read_totals(event | {"stop_reason": event.get("stop_reason") or "end_turn"})

    def _read_block(self, index: int, block: Json, now_s: float | None) -> None:
        """Read a whole block, its start, or a piece of it."""
        match block:
            case {"text": str(text)}:
                self.add_tokens(text, None, now_s)
            case {"thinking": str(thought)}:
                self.add_tokens(None, thought, now_s)
            case {"type": "tool_use", "name": str(name)}:
                call = self._open_calls[index] = self.start_tool_call()
                self.extend_tool_call(call, name, str(block.get("id", "")), block.get("input") or "")
                self.add_tokens(None, None, now_s, of_tool=True)
            case {"partial_json": str(piece)} if index in self._open_calls:
                self.extend_tool_call(self._open_calls[index], "", "", piece)
                self.add_tokens(None, None, now_s, of_tool=bool(piece))
            case {"type": str(kind)} if kind != "redacted_thinking" and not kind.endswith("_delta"):
                self.is_hosted = True

    def _read_totals(self, fields: Json) -> None:
        if isinstance(model := fields.get("model"), str):
            self.model = model
        for name in ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"):
            if (count := as_count((fields.get("usage") or {}).get(name))) is not None:
                self._counts[name] = count
        if reason := fields.get("stop_reason"):
            self.finish_reason, self.has_end_marker = _FINISH_REASONS.get(reason, "stop"), True
            self.output_tokens = self._counts.pop("output_tokens", None)
            self.prompt_tokens = sum(self._counts.values()) or None
            self.cached_tokens = self._counts.get("cache_read_input_tokens")
            for call in self.tool_calls:
                if not any(call.arguments):
                    call.arguments.append("{}")
