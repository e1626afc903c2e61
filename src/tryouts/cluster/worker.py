"""A worker's side of a cluster: one executor at a time, for one run at a time. Dask only carries the calls."""

import asyncio
import pickle
import socket
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import cache
from typing import Any, NamedTuple

from ..errors import ServerError, TryoutsError
from ..executor import ExecutorOptions, HostLost, LocalExecutor, open_executor
from ..models.doctor import Checkup, doctor
from ..models.inventory import find_models
from ..records import Candidate, Case, ServerInfo, Task
from ..util.event_loop import BackgroundLoop
from ..util.stopping import in_thread
from .offers import Offer, Wanted, find_source, make_offer
from .task_archive import TaskArchive, TaskRef, delete_unused_archives, unpack

_SAME_EVERYWHERE = "A task must make its cases from its own folder and the seed alone."
_LEASE_METHODS = ("load", "end_lease")  # these may take a new lease, and need no model loaded


class Lease(NamedTuple):
    """One use of a worker by one run. A call that was held up in the network has an old lease, and is refused."""

    run: str
    number: int


class LoadRequest(NamedTuple):
    wanted: Wanted
    replica: int
    options: ExecutorOptions
    host: str  # the worker's name in this run


class CaseRef(NamedTuple):
    """Names a case. A worker loads the task itself, and the hash shows whether it got the same case."""

    task: TaskRef
    id: str
    hash: str


