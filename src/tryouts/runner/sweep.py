"""Time one candidate, in waves of requests that start together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import cast

from msgspec.structs import replace

from ..analysis.measurement import recalls_replies
from ..checks.grading import grade
from ..errors import TryoutsError
from ..executor import Executor, HostLost
from ..models.llama.limits import BETTER_BUILD
from ..progress import Progress
from ..records import Attempt
from ..records.task import without_timing
from ..store.runs import (
    WARMUP,
    Condition,
    Run,
    RunInfo,
    add_attempt,
    finish_runs,
    open_run,
    unfinished_run,
    update_run_info,
)
from ..store.tasks import stored_tasks
from .candidate_run import CandidateRun
from .plan import Selection
from .scheduler import Scheduler


def refuse_handicapped(executor: Executor) -> None:
    """Raise for a build that cannot use the hardware. It slows some quants far more than others, so it misleads."""
    if handicap := executor.info.handicap:
        raise TryoutsError(f"It is not timed, since {handicap}. {BETTER_BUILD}")


class Sweep:
    """Times the `prompts`, or else all cases, of each selection. Each is stored as a run, with its own memory."""

    def __init__(
        self,
        selections: Sequence[Selection],
        prompts: Sequence[str] | None,
        host: str | None = None,
        memory_only: bool = False,
    ) -> None:
        self._selections, self._prompts, self._host, self._memory_only = selections, prompts, host, memory_only
        self.run_ids: set[int] = set()

    async def run(self, scheduler: Scheduler) -> None:
        """Take one candidate's turn."""
        candidate, warmed_up = cast(CandidateRun, scheduler.workload), set[int]()
        tasks = stored_tasks(candidate.db)
        streams = max(selection.task.parameters["concurrency"] for selection in self._selections)
        async with scheduler.timed_executor(streams, self._host) as executor:
            if not self._memory_only:
                refuse_handicapped(executor)
            for selection, prompt in self._cases():
                task = "" if self._prompts else without_timing(tasks[selection.task_id].name)
                condition = Condition(prompt=prompt, task=task, **selection.task.parameters)
                run = self._start_run(candidate, selection, condition)
                warmups = int(condition.cache == "warm" or condition.concurrency not in warmed_up)
                warmed_up.add(condition.concurrency)
                if task and recalls_replies(executor.info):
                    selection, warmups = replace(selection, repeats=1), 0
                elif task:
                    warmups = max(warmups, selection.task.warmups)
                scheduler.progress.begin(f"{candidate.name}, {condition}", selection.repeats)
                try:
                    await _time_waves(candidate, executor, run, selection, condition, warmups, scheduler.progress)
                finally:
                    finish_runs(candidate.db, [run])

    def _cases(self) -> Iterator[tuple[Selection, str]]:
        for selection in self._selections:
            for prompt in self._prompts or [stored.case.id for stored in selection.cases]:
                yield selection, prompt

    def _start_run(self, candidate: CandidateRun, selection: Selection, condition: Condition) -> Run:
        db = candidate.db
        assert candidate.id is not None
        if killed := unfinished_run(db, candidate.id, selection.task_id):
            finish_runs(db, [killed])
        run = open_run(db, candidate.id, selection.task_id)
        update_run_info(db, run.id, RunInfo(note=candidate.job.note, condition=condition))
        self.run_ids.add(run.id)
        return run


async def _time_waves(
    candidate: CandidateRun,
    executor: Executor,
    run: Run,
    selection: Selection,
    condition: Condition,
    warmups: int,
    progress: Progress,
) -> None:
    """Send a wave of simultaneous requests for each repeat, and store the attempts and the memory taken."""
    db, task, streams = candidate.db, selection.task, condition.concurrency
    stored = next(stored for stored in selection.cases if stored.case.id == condition.prompt)
    if reason := await executor.prepare(task, [stored.case]):
        raise TryoutsError(f"{task.id} was not run: {reason}")

    async def send_wave() -> list[Attempt]:
        attempts = await executor.solve_together(task, stored.case, 0, streams)
        candidate.calls += sum(len(attempt.calls) for attempt in attempts)
        if any(map(_may_still_run, attempts)):
            await executor.probe()  # it waits behind them, and raises if the server is gone
        return attempts

    for _ in range(warmups):
        for attempt in await send_wave():
            if candidate.job.keep_raw:
                add_attempt(db, run, stored, WARMUP, attempt)
    await executor.start_meter()
    try:
        for wave in range(selection.repeats):
            attempts = await send_wave()
            for repeat, attempt in enumerate(attempts, wave * streams):  # only now that nothing is in flight
                add_attempt(db, run, stored, repeat, attempt, grade(replace(stored.case, check=None), attempt))
            progress.advance()
            if all(attempt.status == "skipped" for attempt in attempts):
                break
    finally:
        with suppress(HostLost):
            update_run_info(db, run.id, await executor.read_meter())


def _may_still_run(attempt: Attempt) -> bool:
    """Return whether we may have dropped a request on which the server is still working."""
    overran = any(call.chunks > (attempt.max_tokens or 0) + 1 for call in attempt.calls)
    return overran or attempt.status in ("error", "timeout")
