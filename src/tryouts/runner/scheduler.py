"""Give each workload its turn: open executors on its hosts, and keep all their slots busy from its queues."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from ..errors import ServerError, TryoutsError
from ..executor import Executor, ExecutorOptions, HostLost
from ..machine.slots import Demand
from ..models.endpoint import LOAD_TIMEOUT_S
from ..progress import CombinedProgress, Progress
from ..records import Attempt
from ..records.conversation import estimate_tokens
from ..records.events import RoundStarted, TokensWritten
from ..store.runs import WARMUP
from ..util.event_loop import task_group
from .job import Job
from .plan import Round, Work
from .workload import TaskQueue, Workload

_MAX_ERRORS_IN_A_ROW = 8
_MAX_UNGRADED = 256  # attempts of one host, so that slow graders do not fill the memory
_MIN_SLOW_S = 0.5  # a reply that keeps the other slots waiting for less than this is never called slow
_NO_TEMPLATE = "it has no chat template"  # how each runtime's note on that begins


async def take_round(job: Job, candidates: Sequence[Workload], round: Round) -> None:
    """Have each candidate make its missing attempts of a round."""
    if len(job.sources) > 1:
        job.progress.on_event(RoundStarted(tuple(one.name for one in candidates if not one.is_out)))
    await take_turns(job, candidates, partial(Scheduler.run, round=round))


async def take_turns(job: Job, workloads: Sequence[Workload], turn: Callable[["Scheduler"], Awaitable[None]]) -> None:
    """Run `turn` for each workload: one after another, or side by side on a cluster. One that fails is left out."""
    active = [workload for workload in workloads if not workload.is_out]
    if not job.hosts.side_by_side or len(active) == 1:
        for workload in active:
            with _schedule(job, workload, job.progress) as scheduler:
                await turn(scheduler)
        return
    combined = CombinedProgress(job.progress, f"{len(active)} candidates")

    async def take_turn(workload: Workload) -> None:
        with _schedule(job, workload, combined) as scheduler:
            await turn(scheduler)

    try:
        async with task_group() as group:
            for workload in active:
                group.create_task(take_turn(workload))
    finally:
        job.progress.end()


@contextmanager
def _schedule(job: Job, workload: Workload, progress: Progress) -> Iterator["Scheduler"]:
    try:
        yield Scheduler(job, workload, progress)
    except TryoutsError as error:
        workload.fail(error)
    finally:
        progress.end()


@dataclass
class _Batch:
    """The queues that one host works on together, and the state that its slots share."""

    host: str
    executor: Executor
    queues: list[TaskQueue]
    in_flight: int = 0  # attempts of this round; work of later rounds is not counted
    drained: asyncio.Event = field(default_factory=asyncio.Event)  # set while `in_flight` is 0
    has_slow_reply: bool = False
    ungraded: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_UNGRADED))


class Scheduler:
    """One turn of one workload. A host that fails is left out, and its work goes to the others."""

    def __init__(self, job: Job, workload: Workload, progress: Progress) -> None:
        self.job, self.workload, self.progress = job, workload, progress
        self._hosts, self._source = workload.hosts, workload.source
        self._queues: list[TaskQueue] | None = None  # set when the first model is ready
        self._due = math.inf
        self._working: dict[str, asyncio.Task[None]] = {}  # by host
        self._loading: set[str] = set()
        self._failed_hosts: set[str] = set()
        self._only_host: str | None = None
        self._had_a_host_at = time.monotonic()
        self._attempts, self._attempts_s = 0, 0.0

    async def run(self, round: Round, *, ignores_budget: bool = False) -> None:
        """Make the round's missing attempts. The model is not loaded if it is known that none is missing."""
        budget_due = math.inf if ignores_budget else self.job.due
        if time.monotonic() >= budget_due or not await self.workload.check_stored():
            return
        if (planned := self.workload.plan(round)) == []:
            return
        demand = Demand(self.job.concurrency, in_all=self.workload.planned, has_images=self.job.has_images)
        options = ExecutorOptions(demand, self.job.keep_raw)
        at_most = sum(q.left for q in planned) if planned else sum(len(s.cases) * s.repeats for s in round.selections)
        try:
            async with task_group() as group:
                while not self._is_done and time.monotonic() < budget_due:
                    idle = self._idle_hosts(max(1, at_most))
                    if idle and (host := self._hosts.reserve(self._source, idle, options)) is not None:
                        self._track(host, group.create_task(self._work_on(host, options, round, budget_due)))
                    elif self._working:
                        busy, wait_s = self._working.values(), self._hosts.poll_s or budget_due - time.monotonic()
                        await asyncio.wait(busy, timeout=wait_s, return_when=asyncio.FIRST_COMPLETED)
                    else:
                        await asyncio.sleep(self._hosts.poll_s or 0)
                for host in self._loading:
                    self._working[host].cancel()
        finally:
            for queue in self._queues or ():
                if queue.failure:
                    self.workload.give_up(queue, queue.failure)

    @asynccontextmanager
    async def timed_executor(self, streams: int, only_host: str | None = None) -> AsyncIterator[Executor]:
        """Open one executor for so many streams, with its machine to itself, to measure its speed."""
        options = ExecutorOptions(Demand(streams, timed=True), self.job.keep_raw)
        self._only_host = only_host
        while True:
            hosts = self._idle_hosts(1)
            if hosts and (host := self._hosts.reserve(self._source, hosts, options)) is not None:
                break
            await asyncio.sleep(self._hosts.poll_s or 0)
        try:
            async with self._open(host, options) as executor:
                await executor.probe()
                yield executor
        finally:
            self._hosts.release(host)

    @property
    def _is_done(self) -> bool:
        if self._queues is None:
            return False
        return time.monotonic() >= self._due or not any(queue.left or queue.in_flight for queue in self._queues)

    def _usable_hosts(self) -> list[str]:
        hosts = (host for host in self._hosts.names(self._source) if self._only_host in (None, host))
        return [host for host in hosts if host not in self._failed_hosts]

    def _idle_hosts(self, work_at_most: int) -> list[str]:
        """Return the hosts on which it is worth loading the model. Raises ServerError if there has long been none."""
        if (usable := self._usable_hosts()) or self._working:
            self._had_a_host_at = time.monotonic()
        timeout_s = self._source.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S
        if time.monotonic() - self._had_a_host_at > timeout_s:
            raise ServerError(f"No worker could run it for {timeout_s:g} s. Start one, and run again.")
        idle = [host for host in usable if host not in self._working]
        if self._queues is not None:
            idle = [host for host in idle if any(self._has_work_for(queue, host) for queue in self._queues)]
            work_at_most = sum(queue.left for queue in self._queues)
        return idle if len(self._loading) < work_at_most else []

    def _has_work_for(self, queue: TaskQueue, host: str) -> bool:
        """Return whether the host should take from this queue. If every host has declined it, any may report why."""
        return queue.left > 0 and (host not in queue.declined_by or not self._has_other_host(queue, host))

    def _has_other_host(self, queue: TaskQueue, host: str) -> bool:
        return any(other != host and other not in queue.declined_by for other in self._usable_hosts())

    def _decline(self, queue: TaskQueue, host: str, reason: str) -> bool:
        """Leave a task to the other hosts. Returns False, and does nothing, if there are none."""
        if has_other := self._has_other_host(queue, host):
            queue.declined_by.add(host)
            self.progress.note(f"{host} leaves {queue.task.id} to the others: {reason}")
        return has_other

    def _track(self, host: str, task: asyncio.Task[None]) -> None:
        """Count the host as busy until `task` ends, and then release it."""

        def release(_: object) -> None:
            del self._working[host]
            self._loading.discard(host)
            self._hosts.release(host)

        self._working[host] = task
        self._loading.add(host)
        task.add_done_callback(release)

    @asynccontextmanager
    async def _open(self, host: str, options: ExecutorOptions) -> AsyncIterator[Executor]:
        """Open an executor, and make sure that it serves the same model as all before it."""
        workload, executor = self.workload, None
        if not self._source.origin():
            where = "" if host == self._source.machine else f" on {host}"
            self.progress.note(f"Starting {workload.name}{where} ...")
        try:
            async with self._hosts.open(self._source, host, options) as executor:
                if not workload.identity:
                    workload.identity = executor.info
                    workload.on_identity(executor.info)
                elif differences := executor.info.differences(workload.identity):
                    if len(self._hosts.names(self._source)) > 1:
                        raise ServerError(f"It does not serve the same as the others: {differences}.")
                    remedy = "Run again to start afresh."
                    raise ServerError(f"It now serves another model, or has other settings: {differences}. {remedy}")
                yield executor
        finally:
            uses_template = any(task.solver != "likelihood" for task in self.job.tasks)
            for note in executor.notes if executor else ():
                if uses_template or not note.startswith(_NO_TEMPLATE):
                    self.progress.note(f"{workload.name}: {note}.")

    async def _work_on(self, host: str, options: ExecutorOptions, round: Round, budget_due: float) -> None:
        """Load the model on one host, and run batches there until no work is left for it or time is up."""
        try:
            async with self._open(host, options) as executor:
                await self._start(executor, round, budget_due)
                self._loading.discard(host)
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if math.isinf(self._due) else self._due - time.monotonic()):
                        while queues := await self._prepare_queues(host, executor):
                            batch = _Batch(host, executor, queues)
                            async with self._monitor(batch), task_group() as group:
                                # A deadline or a timing must not be spent waiting behind our other requests.
                                is_timed = queues[0].task.is_timed and not self.job.concurrency
                                for _ in range(1 if queues[0].has_deadline or is_timed else executor.concurrency):
                                    group.create_task(self._fill_slot(batch, group))
        except HostLost:
            await asyncio.sleep(self._hosts.poll_s or 0)
        except TryoutsError as error:
            self._failed_hosts.add(host)
            if not self._usable_hosts():
                raise
            self.progress.note(f"{self.workload.name} goes on without {host}: {error}")

    async def _start(self, executor: Executor, round: Round, budget_due: float) -> None:
        """Probe a model that has just been opened. If it is the turn's first, plan the queues and start the clock."""
        workload = self.workload
        queues = workload.plan(round) if self._queues is None else self._queues
        # A server that has run all along needs only one probe. One that we start is probed even if it has no work
        # now, so that a fault shows before later rounds.
        if not self._source.origin() or (queues and not workload.is_probed):
            await executor.probe()
            workload.is_probed = not self._hosts.side_by_side
        if self._queues is None:
            self._queues, self._due = queues or [], min(budget_due, time.monotonic() + round.max_s)
            if queues:
                tasks = queues[0].task.id if len(queues) == 1 else f"{len(queues)} tasks"
                self.progress.begin(f"{workload.name} on {tasks}", sum(queue.left for queue in queues))
                self._warn_of_long_prompts(queues, executor.info.context)

    def _warn_of_long_prompts(self, queues: Sequence[TaskQueue], context: int | None) -> None:
        cases = (work.case for queue in queues for work in queue.pending if not work.case.min_context)
        if context and (too_long := sum(estimate_tokens(case.messages) > context for case in cases)):
            self.progress.note(
                f"{self.workload.name}: about {too_long} prompts may not fit its context of {context} tokens a "
                "request. Raise the context, or use fewer slots."
            )

    async def _prepare_queues(self, host: str, executor: Executor) -> list[TaskQueue]:
        """Prepare and return the host's next batch: all the queues that can share it, or one that runs alone."""
        ready: list[TaskQueue] = []
        for queue in self._queues or ():
            if not self._has_work_for(queue, host) or (ready and queue.runs_alone):
                continue
            task, first = queue.task, queue.pending[0]._replace(repeat=WARMUP)
            if reason := await executor.prepare(task, [work.case for work in queue.pending]):
                if not self._decline(queue, host, reason):
                    queue.failure = f"{task.id} was not run: {reason}"
                continue
            for _ in range(task.warmups):
                attempt = self._count(await executor.solve(task, first.case, first.seed))
                queue.save(first, attempt, executor)
            ready.append(queue)
            if queue.runs_alone:
                break
        return ready

    @asynccontextmanager
    async def _monitor(self, batch: _Batch) -> AsyncIterator[None]:
        """Measure the model's memory during the block, and report its tokens, since an attempt may take minutes."""

        async def report_tokens() -> None:
            with suppress(ServerError):  # the slots report an executor that fails
                before = await batch.executor.tokens_written()
                while True:
                    await asyncio.sleep(1)
                    now = await batch.executor.tokens_written()
                    self.progress.on_event(TokensWritten(now - before))
                    before = now

        await batch.executor.start_meter()
        reporting = asyncio.create_task(report_tokens())
        try:
            yield
        finally:
            reporting.cancel()
            with suppress(HostLost):
                info = await batch.executor.read_meter()
                for queue in batch.queues:
                    queue.save_run_info(info)

    async def _fill_slot(self, batch: _Batch, group: asyncio.TaskGroup) -> None:
        """Make attempts one after another, in one slot. Slow grading goes to `group`, so that the slot stays busy."""
        host, executor = batch.host, batch.executor
        while True:
            queues = (queue for queue in batch.queues if self._has_work_for(queue, host))
            if taken := next(((queue, work) for queue in queues if (work := queue.take(host))), None):
                queue, work = taken
                with self._in_flight(batch, queue, work) as keep:
                    attempt = self._count(await executor.solve(queue.task, work.case, work.seed))
                    if attempt.status == "error" and self._has_other_host(queue, host):
                        await executor.probe()  # if this server is down, another host gets the case
                    lacks_a_tool = attempt.status == "skipped" and not work.case.min_context
                    if lacks_a_tool and self._decline(queue, host, attempt.detail):
                        continue
                    keep()
                await self._save(batch, queue, work, attempt, group)
                self.progress.advance()
                await self._watch_errors(queue, attempt, executor)
            elif later := await self._take_later_work(batch):
                queue, work = later
                attempt = self._count(await executor.solve(queue.task, work.case, work.seed))
                if attempt.status in ("error", "skipped"):
                    return  # its own round will try it again, and deal with the cause
                await self._save(batch, queue, work, attempt, group)
            else:
                return

    @contextmanager
    def _in_flight(self, batch: _Batch, queue: TaskQueue, work: Work) -> Iterator[Callable[[], None]]:
        """Count work as in flight. After the block it goes back to its queue, unless the yielded function is called."""
        returned, turn = [work], (batch.host, work.conversation or "")
        queue.answering.append(turn)
        queue.in_flight += 1
        batch.in_flight += 1
        batch.drained.clear()
        try:
            yield returned.clear
        finally:
            queue.pending.extendleft(returned)
            queue.answering.remove(turn)
            queue.in_flight -= 1
            batch.in_flight -= 1
            if not batch.in_flight:
                batch.drained.set()

    async def _take_later_work(self, batch: _Batch) -> tuple[TaskQueue, Work] | None:
        """Return work of a later round for an idle slot, but only while a slow reply holds up this round.

        A reply is slow if it is still going after the slot has waited for the length of an average attempt.
        """
        queues = [q for q in batch.queues if q.has_more and not q.failure and batch.host not in q.declined_by]
        if queues and batch.in_flight and not batch.has_slow_reply:
            try:
                async with asyncio.timeout(max(_MIN_SLOW_S, self._attempts_s / max(1, self._attempts))):
                    await batch.drained.wait()
            except TimeoutError:
                batch.has_slow_reply = True
        for queue in queues if batch.in_flight and batch.has_slow_reply else ():
            if work := next(queue.later, None):
                return queue, work
        return None

    def _count(self, attempt: Attempt) -> Attempt:
        """Add an attempt's calls and time to the totals, and return it."""
        self.workload.calls += len(attempt.calls) or attempt.status == "error"  # a call that failed was still made
        self._attempts, self._attempts_s = self._attempts + 1, self._attempts_s + (attempt.wall_s or 0)
        return attempt

    async def _save(
        self, batch: _Batch, queue: TaskQueue, work: Work, attempt: Attempt, group: asyncio.TaskGroup
    ) -> None:
        if not (grading := queue.save(work, attempt, batch.executor)):
            return
        task = group.create_task(grading)
        if queue.has_deadline:  # the next attempt's deadline must not be spent sharing the CPU with a grader
            await asyncio.wait([task])
        else:
            await batch.ungraded.acquire()
            task.add_done_callback(lambda _: batch.ungraded.release())

    async def _watch_errors(self, queue: TaskQueue, attempt: Attempt, executor: Executor) -> None:
        """After an error, see that the server still answers, and give up a task that does nothing but fail."""
        queue.errors_in_a_row = queue.errors_in_a_row + 1 if attempt.status == "error" else 0
        if queue.errors_in_a_row >= _MAX_ERRORS_IN_A_ROW and (queue.left or queue.has_more):
            queue.failure = f"{queue.task.id} was stopped after {_MAX_ERRORS_IN_A_ROW} errors in a row."
        if attempt.status == "error":
            await executor.probe()
