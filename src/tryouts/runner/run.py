"""Run candidates on tasks, one model at a time."""

from collections.abc import Sequence
from typing import Unpack

import msgspec

from ..analysis.gate import Gate
from ..analysis.summary import Subset, Summary, summarise
from ..models.candidates import Candidates
from ..store.database import Database, open_store
from ..store.runs import finish_runs
from ..store.tasks import stored_suites
from ..tasks.tables.frames import Tasks
from ..util.display import result_as_html
from ..util.event_loop import run_sync
from ..util.units import as_bar
from .candidate_run import CandidateRun, candidate_runs
from .grading import grade_stale, store_figures
from .job import Job, Options, check_running_servers, open_job
from .judge import Judge
from .plan import Round, Selection, select_cases
from .rounds import Rounds
from .scheduler import take_round

_SHORT_JOB = 100  # a candidate's attempts, up to which a job is one round


class RunResult(msgspec.Struct, frozen=True):
    """How a run ended."""

    summaries: list[Summary]
    failures: dict[str, str]  # by candidate: why it could not run, or was stopped
    calls: int  # made by this run, with those of the judge and of spot checks
    reused: int = 0  # attempts in the summaries that were found in the store
    new: int = 0  # attempts that this run made and stored
    gates: list[Gate] = []  # with `fail_under`: one for each candidate on each suite, and on each task that is in none

    _repr_html_ = result_as_html

    @property
    def ok(self) -> bool:
        """False if errors are left, which the same call would try again, or if a gate failed."""
        has_errors = self.failures or any("error" in summary.statuses for summary in self.summaries)
        return not has_errors and all(gate.passed for gate in self.gates)


def run(
    candidates: Candidates, tasks: Tasks = (), *, fail_under: float | None = None, **options: Unpack[Options]
) -> RunResult:
    """Make the attempts that the store lacks, grade them, and summarise. Running again is resuming.

    With `fail_under`, in percent, the result is `ok` only if every score is shown to be at least that.
    """
    bar = None if fail_under is None else as_bar(fail_under)
    with open_job(candidates, tasks, options) as job:
        return run_sync(_run(job, bar))


async def _run(job: Job, bar: float | None) -> RunResult:
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, runs = select_cases(db, job), candidate_runs(db, job)
        attempts, has_deadline = sum(s.planned for s in selections), any(s.deadline_s for s in selections)
        rounds = Rounds(job, runs, selections) if attempts > _SHORT_JOB or has_deadline or job.budget_s else None
        for round in rounds or [Round(selections)]:
            await take_round(job, runs, round)
        done = rounds.finished if rounds else selections
        _note_unequal_contexts(job, runs)
        judge = Judge(db, job, job.judge) if job.judge else None
        if judge:
            for part in done:
                grade_stale(db, part.task_id, part.task, due=job.due)
            await judge.run(done, ignores_budget=True)
        is_whole = all(len(part.cases) == len(whole.cases) for part, whole in zip(done, selections, strict=True))
        result = conclude(db, job, runs, done, judge, finished=is_whole)
        if bar is None:
            return result
        from .gates import gates_of  # only a gate is worth loading NumPy

        return msgspec.structs.replace(result, gates=list(gates_of(db, job, runs, done, result.summaries, bar)))


def _note_unequal_contexts(job: Job, runs: Sequence[CandidateRun]) -> None:
    """Warn if the candidates' contexts differ unasked: a running server keeps its own, and a model has a limit."""
    contexts = {run.name: info.context for run in runs if (info := run.candidate.served) and info.context}
    if len(set(contexts.values())) > len({run.candidate.settings.context for run in runs}):
        sizes = ", ".join(f"{name} {context}" for name, context in contexts.items())
        job.progress.note(f"The contexts differ ({sizes}), so a long case may fit some candidates only.")


def conclude(
    db: Database,
    job: Job,
    runs: Sequence[CandidateRun],
    selections: Sequence[Selection],
    judge: Judge | None = None,
    *,
    finished: bool,
) -> RunResult:
    """Grade what is left and summarise these selections. A job that `finished` with no error is marked as done."""
    if judge:
        judge.conclude()
    asked, summarised = {}, set[int]()  # a budget can leave new attempts outside the summaries
    for part in selections:
        if ungraded := grade_stale(db, part.task_id, part.task, due=job.due):
            job.progress.note(f"The budget ended before all of {part.task.id} was graded. The same command goes on.")
            finished = False
        store_figures(db, part.task_id, part.task)
        graded = {stored.id for stored in part.cases if stored.case.id not in ungraded}
        asked[part.task_id] = Subset(graded, part.repeats, part.planned, figures=part.task.figures)
        summarised |= graded
    work, new_work = {}, set[tuple[int, int, int]]()
    for run in runs:
        if run.id is not None and run.is_checked:
            new_work |= {(run.id, *key) for key in run.new_work}
            run_ids = None if run.reuses_finished_runs else {stored.id for stored in run.runs.values()}
            work[run.id] = {task: subset._replace(runs=run_ids) for task, subset in asked.items()}
    suites, workloads = stored_suites(db), [*runs, judge] if judge else runs
    summaries = summarise(db, work, [suites[suite.id] for suite in job.suites])
    counted = sum(summary.attempts for summary in summaries if summary.kind == "task")
    result = RunResult(
        summaries=summaries,
        failures={workload.name: " ".join(workload.failures) for workload in workloads if workload.failures},
        calls=sum(workload.calls for workload in workloads),
        reused=counted - sum(case_id in summarised for _, case_id, _ in new_work),
        new=len(new_work),
    )
    if finished and result.ok and all(run.is_checked for run in runs):
        finish_runs(db, [stored for run in runs for stored in run.runs.values()])
    return result
