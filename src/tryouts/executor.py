"""An executor is a loaded model to which cases are put. It never sees the store, so it can be on any machine."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from .checks.grading import Graders, is_quick
from .errors import ServerError, Unavailable
from .machine.hardware import this_machine
from .machine.meter import ResourceMeter
from .machine.slots import Demand
from .models.candidates import SourceKind, source_kind
from .models.model import Model, guarded
from .models.pacing import MAX_PACED_PROMPTS
from .models.server_model import ServerModel
from .models.source import Source
from .records import Attempt, Case, Score, ServerInfo, Task, digest
from .solvers.solver import Prompters, Solver, solver_for
from .store.runs import RunInfo
from .util.event_loop import task_group
from .util.stopping import in_thread


class ExecutorOptions(NamedTuple):
    demand: Demand
    keep_raw: bool = False


class HostLost(ServerError):
    """An executor's machine is out of reach. It may come back, and its work can be done elsewhere."""


class Executor(Protocol):
    info: ServerInfo  # as the model describes itself, with what a probe has shown
    concurrency: int
    notes: list[str]  # what the user should know of this model; complete once the executor is closed

    async def probe(self) -> None:
        """Raise ServerError unless the model's server completes a tiny request."""

    async def prepare(self, task: Task, cases: Sequence[Case]) -> str | None:
        """Get ready for these cases of a task. Return why they cannot be run fairly here, or None if they can."""

    async def solve(self, task: Task, case: Case, seed: int) -> Attempt:
        """Make one attempt at a case of a prepared task."""

    async def solve_together(self, task: Task, case: Case, seed: int, streams: int) -> list[Attempt]:
        """Make several attempts at one case that all start at the same moment."""

    async def grade(self, task: Task, case: Case, attempt: Attempt) -> Score:
        """Grade an attempt on the machine that made it, without holding up other attempts."""

    async def tokens_written(self) -> int:
        """Return about how many tokens the model has written since it was loaded, unfinished replies included."""

    async def start_meter(self) -> None:
        """Start to measure the memory and energy that the model's server takes."""

    async def read_meter(self) -> RunInfo:
        """Stop measuring, and return the figures with the machine's present state."""


