"""A loaded model, and the one way to put a case to it. A Station never sees the store, so it can be anywhere."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ..checks.grading import grade, grading_threads
from ..errors import ServerError, Unavailable
from ..machine.hardware import this_machine
from ..machine.memory import ResourceMeter
from ..machine.slots import Demand
from ..models.client import Client
from ..models.pacing import HORIZON
from ..models.source import Source
from ..records import Attempt, Case, Score, ServerInfo, Task, digest
from ..solvers.solver import solver_for
from ..store.runs import RunInfo
from ..store.tasks import StoredCase
from ..util.event_loop import task_group


class Work(NamedTuple):
    case: StoredCase
    repeat: int


class ExecutorOptions(NamedTuple):
    concurrency: int | None  # by default, the server's slots
    keep_raw: bool
    thinks: bool  # as an earlier probe found, though the server may not tell
    timed: bool  # it is opened to measure speed, so it needs its machine to itself
    planned: int = 0  # attempts of the whole job


class HostLost(ServerError):
    """The Station's machine is out of reach. It may come back, and its work can be done elsewhere."""


class Executor(Protocol):
    identity: ServerInfo  # as the server tells it
    served: ServerInfo  # with what a probe has shown
    concurrency: int
    notes: list[str]  # complete once it is closed

    async def probe(self) -> None:
        """Raises ServerError unless the server completes a tiny request."""

    async def begin(self, task: Task, cases: Sequence[Case]) -> str | None:
        """Turn to this task. Returns why its cases cannot be run fairly here, if so."""

    async def solve(self, work: Work) -> Attempt: ...

    async def wave(self, work: Work, streams: int) -> list[Attempt]:
        """So many attempts that start together."""

    async def grade(self, case: Case, attempt: Attempt) -> Score: ...

    async def tokens_written(self) -> int:
        """About how many its model has written since it was loaded, those of unfinished replies included."""

    async def start_meter(self) -> None: ...

    async def read_meter(self) -> RunInfo:
        """The machine as the work has left it, and what the server took of it since the meter was started."""


class LocalExecutor:
    """On this machine."""

    def __init__(
        self, client: Client, identity: ServerInfo, machine: str | None, stack: ExitStack, paced: bool
    ) -> None:
        self.client, self.identity, self.machine, self._paced = client, identity, machine, paced
        self.served, self.concurrency, self.notes = client.served, client.concurrency, list[str]()
        self._threads = stack.enter_context(grading_threads())
        self._metering = stack.enter_context(ExitStack())
        self._probe: asyncio.Task[None] | None = None

    async def probe(self) -> None:
        """One for all who wait, so that a server that is down costs seconds, not a retry for every case."""
        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(self.client.probe())
        await self._probe
        self.served = self.client.served

    async def begin(self, task: Task, cases: Sequence[Case]) -> str | None:
        self._solver = solver_for(task)(self.client, task)
        if self._paced:
            self.client.pace_for([case.messages for case in cases[:HORIZON]])
        return self._solver.skip_reason(cases)

    async def solve(self, work: Work) -> Attempt:
        attempt = await self._solve(work.case.case, int(digest(work.case.hash, work.repeat), 16) % 2**31)
        return replace(attempt, machine=self.machine) if self.machine else attempt

    async def _solve(self, case: Case, seed: int) -> Attempt:
        client, solver = self.client, self._solver
        if not case.suits(client.served):
            return Attempt(status="skipped", detail=f"it needs a context of {case.min_context} tokens")
        try:
            if case.workspace and case.check:
                case = await asyncio.to_thread(case.check.prepared, case)
            attempt = await solver.solve(case, solver.task.settings_for(case, client.settings, client.served), seed)
        except Unavailable as error:
            return Attempt(status="skipped", detail=str(error))
        if case.min_context and attempt.status == "context_overflow":  # the window is less than the server tells
            return replace(attempt, status="skipped")
        return attempt

    async def wave(self, work: Work, streams: int) -> list[Attempt]:
        self.client.concurrency = streams
        async with task_group() as group:
            tasks = [group.create_task(self.solve(work)) for _ in range(streams)]
        return [task.result() for task in tasks]

    async def grade(self, case: Case, attempt: Attempt) -> Score:
        return await asyncio.get_running_loop().run_in_executor(self._threads, grade, case, attempt)

    async def tokens_written(self) -> int:
        return self.client.chunks

    async def start_meter(self) -> None:
        self._metering.close()
        server = self.client.server
        self._meter = self._metering.enter_context(ResourceMeter(server.processes, server.vram_bytes()))

    async def read_meter(self) -> RunInfo:
        self._metering.close()
        footprint, slots = self._meter.footprint, self.client.server.chosen_slots
        if slots and slots.take_memory:  # that is the price of our hurry, and no figure of the model
            footprint = replace(footprint, ram=None, vram=None)
        return RunInfo(machine=this_machine(), footprint=footprint)

    @asynccontextmanager
    async def explained(self) -> AsyncIterator[None]:
        """Add its log to the failure of a server that we started."""
        try:
            yield
        except ServerError as error:
            if not (launch := self.client.server.launch):
                raise
            await asyncio.sleep(0.5)  # its guard may not have noticed yet
            what = str(error).rstrip(".") if launch.alive else "The server ended during the run"
            raise ServerError(launch.report(what)) from None
        finally:
            self.notes = [*self.identity.notes, *self.client.notes]


@asynccontextmanager
async def open_station(source: Source, orders: ExecutorOptions, machine: str | None) -> AsyncIterator[LocalExecutor]:
    at_once = 1 if source.candidate.settings.exact else orders.concurrency
    async with source.open_for(Demand(at_once, orders.timed, orders.planned)) as server:
        identity = await server.identify()
        served = replace(identity, thinks=True) if orders.thinks else identity
        client = Client(server, served, source.candidate.settings, orders.concurrency)
        client.keep_raw = orders.keep_raw
        with ExitStack() as stack:
            station = LocalExecutor(client, identity, machine, stack, paced=not at_once)
            async with station.explained():
                yield station
