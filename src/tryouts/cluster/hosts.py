"""Share a cluster's workers among a job's candidates."""

import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack
from copy import copy
from typing import NamedTuple, cast

from msgspec.structs import replace

from ..errors import ServerError, UsageError, unknown
from ..models.endpoint import LOAD_TIMEOUT_S, is_loopback
from ..models.source import Source, source_kind
from ..progress import Progress
from ..records import Candidate, Task
from ..runner.executor import Executor, ExecutorOptions
from ..runner.hosts import Hosts
from .connection import ClusterConnection, WorkerHandle
from .offers import Offer
from .remote import RemoteExecutor, RemoteSource
from .task_archive import TaskArchive, TaskRef, pack
from .worker import Lease, Load

_STILL_ASKING_S = 0.25


class _Use(NamedTuple):
    member: WorkerHandle
    source: RemoteSource
    replica: int
    server: str | None  # one that is already running, which must serve one worker at a time
    timed: bool


class _Request(NamedTuple):
    places: Sequence[str]
    orders: ExecutorOptions
    first_at: float
    last_at: float


class Cluster(Hosts):
    """A place is a worker, and serves one candidate at a time."""

    side_by_side = True

    def __init__(self, address: str, machines: Sequence[str], progress: Progress) -> None:
        self._address, self._machines, self._progress = address, machines, progress
        self._sources: list[RemoteSource] = []
        self._candidates: list[Candidate] = []
        self._uses: dict[str, _Use] = {}
        self._loaded: dict[str, int] = {}  # the index of the Source that each worker ran last
        self._requests: dict[RemoteSource, _Request] = {}
        self._parcels: dict[str, tuple[TaskRef, TaskArchive]] = {}
        self._tickets, self._stack = itertools.count(), ExitStack()

    def source_kind(self, text: str) -> Callable[[Candidate], Source]:
        def kind(candidate: Candidate) -> Source:
            self._candidates.append(candidate)
            if not candidate.name and not source_kind(text):  # a name that the workers know
                candidate = replace(candidate, name=text + candidate.variant)
            self._sources.append(RemoteSource(candidate, len(self._sources)))
            return self._sources[-1]

        return kind

    def __enter__(self) -> None:
        with ExitStack() as stack:
            self._link = stack.enter_context(ClusterConnection(self._address, self._candidates, self._progress.note))
            members = self._first_members()
            for source in self._sources:
                source.offers = [offer for each in members if isinstance(offer := each.offers[source.index], Offer)]
                name = source.candidate.name or source.describe()
                reasons = [
                    f"{each.name}: {why}" for each in members if isinstance(why := each.offers[source.index], str)
                ]
                if not source.offers:
                    raise UsageError("\n  ".join([f"No worker can run {name}.", *reasons]))
                for reason in reasons:
                    self._progress.note(f"{name} cannot run on {reason}")
            self._stack = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _first_members(self) -> list[WorkerHandle]:
        link, began = self._link, time.monotonic()
        timeout_s = self._candidates[0].settings.load_timeout_s or LOAD_TIMEOUT_S
        while not (link.is_settled and link.members):
            if link.is_settled:
                if link.refused:
                    raise UsageError("\n".join(link.refused.values()))
                self._progress.note(f"Waiting for a worker. Start one with: tryouts worker {link.address}")
            if time.monotonic() - began > timeout_s:
                raise ServerError(f"No worker joined {link.address} in {timeout_s:g} s. Start one, and run again.")
            time.sleep(0.02)
        for name in set(self._machines) - link.members.keys():
            raise unknown("worker", name, link.members)
        members = [*self._members().values()]
        if busy := [each.name for each in members if not each.is_free]:
            self._progress.note(f"Busy with another run, and used once that has ended: {', '.join(busy)}.")
        return members

    def _members(self) -> dict[str, WorkerHandle]:
        members = sorted(self._link.members.items())
        return {name: each for name, each in members if not each.is_lost and name in (self._machines or [name])}

    def places(self, source: Source) -> list[str]:
        index = cast(RemoteSource, source).index
        able = (name for name, each in self._members().items() if isinstance(each.offers[index], Offer))
        return [name for name in able if source.machine in ("", name)]

    def only_at(self, source: Source, place: str) -> Source:
        pinned = copy(cast(RemoteSource, source))
        pinned.machine, pinned.offers = place, [cast(Offer, self._link.members[place].offers[pinned.index])]
        return pinned

    def take(self, source: Source, places: Sequence[str], orders: ExecutorOptions) -> str | None:
        """A worker goes to the candidate that it has loaded, or else to the one with the fewest workers."""
        source, now = cast(RemoteSource, source), time.monotonic()
        self._requests = {each: was for each, was in self._requests.items() if now - was.last_at < _STILL_ASKING_S}
        earlier = self._requests.get(source)
        self._requests[source] = _Request(places, orders, earlier.first_at if earlier else now, now)
        if not earlier and len(self._sources) > 1:
            return None  # so that all who start together are heard
        for place in sorted(places, key=lambda each: (self._loaded.get(each) != source.index, each in self._loaded)):
            rivals = (each for each, request in self._requests.items() if place in request.places)
            uses = [use for each in rivals if (use := self._possible_use(each, place))]
            if uses and (best := min(uses, key=self._claim)).source is source:
                self._uses[place], self._loaded[place] = best, source.index
                return place
        return None

    def _claim(self, use: _Use) -> tuple[bool, int, float]:
        held = sum(each.source is use.source for each in self._uses.values())
        return self._loaded.get(use.member.name) != use.source.index, held, self._requests[use.source].first_at

    def _possible_use(self, source: RemoteSource, place: str) -> _Use | None:
        member, timed = self._link.members.get(place), self._requests[source].orders.timed
        if not member or not member.is_free or place in self._uses:
            return None
        if any(use.member.host == member.host and (timed or use.timed) for use in self._uses.values()):
            return None  # a machine never times two models at once
        offer = member.offers[source.index]
        for replica, origin in enumerate(offer.servers if isinstance(offer, Offer) else ()):
            server = origin and (f"{member.host} {origin}" if is_loopback(f"//{origin}") else origin)
            if not server or all(use.server != server for use in self._uses.values()):
                return _Use(member, source, replica, server, timed)
        return None

    def give_back(self, place: str) -> None:
        del self._uses[place]

    def open(self, source: Source, place: str, orders: ExecutorOptions) -> AbstractAsyncContextManager[Executor]:
        use, ticket = self._uses[place], Lease(self._link.run, next(self._tickets))
        load = Load(self._candidates[use.source.index], use.replica, orders, place)
        return RemoteExecutor(self._link, use.member, ticket, self._pack).loaded(load)

    def _pack(self, task: Task) -> tuple[TaskRef, TaskArchive]:
        if task.source not in self._parcels:
            self._parcels[task.source] = pack(task)
        return self._parcels[task.source]
