"""The records that a bundle holds as JSON. Other stores and other tools' files are read into the same records."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..records import Attempt, Candidate, Case, Message, Score
from ..store.judgements import StoredJudgement
from ..store.runs import RunInfo, RunOptions

MAX_ATTEMPTS = 1_000_000
MAX_CANDIDATES = MAX_TASKS = 2_000
MAX_DEPTH = 40
MAX_NAME = 300
NO_PROMPT = (Message("user", ""),)


class BundleCase(msgspec.Struct, frozen=True, omit_defaults=True):
    case: Case
    hash: str
    grading: str = ""
    seed: Annotated[int, Meta(ge=0)] | None = None
    question: Annotated[str, Meta(max_length=64)] | None = None  # only where it has a copy of another hash


class BundleAttempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The attempt that counts for one case and repeat."""

    case: Annotated[int, Meta(ge=0)]  # an index into the task's cases
    repeat: Annotated[int, Meta(ge=0, le=MAX_ATTEMPTS)] = 0
    ended_at: float
    attempt: Attempt
    score: Score
    text: Literal["whole", "redacted", "withheld"] = "whole"  # how much of the graded text is included
    judgements: tuple[StoredJudgement, ...] = ()


class BundleRun(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    candidate: str
    started_at: float
    options: RunOptions | None = msgspec.field(name="asked", default=None)
    info: RunInfo = msgspec.field(name="circumstances", default=RunInfo())
    attempts: list[BundleAttempt] = []


class BundleTask(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A task's cases and runs. It has no source, so that a bundle can never name code to load."""

    name: str
    version: str
    title: str = ""
    built_in: bool = False
    cases: list[BundleCase] = []
    runs: list[BundleRun] = []

    @property
    def attempts(self) -> list[BundleAttempt]:
        return [attempt for run in self.runs for attempt in run.attempts]


class BundleResults(msgspec.Struct, frozen=True, kw_only=True):
    candidates: dict[str, Candidate]  # by an id that is the same in every bundle that holds the candidate
    tasks: list[BundleTask]
    suites: tuple[str, ...] = ()  # built-in ones
    images: dict[str, bytes] | msgspec.UnsetType = msgspec.UNSET  # by the name that the cases give

    @property
    def attempt_count(self) -> int:
        return sum(len(task.attempts) for task in self.tasks)

    def validate(self) -> None:
        """Raise ValueError for values that fit the types, but that a store or its readers could not handle."""
        check_counts(self.attempt_count, len(self.candidates), len(self.tasks))
        _check_depth_and_numbers(msgspec.structs.astuple(self), 0)
        for id, candidate in self.candidates.items():
            if not (id.isascii() and id.isalnum() and 0 < len(candidate.name) <= MAX_NAME):
                raise ValueError(f"a candidate needs an id, and a name of at most {MAX_NAME} characters")
            if not (candidate.served and candidate.provenance):
                raise ValueError(f"the candidate {candidate.name} does not say what was served, or by whom")
        for task in self.tasks:
            self._validate_task(task)

    def _validate_task(self, task: BundleTask) -> None:
        if not 0 < len(task.name) <= MAX_NAME or len(task.version) > MAX_NAME:
            raise ValueError(f"a task needs a name and a version of at most {MAX_NAME} characters")
        if not all(entry.case.messages and entry.case.weight >= 1e-9 for entry in task.cases):
            raise ValueError(f"a case of {task.name} has no message, or no weight")
        seen = set()
        for run in task.runs:
            if run.candidate not in self.candidates:
                raise ValueError(f"a run of {task.name} is of a candidate that is not listed")
            for result in run.attempts:
                if result.case >= len(task.cases):
                    raise ValueError(f"an attempt at {task.name} is of a case that is not listed")
                if (work := (run.candidate, task.cases[result.case].case.id, result.repeat)) in seen:
                    raise ValueError(f"{task.name} has case {work[1][:80]} twice in one repeat")
                seen.add(work)
                if not result.score.status or not 0 <= (result.score.value or 0) <= 1:
                    raise ValueError(f"a score of {task.name} has no status, or is outside 0 to 1")
                if not _has_possible_timings(result.attempt):
                    raise ValueError(f"an attempt at {task.name} has an impossible time or token count")


def check_counts(attempts: int = 0, candidates: int = 0, tasks: int = 0) -> None:
    """Raise ValueError if a count is over the limit of one import."""
    limits = {"attempts": MAX_ATTEMPTS, "candidates": MAX_CANDIDATES, "tasks": MAX_TASKS}
    for count, (name, limit) in zip((attempts, candidates, tasks), limits.items(), strict=True):
        if count > limit:
            raise ValueError(f"it holds over {limit:,} {name}")


def _has_possible_timings(attempt: Attempt) -> bool:
    values = [attempt.wall_s]
    for call in attempt.calls:
        values += (call.wall_s, call.first_token_s, call.prompt_tokens, call.output_tokens, call.decode_tps)
    return all(1e-12 < value < 1e15 for value in values if value)


def _check_depth_and_numbers(values: Iterable[object], depth: int) -> None:
    """Raise ValueError if `values` are nested too deep, or hold NaN or a number that SQLite cannot store."""
    if depth > MAX_DEPTH:
        raise ValueError(f"its values are nested over {MAX_DEPTH} deep")
    for value in values:
        if not value or isinstance(value, str):
            continue
        if isinstance(value, int | float):
            if not -(2**63) <= value < 2**63:  # NaN fails every comparison
                raise ValueError("it holds a number that is out of range")
        elif isinstance(value, msgspec.Struct):
            _check_depth_and_numbers(msgspec.structs.astuple(value), depth + 1)
        elif isinstance(value, dict | tuple | list):
            _check_depth_and_numbers(value.values() if isinstance(value, dict) else value, depth + 1)
