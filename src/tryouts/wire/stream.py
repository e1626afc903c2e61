"""Assemble a reply from the bytes of an OpenAI-style response, and time it."""

from codecs import BOM_UTF8
from collections.abc import Callable
from itertools import islice
from typing import Any, Protocol, TypeGuard

import msgspec

from ..models.loops import FIRST_LOOK, LOOK_EVERY
from ..records import Attempt, Call, Json, ToolCall
from ..records.attempt import LOOP
from .faults import Fault, reported

MAX_REPLY_BYTES = 8 << 20  # of its text, reasoning and tool calls; also of any one event or JSON body
MAX_STREAM_BYTES = 128 << 20  # each token comes in an event of a few hundred bytes
MAX_TOOL_CALLS = 10_000
_LONGEST_NAME = 500
_FAILED = {"error", "abort", "cancelled", "insufficient_system_resource", "network_error"}
_AT_THE_CAP = {"length", "max_tokens", "max_output_tokens", "model_length"}


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _ToolCall(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Part(msgspec.Struct, gc=False):
    text: str = ""


class _Delta(msgspec.Struct, gc=False):
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: Any = None
    reasoning_tokens: Any = None


class _Usage(msgspec.Struct):
    """A count that makes no sense is unknown, and does not spoil the reply."""

    prompt_tokens: Any = None
    completion_tokens: Any = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: Json | None = None
    model: str | None = None
    error: str | Json | None = None
    object: Any = None  # "error" where the event is itself one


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
    """Times are seconds since the request was sent. Whatever the bytes, it raises nothing but Fault."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_calls: list[tuple[str, str, list[str]]] = []  # name, id, and the pieces of the arguments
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
        self.is_looping: Callable[[Stream], bool] | None = None
        self._next_look = FIRST_LOOK
        self._first_chunks = 0  # those that came in the same read as the first
        self._reasoning_tokens = 0
        self._has_choice = self._error_follows = False
        self._tool_positions: dict[int | None, int] = {}
        self._pending = bytearray()
        self._bytes = self._kept = 0

    @property
    def complete(self) -> bool:
        return self.ended or self.finish_reason is not None

    def stop_if_looping(self) -> bool:
        """Look for a loop, if it is time to or the cap was reached, and end the reply if there is one."""
        is_due = self.finish_reason == "length" or self.chunks >= self._next_look
        if is_due and self.is_looping:
            self._next_look = self.chunks + LOOK_EVERY
            if self.is_looping(self):
                self.finish_reason = LOOP
        return self.finish_reason == LOOP

    def feed(self, data: bytes, now_s: float) -> None:
        self._bytes += len(data)
        if self._bytes > MAX_STREAM_BYTES:
            raise too_large(MAX_STREAM_BYTES)
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines and self._pending:
            lines[0] = bytes(self._pending) + lines[0]
            self._pending.clear()
        if rest:
            self._pending += rest
            if len(self._pending) > MAX_REPLY_BYTES:
                raise too_large(MAX_REPLY_BYTES)
        for line in filter(None, lines):
            self.read_line(line, now_s)
        self._first_chunks = self._first_chunks or self.chunks

    def read_line(self, line: bytes, now_s: float) -> None:
        if self._error_follows and line.startswith(b"data:"):
            raise reported(line[5:].decode(errors="replace").strip())
        if line[:7] == b"data: {":
            self.read_event(line[6:], now_s)
        elif (line := line.removeprefix(BOM_UTF8)).startswith(b"data:"):
            if (payload := line[5:].strip()) == b"[DONE]":
                self.ended = self._has_choice
            elif payload:
                self.read_event(payload, now_s)
        elif line.startswith(b"event:"):
            self._error_follows = line[6:].strip() == b"error"
        elif line.startswith(b"error:"):
            raise reported(line[6:].decode(errors="replace").strip())
        elif line.startswith(b'{"error"'):
            self.read_event(line, now_s)

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        """`now_s` is None for a reply that came whole, whose first token cannot be timed."""
        try:
            event = _decode(payload)
        except (ValueError, RecursionError) as error:
            raise unreadable(payload, error) from None
        if event.error or event.object == "error":
            raise reported(event.error or payload.decode(errors="replace"))
        self.model = event.model or self.model
        if event.choices:
            choice, self._has_choice = event.choices[0], True
            if delta := choice.delta or choice.message:
                text = delta.content
                if isinstance(text, list):
                    text = "".join(part.text for part in text)
                if delta.tool_calls:
                    self._read_tool_calls(delta.tool_calls)
                self.add(text, delta.reasoning_content or delta.reasoning, now_s, bool(delta.tool_calls))
                if now_s is None:
                    self.ended = True
            if reason := choice.finish_reason:
                if reason in _FAILED:
                    raise Fault("passing", f"the server ended the reply with {reason!r}")
                self.finish_reason = "length" if reason.lower() in _AT_THE_CAP else reason
        if (usage := event.usage) and (usage.prompt_tokens or usage.completion_tokens):
            self.prompt_tokens, self.output_tokens = as_count(usage.prompt_tokens), as_count(usage.completion_tokens)
            self.cached_tokens = as_count((usage.prompt_tokens_details or _Details()).cached_tokens)
            self._reasoning_tokens = as_count((usage.completion_tokens_details or _Details()).reasoning_tokens) or 0
        if event.timings:
            self.server_timings = event.timings

    def add(self, text: str | None, reasoning: str | None, now_s: float | None, calls_tool: bool = False) -> None:
        if text:
            self.text.append(text)
            self._kept += len(text)
        if reasoning:
            self.reasoning.append(reasoning)
            self._kept += len(reasoning)
        elif not (text or calls_tool):
            return
        if self._kept > MAX_REPLY_BYTES:
            raise too_large(MAX_REPLY_BYTES)
        if self.first_answer_s is None:
            if self.first_token_s is None:
                self.first_token_s = now_s
            if text or calls_tool:
                self.first_answer_s = now_s
        self.last_token_s = now_s
        self.chunks += 1
        if self.listener:
            self.listener.heard(text, reasoning)

    def add_tool_call(self, name: str, id: str, arguments: str | Json, position: int | None = None) -> None:
        """A new call, or more of the one at `position`."""
        try:
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        except RecursionError as error:
            raise unreadable(b"", error) from None
        self._kept += len(name) + len(id) + len(text) + 16  # so that empty ones are bounded too
        if self._kept > MAX_REPLY_BYTES:
            raise too_large(MAX_REPLY_BYTES)
        if position is not None:
            known_name, known_id, pieces = self.tool_calls[position]
            pieces.append(text)
            self.tool_calls[position] = (known_name or name, known_id or id, pieces)
        elif len(self.tool_calls) < MAX_TOOL_CALLS:
            self.tool_calls.append((name, id, [text]))
        else:
            raise Fault("rejected", f"the reply holds more than {MAX_TOOL_CALLS:,} tool calls")

    def _read_tool_calls(self, fragments: list[_ToolCall]) -> None:
        for fragment in fragments:
            function, position = fragment.function or _Function(), self._tool_positions.get(fragment.index)
            if position is not None and function.name:
                # Some servers give every call index 0, so a name with no id of the open call starts another.
                name, id, _ = self.tool_calls[position]
                if name and not (id and fragment.id == id):
                    position = None
            self._tool_positions[fragment.index] = len(self.tool_calls) if position is None else position
            arguments = "" if function.arguments is None else function.arguments
            self.add_tool_call(function.name or "", fragment.id or "", arguments, position)

    def _first_chunk_tokens(self) -> int | None:
        """Where more than an even share was written before the first was timed.

        A proxy may hold back several chunks, and a hosted API counts reasoning that it never sends.
        """
        output = self.output_tokens or 0
        hidden = 0 if self.reasoning else min(self._reasoning_tokens, output)
        if not output or not self._first_chunks or (not hidden and self._first_chunks == 1):
            return None
        return hidden + max(1, round((output - hidden) * self._first_chunks / self.chunks))

    def attempt(self, wall_s: float) -> Attempt:
        timings = islice((self.server_timings or {}).items(), 32)
        call = Call(
            wall_s=wall_s,
            first_token_s=self.first_token_s,
            first_answer_s=self.first_answer_s,
            last_token_s=self.last_token_s,
            chunks=self.chunks,
            first_chunk_tokens=self._first_chunk_tokens(),
            prompt_tokens=self.prompt_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            finish_reason=self.finish_reason and self.finish_reason[:_LONGEST_NAME],
            model=self.model and self.model[:_LONGEST_NAME],
            server_timings={name[:_LONGEST_NAME]: value for name, value in timings if _is_figure(value)} or None,
        )
        tool_calls = tuple(ToolCall(name, "".join(pieces), id) for name, id, pieces in self.tool_calls)
        reply, reasoning = "".join(self.text), "".join(self.reasoning)
        return Attempt(reply=reply, reasoning=reasoning, tool_calls=tool_calls, calls=(call,), wall_s=wall_s)


def as_count(value: object) -> int | None:
    return int(value) if _is_figure(value) and value < 2**31 else None


def _is_figure(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**63


def too_large(limit: int) -> Fault:
    return Fault("rejected", f"the response is larger than {limit >> 20} MB, which no reply is")


def unreadable(payload: bytes, error: Exception) -> Fault:
    return Fault("passing", f"the response is not a chat completion ({error}): {payload[:200]!r}")
