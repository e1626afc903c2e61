"""Keep a candidate's Stations busy from one queue, and save each attempt as it ends."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from ..checks.grading import grade, is_quick
from ..errors import ServerError
from ..progress import Progress
from ..records import Attempt, Settings
from ..store.database import Database
from ..store.runs import WARMUP, Run, ScoreKey, add_attempt, update_run_info, update_score
from ..util.event_loop import task_group
from .executor import Executor, HostLost, Work
from .job import Job
from .plan import Selection

_MOST_ERRORS_IN_A_ROW = 8
_TELL_EVERY_S = 1
_MOST_UNGRADED = 256  # attempts of one Station, so that slow graders do not fill the memory


class TaskQueue:
    """The missing work of one task. Work leaves the queue while a Station has it, and returns if that one fails."""

    def __init__(self, run: Run, selection: Selection, missing: list[Work]) -> None:
        self.run, self.task, self.queue = run, selection.task, deque(missing)
        self._is_a_round = len(selection.cases) * selection.repeats < selection.planned
        self.failure: str | None = None  # why it was given up
        self.declined: set[str] = set()  # the places that lack something which it needs
        self.is_begun = False
        self.out = self.errors_in_a_row = 0

    @property
    def left(self) -> int:
        return 0 if self.failure else len(self.queue)

    def count(self, attempt: Attempt) -> None:
        """Give up on a task that only fails, if there is more of it to come."""
        self.errors_in_a_row = self.errors_in_a_row + 1 if attempt.status == "error" else 0
        if self.errors_in_a_row >= _MOST_ERRORS_IN_A_ROW and (self.left or self._is_a_round):
            self.failure = f"{self.task.id} was stopped after {_MOST_ERRORS_IN_A_ROW} errors in a row."


class Scheduler:
    def __init__(
        self, db: Database, job: Job, settings: Settings, progress: Progress, places: Callable[[], list[str]]
    ) -> None:
        self.db, self.job, self.settings, self.progress, self._places = db, job, settings, progress, places
        self.name, self.calls, self.due = "", 0, math.inf
        self.shares: list[TaskQueue] | None = None  # known once a server has said what it serves
        self._one_bar = job.grounds.side_by_side or len(places()) > 1

    def start(self, name: str, shares: list[TaskQueue], for_s: float) -> None:
        self.name, self.shares, self.due = name, shares, asyncio.get_running_loop().time() + for_s
        if self._one_bar and shares:
            self.progress.begin(name, self.left)

    @property
    def left(self) -> int:
        return sum(share.left for share in self.shares or ())

    @property
    def is_over(self) -> bool:
        if self.shares is None:
            return False
        return asyncio.get_running_loop().time() >= self.due or not any(each.left or each.out for each in self.shares)

    def share_for(self, place: str) -> TaskQueue | None:
        """What all have declined goes to any, which then reports the cause."""
        left = (share for share in self.shares or () if share.left)
        return next((each for each in left if place not in each.declined or not self._has_others(each, place)), None)

    def _has_others(self, share: TaskQueue, place: str) -> bool:
        return any(each != place and each not in share.declined for each in self._places())

    async def work_at(self, place: str, station: Executor) -> None:
        """Until no work is left for it, or time is up. Raises ServerError if its server stops answering."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(None if math.isinf(self.due) else self.due):
                while share := self.share_for(place):
                    await self._work_on(share, place, station)

    async def _work_on(self, share: TaskQueue, place: str, station: Executor) -> None:
        task, first, cases = share.task, share.queue[0].case, [work.case.case for work in share.queue]
        if skip_reason := await station.begin(task, cases):
            if not self._declines(share, place, skip_reason):
                share.failure = f"{task.id} was not run: {skip_reason}"
            return
        if not share.is_begun:
            share.is_begun = True
            self._warn_of_a_small_window(share, station)
            if not self._one_bar:
                self.progress.begin(f"{self.name} on {task.id}", share.left)
        for _ in range(task.warmups):
            attempt = await self._solve(station, Work(first, WARMUP))
            if self.job.keep_raw:
                add_attempt(self.db, share.run, first, WARMUP, attempt)
        # A deadline must not be spent waiting on our other requests, or on our graders.
        alone = any(task.settings_for(case, self.settings, station.served).deadline_s for case in cases)
        ungraded = asyncio.Semaphore(_MOST_UNGRADED)
        async with metered(self.db, share.run, station), self._showing_tokens(station), task_group() as group:
            for _ in range(1 if alone else min(station.concurrency, share.left)):
                group.create_task(self._lane(share, place, station, None if alone else group, ungraded))

    @asynccontextmanager
    async def _showing_tokens(self, station: Executor) -> AsyncIterator[None]:
        """Tell of tokens as they arrive, since minutes may pass before an attempt ends."""

        async def tell() -> None:
            with suppress(ServerError):  # the work itself reports a Station that fails
                before = await station.tokens_written()
                while True:
                    await asyncio.sleep(_TELL_EVERY_S)
                    now = await station.tokens_written()
                    self.progress.wrote(now - before)
                    before = now

        telling = asyncio.create_task(tell())
        try:
            yield
        finally:
            telling.cancel()

    async def _lane(
        self,
        share: TaskQueue,
        place: str,
        station: Executor,
        aside: asyncio.TaskGroup | None,
        ungraded: asyncio.Semaphore,
    ) -> None:
        while share.left and not (place in share.declined and self._has_others(share, place)):
            work = share.queue.popleft()
            if not (attempt := await self._attempt(share, place, station, work)):
                return
            if is_quick(work.case.case):
                add_attempt(self.db, share.run, *work, attempt, grade(work.case.case, attempt))
            else:
                id = add_attempt(self.db, share.run, *work, attempt)
                if aside:
                    await ungraded.acquire()
                    grading = aside.create_task(self._grade(share.run, station, work, attempt, id))
                    grading.add_done_callback(lambda _: ungraded.release())
                else:
                    await self._grade(share.run, station, work, attempt, id)
            self.progress.advance()
            share.count(attempt)
            if attempt.status == "error":
                await station.probe()

    async def _attempt(self, share: TaskQueue, place: str, station: Executor, work: Work) -> Attempt | None:
        """None where another place should try. The work then goes back, as it does if this one fails or is lost."""
        kept = None
        share.out += 1
        try:
            attempt = await self._solve(station, work)
            if attempt.status == "error" and self._has_others(share, place):
                await station.probe()  # the fault of a server that is down is not the case's
            lacks_a_tool = attempt.status == "skipped" and not work.case.case.min_context
            kept = None if lacks_a_tool and self._declines(share, place, attempt.detail) else attempt
            return kept
        finally:
            share.out -= 1
            if not kept:
                share.queue.appendleft(work)

    def _declines(self, share: TaskQueue, place: str, why: str) -> bool:
        if has_others := self._has_others(share, place):
            share.declined.add(place)
            self.progress.note(f"{place} leaves {share.task.id} to the others: {why}")
        return has_others

    async def _solve(self, station: Executor, work: Work) -> Attempt:
        attempt = await station.solve(work)
        self.calls += len(attempt.calls) or attempt.status == "error"  # one that failed was made all the same
        return attempt

    async def _grade(self, run: Run, station: Executor, work: Work, attempt: Attempt, attempt_id: int) -> None:
        stale = ScoreKey(run.candidate, work.case.case.id, work.repeat, attempt_id, work.case.id)
        update_score(self.db, run.task, stale, work.case.grading, await station.grade(work.case.case, attempt))

    def _warn_of_a_small_window(self, share: TaskQueue, station: Executor) -> None:
        if context := station.served.context:
            cases = (work.case.case for work in share.queue if not work.case.case.min_context)
            lengths = (sum(len(message.content) for message in case.messages) for case in cases)
            if too_long := sum(characters / 4 > context for characters in lengths):
                self.progress.note(
                    f"{self.name}: about {too_long} prompts may not fit its context of {context} tokens a request. "
                    "Raise the context, or use fewer slots."
                )


@asynccontextmanager
async def metered(db: Database, run: Run, station: Executor) -> AsyncIterator[None]:
    """Keep with a run the machine that it ran on, and what the server took of it."""
    await station.start_meter()
    try:
        yield
    finally:  # at the end, when the work has had time to heat the machine
        with suppress(HostLost):
            update_run_info(db, run.id, await station.read_meter())
