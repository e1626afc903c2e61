"""Results as a task's author and an export see them: a row for each attempt, and figures computed from rows."""

from itertools import zip_longest
from typing import Self

import msgspec

from .attempt import Attempt, Score
from .candidate import Provenance
from .conversation import Message, Role, Status, ToolCall
from .task import Case


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """One attempt and its score, flat, as exports show it.

    What is unknown is None, never 0.
    """

    candidate: str | None
    task: str
    case: str
    repeat: int
    status: Status
    score: float | None
    reply: str
    ttft_s: float | None
    decode_tps: float | None
    prompt_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    wall_s: float | None
    concurrency: int | None
    max_tokens: int | None  # the limits that it ran under
    deadline_s: float | None
    prompt: str
    expected: str | None
    reasoning: str
    reason: str
    parts: dict[str, float]
    marks: tuple[str, ...]
    failure: str | None
    tags: tuple[str, ...]
    notes: tuple[str, ...]
    history: tuple[Message, ...] = ()  # the conversation before `prompt`
    images: tuple[str, ...] = ()  # those that go with `prompt`, each as its file in the store or as a link
    prompt_role: Role = "user"  # in a log, `prompt` may be a tool's result
    tool_calls: tuple[ToolCall, ...] = ()  # those of the reply
    logged: bool = False  # `expected` is a logged reply, so `score` is agreement with it
    picked: str | None = None  # the label that the reply chose of a closed set, or "" if it chose none
    weight: float = 1.0
    group: str | None = None
    origin: str | None = None  # of a public case: REPO@REVISION
    fingerprint: str | None = None
    task_version: str | None = None
    retired: bool = False  # the task no longer holds this case, or words it differently
    machine: str | None = None  # the worker or replica
    provenance: Provenance | None = None  # of an imported candidate

    @property
    def all_images(self) -> list[str]:
        """The images of the whole conversation."""
        return [*(url for message in self.history for url in message.images), *self.images]

    @classmethod
    def of(cls, candidate: str | None, task: str, case: Case, repeat: int, attempt: Attempt, score: Score) -> Self:
        case = case.as_sent(attempt)
        return cls(
            candidate=candidate,
            task=task,
            case=case.id,
            repeat=repeat,
            status=score.status or attempt.shown_status,
            score=score.value,
            reply=attempt.reply,
            ttft_s=attempt.ttft_s,
            decode_tps=attempt.decode_tps,
            prompt_tokens=attempt.tokens("prompt_tokens"),
            cached_tokens=attempt.tokens("cached_tokens"),
            output_tokens=attempt.tokens("output_tokens"),
            wall_s=attempt.wall_s,
            concurrency=max((call.concurrency for call in attempt.calls), default=None),
            max_tokens=attempt.max_tokens,
            deadline_s=attempt.deadline_s,
            prompt=case.prompt,
            expected=case.expected,
            reasoning=attempt.reasoning,
            reason=score.reason,
            parts=score.parts,
            marks=score.marks,
            failure=score.failure,
            picked=score.picked,
            tags=case.tags,
            origin=case.origin,
            notes=tuple(dict.fromkeys(note for call in attempt.calls for note in call.notes)),
            history=_turns_before_prompt(case, attempt),
            images=() if case.follow_ups else tuple(case.messages[-1].images),
            prompt_role="user" if case.follow_ups else case.messages[-1].role,
            tool_calls=attempt.tool_calls,
            logged=case.logged is not None,
            weight=case.weight,
            group=case.group,
            machine=attempt.machine,
        )


class Figure(msgspec.Struct, frozen=True):
    """Something that a task shows beside its mean."""

    name: str
    value: float
    low: float | None = None  # its 95% interval, where it has one
    high: float | None = None
    unit: str | None = None  # None for a share from 0 to 1, which is shown as a percentage
    cases: int | None = None  # how many cases it is computed from
    note: str = ""  # what a reader must know to use it


def _turns_before_prompt(case: Case, attempt: Attempt) -> tuple[Message, ...]:
    turns = list(case.messages)
    for reply, follow_up in zip_longest(attempt.earlier_replies, case.follow_ups, fillvalue=""):
        turns += [Message("assistant", reply), Message("user", follow_up)]
    return tuple(turns[:-1])
