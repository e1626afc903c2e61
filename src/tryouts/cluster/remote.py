"""Stand-ins, on the coordinator, for a worker's Source and Station."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from ..models.source import Source
from ..records import Attempt, Candidate, Case, Score, ServerInfo, Task, digest
from ..runner.executor import HostLost, Work
from ..store.runs import RunInfo
from .connection import ClusterConnection, WorkerHandle
from .offers import Offer
from .task_archive import TaskArchive, TaskRef
from .worker import CaseKey, Lease, Load, Loaded

_GRADERS = 16  # requests to one worker at once, each of which holds a connection
_REST_S = 10


class RemoteSource(Source):
    """The coordinator needs neither the weights nor the runtime: what it knows, the workers told it."""

    def __init__(self, candidate: Candidate, index: int) -> None:
        super().__init__(candidate)
        self.index = index  # of its Offer, in each worker's list
        self.offers: list[Offer] = []  # of the workers that were there at the start

    async def preview(self) -> None:
        return None  # each worker has looked before making its Offer

    def describe(self) -> str:
        return self.offers[0].description if self.offers else self.candidate.source.partition("?")[0]

    def default_name(self) -> str | None:
        return self.offers[0].default_name

    def origin(self) -> str | None:
        return self.offers[0].origin if self.offers else None

    def contents(self) -> str | None:
        known = [each.contents for each in self.offers if each.contents]
        return digest(sorted(set(known)), self.machine) if len(known) == len(self.offers) else None


class RemoteExecutor:
    def __init__(
        self,
        link: ClusterConnection,
        member: WorkerHandle,
        ticket: Lease,
        pack: Callable[[Task], tuple[TaskRef, TaskArchive]],
    ):
        self._link, self._member, self._ticket, self._pack = link, member, ticket, pack
        self._graders = asyncio.Semaphore(_GRADERS)
        self.notes: list[str] = []

    @asynccontextmanager
    async def loaded(self, load: Load) -> AsyncIterator["RemoteExecutor"]:
        try:
            loaded: Loaded = await self._ask("load", load)
            self.identity, self.served, self.concurrency = loaded
            yield self
        finally:  # it also ends what we have stopped waiting for
            with suppress(HostLost, TimeoutError):
                self.notes = await asyncio.wait_for(self._ask("rest"), None if load.orders.timed else _REST_S)

    async def _ask(self, method: str, *arguments: Any) -> Any:
        return await self._link.background.run(self._member.ask("serve", self._ticket, method, *arguments))

    async def probe(self) -> None:
        served: ServerInfo = await self._ask("probe")
        self.served = served

    async def begin(self, task: Task, cases: Sequence[Case]) -> str | None:
        label, parcel = self._pack(task)
        sent = {} if await self._ask("has", label) else parcel
        skip_reason: str | None = await self._ask("begin", label, sent, [case.id for case in cases])
        return skip_reason

    async def solve(self, work: Work) -> Attempt:
        attempt: Attempt = await self._ask("solve", _key(work))
        return attempt

    async def wave(self, work: Work, streams: int) -> list[Attempt]:
        return list(await self._ask("wave", _key(work), streams))

    async def grade(self, case: Case, attempt: Attempt) -> Score:
        async with self._graders:
            score: Score = await self._ask("grade", case.id, attempt)
        return score

    async def tokens_written(self) -> int:
        return int(await self._ask("tokens_written"))

    async def start_meter(self) -> None:
        await self._ask("start_meter")

    async def read_meter(self) -> RunInfo:
        found: RunInfo = await self._ask("read_meter")
        return replace(found, workers={self._member.name: found.machine} if found.machine else {})


def _key(work: Work) -> CaseKey:
    return CaseKey(work.case.case.id, work.case.hash, work.repeat)
