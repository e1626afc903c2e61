"""Translate between OpenAI's chat format, which the rest of tryouts speaks, and Ollama's own."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from ..records import Json, Message
from .faults import reported
from .stream import Stream, as_count, unreadable

_TOP_LEVEL = {"model", "stream", "tools", "think", "format", "keep_alive", "logprobs", "top_logprobs", "raw"}
_NO_COUNTERPART = {"stream_options", "tool_choice", "parallel_tool_calls", "store", "user"}
_RENAMED = {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty"}
_MOST_REPEATS = 30  # Ollama then drops the reply, and ends the stream without a word


def native_body(body: Json) -> Json:
    """A field that Ollama has no place for at the top is one of its `options`, such as top_k or num_thread."""
    fields = {name: value for name, value in body.items() if name not in _NO_COUNTERPART}
    native: Json = {"messages": _messages(fields.pop("messages"))}
    if (thinking := _object(fields.pop("chat_template_kwargs", None)).get("enable_thinking")) is not None:
        native["think"] = thinking
    if effort := fields.pop("reasoning_effort", None):
        native["think"] = effort != "none" and effort
    if (shape := _object(fields.pop("response_format", None))) and shape.get("type") != "text":
        native["format"] = _object(shape.get("json_schema")).get("schema") or "json"
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    options = _object(fields.pop("options", None))
    options = {_RENAMED.get(name, name): value for name, value in fields.items() if name not in _TOP_LEVEL} | options
    return native | {name: value for name, value in fields.items() if name in _TOP_LEVEL} | {"options": options}


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _messages(messages: Sequence[Message | Json]) -> list[Json]:
    native: list[Json] = []
    tool_names: dict[str | None, str] = {}
    for each in messages:
        message = msgspec.structs.asdict(each) if isinstance(each, Message) else each
        content, calls = message.get("content") or "", message.get("tool_calls") or ()
        parts = [{"text": content}] if isinstance(content, str) else content
        urls = [url if isinstance(url := part.get("image_url") or "", str) else url.get("url", "") for part in parts]
        tool_names |= {call.get("id"): call.get("function", {}).get("name") for call in calls}
        fields = {
            "thinking": message.get("reasoning_content") or message.get("reasoning"),
            "images": [url.rpartition("base64,")[2] for url in urls if url],
            "tool_calls": [_tool_call(call) for call in calls],
            "tool_call_id": message.get("tool_call_id"),
            "tool_name": message.get("role") == "tool" and tool_names.get(message.get("tool_call_id")),
        }
        native.append(
            {
                "role": "system" if message.get("role") == "developer" else message.get("role"),
                "content": "\n".join(str(part["text"]) for part in parts if "text" in part),
            }
            | {name: value for name, value in fields.items() if value}
        )
    return native


def _tool_call(call: Json) -> Json:
    function = call.get("function", {})
    arguments = function.get("arguments") or {}
    if not isinstance(arguments, dict):
        try:
            arguments = msgspec.json.decode(arguments, type=Json)
        except (ValueError, TypeError, RecursionError):  # Ollama takes only an object, and the history must go on
            arguments = {"arguments": arguments}
    return {"id": call.get("id") or "", "function": {"name": function.get("name"), "arguments": arguments}}


_Nanoseconds = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Function(msgspec.Struct):
    name: str = ""
    arguments: Json | None = None


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str = ""


class _Message(msgspec.Struct, gc=False):
    content: str = ""
    thinking: str = ""
    tool_calls: list[_ToolCall] | None = None


class _Event(msgspec.Struct, gc=False):
    model: str | None = None
    message: _Message | None = None  # from /api/chat
    response: str = ""  # these two from /api/generate
    thinking: str = ""
    done: bool = False
    done_reason: str = "stop"
    error: str | Json | None = None
    prompt_eval_count: Any = None
    prompt_eval_duration: _Nanoseconds = 0
    eval_count: Any = None
    eval_duration: _Nanoseconds = 0
    load_duration: _Nanoseconds = 0


_decode = msgspec.json.Decoder(_Event).decode


class OllamaStream(Stream):
    """One JSON object a line."""

    def __init__(self) -> None:
        super().__init__()
        self._latest = deque[str](maxlen=_MOST_REPEATS)

    @property
    def complete(self) -> bool:
        """A loop that Ollama cut short is the model's doing, and would come again on every retry."""
        return super().complete or (len(self._latest) == _MOST_REPEATS and len(set(self._latest)) == 1)

    def read_line(self, line: bytes, now_s: float) -> None:
        if line.strip():
            self.read_event(line, now_s)

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        try:
            event = _decode(payload)
        except (ValueError, RecursionError) as error:
            raise unreadable(payload, error) from None
        if event.error:
            raise reported(event.error)
        message = event.message or _Message(event.response, event.thinking)
        for call in message.tool_calls or ():
            id = call.id or f"call{len(self.tool_calls)}"
            self.add_tool_call(call.function.name, id, call.function.arguments or {})
        self.add(message.content, message.thinking, now_s, bool(message.tool_calls))
        self._latest.append((message.content or message.thinking).strip())
        self.model = event.model or self.model
        if event.done:
            self.ended = True
            self.finish_reason = "tool_calls" if self.tool_calls and event.done_reason == "stop" else event.done_reason
            self.prompt_tokens, self.output_tokens = as_count(event.prompt_eval_count), as_count(event.eval_count)
            # Under llama-server's names. It has no `prompt_n`, since Ollama's count includes what was cached.
            # Its `eval_duration` leaves out sampling, so its own decode rate is above what any client gets.
            self.server_timings = {
                "load_ms": event.load_duration / 1e6,
                "prompt_ms": event.prompt_eval_duration / 1e6,
                "predicted_n": event.eval_count,
                "predicted_ms": event.eval_duration / 1e6,
            }
