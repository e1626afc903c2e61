"""A worker's side: one Station at a time, for one run at a time. It needs nothing of the Dask worker that hosts it."""

import asyncio
import pickle
import socket
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import cache
from typing import Any, NamedTuple

from ..errors import ServerError, TryoutsError
from ..models.doctor import Checkup, doctor
from ..models.inventory import find_models
from ..records import Attempt, Candidate, Score, ServerInfo, Task
from ..runner.executor import ExecutorOptions, HostLost, LocalExecutor, Work, open_station
from ..store.runs import RunInfo
from ..store.tasks import StoredCase
from .background import Background
from .offers import Offer, offer_of, own_source
from .task_archive import TaskArchive, TaskRef, unpack

_SAME_EVERYWHERE = "A task must make its cases from its own folder and the seed alone."


class Lease(NamedTuple):
    """One use of a worker. A message that was held up in the network has an old one, and is dropped."""

    run: str
    number: int


class Load(NamedTuple):
    candidate: Candidate
    replica: int
    orders: ExecutorOptions
    machine: str  # the worker's name in this run


class Loaded(NamedTuple):
    identity: ServerInfo
    served: ServerInfo
    concurrency: int


class CaseKey(NamedTuple):
    """A worker loads the task itself, so a case is sent as its id and hash."""

    id: str
    hash: str
    repeat: int


class WorkerService:
    """A run holds it for as long as that run is heard from, and its model stays loaded until another is asked for."""

    def __init__(self) -> None:
        self.name = socket.gethostname().partition(".")[0]
        self.named: Sequence[Candidate] = ()
        self.background = Background("post")
        self._ticket: Lease | None = None
        self._held_until = 0.0
        self._running: set[asyncio.Task[Any]] = set()
        self._changing, self._stack = asyncio.Lock(), AsyncExitStack()
        self._load: Load | None = None
        self._station: LocalExecutor  # while there is a Load
        self._tasks: dict[TaskRef, Task] = {}
        self.background.start(self._watch())

    def hear(self, run: str, patience_s: float) -> bool:
        """Returns whether it is free for this run."""
        ticket = self._ticket
        if ticket and ticket.run != run:
            return False
        self._held_until = time.monotonic() + patience_s
        return True

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            if self._ticket and time.monotonic() > self._held_until:
                await self.release(self._ticket.run)

    async def offers(self, candidates: Sequence[Candidate]) -> list[Offer | str]:
        """For each, its Offer or the reason why it cannot run here."""
        found = await find_models()

        async def one(candidate: Candidate) -> Offer | str:
            try:
                return await offer_of(own_source(candidate, self.named, found))
            except TryoutsError as error:
                return str(error)

        return await asyncio.gather(*map(one, candidates))

    async def checkup(self) -> tuple[Checkup, list[str]]:
        return await asyncio.to_thread(doctor), [each.name for each in self.named if each.name]

    async def release(self, run: str) -> None:
        if (ticket := self._ticket) and ticket.run == run:
            await self._stop_work()
            await self._unload()
            if self._ticket == ticket:
                self._ticket, self._tasks = None, {}

    def close(self) -> None:
        if ticket := self._ticket:
            self.background.start(self.release(ticket.run)).result()

    async def serve(self, ticket: Lease, method: str, *arguments: Any) -> Any:
        if method in ("load", "rest") and (not self._ticket or self._ticket.run == ticket.run):
            if not self._ticket or self._ticket < ticket:
                self._ticket = ticket
            if self._ticket == ticket:
                await self._stop_work()
        if ticket != self._ticket or not (self._load or method in ("load", "rest")):
            raise HostLost(f"{self.name} has turned to other work.")
        task = asyncio.create_task(self._explained(method, arguments))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
        if task.cancelled():
            raise HostLost(f"{self.name} was told to stop.")
        return task.result()

    async def _explained(self, method: str, arguments: Sequence[Any]) -> Any:
        if method in ("load", "rest"):
            return await getattr(self, method)(*arguments)
        async with self._station.explained():
            return await getattr(self, method)(*arguments)

    async def _stop_work(self) -> None:
        if running := [*self._running]:
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    async def _unload(self) -> None:
        async def close() -> None:
            async with self._changing:
                with suppress(TryoutsError):  # a server that is gone has nothing to unload
                    await self._stack.aclose()

        self._load = None
        await asyncio.shield(close())  # its memory must be free before the next model loads

    async def load(self, load: Load) -> Loaded:
        if not (self._load and _is_same(self._load, load) and self._is_alive()):
            await self._unload()
            source = own_source(load.candidate, self.named, await find_models()).replicas()[load.replica]
            self._station = await self._stack.enter_async_context(open_station(source, load.orders, load.machine))
            self._load = load
        return Loaded(self._station.identity, self._station.served, self._station.concurrency)

    def _is_alive(self) -> bool:
        return not (launch := self._station.client.server.launch) or launch.alive

    async def rest(self) -> list[str]:
        """Ends a use. Returns the Station's notes."""
        if not (load := self._load):
            return []
        if load.orders.timed:  # a neighbour that is timed next needs the memory
            await self._unload()
        return self._station.notes

    async def probe(self) -> ServerInfo:
        await self._station.probe()
        return self._station.served

    async def has(self, label: TaskRef) -> bool:
        return label in self._tasks

    async def begin(self, label: TaskRef, parcel: TaskArchive, ids: Sequence[str]) -> str | None:
        if label not in self._tasks:
            try:
                self._tasks[label] = await asyncio.to_thread(unpack, label, parcel)
            except TryoutsError as error:
                return f"{self.name} cannot load it: {error}"
        self._task = self._tasks[label]
        self._cases = {case.id: case for case in self._task.cases}
        if not self._cases.keys() >= set(ids):
            return f"it has other cases on {self.name}. {_SAME_EVERYWHERE}"
        return await self._station.begin(self._task, [self._cases[id] for id in ids])

    async def solve(self, key: CaseKey) -> Attempt:
        return await self._station.solve(self._work(key))

    async def wave(self, key: CaseKey, streams: int) -> list[Attempt]:
        return await self._station.wave(self._work(key), streams)

    def _work(self, key: CaseKey) -> Work:
        case = self._cases[key.id]
        if case.content_hash(self._task.defaults) != key.hash:
            raise TryoutsError(f"Case {key.id} of {self._task.id} reads differently on {self.name}. {_SAME_EVERYWHERE}")
        return Work(StoredCase(0, key.hash, "", case), key.repeat)

    async def grade(self, id: str, attempt: Attempt) -> Score:
        return await self._station.grade(self._cases[id], attempt)

    async def tokens_written(self) -> int:
        return await self._station.tokens_written()

    async def start_meter(self) -> None:
        await self._station.start_meter()

    async def read_meter(self) -> RunInfo:
        return await self._station.read_meter()


def _is_same(one: Load, other: Load) -> bool:
    return one[:2] == other[:2] and not other.orders.timed


@cache
def post() -> WorkerService:
    return WorkerService()


def greet() -> str:
    return post().name


def hear(run: str, patience_s: float) -> bool:
    return post().hear(run, patience_s)


async def ask(method: str, *arguments: Any) -> bytes:
    """What Dask runs. Our own failures travel as values, and as bytes that Dask does not look into."""
    try:
        return pickle.dumps(await post().background.run(getattr(post(), method)(*arguments)))
    except TryoutsError as error:
        return pickle.dumps(error)
    except OSError as error:  # or it would pass for the network's
        return pickle.dumps(ServerError(f"{post().name}: {error}"))
