"""What happened when a candidate tried a case, and what it was worth."""

import re
from typing import Literal, Self

import msgspec

from .digests import Json

Status = Literal["completed", "invalid_answer", "cut_off", "loop", "timeout", "context_overflow", "error", "skipped"]
Grade = Literal["good", "partial", "bad"]  # what a judge or a reviewer gives an open-ended reply
LOOP = "loop"  # the finish reason of a call that was going round in a loop when it ended

_REASONING_TAG = re.compile(r"(</?think(?:ing)?>|\[/?THINK\]|<\|channel\|>(?:analysis|final)<\|message\|>)", re.I)


class ToolCall(msgspec.Struct, frozen=True):
    """A tool that the model asked to have run."""

    name: str
    arguments: str  # JSON text as the model wrote it, which may not parse
    id: str = ""


class Call(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One request to a candidate, timed by our own clock. What the server did not report is None."""

    wall_s: float
    first_token_s: float | None = None  # reasoning counts
    first_answer_s: float | None = None
    last_token_s: float | None = None
    chunks: int = 0  # stream events that held tokens
    first_chunk_tokens: int | None = None  # written by the first one's time, where that is more than its even share
    prompt_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None
    model: str | None = None  # as the reply names it
    concurrency: int = 1  # the most of our requests in flight while this one ran
    retries: int = 0
    server_timings: Json | None = None
    notes: tuple[str, ...] = ()  # parameters translated or dropped, limits ignored
    reported_tps: float | None = None  # the decode rate of an imported call, as its own tool defines that

    @property
    def decode_tps(self) -> float | None:
        if self.first_token_s is None or self.last_token_s is None or not self.output_tokens or self.chunks < 2:
            return self.reported_tps
        # Servers count the token that ends a reply, but it has no text, so it comes after the last one that we time.
        streamed = self.output_tokens - (self.finish_reason == "stop" and self.output_tokens == self.chunks + 1)
        # The first chunk is paid for by prefill, so it counts on neither side.
        tokens = streamed - (self.first_chunk_tokens or max(1, round(streamed / self.chunks)))
        seconds = self.last_token_s - self.first_token_s
        return tokens / seconds if tokens > 0 and seconds > 0 else None


class Attempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What happened when a candidate tried a case once."""

    status: Status = "completed"
    reply: str = ""
    reasoning: str = ""  # where the server sends it apart from the reply
    earlier_replies: tuple[str, ...] = ()  # to the turns before the last
    tool_calls: tuple[ToolCall, ...] = ()
    files: dict[str, str] = {}  # what an agent saved, by path in its workspace
    removed: tuple[str, ...] = ()  # what it deleted from a repository
    artifacts: dict[str, str] = {}  # kept for reading, never graded: transcript, diff, raw requests
    calls: tuple[Call, ...] = ()
    wall_s: float | None = None  # loading and retries left out
    max_tokens: int | None = None  # the limits that it ran under
    deadline_s: float | None = None
    detail: str = ""  # why it was not completed
    solver: Json = {}  # how the case was put, where that is more than a chat
    machine: str | None = None  # the worker or replica that made it; None where its run had only one machine

    @property
    def shown_status(self) -> Status:
        """Its status as users see it. To a check a loop is a reply that was cut off, but the remedy is another."""
        is_loop = self.status == "cut_off" and self.calls and self.calls[-1].finish_reason == LOOP
        return "loop" if is_loop else self.status

    @property
    def ttft_s(self) -> float | None:
        return self.calls[0].first_token_s if self.calls else None

    @property
    def decode_tps(self) -> float | None:
        """Over all calls that could be timed, each weighed by its length."""
        timed = [(call.output_tokens or 1, rate) for call in self.calls if (rate := call.decode_tps)]
        return sum(tokens for tokens, _ in timed) / sum(tokens / rate for tokens, rate in timed) if timed else None

    def tokens(self, kind: Literal["prompt_tokens", "cached_tokens", "output_tokens"]) -> int | None:
        """Over all calls; unknown if any is."""
        counts = [getattr(call, kind) for call in self.calls]
        return sum(counts) if counts and None not in counts else None

    @property
    def answer(self) -> str:
        """The reply without its inline reasoning: closed blocks, an unclosed one, or all before a lone end tag."""
        first, *rest = _REASONING_TAG.split(self.reply)
        kept, thinking = [first], False
        for tag, text in zip(rest[::2], rest[1::2], strict=True):
            if ends := tag[1] == "/" or "final" in tag:
                if not thinking:
                    kept.clear()
                kept.append(text)
            thinking = not ends
        return "".join(kept).strip()


class Score(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an attempt was worth, and why it lost points."""

    value: float | None  # 0 to 1; None where nothing could be graded
    reason: str = ""  # why points were lost
    parts: dict[str, float] = {}
    status: Status | None = None  # where the check knows better than the attempt
    marks: tuple[str, ...] = ()  # facts that leave the value alone, such as "format_fault"
    failure: str | None = None  # the type of failure, where the check has evidence for one

    @classmethod
    def of(cls, passed: bool, reason: str) -> Self:
        return cls(1.0) if passed else cls(0.0, reason)

    @classmethod
    def unanswered(cls, reason: str) -> Self:
        """No single answer could be read, which is shown apart from a wrong one."""
        return cls(0.0, reason, status="invalid_answer")
