"""OpenAI's chat format, from a server's side: read a Request, write an attempt."""

import re
import secrets
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..models.server import Request
from ..records import Attempt, Json, Settings, digest

# The sender may be hostile, so it gets no field that makes a server load, save or fetch anything.
_PASSED_ON = (
    *("stop", "tool_choice", "parallel_tool_calls", "response_format"),
    *("top_k", "min_p", "presence_penalty", "frequency_penalty"),
)
_FAILURES = {
    "error": (502, "server_error"),
    "timeout": (504, "timeout"),
    "context_overflow": (400, "context_length_exceeded"),
    "invalid_answer": (400, "unparsable_reply"),
}


class _Text(msgspec.Struct, tag="text", tag_field="type"):
    text: str


class _InlineImage(msgspec.Struct):
    url: Annotated[str, Meta(pattern="^data:")]


class _Image(msgspec.Struct, tag="image_url", tag_field="type"):
    image_url: _InlineImage


class _Function(msgspec.Struct):
    name: str
    arguments: str | Json = "{}"


class _ToolCall(msgspec.Struct, tag="function", tag_field="type"):
    function: _Function
    id: str = ""


class _Message(msgspec.Struct, omit_defaults=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Text | _Image] | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None
    name: str | None = None


class Asked(msgspec.Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str = ""
    reasoning_effort: str | None = None
    tools: list[Json] | None = None
    stream: bool | None = None
    max_tokens: int | None = None  # -1 is llama.cpp's word for no cap
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    n: Annotated[int, Meta(le=1)] | None = None  # one reply a request
    stop: str | list[str] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: Json | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None

    def request(self) -> Request:
        """Its `max_tokens` is 0 where the sender named no cap."""
        extra = {name: value for name in _PASSED_ON if (value := getattr(self, name)) is not None}
        return Request(
            messages=[_plain(message) for message in self.messages],
            settings=Settings(temperature=self.temperature, top_p=self.top_p, extra=extra or None),
            max_tokens=max(0, self.max_completion_tokens or self.max_tokens or 0),
            seed=self.seed,
            tools=self.tools or (),
        )


_decode = msgspec.json.Decoder(Asked).decode
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_request(body: bytes) -> Asked:
    """Raises ValueError or RecursionError."""
    try:
        return _decode(body)
    except msgspec.DecodeError:  # JavaScript agents shorten text in the middle of an emoji, and send the half
        return _decode(_ESCAPE.sub(lambda found: b"\\ufffd" if found[1] else found[0], body))


def _plain(message: _Message) -> Json:
    """In the form that every chat template takes."""
    fields: Json = msgspec.to_builtins(message)
    if not isinstance(parts := message.content or "", str) and all(isinstance(part, _Text) for part in parts):
        fields["content"] = "\n".join(part["text"] for part in fields["content"])
    return fields | {"role": message.role.replace("developer", "system"), "content": fields.get("content") or ""}


def error_body(message: str, code: str) -> Json:
    return {"error": {"message": message, "type": code, "code": code}}


def failure(attempt: Attempt) -> tuple[int, Json] | None:
    """The HTTP status and body of an attempt that has no reply to give."""
    if attempt.status not in _FAILURES:
        return None
    status, code = _FAILURES[attempt.status]
    if re.match(r"status (?:400|413|422):", attempt.detail):  # the request is at fault, so the sender must not retry it
        status, code = 400, "invalid_request_error"
    return status, error_body(attempt.detail, code)


def event(fields: Json) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(fields)


class Completion:
    """One reply, whole or as events."""

    def __init__(self, model: str) -> None:
        self._head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time()), "model": model}
        self._role = {"role": "assistant"}

    def name(self, model: str) -> None:
        """Say who answers, from here on."""
        self._head["model"] = model

    def whole(self, attempt: Attempt) -> Json:
        message = self._role | {"content": attempt.reply} | _said(None, attempt.reasoning) | _tool_calls(attempt)
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(attempt)}
        return self._head | {"object": "chat.completion", "choices": [choice]} | _usage(attempt)

    def tokens(self, text: str | None, reasoning: str | None) -> bytes:
        return self._chunk(_said(text, reasoning)) if text or reasoning else b""

    def ending(self, attempt: Attempt) -> bytes:
        """Tool calls come only here, so that no agent acts on a reply that is then tried again."""
        calls = self._chunk(_tool_calls(attempt)) if attempt.tool_calls else b""
        return calls + self._chunk({}, _finish_reason(attempt), _usage(attempt)) + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish_reason: str | None = None, more: Json | None = None) -> bytes:
        choice = {"index": 0, "delta": self._role | delta, "finish_reason": finish_reason}
        self._role = {}
        return event(self._head | {"object": "chat.completion.chunk", "choices": [choice]} | (more or {}))


def _said(text: str | None, reasoning: str | None) -> Json:
    return {name: value for name, value in (("reasoning_content", reasoning), ("content", text)) if value}


def _tool_calls(attempt: Attempt) -> Json:
    calls = [
        {
            "index": index,
            "id": call.id or digest(index, call, attempt.tokens("prompt_tokens"))[:9],  # the length that Mistral wants
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments or "{}"},
        }
        for index, call in enumerate(attempt.tool_calls)
    ]
    return {"tool_calls": calls} if calls else {}


def _finish_reason(attempt: Attempt) -> str:
    return "length" if attempt.status == "cut_off" else "tool_calls" if attempt.tool_calls else "stop"


def _usage(attempt: Attempt) -> Json:
    prompt, output = attempt.tokens("prompt_tokens"), attempt.tokens("output_tokens")
    if prompt is None or output is None:
        return {}
    usage: Json = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
    if (cached := attempt.tokens("cached_tokens")) is not None:
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
    return {"usage": usage}
