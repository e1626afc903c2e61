"""Choose the cases to run, and work out which of their attempts the store lacks."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..checks.grading import grading_digest
from ..records import Candidate, Case, ServerInfo, Settings, Task, digest
from ..records.candidate import UNKNOWN
from ..solvers.solver import Prompters
from ..store.database import Database
from ..store.runs import Run, StoredAttempt, earlier_attempts
from ..store.samples import Samples, read_samples
from ..store.tasks import StoredCase, add_cases, add_suite, add_task, stored_tasks
from ..tasks.sampling import sample
from .job import Job

_WORTH_CACHING = 400  # characters of a prompt


class Work(NamedTuple):
    """One attempt that is to be made."""

    case: Case
    case_hash: str
    repeat: int

    @property
    def conversation(self) -> str | None:
        """What it shares with the other turns of a logged conversation, each of which needs the last one's cache."""
        return self.case.group if self.case.logged else None

    @property
    def seed(self) -> int:
        """The sampling seed, which is the same for every candidate."""
        return int(digest(self.case_hash, self.repeat), 16) % 2**31


class Selection(msgspec.Struct, frozen=True):
    """The cases of one task that are to be run, in seeded random order."""

    task_id: int
    task: Task
    cases: Sequence[StoredCase]
    repeats: int
    planned: int  # one candidate's attempts in the whole job, of which `cases` may be one round
    deadline_s: float  # the longest that an attempt may take, or 0 for no limit
    samples: Samples = Samples()  # of all the job's tasks together

    def sizes(self, job: Job) -> tuple[int, int]:
        """Return how many cases the job would run of this task without --limit, and how many it does."""
        cases, held = self.planned // self.repeats, len(self.task.cases) - len(self.task.held_out)
        return max(cases, min(held, job.limits.get(self.task.source) or held)), cases

    def work(self) -> list[Work]:
        return [Work(stored.case, stored.hash, repeat) for stored in self.cases for repeat in range(self.repeats)]


Sample = dict[int, list[StoredCase]]  # cases that statistics count as one, by index into the job's selections


class Round(NamedTuple):
    """The work that each candidate does in one turn."""

    selections: Sequence[Selection]
    later: Sequence[Sample] = ()  # work of later rounds, for slots that would otherwise wait for a slow reply
    max_s: float = math.inf  # for each candidate, from when its model is ready


class Plan(NamedTuple):
    missing: list[Work]
    unscored: list[tuple[Work, int]]  # stored attempts that can be reused, but that this task has no score of yet


def select_cases(db: Database, job: Job) -> list[Selection]:
    """Draw each task's cases, and store them with their tasks and suites."""
    selections, sources = [], [task.source for task in job.tasks]
    for task in job.tasks:
        task_id, repeats = add_task(db, task, sources), job.repeats or task.repeats
        cases = add_cases(db, task_id, task, sample(task, job.seed, job.limit_for(task)), partial(grading_digest, task))
        if task.needs_prompt:
            from ..store.edited_rows import carry_over

            prompters = (Prompters(source.candidate.settings).of(task) for source in job.sources)
            carry_over(db, task_id, task, cases, [*filter(None, prompters)])
        # A task's cases have one deadline, so the first case tells it.
        settings = (task.settings_for(c, s.candidate.settings, UNKNOWN) for s in job.sources for c in task.cases[:1])
        deadline_s = max((given.deadline_s or 0 for given in settings), default=0)
        selections.append(Selection(task_id, task, cases, repeats, len(cases) * repeats, deadline_s))
        for note in task.notes:
            job.progress.note(f"{task.id}: {note}")
    stored = stored_tasks(db)
    names = {selection.task.source: stored[selection.task_id].name for selection in selections}
    for suite in job.suites:
        add_suite(db, replace(suite, tasks={names.get(task, task): weight for task, weight in suite.tasks.items()}))
    samples = read_samples(db, [selection.task_id for selection in selections])
    return [replace(selection, samples=samples) for selection in selections]


def narrow(selections: Sequence[Selection], samples: Iterable[Sample]) -> list[Selection]:
    """Return the selections with only the cases of these samples."""
    cases: list[list[StoredCase]] = [[] for _ in selections]
    for parts in samples:
        for index, own in parts.items():
            cases[index] += own
    return [replace(selection, cases=own) for selection, own in zip(selections, cases, strict=True)]


def plan(
    db: Database,
    run: Run,
    candidate: Candidate,
    task: Task,
    wanted: Iterable[Work],
    *,
    any_run: bool,
    prompter: Callable[[Case], Case] | None = None,
) -> Plan:
    """Split the wanted work into what is missing and what is stored. Without `any_run`, only this run's counts."""
    info = candidate.served or UNKNOWN
    new, failed, unscored = [], [], []
    for work in sorted(wanted, key=lambda work: _shared_prefix(work.case)):
        if not (earlier := earlier_attempts(db, run, work.case.id, work.case_hash, work.repeat, any_run=any_run)):
            new.append(work)
            continue
        if earlier[0].scored and not work.case.fits_context(info):
            continue  # it would only be skipped again
        if prompter:  # what a template draws on can change while the case stays the same
            sent = prompter(work.case).wording
            earlier = [stored for stored in earlier if stored.messages == sent]
        settings = task.settings_for(work.case, candidate.settings, info)
        if not (reusable := next((stored for stored in earlier if is_reusable(stored, info, settings)), None)):
            failed.append(work)
        elif not reusable.scored:
            unscored.append((work, reusable.id))
    return Plan(new + failed, unscored)  # in this order, so that cases which keep failing never hold up the others


def _shared_prefix(case: Case) -> tuple[str, ...]:
    """Return a sort key that brings cases with one long prefix together, so that they hit the server's cache."""
    if case.logged and case.group:  # by use, and each conversation in order
        return *case.tags, case.group, f"{len(case.messages):09}"
    *earlier, last = (message.text for message in case.messages)
    return (*earlier, last) if len(last) > _WORTH_CACHING else (*earlier,)


def is_reusable(stored: StoredAttempt, info: ServerInfo, settings: Settings) -> bool:
    """Return whether an attempt would have ended the same way with today's output cap, deadline and loop stopping."""
    cap, deadline_s = info.max_tokens(settings), settings.deadline_s or math.inf
    if stored.status in ("error", "skipped"):
        return False
    if stored.status == "timeout":
        return stored.deadline_s == deadline_s
    if (stored.wall_s or 0) > deadline_s:
        return False
    longest, old_cap = stored.longest_reply_tokens or 0, stored.max_tokens or cap
    if stored.status == "loop" and settings.stop_loops is False:
        return False
    if cap > old_cap and stored.status == "loop":  # a higher cap would only let it go round for longer
        return True
    if cap > old_cap:
        return stored.status != "cut_off" and longest < old_cap
    return cap == old_cap or not settings.max_tokens or longest < cap
