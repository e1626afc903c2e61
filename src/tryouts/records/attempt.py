"""What happened when a candidate tried a case, and what it was worth."""

from collections.abc import Sequence
from typing import Literal, Self

import msgspec

from .conversation import LOOP, Call, Message, Reply, Status, ToolCall
from .reasoning import without_reasoning
from .settings import Json

Grade = Literal["good", "partial", "bad"]  # what a judge or a reviewer gives an open-ended reply
# In a comparison with a logged reply, "good" means as good as the log, and "neither" means that both are wrong.
# "unsure" means that no grade was given.
Opinion = Literal[Grade, "better", "neither", "unsure"]

TRY_MARK = "try_"  # the score of any try but the first has a mark such as "try_2"


class Attempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What happened when a candidate tried a case once."""

    status: Status = "completed"
    messages: tuple[Message, ...] = ()  # those sent in place of the case's, if the candidate words cases its own way
    reply: str = ""
    reasoning: str = ""  # where the server sends it apart from the reply
    earlier_replies: tuple[str, ...] = ()  # the replies to all turns but the last
    earlier_tries: tuple[Message, ...] = ()  # each reply that failed, followed by what the model was told of it
    tool_calls: tuple[ToolCall, ...] = ()
    files: dict[str, str] = {}  # what an agent saved, by path in its workspace
    removed: tuple[str, ...] = ()  # the files that an agent deleted from a repository
    artifacts: dict[str, str] = {}  # kept for reading, never graded: transcript, diff, raw requests
    calls: tuple[Call, ...] = ()
    wall_s: float | None = None  # loading and retries left out
    max_tokens: int | None = None  # the limits that it ran under
    deadline_s: float | None = None
    detail: str = ""  # why it was not completed, or holds no answer
    solver: Json = {}  # details from the solver, such as an agent's version and exit code
    machine: str | None = None  # the worker or replica that made it; None where its run had only one machine

    @classmethod
    def from_replies(cls, replies: Sequence[Reply]) -> Self:
        """Return an attempt that ended as the last reply did, with the calls and artifacts of all."""
        last, calls = replies[-1], tuple(reply.call for reply in replies if reply.call)
        return cls(
            status=last.status,
            detail=last.detail,
            reply=last.text,
            reasoning=last.reasoning,
            tool_calls=last.tool_calls,
            artifacts=numbered_artifacts(replies) if len(replies) > 1 else last.artifacts,
            calls=calls,
            wall_s=sum(call.wall_s for call in calls) if calls else None,
        )

    @property
    def shown_status(self) -> Status:
        """The status that users see. Checks grade a loop as a reply that was cut off, but its remedy differs."""
        is_loop = self.status == "cut_off" and self.calls and self.calls[-1].finish_reason == LOOP
        return "loop" if is_loop else self.status

    @property
    def ttft_s(self) -> float | None:
        return self.calls[0].first_token_s if self.calls else None

    @property
    def decode_tps(self) -> float | None:
        """The decode rate over all calls that could be timed, each weighted by its length."""
        timed = [(call.output_tokens or 1, rate) for call in self.calls if (rate := call.decode_tps)]
        return sum(tokens for tokens, _ in timed) / sum(tokens / rate for tokens, rate in timed) if timed else None

    def tokens(self, kind: Literal["prompt_tokens", "cached_tokens", "output_tokens"]) -> int | None:
        """Return a token count summed over all calls, or None if any call lacks it."""
        counts = [getattr(call, kind) for call in self.calls]
        return sum(counts) if counts and None not in counts else None

    @property
    def answer(self) -> str:
        """The reply without inline reasoning."""
        return without_reasoning(self.reply)

    @property
    def answer_and_calls(self) -> str:
        """The answer, and then each tool call on a line of its own: all that a reader or a judge should see."""
        return "\n".join(filter(None, (self.answer, *map(str, self.tool_calls))))


def numbered_artifacts(replies: Sequence[Reply]) -> dict[str, str]:
    """Return the artifacts of all the replies, each with its reply's number after its name."""
    return {f"{name} {n}": text for n, reply in enumerate(replies, 1) for name, text in reply.artifacts.items()}


class Doubt(msgspec.Struct, frozen=True):
    """What an unsure check leaves to a judge or the user, where that is not just whether the reply gives `expected`."""

    rubric: str
    values: dict[Opinion, float] = msgspec.field(default_factory=lambda: {"good": 1.0, "bad": 0.0})  # by grade
    lost: str = ""  # why the rules beside it took points


class Score(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an attempt was worth, and why it lost points."""

    value: float | None  # 0 to 1; None where nothing could be graded
    reason: str = ""  # why points were lost
    parts: dict[str, float] = {}
    status: Status | None = None  # set by a check to override the attempt's status
    marks: tuple[str, ...] = ()  # facts that leave the value alone, such as "format_fault"
    failure: str | None = None  # the type of failure, where the check has evidence for one
    picked: str | None = None  # the label that the reply chose of a closed set, or "" if it chose none
    doubt: Doubt | None = None
    feedback: str = ""  # what the model is told before another try, such as the tests' output; it is not stored

    @classmethod
    def of(cls, passed: bool, reason: str) -> Self:
        """Return 1 for a pass, or else 0 with the reason."""
        return cls(1.0) if passed else cls(0.0, reason)

    @classmethod
    def unanswered(cls, reason: str) -> Self:
        """Return a zero for a reply that states no single answer. It is counted apart from wrong answers."""
        return cls(0.0, reason, status="invalid_answer")

    @classmethod
    def unsure(cls, reason: str) -> Self:
        """Return no value, for a reply that rules cannot tell to be right or wrong. A judge or the user can."""
        return cls(None, reason, status="unsure")
