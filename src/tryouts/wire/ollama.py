"""Ollama's own chat format: `encode_request` writes a request, and `OllamaStream` reads the response."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from ..records import Image, Json, Message, Request, ToolCall
from ..util.nesting import decode_object
from . import chat_completions
from .faults import classify_error
from .stream import ReplyStream, as_count, unreadable

_TOP_LEVEL = {"model", "stream", "tools", "think", "format", "keep_alive", "logprobs", "top_logprobs", "raw"}
_NO_COUNTERPART = {"messages", "stream_options", "tool_choice", "parallel_tool_calls", "store", "user"}
_RENAMED = {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty"}
_MAX_REPEATS = 30  # after so many equal tokens in a row, Ollama ends the stream without an error or an end marker


def encode_request(request: Request, model: str, runtime_fields: Json) -> Json:
    """Return a request's body for /api/chat.

    Users and agents spell extra fields as Chat Completions does, so those are translated. A field that has no place
    at the top level, such as top_k or num_thread, goes into `options`.
    """
    standard = chat_completions.encode_request(msgspec.structs.replace(request, messages=()), model, runtime_fields)
    fields = {name: value for name, value in standard.items() if name not in _NO_COUNTERPART}
    body: Json = {"messages": _encode_messages(request.messages)}
    if (thinking := _as_object(fields.pop("chat_template_kwargs", None)).get("enable_thinking")) is not None:
        body["think"] = thinking
    if effort := fields.pop("reasoning_effort", None):
        body["think"] = False if effort == "none" else effort
    if (shape := _as_object(fields.pop("response_format", None))) and shape.get("type") != "text":
        body["format"] = _as_object(shape.get("json_schema")).get("schema") or "json"
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    options = _as_object(fields.pop("options", None))
    options = {_RENAMED.get(name, name): value for name, value in fields.items() if name not in _TOP_LEVEL} | options
    return body | {name: value for name, value in fields.items() if name in _TOP_LEVEL} | {"options": options}


def as_generate_request(body: Json) -> Json:
    """Rewrite a body for /api/generate if it holds a single question. That route takes no history and no tools."""
    if "tools" in body or [message["role"] for message in body["messages"]] not in (["user"], ["system", "user"]):
        return body
    *system, question = body.pop("messages")
    fields = {"system": system and system[0]["content"], "images": question.get("images")}
    return body | {"prompt": question["content"]} | {name: value for name, value in fields.items() if value}


def _as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _encode_messages(messages: Sequence[Message]) -> list[Json]:
    encoded: list[Json] = []
    tool_names: dict[str | None, str] = {}  # by call id
    for message in messages:
        tool_names |= {call.id: call.name for call in message.tool_calls}
        optional = {
            "thinking": message.reasoning,
            "images": [part.url.rpartition("base64,")[2] for part in message.attachments if isinstance(part, Image)],
            "tool_calls": list(map(_encode_tool_call, message.tool_calls)),
            "tool_call_id": message.tool_call_id,
            "tool_name": message.role == "tool" and tool_names.get(message.tool_call_id),
        }
        given = {name: value for name, value in optional.items() if value}
        encoded.append({"role": message.role, "content": message.text} | given | (message.extra or {}))
    return encoded


def _encode_tool_call(call: ToolCall) -> Json:
    try:
        arguments = decode_object(call.arguments or "{}")
    except ValueError:  # Ollama takes only an object, and the conversation must go on
        arguments = {"arguments": call.arguments}
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments}}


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


class OllamaStream(ReplyStream):
    """Reads a response that has one JSON object on each line."""

    def __init__(self) -> None:
        super().__init__()
        self._latest = deque[str](maxlen=_MAX_REPEATS)

    @property
    def is_complete(self) -> bool:
        """A reply that Ollama ended for repeating itself counts as complete: the model would do the same on a retry."""
        return super().is_complete or (len(self._latest) == _MAX_REPEATS and len(set(self._latest)) == 1)

    def read_line(self, line: bytes, now_s: float) -> None:
        if line.strip():
            self.read_event(line, now_s)

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        try:
            event = _decode(payload)
        except (ValueError, RecursionError) as error:
            raise unreadable(payload, error) from None
        if event.error:
            raise classify_error(event.error)
        message = event.message or _Message(event.response, event.thinking)
        for call in message.tool_calls or ():
            id = call.id or f"call{len(self.tool_calls)}"
            self.extend_tool_call(self.start_tool_call(), call.function.name, id, call.function.arguments or {})
        self.add_tokens(message.content, message.thinking, now_s, bool(message.tool_calls))
        self._latest.append((message.content or message.thinking).strip())
        self.model = event.model or self.model
        if event.done:
            self.has_end_marker = True
            self.finish_reason = "tool_calls" if self.tool_calls and event.done_reason == "stop" else event.done_reason
            self.prompt_tokens, self.output_tokens = as_count(event.prompt_eval_count), as_count(event.eval_count)
            # These take llama-server's names. There is no `prompt_n`, since Ollama's count includes what was cached.
            # Its `eval_duration` leaves out sampling, so its own decode rate is above what any client gets.
            self.server_timings = {
                "load_ms": event.load_duration / 1e6,
                "prompt_ms": event.prompt_eval_duration / 1e6,
                "predicted_n": event.eval_count,
                "predicted_ms": event.eval_duration / 1e6,
            }
