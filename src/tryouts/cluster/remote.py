"""The coordinator's stand-ins for a worker's source and executor."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from msgspec.structs import replace

from ..executor import HostLost
from ..models.source import Source
from ..records import Attempt, Candidate, Case, Score, ServerInfo, Task, digest
from ..store.runs import RunInfo
from .connection import LEAVING_S, ClusterConnection, WorkerHandle
from .named_files import FileHashes
from .offers import Offer
from .task_archive import TaskArchive, TaskRef
from .worker import CaseRef, Lease, LoadRequest

_MAX_GRADINGS = 16  # requests to one worker at once, each of which holds a connection
_END_LEASE_S = 10


class RemoteSource(Source):
    """A candidate as the workers describe it. The coordinator needs neither its weights nor its runtime."""

    def __init__(self, candidate: Candidate, index: int) -> None:
        super().__init__(candidate)
        self.index = index  # of this candidate in each worker's list of offers
        self.offers: list[Offer] = []  # from the workers that were there at the start
        self.files: FileHashes = {}  # that every worker must have: the user's, or else the first workers'

    def describe(self) -> str:
        return self.offers[0].description if self.offers else self.candidate.source.partition("?")[0]

    def default_name(self) -> str | None:
        return self.offers[0].default_name

    def origin(self) -> str | None:
        return self.offers[0].origin if self.offers else None

    def content_digest(self) -> str | None:
        known = [offer.content_digest for offer in self.offers if offer.content_digest]
        return digest(sorted(set(known)), self.machine) if len(known) == len(self.offers) else None


class RemoteExecutor:
    """An `Executor` that forwards each call to the one on a worker."""

    info: ServerInfo
    concurrency: int

    def __init__(
        self,
        connection: ClusterConnection,
        worker: WorkerHandle,
        lease: Lease,
        pack: Callable[[Task], tuple[TaskRef, TaskArchive]],
    ) -> None:
        self._connection, self._worker, self._lease, self._pack = connection, worker, lease, pack
        self._gradings = asyncio.Semaphore(_MAX_GRADINGS)
        self.notes: list[str] = []

    @asynccontextmanager
    async def loaded(self, request: LoadRequest) -> AsyncIterator[Self]:
        """Have the worker load a model. Leaving the block also cancels any call that we have stopped waiting for."""
        try:
            self.info, self.concurrency = await self._call("load", request)
            yield self
        finally:
            with suppress(HostLost):
                timeout_s = None if request.options.demand.timed else _END_LEASE_S
                self.notes = await self._call("end_lease", timeout_s=timeout_s)

    async def _call(self, method: str, *arguments: Any, timeout_s: float | None = None) -> Any:
        task = asyncio.current_task()
        call = self._connection.background.await_result(self._worker.call("serve", self._lease, method, *arguments))
        try:
            async with asyncio.timeout(LEAVING_S if task and task.cancelling() else timeout_s):
                return await call
        except TimeoutError:
            raise HostLost(f"{self._worker.name} does not answer.") from None

    def _refer_to(self, task: Task, case: Case) -> CaseRef:
        return CaseRef(self._pack(task)[0], case.id, case.content_hash(task.defaults))

    async def probe(self) -> None:
        await self._call("probe")

    async def prepare(self, task: Task, cases: Sequence[Case]) -> str | None:
        ref, archive = self._pack(task)
        sent = {} if await self._call("has_task", ref) else archive
        reason: str | None = await self._call("prepare", ref, sent, [case.id for case in cases])
        return reason

    async def solve(self, task: Task, case: Case, seed: int) -> Attempt:
        attempt: Attempt = await self._call("on_case", "solve", self._refer_to(task, case), seed)
        return attempt

    async def solve_together(self, task: Task, case: Case, seed: int, streams: int) -> list[Attempt]:
        return list(await self._call("on_case", "solve_together", self._refer_to(task, case), seed, streams))

    async def grade(self, task: Task, case: Case, attempt: Attempt) -> Score:
        async with self._gradings:
            score: Score = await self._call("on_case", "grade", self._refer_to(task, case), attempt)
        return score

    async def tokens_written(self) -> int:
        return int(await self._call("on_executor", "tokens_written"))

    async def start_meter(self) -> None:
        await self._call("on_executor", "start_meter")

    async def read_meter(self) -> RunInfo:
        info: RunInfo = await self._call("on_executor", "read_meter")
        return replace(info, workers={self._worker.name: info.machine} if info.machine else {})