class LocalExecutor:
    """An executor on this machine. Probing, pacing and metering do something only for a model behind a server."""

    def __init__(self, model: Model, source: Source, options: ExecutorOptions, host: str, stack: ExitStack) -> None:
        self._model, self._settings, self._host = model, source.candidate.settings, host
        self._is_function = source.is_function
        called = getattr(model, "model", None) if source.is_function else model
        self._served = called if isinstance(called, ServerModel) else None
        self.notes: list[str] = []
        if self._served:
            self._served.keep_raw = options.keep_raw
        self.info, self.concurrency = model.info, options.demand.at_once or model.info.slots or 1
        self._is_paced = not options.demand.at_once
        self._prepared: dict[str, tuple[Solver, Sequence[Case]]] = {}  # by the task's source
        self._prompters = Prompters(self._settings)
        self._paced_task: Task | None = None
        self._graders, self._metering = Graders(), stack.enter_context(ExitStack())
        self._known_scores: dict[str, Score] = {}  # of tries that were graded to see whether another was due
        self._probe: asyncio.Task[None] | None = None
        self._is_just_probed = False

    @property
    def is_alive(self) -> bool:
        return not (self._served and self._served.server.launch) or self._served.server.launch.alive

    async def examine(self) -> None:
        """Probe a model for the first time, as how it thinks is part of what it is. `probe` then raises any fault."""
        if self._served and not self._served.findings.thinking:
            with suppress(ServerError):
                await self.probe()
            self._is_just_probed = True

    async def probe(self) -> None:
        if self._served:
            # All callers share one probe, so that a server that is down costs seconds, and not retries for each case.
            if not self._probe or (self._probe.done() and not self._is_just_probed):
                self._probe = asyncio.create_task(self._served.probe())
            self._is_just_probed = False
            await self._probe
            self.info = self._model.info

    async def prepare(self, task: Task, cases: Sequence[Case]) -> str | None:
        solver = solver_for(task, self._is_function)(self._model, task, self._settings)
        prompter = self._prompters.of(task)
        first_cases = [prompter(case) if prompter else case for case in cases[:MAX_PACED_PROMPTS]]
        self._prepared[task.source], self._paced_task = (solver, first_cases), None
        return solver.skip_reason(cases) or await solver.probe()

    async def solve(self, task: Task, case: Case, seed: int) -> Attempt:
        solver, first_cases = self._prepared[task.source]
        self._is_just_probed = False
        if self._served and self._is_paced and task is not self._paced_task:
            self._served.pace_for([first.messages for first in first_cases])
            self._paced_task = task
        if prompter := self._prompters.of(task):
            case = prompter(case)
        score = None
        try:
            if not case.fits_context(self.info):
                raise Unavailable(f"it needs a context of {case.min_context} tokens")
            if case.check and (case.workspace or case.check.skips):
                case = await in_thread(case.check.prepared, case)
            settings = task.settings_for(case, self._settings, self.info)
            if task.tries(case, self._settings) == 1:
                attempt = await solver.solve(case, settings, seed)
            else:
                from .solvers.tries import solve_in_tries

                grade = partial(self._graders.grade, case, with_feedback=True)
                attempt, score = await solve_in_tries(solver, case, settings, seed, grade)
        except Unavailable as error:
            attempt = Attempt(status="skipped", detail=str(error))
        if case.min_context and attempt.status == "context_overflow":  # the context is smaller than the server says
            attempt = replace(attempt, status="skipped")
        attempt = replace(attempt, messages=case.wording) if prompter else attempt
        attempt = replace(attempt, machine=self._host) if self._host else attempt
        if score and not is_quick(case):
            self._known_scores[digest(task.source, case.id, attempt)] = replace(score, feedback="")
        return attempt

    async def solve_together(self, task: Task, case: Case, seed: int, streams: int) -> list[Attempt]:
        if self._served:
            self._served.concurrency = streams
        async with task_group() as group:
            solving = [group.create_task(self.solve(task, case, seed)) for _ in range(streams)]
        return [finished.result() for finished in solving]

    async def grade(self, task: Task, case: Case, attempt: Attempt) -> Score:
        known = self._known_scores.pop(digest(task.source, case.id, attempt), None) if self._known_scores else None
        return known or await self._graders.grade(case, attempt)

    async def tokens_written(self) -> int:
        return self._served.chunks_received if self._served else 0

    async def start_meter(self) -> None:
        self._metering.close()
        server = self._served and self._served.server
        meter = ResourceMeter(list)
        if server:
            meter = ResourceMeter(server.processes, server.vram_bytes(), server.mapped_bytes())
        self._meter = self._metering.enter_context(meter)

    async def read_meter(self) -> RunInfo:
        self._metering.close()
        footprint, slots = self._meter.footprint, self._served and self._served.server.chosen_slots
        if slots and slots.take_memory:  # slots that we added for speed are no part of what the model needs
            footprint = replace(footprint, ram=None, vram=None)
        return RunInfo(machine=this_machine(), footprint=footprint)

    @asynccontextmanager
    async def explaining_failures(self) -> AsyncIterator[None]:
        """Add the log of a server that we started to any ServerError of the block, and collect `notes` after it."""
        try:
            yield
        except ServerError as error:
            if not self._served or not (launch := self._served.server.launch):
                raise
            await asyncio.sleep(0.5)  # the process that watches the server may not have noticed its end yet
            what = str(error).rstrip(".") if launch.alive else "The server ended during the run"
            raise ServerError(launch.report(what)) from None
        finally:
            self.notes = [*self.info.notes, *(self._served.notes if self._served else ())]


@asynccontextmanager
async def open_executor(source: Source, options: ExecutorOptions, host: str) -> AsyncIterator[LocalExecutor]:
    """Load a source's model on this machine for the block. Its attempts record `host`, unless that is empty."""
    settings = source.candidate.settings
    if settings.exact or (source.is_function and not options.demand.at_once):  # which may not be safe in threads
        options = options._replace(demand=options.demand._replace(at_once=1))
    async with source.open(options.demand) as model:
        with ExitStack() as stack:
            executor = LocalExecutor(guarded(model, settings.slots), source, options, host, stack)
            async with executor.explaining_failures():
                await executor.examine()
                yield executor


class Hosts:
    """Where executors are opened: on this machine, whose name is "", or on each replica. A cluster overrides this."""

    side_by_side = False  # whether several candidates can run at the same time
    poll_s: float | None = None  # how often to look for hosts that have joined or come free; None if none ever does

    def __enter__(self) -> None:
        """Connect to the hosts, and raise if some candidate can run on none."""

    def __exit__(self, *_: object) -> None:
        """Disconnect, and leave nothing running."""

    def source_kind(self, text: str) -> SourceKind | None:
        return source_kind(text)

    def names(self, source: Source) -> list[str]:
        """Return the hosts that can run a source now, whether they are free or not."""
        return [replica.machine for replica in source.replicas()]

    def pin(self, source: Source, host: str) -> Source:
        """Return a source that runs only on this host."""
        return next(replica for replica in source.replicas() if replica.machine == host)

    def reserve(self, source: Source, hosts: Sequence[str], options: ExecutorOptions) -> str | None:
        """Return one of `hosts` for the source to use until `release`, or None if all are taken."""
        return hosts[0]

    def release(self, host: str) -> None:
        """End a reservation."""

    def open(self, source: Source, host: str, options: ExecutorOptions) -> AbstractAsyncContextManager[Executor]:
        return open_executor(self.pin(source, host), options, host)
