"""Decide which stored attempts can stand, and which work is missing."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from ..checks.grading import grading_digest
from ..models.client import output_cap
from ..records import Candidate, Case, ServerInfo, Settings, Task
from ..store.database import Database
from ..store.runs import Run, StoredAttempt, earlier_attempts
from ..store.tasks import StoredCase, add_cases, add_task
from ..tasks.catalog import sample
from .executor import Work
from .job import Job

_WORTH_CACHING = 400  # characters


class Selection(msgspec.Struct, frozen=True):
    """The cases of one task that are to be run, in seeded random order."""

    task_id: int
    task: Task
    cases: Sequence[StoredCase]
    repeats: int
    planned: int  # attempts of the whole job, of which `cases` may be one round


class Plan(NamedTuple):
    missing: list[Work]
    adopted: list[tuple[Work, int]]  # attempts that can stand, but that this task has no score of


def select(db: Database, job: Job, task: Task) -> Selection:
    id = add_task(db, task)
    cases = add_cases(db, id, task, sample(task, job.seed, job.limit_for(task)), partial(grading_digest, task))
    return selection_of(job, id, task, cases)


def selection_of(job: Job, id: int, task: Task, cases: Sequence[StoredCase]) -> Selection:
    repeats = job.repeats or task.repeats
    return Selection(id, task, cases, repeats, len(cases) * repeats)


def plan(db: Database, run: Run, candidate: Candidate, selection: Selection, *, any_run: bool) -> Plan:
    """Without `any_run`, only this run's own attempts can stand."""
    assert candidate.served is not None
    fresh, failed, adopted = [], [], []
    for case in sorted(selection.cases, key=lambda each: _prefix(each.case)):
        for repeat in range(selection.repeats):
            work = Work(case, repeat)
            if not (earlier := earlier_attempts(db, run, case, repeat, any_run=any_run)):
                fresh.append(work)
                continue
            if earlier[0].scored and not case.case.suits(candidate.served):
                continue  # it would only be skipped again
            settings = selection.task.settings_for(case.case, candidate.settings, candidate.served)
            if not (standing := next((each for each in earlier if _stands(each, candidate.served, settings)), None)):
                failed.append(work)
            elif not standing.scored:
                adopted.append((work, standing.id))
    return Plan(fresh + failed, adopted)  # so that cases which keep failing never hold up the others


def _prefix(case: Case) -> tuple[str, ...]:
    """Cases with one prefix run together, to hit the server's cache. Short prompts keep their random order."""
    *earlier, last = (message.content for message in case.messages)
    return (*earlier, last) if len(last) > _WORTH_CACHING else (*earlier,)


def _stands(earlier: StoredAttempt, served: ServerInfo, settings: Settings) -> bool:
    """Whether the attempt would have ended the same way under today's output cap, deadline and watch for loops."""
    cap, deadline_s = output_cap(served, settings), settings.deadline_s or float("inf")
    if earlier.status in ("error", "skipped"):
        return False
    if earlier.status == "timeout":
        return earlier.deadline_s == deadline_s
    if (earlier.wall_s or 0) > deadline_s:
        return False
    longest, old_cap = earlier.longest_reply_tokens or 0, earlier.max_tokens or cap
    if earlier.status == "loop" and settings.stop_loops is False:
        return False
    if cap > old_cap and earlier.status == "loop":  # a higher cap would only let it go round for longer
        return True
    if cap > old_cap:
        return earlier.status != "cut_off" and longest < old_cap
    return cap == old_cap or not settings.max_tokens or longest < cap
