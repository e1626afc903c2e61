"""Keep a loaded model busy, and save each Attempt as it ends."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Executor

from msgspec.structs import replace

from ..checks.grading import grade, grading_threads, is_quick
from ..errors import Unavailable
from ..records import Attempt, Task, digest
from ..runtimes.client import Client
from ..solvers.solver import Solver, solver_for
from ..store.attempts import WARMUP, Run, Stale, add_attempt, update_score
from ..store.database import Database
from .loop import task_group
from .metering import metered
from .plan import Selection, Work
from .progress import Progress

_MOST_ERRORS_IN_A_ROW = 8


class Session:
    def __init__(self, db: Database, client: Client, name: str, progress: Progress) -> None:
        self.db, self.client, self.name, self.progress = db, client, name, progress
        self.calls = 0
        self._probe: asyncio.Task[None] | None = None
        self._errors_in_a_row = 0

    async def run(self, run: Run, selection: Selection, missing: list[Work]) -> str | None:
        """Returns why the Task had to be given up, if so. Raises ServerError if the server stops answering."""
        task = selection.task
        solver = solver_for(task)(self.client, task)
        if obstacle := solver.obstacle([work.case.case for work in missing]):
            return f"{task.id} was not run: {obstacle}"
        self._warn_of_a_small_window(missing)
        self.progress.begin(f"{self.name} on {task.id}", len(missing))
        for _ in range(task.warmups):
            attempt = await self.solve(solver, task, Work(missing[0].case, WARMUP))
            if self.client.keep_raw:
                add_attempt(self.db, run, missing[0].case, WARMUP, attempt)
        # A deadline must not be spent waiting on our other requests, or on our graders.
        given, served = self.client.settings, self.client.served
        alone = any(task.settings_for(work.case.case, given, served).deadline_s for work in missing)
        queue, self._errors_in_a_row = iter(missing), 0
        with metered(self.db, run, self.client.server), grading_threads() as threads:
            async with task_group() as group:
                for _ in range(1 if alone else min(self.client.concurrency, len(missing))):
                    group.create_task(self._work(run, solver, queue, threads, None if alone else group))
        return f"{task.id} was stopped after {_MOST_ERRORS_IN_A_ROW} errors in a row." if next(queue, None) else None

    async def _work(
        self, run: Run, solver: Solver, queue: Iterator[Work], threads: Executor, aside: asyncio.TaskGroup | None
    ) -> None:
        while self._errors_in_a_row < _MOST_ERRORS_IN_A_ROW and (work := next(queue, None)):
            attempt = await self.solve(solver, solver.task, work)
            if is_quick(work.case.case):
                add_attempt(self.db, run, *work, attempt, grade(work.case.case, attempt))
            else:
                grading = self._grade(run, work, attempt, add_attempt(self.db, run, *work, attempt), threads)
                if aside:
                    aside.create_task(grading)
                else:
                    await grading
            self.progress.advance()
            self._errors_in_a_row = self._errors_in_a_row + 1 if attempt.status == "error" else 0
            if attempt.status == "error":
                await self.check_server()

    async def solve(self, solver: Solver, task: Task, work: Work) -> Attempt:
        case = work.case.case
        if not case.suits(self.client.served):
            return Attempt(status="skipped", detail=f"it needs a context of {case.min_context} tokens")
        seed = int(digest(work.case.hash, work.repeat), 16) % 2**31
        try:
            if case.workspace and case.check:
                case = await asyncio.to_thread(case.check.prepared, case)
            attempt = await solver.solve(case, task.settings_for(case, self.client.settings, self.client.served), seed)
        except Unavailable as error:
            return Attempt(status="skipped", detail=str(error))
        self.calls += len(attempt.calls)
        if case.min_context and attempt.status == "context_overflow":  # the window is less than the server tells
            return replace(attempt, status="skipped")
        return attempt

    async def _grade(self, run: Run, work: Work, attempt: Attempt, attempt_id: int, threads: Executor) -> None:
        score = await asyncio.get_running_loop().run_in_executor(threads, grade, work.case.case, attempt)
        stale = Stale(run.candidate, work.case.case.id, work.repeat, attempt_id, work.case.id)
        update_score(self.db, run.task, stale, work.case.grading, score)

    async def check_server(self) -> None:
        """One probe for all who wait, so that a server that is down costs seconds, not a retry for every Case."""
        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(self.client.probe())
        await self._probe

    def _warn_of_a_small_window(self, missing: list[Work]) -> None:
        if context := self.client.served.context:
            cases = (work.case.case for work in missing if not work.case.case.min_context)
            lengths = (sum(len(message.content) for message in case.messages) for case in cases)
            if too_long := sum(characters / 4 > context for characters in lengths):
                self.progress.note(
                    f"{self.name}: about {too_long} prompts may not fit its context of {context} tokens a request. "
                    "Raise the context, or use fewer slots."
                )
