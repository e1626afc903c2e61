"""Assemble a reply from the bytes of an OpenAI-style response, and time it."""

from typing import Protocol

import msgspec

from ..records import Attempt, Call, Json, ToolCall
from .faults import Fault, reported

MAX_RESPONSE_BYTES = 256 << 20
MAX_EVENT_BYTES = 32 << 20


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _ToolCall(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | list[Json] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: Json | None = None
    model: str | None = None
    error: str | Json | None = None


_decode = msgspec.json.Decoder(_Event).decode


class Listener(Protocol):
    """Follows a Request while it is answered."""

    def began(self) -> None:
        """A try is being sent."""

    def accepted(self) -> None:
        """The server has begun to stream, so it will not refuse this try."""

    def heard(self, text: str | None, reasoning: str | None) -> None:
        """Tokens came. Those of a tool call have neither kind of text."""

    def failed(self) -> None:
        """The try is void, and another may follow."""


class Stream:
    """Times are seconds since the request was sent."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_calls: list[ToolCall] = []
        self.first_token_s: float | None = None
        self.first_answer_s: float | None = None
        self.last_token_s: float | None = None
        self.chunks = 0
        self.prompt_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.output_tokens: int | None = None
        self.server_timings: Json | None = None
        self.finish_reason: str | None = None
        self.model: str | None = None
        self.ended = False  # the end marker has come
        self.listener: Listener | None = None
        self._tool_positions: dict[int | None, int] = {}
        self._pending: list[bytes] = []
        self._pending_bytes = self._bytes = 0

    @property
    def complete(self) -> bool:
        return self.ended or self.finish_reason is not None

    def feed(self, data: bytes, now_s: float) -> None:
        self._bytes += len(data)
        if self._bytes > MAX_RESPONSE_BYTES or self._pending_bytes > MAX_EVENT_BYTES:
            raise Fault("rejected", "the response is too large to be a reply")
        *lines, rest = data.split(b"\n")
        if lines and self._pending:
            lines[0] = b"".join([*self._pending, lines[0]])
            self._pending, self._pending_bytes = [], 0
        if rest:
            self._pending.append(rest)
            self._pending_bytes += len(rest)
        for line in lines:
            if line:
                self.read_line(line, now_s)

    def read_line(self, line: bytes, now_s: float) -> None:
        if line.startswith(b"data:"):
            if (payload := line[5:].strip()) == b"[DONE]":
                self.ended = True
            elif payload:
                self.read_event(payload, now_s)
        elif line.startswith(b"error:"):
            raise reported(line[6:].decode(errors="replace").strip())
        elif line.startswith(b'{"error"'):
            self.read_event(line, now_s)

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        """`now_s` is None for a reply that came whole, whose first token cannot be timed."""
        try:
            event = _decode(payload)
        except (ValueError, RecursionError) as error:
            raise Fault("passing", f"the response is not a chat completion ({error}): {payload[:200]!r}") from None
        if event.error:
            raise reported(event.error)
        self.model = event.model or self.model
        if event.choices:
            choice = event.choices[0]
            if delta := choice.delta or choice.message:
                content = delta.content
                text = "".join(str(part.get("text", "")) for part in content) if isinstance(content, list) else content
                for fragment in delta.tool_calls or ():
                    self._add_tool_call(fragment)
                self.add(text, delta.reasoning_content or delta.reasoning, now_s, bool(delta.tool_calls))
                self.ended |= now_s is None
            if choice.finish_reason:
                self.finish_reason = choice.finish_reason
                if choice.finish_reason in ("error", "abort"):
                    raise Fault("passing", f"the server ended the reply with {choice.finish_reason!r}")
        if (usage := event.usage) and (usage.prompt_tokens or usage.completion_tokens):
            self.prompt_tokens, self.output_tokens = usage.prompt_tokens, usage.completion_tokens
            self.cached_tokens = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else None
        self.server_timings = event.timings or self.server_timings

    def add(self, text: str | None, reasoning: str | None, now_s: float | None, calls_tool: bool = False) -> None:
        if not (text or reasoning or calls_tool):
            return
        if text:
            self.text.append(text)
        if reasoning:
            self.reasoning.append(reasoning)
        if self.first_token_s is None:
            self.first_token_s = now_s
        if self.first_answer_s is None and (text or calls_tool):
            self.first_answer_s = now_s
        self.last_token_s = now_s
        self.chunks += 1
        if self.listener:
            self.listener.heard(text, reasoning)

    def _add_tool_call(self, fragment: _ToolCall) -> None:
        function = fragment.function or _Function()
        arguments = function.arguments
        text = msgspec.json.encode(arguments).decode() if isinstance(arguments, dict) else arguments or ""
        position = self._tool_positions.get(fragment.index)
        call = None if position is None else self.tool_calls[position]
        # Some servers give every call index 0, so a name with no id of the open call starts another.
        if (
            position is None
            or call is None
            or (function.name and call.name and not (call.id and fragment.id == call.id))
        ):
            self._tool_positions[fragment.index] = len(self.tool_calls)
            self.tool_calls.append(ToolCall(function.name or "", text, fragment.id or ""))
        else:
            self.tool_calls[position] = ToolCall(call.name or function.name or "", call.arguments + text, call.id)

    def attempt(self, wall_s: float) -> Attempt:
        call = Call(
            wall_s=wall_s,
            first_token_s=self.first_token_s,
            first_answer_s=self.first_answer_s,
            last_token_s=self.last_token_s,
            chunks=self.chunks,
            prompt_tokens=self.prompt_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            finish_reason=self.finish_reason,
            model=self.model,
            server_timings=self.server_timings,
        )
        reply, reasoning = "".join(self.text), "".join(self.reasoning)
        return Attempt(reply=reply, reasoning=reasoning, tool_calls=(*self.tool_calls,), calls=(call,), wall_s=wall_s)