class WorkerService:
    """A run holds the worker for as long as it sends heartbeats. A model stays loaded until another is asked for."""

    def __init__(self) -> None:
        self.name = socket.gethostname().partition(".")[0]
        self.named: Sequence[Candidate] = ()  # the candidates that the worker was started with
        self.background = BackgroundLoop("worker")
        self._lease: Lease | None = None
        self._held_until = 0.0
        self._running: set[asyncio.Task[Any]] = set()
        self._unloading, self._stack = asyncio.Lock(), AsyncExitStack()
        self._loaded: LoadRequest | None = None
        self._executor: LocalExecutor  # set while a model is loaded
        self._tasks: dict[TaskRef, tuple[Task, dict[str, Case]]] = {}
        self._archives = ExitStack()  # closing it deletes the tasks' files
        delete_unused_archives()
        self.background.start(self._release_silent_runs())

    def heartbeat(self, run: str, timeout_s: float) -> bool:
        """Note that a run is alive, and return whether the worker is free for it."""
        lease = self._lease
        if lease and lease.run != run:
            return False
        self._held_until = time.monotonic() + timeout_s
        return True

    async def _release_silent_runs(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            if self._lease and time.monotonic() > self._held_until:
                await self.release(self._lease.run)

    async def offers(self, candidates: Sequence[Wanted]) -> list[Offer | str]:
        """Return, for each candidate, an offer to run it or the reason why it cannot run here."""
        found = await find_models()

        async def offer(wanted: Wanted) -> Offer | str:
            try:
                return await make_offer(*await in_thread(find_source, wanted, self.named, found))
            except TryoutsError as error:
                return str(error)

        return await asyncio.gather(*map(offer, candidates))

    async def get_name(self) -> str:
        return self.name

    async def checkup(self) -> tuple[Checkup, list[str]]:
        """Return what `doctor` finds here, and the names of the worker's own candidates."""
        return await in_thread(doctor), [candidate.name for candidate in self.named if candidate.name]

    async def release(self, run: str) -> None:
        """Stop this run's work and unload its model, so that another run can have the worker."""
        if (lease := self._lease) and lease.run == run:
            await self._cancel_running()
            await self._unload()
            if self._lease == lease:
                self._lease, self._tasks = None, {}
                self._archives.close()

    def close(self) -> None:
        if lease := self._lease:
            self.background.start(self.release(lease.run)).result()

    async def serve(self, lease: Lease, method: str, *arguments: Any) -> Any:
        """Call one of the methods below for the holder of `lease`. Raises HostLost if that lease has ended."""
        if method in _LEASE_METHODS and (not self._lease or self._lease.run == lease.run):
            self._lease = max(self._lease or lease, lease)
            if self._lease == lease:
                await self._cancel_running()
        if lease != self._lease or not (self._loaded or method in _LEASE_METHODS):
            raise HostLost(f"{self.name} has turned to other work.")
        task = asyncio.create_task(self._dispatch(method, arguments))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
        if task.cancelled():
            raise HostLost(f"{self.name} was told to stop.")
        return task.result()

    async def _dispatch(self, method: str, arguments: Sequence[Any]) -> Any:
        if method in _LEASE_METHODS:
            return await getattr(self, method)(*arguments)
        async with self._executor.explaining_failures():
            return await getattr(self, method)(*arguments)

    async def _cancel_running(self) -> None:
        if running := list(self._running):
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    async def _unload(self) -> None:
        async def close_executor() -> None:
            async with self._unloading:
                with suppress(TryoutsError):  # a server that is gone has nothing to unload
                    await self._stack.aclose()

        self._loaded = None
        await asyncio.shield(close_executor())  # its memory must be free before the next model loads

    async def load(self, request: LoadRequest) -> tuple[ServerInfo, int]:
        """Load a model unless it is loaded already, and return its executor's info and concurrency."""
        loaded, demand = self._loaded, request.options.demand
        is_same = loaded and loaded[:2] == request[:2] and loaded.options.demand.has_images == demand.has_images
        if not (is_same and not demand.timed and self._executor.is_alive):
            await self._unload()
            source, _ = await in_thread(find_source, request.wanted, self.named, await find_models())
            source = source.replicas()[request.replica]
            self._executor = await self._stack.enter_async_context(open_executor(source, request.options, request.host))
            self._loaded = request
        return self._executor.info, self._executor.concurrency

    async def end_lease(self) -> list[str]:
        """Finish one use of the worker, and return the executor's notes."""
        if not (request := self._loaded):
            return []
        if request.options.demand.timed:  # the next model to be timed on this machine needs the memory
            await self._unload()
        return self._executor.notes

    async def probe(self) -> None:
        await self._executor.probe()

    async def has_task(self, ref: TaskRef) -> bool:
        return ref in self._tasks

    async def prepare(self, ref: TaskRef, archive: TaskArchive, case_ids: Sequence[str]) -> str | None:
        """Load a task, and prepare the executor for these cases. Return why they cannot be run here, or None."""
        if ref not in self._tasks:
            try:
                task = await in_thread(unpack, ref, archive, self._archives)
            except TryoutsError as error:
                return f"{self.name} cannot load it: {error}"
            self._tasks[ref] = task, {case.id: case for case in task.cases}
        task, cases = self._tasks[ref]
        if not cases.keys() >= set(case_ids):
            return f"it has other cases on {self.name}. {_SAME_EVERYWHERE}"
        return await self._executor.prepare(task, [cases[id] for id in case_ids])

    async def on_case(self, method: str, ref: CaseRef, *arguments: Any) -> Any:
        """Call a method of the executor with this worker's own copy of the task and the case."""
        task, cases = self._tasks[ref.task]
        if ref.id not in cases or cases[ref.id].content_hash(task.defaults) != ref.hash:
            raise TryoutsError(f"Case {ref.id} of {task.id} reads differently on {self.name}. {_SAME_EVERYWHERE}")
        return await self.on_executor(method, task, cases[ref.id], *arguments)

    async def on_executor(self, method: str, *arguments: Any) -> Any:
        return await getattr(self._executor, method)(*arguments)


@cache
def service() -> WorkerService:
    """Return this process's one service."""
    return WorkerService()


# The coordinator has Dask run the functions below on a worker.


def heartbeat(run: str, timeout_s: float) -> bool:
    return service().heartbeat(run, timeout_s)


async def call(method: str, *arguments: Any) -> bytes:
    """Call a method of the service. Its result or our own error is returned pickled, so Dask does not inspect it."""
    try:
        return pickle.dumps(await service().background.await_result(getattr(service(), method)(*arguments)))
    except TryoutsError as error:
        return pickle.dumps(error)
    except OSError as error:  # the coordinator would take this for a fault of the network
        return pickle.dumps(ServerError(f"{service().name}: {error}"))
