"""Results on their way between stores. Every reader yields these records, and a bundle holds them as JSON."""

import math
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..records import Attempt, Candidate, Case, Message, Score
from ..store.judgements import Judgement
from ..store.runs import RunInfo, RunOptions

MAX_ATTEMPTS = 1_000_000
MAX_CANDIDATES = MAX_TASKS = 2_000
MAX_DEPTH = 40
MAX_NAME = 300
NO_PROMPT = (Message("user", ""),)

Count = Annotated[int, Meta(ge=0)]


class SentCase(msgspec.Struct, frozen=True, omit_defaults=True):
    case: Case
    hash: str
    grading: str = ""
    seed: Count | None = None


class SentJudgement(msgspec.Struct, frozen=True):
    basis: str
    judgement: Judgement
    made_at: float


class SentAttempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The attempt that counts for one case and repeat."""

    case: Count  # its place among the task's cases
    repeat: Annotated[int, Meta(ge=0, le=MAX_ATTEMPTS)] = 0
    ended_at: float
    attempt: Attempt
    score: Score
    text: Literal["whole", "redacted", "withheld"] = "whole"  # of what is graded
    judgements: tuple[SentJudgement, ...] = ()


class SentRun(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    candidate: str
    started_at: float
    asked: RunOptions | None = None
    circumstances: RunInfo = RunInfo()
    attempts: list[SentAttempt] = []


class SentTask(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It has no source: nothing that is sent can name code to load."""

    name: str
    version: str
    title: str = ""
    built_in: bool = False
    cases: list[SentCase] = []
    runs: list[SentRun] = []


class Sent(msgspec.Struct, frozen=True, kw_only=True):
    candidates: dict[str, Candidate]  # by an id that is the same each time that they are sent
    tasks: list[SentTask]
    suites: tuple[str, ...] = ()  # built-in ones

    @property
    def attempts(self) -> int:
        return sum(len(run.attempts) for task in self.tasks for run in task.runs)

    def validate(self) -> None:
        """Raise ValueError for what the types let through, but a store or its readers could not take."""
        check_counts(self.attempts, len(self.candidates), len(self.tasks))
        _validate_values(self, 0)
        for id, candidate in self.candidates.items():
            if not (id.isascii() and id.isalnum() and 0 < len(candidate.name) <= MAX_NAME):
                raise ValueError(f"a candidate needs an id, and a name of at most {MAX_NAME} characters")
            if not (candidate.served and candidate.provenance):
                raise ValueError(f"the candidate {candidate.name} does not say what was served, or by whom")
        for task in self.tasks:
            self._validate_task(task)

    def _validate_task(self, task: SentTask) -> None:
        if not 0 < len(task.name) <= MAX_NAME or len(task.version) > MAX_NAME:
            raise ValueError(f"a task needs a name and a version of at most {MAX_NAME} characters")
        if not all(each.case.messages and each.case.weight >= 1e-9 for each in task.cases):
            raise ValueError(f"a case of {task.name} has no message, or no weight")
        seen = set()
        for run in task.runs:
            if run.candidate not in self.candidates:
                raise ValueError(f"a run of {task.name} is of a candidate that is not listed")
            for each in run.attempts:
                if each.case >= len(task.cases):
                    raise ValueError(f"an attempt at {task.name} is of a case that is not listed")
                if (work := (run.candidate, task.cases[each.case].case.id, each.repeat)) in seen:
                    raise ValueError(f"{task.name} has case {work[1][:80]} twice in one repeat")
                seen.add(work)
                if not each.score.status or not 0 <= (each.score.value or 0) <= 1:
                    raise ValueError(f"a score of {task.name} has no status, or is outside 0 to 1")
                if not all(map(_is_timing, (each.attempt.wall_s, *_timings(each.attempt)))):
                    raise ValueError(f"an attempt at {task.name} has an impossible time or token count")


def check_counts(attempts: int = 0, candidates: int = 0, tasks: int = 0) -> None:
    limits = {
        "Attempts": (attempts, MAX_ATTEMPTS),
        "Candidates": (candidates, MAX_CANDIDATES),
        "Tasks": (tasks, MAX_TASKS),
    }
    for name, (count, limit) in limits.items():
        if count > limit:
            raise ValueError(f"it holds over {limit:,} {name}")


def _timings(attempt: Attempt) -> list[float | None]:
    return [
        value
        for call in attempt.calls
        for value in (call.wall_s, call.first_token_s, call.prompt_tokens, call.output_tokens, call.decode_tps)
    ]


def _is_timing(value: float | None) -> bool:
    return not value or 1e-12 < value < 1e15


def _validate_values(value: object, depth: int) -> None:
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    elif isinstance(value, dict):
        value = tuple(value.values())
    assert isinstance(value, tuple | list)
    if depth > MAX_DEPTH:
        raise ValueError(f"its values are nested over {MAX_DEPTH} deep")
    for each in value:
        if not each or isinstance(each, str):
            continue
        if not isinstance(each, int | float):
            _validate_values(each, depth + 1)
        elif not -(2**63) <= each < 2**63 or math.isnan(each):
            raise ValueError("it holds a number that is out of range")
