"""Build a reply from a response's bytes as they arrive, and time it. Each API's module says how to read one line."""

from itertools import islice, pairwise
from typing import TypeGuard

import msgspec

from ..records import Call, Json, Listener, Reply, ToolCall
from .faults import Fault

MAX_REPLY_BYTES = 8 << 20  # of a reply's text, reasoning and tool calls; also of any one event or JSON body
MAX_STREAM_BYTES = 128 << 20  # each token comes in an event of a few hundred bytes
MAX_TOOL_CALLS = 10_000
_MAX_NAME_LENGTH = 500


class PartialToolCall(msgspec.Struct):
    """A tool call whose arguments may still be arriving."""

    name: str = ""
    id: str = ""
    arguments: list[str] = []
    extra: Json = {}


class Habits(msgspec.Struct):
    """How a server streams, as far as its replies have shown.

    One short reply may not tell: the chunks 4 and 42 mean 42 if they are cumulative, and otherwise 442.
    """

    is_cumulative: bool | None = None  # each chunk holds all the text so far
    repeats_at_end: bool | None = None  # the last chunk holds the whole text


class ReplyStream:
    """A reply that is arriving. Times are seconds since the request was sent. Bad bytes raise only `Fault`."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_calls: list[PartialToolCall] = []
        self.first_token_s: float | None = None
        self.first_answer_s: float | None = None
        self.last_token_s: float | None = None
        self.chunks = 0
        self.prompt_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.output_tokens: int | None = None
        self.reasoning_tokens = 0
        self.uncounted_tokens = 0  # of reasoning that is no part of `output_tokens`
        self.server_timings: Json | None = None
        self.finish_reason: str | None = None
        self.model: str | None = None
        self.has_end_marker = False
        self.listener: Listener | None = None
        self.extra: Json | None = None  # set it to {} to collect the fields that tryouts does not know
        self.habits = Habits()  # share these among the streams of one server
        self._open_event = bytearray()  # the start of an event that spans lines, up to an empty one
        self._chunks_in_first_read = 0
        self._partial_line = bytearray()
        self._stream_bytes = self._reply_bytes = 0

    def read_line(self, line: bytes, now_s: float) -> None:
        """Read one line of a streamed response."""
        raise NotImplementedError

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        """Read one JSON object. `now_s` is None for a response that came whole, whose tokens cannot be timed."""
        raise NotImplementedError

    @property
    def is_complete(self) -> bool:
        return self.has_end_marker or self.finish_reason is not None

    def feed(self, data: bytes, now_s: float) -> None:
        """Read the next bytes of a streamed response, which may end in the middle of a line."""
        self._stream_bytes += len(data)
        if self._stream_bytes > MAX_STREAM_BYTES:
            raise too_large(MAX_STREAM_BYTES)
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines and self._partial_line:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        if rest:
            self._partial_line += rest
            if len(self._partial_line) > MAX_REPLY_BYTES:
                raise too_large(MAX_REPLY_BYTES)
        for line in lines:
            if line or self._open_event:
                self.read_line(line, now_s)
        self._chunks_in_first_read = self._chunks_in_first_read or self.chunks

    def add_tokens(self, text: str | None, reasoning: str | None, now_s: float | None, of_tool: bool = False) -> None:
        """Append one chunk of the reply and note its time. `of_tool` says that it held part of a tool call."""
        if text:
            self.text.append(text)
            self._reply_bytes += len(text)
        if reasoning:
            self.reasoning.append(reasoning)
            self._reply_bytes += len(reasoning)
        elif not (text or of_tool):
            return
        if self._reply_bytes > MAX_REPLY_BYTES:
            raise too_large(MAX_REPLY_BYTES)
        if self.first_answer_s is None:
            if self.first_token_s is None:
                self.first_token_s = now_s
            if text or of_tool:
                self.first_answer_s = now_s
        self.last_token_s = now_s
        self.chunks += 1
        if self.listener:
            self.listener.on_tokens(text, reasoning)

    def start_tool_call(self) -> PartialToolCall:
        if len(self.tool_calls) == MAX_TOOL_CALLS:
            raise Fault("rejected", f"the reply holds more than {MAX_TOOL_CALLS:,} tool calls")
        self.tool_calls.append(PartialToolCall())
        return self.tool_calls[-1]

    def extend_tool_call(self, call: PartialToolCall, name: str, id: str, arguments: str | Json) -> None:
        try:
            text = arguments_text(arguments)
        except RecursionError as error:
            raise unreadable(b"", error) from None
        self._reply_bytes += len(name) + len(id) + len(text) + 16  # so that empty fragments are bounded too
        if self._reply_bytes > MAX_REPLY_BYTES:
            raise too_large(MAX_REPLY_BYTES)
        call.name, call.id = call.name or name, call.id or id
        call.arguments.append(text)

    def reply(self, wall_s: float) -> Reply:
        """Return all that has arrived."""
        timings = islice((self.server_timings or {}).items(), 32)
        call = Call(
            wall_s=wall_s,
            first_token_s=self.first_token_s,
            first_answer_s=self.first_answer_s,
            last_token_s=self.last_token_s,
            chunks=self.chunks,
            first_chunk_tokens=self._tokens_before_first_timing(),
            prompt_tokens=self.prompt_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            reasoning_tokens=self.reasoning_tokens or self.uncounted_tokens or None,
            finish_reason=self.finish_reason and self.finish_reason[:_MAX_NAME_LENGTH],
            model=self.model and self.model[:_MAX_NAME_LENGTH],
            server_timings={name[:_MAX_NAME_LENGTH]: value for name, value in timings if _is_number(value)} or None,
        )
        tools = (ToolCall(t.name, "".join(t.arguments), t.id, t.extra or msgspec.UNSET) for t in self.tool_calls)
        join = _joined if self.habits.is_cumulative is False else "".join
        return Reply(join(self.text), join(self.reasoning), tuple(tools), call=call, extra=self.extra or {})

    def _tokens_before_first_timing(self) -> int | None:
        """Estimate the tokens that were written by the time the first one arrived. None if it was just one chunk.

        A proxy may hold back several chunks, and a hosted API counts reasoning that it never sends.
        """
        output = self.output_tokens or 0
        hidden = 0 if self.reasoning else min(self.reasoning_tokens, output)
        if not output or not self._chunks_in_first_read or (not hidden and self._chunks_in_first_read == 1):
            return None
        return hidden + max(1, round((output - hidden) * self._chunks_in_first_read / self.chunks))


def new_text(pieces: list[str], chunk: str, habits: Habits, *, is_last: bool) -> str:
    """Return what `chunk` adds to the `pieces` so far. Corrects those, if it shows that they were misread."""
    if not pieces or (habits.is_cumulative is False and not is_last):
        return chunk
    so_far = "".join(pieces)
    if chunk == so_far and (is_last or habits.is_cumulative):
        if len(pieces) > 1:
            habits.repeats_at_end = True
        is_repeat = len(chunk) > 1 if habits.repeats_at_end is None else habits.repeats_at_end
        return "" if is_repeat or habits.is_cumulative else chunk
    if habits.is_cumulative is False:
        return chunk
    if chunk.startswith(so_far) and (chunk != so_far or len(pieces) > 1):
        habits.is_cumulative = habits.is_cumulative or len(pieces) > 1 or None
        return chunk[len(so_far) :]
    if habits.is_cumulative is None:
        habits.is_cumulative = False
        pieces[1:] = [pieces[0] + piece for piece in pieces[1:]]  # the second only happened to begin like the first
    return chunk


def _joined(pieces: list[str]) -> str:
    """Join a text's pieces. If three or more each extend the last, a router has passed on a cumulative stream."""
    is_cumulative = len(pieces) > 2 and all(new != old and new.startswith(old) for old, new in pairwise(pieces))
    return pieces[-1] if is_cumulative else "".join(pieces)


def arguments_text(arguments: str | Json) -> str:
    """Return a tool call's arguments as JSON text. Some senders give them as an object."""
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def as_count(value: object) -> int | None:
    """Return a count that a server reported, or None if it is missing or makes no sense."""
    return int(value) if _is_number(value) and value < 2**31 else None


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**63


def too_large(limit_bytes: int) -> Fault:
    return Fault("rejected", f"the response is larger than {limit_bytes >> 20} MB, which no reply is")


def unreadable(payload: bytes, error: Exception) -> Fault:
    return Fault("transient", f"the response is not one of this API ({error}): {payload[:200]!r}")
