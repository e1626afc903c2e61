"""Run candidates on tasks, one model at a time."""

from collections.abc import Sequence
from typing import Unpack

import msgspec

from ..analysis.summary import Subset, Summary, summarise
from ..errors import TryoutsError, UsageError
from ..models.candidates import Candidates
from ..records.names import Names
from ..store.database import Database, open_store
from ..store.runs import finish_runs
from ..store.tasks import add_suite, stored_suites, stored_tasks
from ..util.event_loop import run_sync
from .candidate_run import CandidateRun, entrants_of
from .grading import grade_stale
from .job import Job, Options, make_job
from .judge import Judge
from .plan import Selection, select
from .rounds import run_in_rounds


class RunResult(msgspec.Struct, frozen=True):
    """How a run ended."""

    summaries: list[Summary]
    failures: dict[str, str]  # by candidate: why it could not run, or was stopped
    calls: int  # made by this run, as opposed to found in the store

    @property
    def ok(self) -> bool:
        """False if errors are left, which the same call would try again."""
        return not self.failures and not any("error" in summary.statuses for summary in self.summaries)


def run(candidates: Candidates, tasks: Names = (), **options: Unpack[Options]) -> RunResult:
    """Make the attempts that the store lacks, grade them, and summarise. Running again is resuming."""
    job = make_job(candidates, tasks, **options)
    with job.grounds:
        return run_sync(_run(job))


async def _run(job: Job) -> RunResult:
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, entrants = select_all(db, job), entrants_of(db, job)
        done = await run_in_rounds(job, entrants, selections)
        _note_unequal_windows(job, entrants)
        judge = Judge(db, job, job.judge) if job.judge else None
        if judge:
            await judge.run(done)
        finished = all(len(part.cases) == len(whole.cases) for part, whole in zip(done, selections, strict=True))
        return conclude(db, job, entrants, done, judge, finished=finished)


async def check_running_servers(job: Job) -> None:
    """A mistyped model name or key must not wait for the candidates before it."""
    first = job.sources[0] if len(job.sources[0].replicas()) > 1 else None  # replicas must agree before any call
    for source in filter(None, [first, *job.sources[1:], job.judge]):
        try:
            await source.preview()
        except UsageError:
            raise
        except TryoutsError as error:
            job.progress.note(f"{error} It will be tried again in its turn.")


def _note_unequal_windows(job: Job, entrants: Sequence[CandidateRun]) -> None:
    """All are asked for one context size, but a running server keeps its own, and a model's training caps it."""
    windows = {each.name: served.context for each in entrants if (served := each.candidate.served) and served.context}
    if len(set(windows.values())) > len({each.candidate.settings.context for each in entrants}):
        sizes = ", ".join(f"{name} {context}" for name, context in windows.items())
        job.progress.note(f"The contexts differ ({sizes}), so a long case may fit some candidates only.")


def select_all(db: Database, job: Job) -> list[Selection]:
    selections = [select(db, job, task) for task in job.tasks]
    stored = stored_tasks(db)
    names = {each.task.source: stored[each.task_id].name for each in selections}
    for suite in job.suites:
        add_suite(
            db,
            msgspec.structs.replace(suite, tasks={names.get(task, task): share for task, share in suite.tasks.items()}),
        )
    for task in job.tasks:
        for note in task.notes:
            job.progress.note(f"{task.id}: {note}")
    return selections


def conclude(
    db: Database,
    job: Job,
    entrants: Sequence[CandidateRun],
    selections: Sequence[Selection],
    judge: Judge | None = None,
    *,
    finished: bool,
) -> RunResult:
    for selection in selections:
        grade_stale(db, selection.task_id, selection.task)
    asked = {part.task_id: Subset({case.id for case in part.cases}, part.repeats, part.planned) for part in selections}
    work = {}
    for entrant in entrants:
        if entrant.id is not None:
            runs = None if entrant.reuses_finished_runs else {run.id for run in entrant.runs.values()}
            work[entrant.id] = {task: subset._replace(runs=runs) for task, subset in asked.items()}
    suites = stored_suites(db)
    summaries = summarise(db, work, [suites[suite.id] for suite in job.suites])
    failures = {entrant.name: " ".join(entrant.failures) for entrant in entrants if entrant.failures}
    if judge and judge.failure:
        failures[f"the judge {judge.name}"] = judge.failure
    result = RunResult(summaries, failures, sum(entrant.calls for entrant in entrants) + (judge.calls if judge else 0))
    if finished and result.ok:
        finish_runs(db, [run for entrant in entrants for run in entrant.runs.values()])
    return result
