"""OpenAI's Chat Completions format, in both directions.

A client uses `encode_request` and `ChatStream`. A server uses `ChatResponder`.
"""

import re
import secrets
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ..records import Image, Json, Message, Reply, Request, Settings, Text, ToolCall
from ..records.conversation import Part, UnknownPart
from ..util.text import is_json
from .faults import Fault, classify_error
from .responder import Failure, Responder, with_ids
from .stream import (
    MAX_REPLY_BYTES,
    PartialToolCall,
    ReplyStream,
    arguments_text,
    as_count,
    new_text,
    too_large,
    unreadable,
)

_FAILED = {"error", "abort", "cancelled", "insufficient_system_resource", "network_error"}  # finish reasons
_REACHED_MAX_TOKENS = {"length", "max_tokens", "max_output_tokens", "model_length"}
_HEAD_FIELDS = {"id", "object", "created", "model", "choices"}  # of a response; a gateway writes its own
_THOUGHT_PART = re.compile("think|thought|reasoning")


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _ToolCall(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    type: Any = None
    function: _Function | None = None


class _Delta(msgspec.Struct, gc=False):
    role: Any = None
    content: str | list[Json] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Message(_Delta, kw_only=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    tool_call_id: str | None = None


class _Request(msgspec.Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str = ""
    tools: list[Json] | None = None
    stream: bool | None = None
    stream_options: Any = None
    max_tokens: int | None = None  # -1 is llama.cpp's word for no limit
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    n: Annotated[int, Meta(le=1)] | None = None  # a request gets one reply


class _Choice(msgspec.Struct, gc=False):
    index: Any = None
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: Any = None
    reasoning_tokens: Any = None


class _Usage(msgspec.Struct):
    """Counts are of any type, so that one which makes no sense is unknown and does not spoil the reply."""

    prompt_tokens: Any = None
    completion_tokens: Any = None
    total_tokens: Any = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: Json | None = None
    model: str | None = None
    error: str | Json | None = None
    object: Any = None  # "error" where the event is itself one


_decode_event = msgspec.json.Decoder(_Event).decode


def encode_request(request: Request, model: str, runtime_fields: Json) -> Json:
    """Return a request's body. The user's extra fields win over `runtime_fields`, and those over the standard ones."""
    settings, schema = request.settings, request.response_schema
    is_streamed = settings.stream is not False
    fields = {
        "model": model,
        "messages": encode_messages(request.messages),
        "stream": is_streamed,
        "stream_options": {"include_usage": True} if is_streamed and settings.stream_usage != "omit" else None,
        "max_tokens": request.max_tokens,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "seed": request.seed,
        "tools": request.tools or None,
        "response_format": schema and {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
    } | runtime_fields
    for name, value in (settings.extra or {}).items():
        ours = fields.get(name)
        fields[name] = ours | value if isinstance(ours, dict) and isinstance(value, dict) else value
    return {name: value for name, value in fields.items() if value is not None}


def request_fields(request: Request, model: str, runtime_fields: Json) -> Json:
    """Return the fields for another API to translate. The messages, the seed and `stream_options` are left out."""
    fields = encode_request(msgspec.structs.replace(request, messages=(), seed=None), model, runtime_fields)
    return {name: value for name, value in fields.items() if name not in ("messages", "stream_options")}


def function_tool(fields: Json, parameters: Json | None) -> Json:
    """Return a tool as this format and `Request.tools` spell it, from another format's fields."""
    function = {"name": fields["name"], "description": fields.get("description"), "parameters": parameters}
    function["strict"] = fields.get("strict") or None
    return {"type": "function", "function": {name: value for name, value in function.items() if value is not None}}


def read_tool_call(name: object, arguments: str | Json, id: object) -> ToolCall:
    """Return a tool call from another format's fields. Raises ValueError if its name or its id is no string."""
    return ToolCall(msgspec.convert(name, str), arguments_text(arguments), msgspec.convert(id, str | None) or "")


def named_tool(name: str) -> Json:
    """Return the `tool_choice` that demands one tool."""
    return {"type": "function", "function": {"name": name}}


def schema_format(fields: Json) -> Json:
    """Return the `response_format` for another format's fields, which hold a JSON Schema and perhaps its name."""
    schema = {
        name: fields[name] for name in ("name", "description", "schema", "strict") if fields.get(name) is not None
    }
    return {"type": "json_schema", "json_schema": {"name": "reply"} | schema}


def encode_messages(messages: Iterable[Message]) -> list[Json]:
    encoded = []
    for message in messages:
        content = message.content if isinstance(message.content, str) else list(map(_encode_part, message.content))
        fields: Json = {"role": message.role, "content": content}
        if message.reasoning:
            fields["reasoning_content"] = message.reasoning
        if message.tool_calls:
            fields["tool_calls"] = list(map(_encode_tool_call, message.tool_calls))
        if message.tool_call_id is not None:
            fields["tool_call_id"] = message.tool_call_id
        encoded.append(fields | (message.extra or {}))
    return encoded


def _encode_part(part: Part) -> Json:
    extra = part.extra or {}
    if isinstance(part, Image):
        return extra | {"type": "image_url", "image_url": extra.get("image_url", {}) | {"url": part.url}}
    return extra | {"type": "text", "text": part.text} if isinstance(part, Text) else extra


def _encode_tool_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments or "{}"}
    return {"id": call.id, "type": "function", "function": function} | (call.extra or {})


class ChatStream(ReplyStream):
    """Reads a response, whole or as server-sent events."""

    def __init__(self) -> None:
        super().__init__()
        self._has_choice = self._has_delta = self._error_follows = False
        self._open_calls: dict[int | None, PartialToolCall] = {}  # by the index that the server gives them

    def read_line(self, line: bytes, now_s: float) -> None:
        if line[:7] == b"data: {" and not (self._error_follows or self._open_event):  # nearly every line
            self.read_event(line[6:], now_s, may_go_on=True)
            return
        name, _, payload = line.removeprefix(BOM_UTF8).partition(b":")  # the SSE standard allows a byte-order mark
        if name == b"error" or (self._error_follows and name == b"data"):
            raise classify_error(payload.decode(errors="replace").strip())
        if self._open_event:
            if name == b"data":
                self._open_event += b"\n" + payload
                if len(self._open_event) > MAX_REPLY_BYTES:
                    raise too_large(MAX_REPLY_BYTES)
            elif not line.strip():
                payload, self._open_event = bytes(self._open_event), bytearray()
                self.read_event(payload, now_s)
        elif name == b"data":
            if (payload := payload.strip()) == b"[DONE]":
                self.has_end_marker = self._has_choice
                if len(self.text) > 1 and self.habits.repeats_at_end is None:
                    self.habits.repeats_at_end = False
            elif payload:
                self.read_event(payload, now_s, may_go_on=True)
        elif name == b"event":
            self._error_follows = payload.strip() == b"error"
        elif name == b'{"error"':
            self.read_event(line, now_s)

    def read_event(self, payload: bytes, now_s: float | None, *, may_go_on: bool = False) -> None:
        try:
            event = _decode_event(payload)
            if event.error or event.object == "error":
                raise classify_error(event.error or payload.decode(errors="replace"))
            calls = self._read_choice(event.choices[0], now_s) if event.choices else ()
            if self.extra is not None:
                _keep_unknown(self.extra, msgspec.json.decode(payload), calls)
        except (ValueError, RecursionError) as error:
            if may_go_on and "truncated" in str(error):
                self._open_event += payload
                return
            raise unreadable(payload, error) from None
        self.model = event.model or self.model
        if (usage := event.usage) and (usage.prompt_tokens or usage.completion_tokens):
            self.prompt_tokens, self.output_tokens = as_count(usage.prompt_tokens), as_count(usage.completion_tokens)
            self.cached_tokens = as_count((usage.prompt_tokens_details or _Details()).cached_tokens)
            self.reasoning_tokens = as_count((usage.completion_tokens_details or _Details()).reasoning_tokens) or 0
            if self.prompt_tokens and self.output_tokens is not None and (total := as_count(usage.total_tokens)):
                self.uncounted_tokens = max(0, total - self.prompt_tokens - self.output_tokens)  # as Gemini counts
        if event.timings:
            self.server_timings = event.timings

    def _read_choice(self, choice: _Choice, now_s: float | None) -> Sequence[PartialToolCall]:
        """Read an event's choice, and return the tool call that each of its fragments belongs to."""
        self._has_choice = True
        calls: Sequence[PartialToolCall] = ()
        if delta := choice.delta or (None if self._has_delta else choice.message):  # after deltas, it is their sum
            text, reasoning = delta.content, delta.reasoning_content or delta.reasoning
            if isinstance(text, list):
                text, reasoning = _read_parts(text, reasoning or "")
            is_last = bool(choice.finish_reason or self.finish_reason)
            if is_last or self.habits.is_cumulative is not False:
                text = text and new_text(self.text, text, self.habits, is_last=is_last)
                reasoning = reasoning and new_text(self.reasoning, reasoning, self.habits, is_last=is_last)
            if delta.tool_calls:
                calls = [self._read_tool_call(fragment) for fragment in delta.tool_calls]
            self.add_tokens(text, reasoning, now_s, bool(delta.tool_calls))
            self._has_delta = self.chunks > 0 and delta is choice.delta
            if now_s is None:
                self.has_end_marker = True
        if reason := choice.finish_reason:
            if reason in _FAILED:
                raise Fault("transient", f"the server ended the reply with {reason!r}")
            self.finish_reason = "length" if reason.lower() in _REACHED_MAX_TOKENS else reason
        return calls

    def _read_tool_call(self, fragment: _ToolCall) -> PartialToolCall:
        function, call = fragment.function or _Function(), self._open_calls.get(fragment.index)
        # Some servers give every call index 0, so a second name starts another call unless it has the same id.
        if not call or (function.name and call.name and not (call.id and fragment.id == call.id)):
            call = self._open_calls[fragment.index] = self.start_tool_call()
        arguments = "" if function.arguments is None else function.arguments
        if function.name and call.name and isinstance(arguments, str) and is_json(arguments):  # the whole call again
            arguments = arguments.removeprefix("".join(call.arguments))
        self.extend_tool_call(call, function.name or "", fragment.id or "", arguments)
        return call


def _keep_unknown(extra: Json, event: Json, calls: Sequence[PartialToolCall]) -> None:
    """Add the choice's unknown fields to `extra`, with its message's as "message" and the event's as "response".

    The unknown fields of each fragment of a tool call go to its own call among `calls`.
    """
    outer = {name: value for name, value in event.items() if name not in _HEAD_FIELDS and value is not None}
    response = extra.get("response", {}) | outer
    choice = (event.get("choices") or [{}])[0]
    delta = choice.get("delta") or choice.get("message") or {}
    _accumulate(extra, unknown_fields(choice, _Choice) | {"message": unknown_fields(delta, _Delta)})
    extra["response"] = response
    for call, fragment in zip(calls, delta.get("tool_calls") or (), strict=False):
        call.extra |= unknown_fields(fragment, _ToolCall)


def _read_parts(parts: list[Json], reasoning: str) -> tuple[str, str]:
    """Return the text and the reasoning of a content that is a list of parts."""
    texts, thoughts = list[str](), [reasoning]
    for part in parts:
        is_thought = part.get("thought") is True or _THOUGHT_PART.search(str(part.get("type")))
        (thoughts if is_thought else texts).append(_text_in(part))
    return "".join(texts), "".join(thoughts)


def _text_in(value: object) -> str:
    if isinstance(value, list):
        return "".join(map(_text_in, value))
    if isinstance(value, dict):
        return _text_in(next(filter(None, map(value.get, ("text", "thinking", "reasoning", "summary"))), None))
    return "" if value is None else str(value)


def unknown_fields(fields: Json, shape: type[msgspec.Struct]) -> Json:
    """Return the fields that `shape` does not name, leaving out nulls."""
    return {name: value for name, value in fields.items() if name not in shape.__struct_fields__ and value is not None}


def _accumulate(total: Json, delta: Json) -> None:
    """Merge one event's fields into those so far: lists are joined, and other values replaced."""
    for name, value in delta.items():
        if isinstance(value, dict) and isinstance(total.get(name), dict):
            _accumulate(total[name], value)
        elif isinstance(value, list) and isinstance(total.get(name), list):
            total[name] += value
        elif value is not None:
            total[name] = value


def read_request(fields: Json) -> Request:
    """Read a request's fields. Raises ValueError if they are not a valid request."""
    known = msgspec.convert(fields, _Request)
    return Request(
        messages=list(map(_decode_message, known.messages, fields["messages"])),
        settings=Settings(
            temperature=known.temperature, top_p=known.top_p, extra=unknown_fields(fields, _Request) or None
        ),
        max_tokens=max(0, known.max_completion_tokens or known.max_tokens or 0),
        seed=known.seed,
        tools=known.tools or (),
    )


def _decode_message(known: _Message, fields: Json) -> Message:
    content = tuple(map(_decode_part, known.content)) if isinstance(known.content, list) else known.content or ""
    message = Message(
        "system" if known.role == "developer" else known.role,
        content,
        reasoning=known.reasoning_content or known.reasoning or "",
        tool_calls=tuple(map(_decode_tool_call, known.tool_calls or (), fields.get("tool_calls") or ())),
        tool_call_id=known.tool_call_id,
        extra=unknown_fields(fields, _Message) or None,
    )
    is_only_text = not isinstance(content, str) and all(isinstance(part, Text) and not part.extra for part in content)
    return message.with_text(message.text) if is_only_text else message  # every chat template takes a string


def _decode_part(fields: Json) -> Part:
    match fields:
        case {"type": "text", "text": str(text), **extra}:
            return Text(text, extra or None)
        case {"type": "image_url", "image_url": {"url": str(url), **options}, **extra}:
            return Image(url, extra | {"image_url": options} if options else extra or None)
    return UnknownPart(fields)


def _decode_tool_call(known: _ToolCall, fields: Json) -> ToolCall:
    if not known.function or known.function.name is None:
        raise ValueError("a tool call names no function")
    arguments = arguments_text(known.function.arguments or "{}")
    return ToolCall(known.function.name, arguments, known.id or "", unknown_fields(fields, _ToolCall) or msgspec.UNSET)


class ChatResponder(Responder):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time())}
        self._role = {"role": "assistant"}  # only the first event has it

    def read(self, fields: Json) -> Request:
        return read_request(fields)

    def whole(self, reply: Reply) -> Json:
        message = self._role | {"content": reply.text} | _text_fields(None, reply.reasoning) | _last_fields(reply)
        choices = [_choice_fields(reply) | {"index": 0, "message": message}]
        return self._head | {"model": self.model, "object": "chat.completion", "choices": choices} | _totals(reply)

    def keep_alive(self) -> bytes:
        return b":\n\n"

    def token_events(self, text: str | None, reasoning: str | None) -> bytes:
        return self._event(_text_fields(text, reasoning), {}, {}) if text or reasoning else b""

    def last_events(self, reply: Reply) -> bytes:
        delta = _last_fields(reply)
        calls = self._event(delta, {}, {}) if delta else b""
        finish = self._event({}, _choice_fields(reply), _totals(reply))
        return calls + finish + b"data: [DONE]\n\n"

    def error_events(self, failure: Failure) -> bytes:
        return _encode_event(self.error_body(failure))

    def _event(self, delta: Json, choice_fields: Json, event_fields: Json) -> bytes:
        choice = {"index": 0, "delta": self._role | delta, "finish_reason": None} | choice_fields
        self._role = {}
        chunk = {"model": self.model, "object": "chat.completion.chunk", "choices": [choice]}
        return _encode_event(self._head | chunk | event_fields)


def _encode_event(fields: Json) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(fields)


def _text_fields(text: str | None, reasoning: str | None) -> Json:
    return {name: value for name, value in (("reasoning_content", reasoning), ("content", text)) if value}


def _last_fields(reply: Reply) -> Json:
    """Return the fields of the assistant's message that are sent only at the end: tool calls, and unknown ones."""
    calls = [{"index": index} | _encode_tool_call(call) for index, call in enumerate(with_ids(reply))]
    return dict(reply.extra.get("message", {})) | ({"tool_calls": calls} if calls else {})


def _choice_fields(reply: Reply) -> Json:
    unknown = {name: value for name, value in reply.extra.items() if name not in ("message", "response")}
    return unknown | {"finish_reason": finish_reason(reply)}


def finish_reason(reply: Reply) -> str:
    """Return why a reply ended, in this API's words. The other APIs translate them."""
    if reply.status == "cut_off":
        return "length"
    if reply.call and reply.call.finish_reason == "content_filter":
        return "content_filter"
    return "tool_calls" if reply.tool_calls else "stop"


def _totals(reply: Reply) -> Json:
    """Return the fields that follow the choices: the server's own, such as `timings`, and the token counts."""
    call, fields = reply.call, dict(reply.extra.get("response", {}))
    usage = fields.pop("usage", {})
    if not call or call.prompt_tokens is None or call.output_tokens is None:
        return fields
    total = call.prompt_tokens + call.output_tokens
    if call.cached_tokens is not None:
        usage = {"prompt_tokens_details": {"cached_tokens": call.cached_tokens}} | usage
    counts = {"prompt_tokens": call.prompt_tokens, "completion_tokens": call.output_tokens, "total_tokens": total}
    return fields | {"usage": usage | counts}
