"""Share a cluster's workers among a job's candidates."""

import itertools
import time
from collections import ChainMap
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, ExitStack
from copy import copy
from functools import cache
from typing import NamedTuple, cast

from msgspec.structs import replace

from ..errors import ServerError, UsageError, unknown
from ..executor import Executor, ExecutorOptions, Hosts
from ..models.candidates import SourceKind, source_kind
from ..models.endpoint import LOAD_TIMEOUT_S, is_loopback
from ..models.source import Source
from ..progress import Progress
from ..records import Candidate, Task
from .connection import ClusterConnection, WorkerHandle
from .named_files import first_difference, hash_files
from .offers import Offer, Wanted
from .remote import RemoteExecutor, RemoteSource
from .task_archive import TaskArchive, TaskRef, pack
from .worker import Lease, LoadRequest

_STILL_WAITING_S = 0.25  # a candidate that has not asked for a worker for so long no longer wants one


class _Reservation(NamedTuple):
    worker: WorkerHandle
    source: RemoteSource
    replica: int
    server: str | None  # the address of a server that is already running, which only one worker may use at a time
    timed: bool


class _Waiting(NamedTuple):
    """A candidate's standing request for any of `hosts`."""

    hosts: Sequence[str]
    timed: bool
    first_asked_at: float
    last_asked_at: float


class Cluster(Hosts):
    """Each host is a worker, and runs one candidate at a time. `machines` names the only workers to use, if any."""

    side_by_side = True
    poll_s = 0.1

    def __init__(self, address: str, machines: Sequence[str], progress: Progress) -> None:
        self._address, self._machines, self._progress = address, machines, progress
        self._sources: list[RemoteSource] = []
        self._candidates: list[Wanted] = []
        self._reservations: dict[str, _Reservation] = {}
        self._loaded: dict[str, int] = {}  # the index of the source that each worker ran last
        self._waiting: dict[RemoteSource, _Waiting] = {}
        self._archives: dict[str, tuple[TaskRef, TaskArchive]] = {}
        self._lease_numbers, self._stack = itertools.count(), ExitStack()
        self._note_once = cache(progress.note)

    def source_kind(self, text: str) -> SourceKind:
        return self._add_candidate

    def _add_candidate(self, candidate: Candidate) -> Source:
        self._candidates.append(Wanted(candidate, hash_files(candidate)))
        if not candidate.name and not source_kind(candidate.source):  # then it is a name that the workers know
            candidate = replace(candidate, name=candidate.source + candidate.variant)
        self._sources.append(RemoteSource(candidate, len(self._sources)))
        return self._sources[-1]

    def __enter__(self) -> None:
        note = self._progress.note
        with ExitStack() as stack:
            self._connection = stack.enter_context(ClusterConnection(self._address, self._candidates, note))
            workers = self._wait_for_workers()
            for source in self._sources:
                answers = {worker.name: worker.offers[source.index] for worker in workers}
                source.offers = [answer for answer in answers.values() if isinstance(answer, Offer)]
                reasons = [f"{host}: {answer}" for host, answer in answers.items() if isinstance(answer, str)]
                name = source.candidate.name or source.describe()
                if not source.offers:
                    raise UsageError("\n  ".join([f"No worker can run {name}.", *reasons]))
                for reason in reasons:
                    self._note_once(f"{name} cannot run on {reason}")
                if source_kind(source.candidate.source):  # under a name, each worker may have a script of its own
                    self._agree_on_files(source, {h: a for h, a in answers.items() if isinstance(a, Offer)})
            self._stack = stack.pop_all()

    def _agree_on_files(self, source: RemoteSource, offers: dict[str, Offer]) -> None:
        """Settle the files that only workers have, and say whose they are. Raise UsageError if the workers differ."""
        for (first, one), (second, other) in itertools.permutations(offers.items(), 2):
            if name := first_difference(source.candidate, other.files, one.files):
                raise UsageError(
                    f"{first} and {second} do not have the same {name}. "
                    "Give both the same file, or choose whose counts with --machine."
                )
        own = self._candidates[source.index].files
        source.files = dict(ChainMap(own, *(offer.files for offer in offers.values())))
        for word in sorted(source.files.keys() - own.keys()):
            whose = ", ".join(
                f"{word or offer.path} on {host}" for host, offer in offers.items() if word in offer.files
            )
            self._progress.note(f"{word or source.candidate.source} is not on this machine. Using {whose}.")

    def _offer(self, worker: WorkerHandle, source: RemoteSource) -> Offer | None:
        """Return a worker's offer for a source, unless it has none, or has joined later with other files."""
        if not isinstance(offer := worker.offers[source.index], Offer):
            self._note_once(f"{source.candidate.name or source.describe()} cannot run on {worker.name}: {offer}")
        elif name := first_difference(source.candidate, offer.files, source.files):
            self._note_once(f"{worker.name} is left out: its {name} is not the same as that of the others.")
        else:
            return offer
        return None

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _wait_for_workers(self) -> list[WorkerHandle]:
        """Return the workers to start with, once there is at least one."""
        connection, began = self._connection, time.monotonic()
        timeout_s = self._candidates[0].candidate.settings.load_timeout_s or LOAD_TIMEOUT_S
        while not (connection.is_settled and connection.workers):
            if connection.is_settled:
                if connection.refused:
                    raise UsageError("\n".join(connection.refused.values()))
                self._progress.note(f"Waiting for a worker. Start one with: tryouts worker {connection.address}")
            if time.monotonic() - began > timeout_s:
                raise ServerError(
                    f"No worker joined {connection.address} in {timeout_s:g} s. Start one, and run again."
                )
            time.sleep(0.02)
        for name in set(self._machines) - connection.workers.keys():
            raise unknown("worker", name, connection.workers)
        workers = self._usable_workers()
        if busy := [worker.name for worker in workers if not worker.is_free]:
            self._progress.note(f"Busy with another run, and used once that has ended: {', '.join(busy)}.")
        return workers

    def _usable_workers(self) -> list[WorkerHandle]:
        workers = sorted(self._connection.workers.items())
        return [worker for name, worker in workers if not worker.is_lost and name in (self._machines or [name])]

    def names(self, source: Source) -> list[str]:
        able = (worker.name for worker in self._usable_workers() if self._offer(worker, cast(RemoteSource, source)))
        return [name for name in able if source.machine in ("", name)]

    def pin(self, source: Source, host: str) -> Source:
        pinned = copy(cast(RemoteSource, source))
        pinned.machine, pinned.offers = host, [cast(Offer, self._connection.workers[host].offers[pinned.index])]
        return pinned

    def reserve(self, source: Source, hosts: Sequence[str], options: ExecutorOptions) -> str | None:
        """Reserve a free worker for the source, unless another waiting candidate has a better claim to it."""
        source, now = cast(RemoteSource, source), time.monotonic()
        self._waiting = {
            key: wait for key, wait in self._waiting.items() if now - wait.last_asked_at < _STILL_WAITING_S
        }
        earlier = self._waiting.get(source)
        self._waiting[source] = _Waiting(hosts, options.demand.timed, earlier.first_asked_at if earlier else now, now)
        if not earlier and len(self._sources) > 1:
            return None  # so that all candidates which start together have asked before any gets a worker
        for host in sorted(hosts, key=lambda host: (self._loaded.get(host) != source.index, host in self._loaded)):
            rivals = (rival for rival, wait in self._waiting.items() if host in wait.hosts)
            possible = [reservation for rival in rivals if (reservation := self._possible_reservation(rival, host))]
            if possible and (best := min(possible, key=self._priority)).source is source:
                self._reservations[host], self._loaded[host] = best, source.index
                return host
        return None

    def _priority(self, wanted: _Reservation) -> tuple[bool, int, float]:
        """Return a sort key: first the model that is loaded, then the fewest workers, then the longest wait."""
        held = sum(reservation.source is wanted.source for reservation in self._reservations.values())
        must_load = self._loaded.get(wanted.worker.name) != wanted.source.index
        return must_load, held, self._waiting[wanted.source].first_asked_at

    def _possible_reservation(self, source: RemoteSource, host: str) -> _Reservation | None:
        worker, timed, held = self._connection.workers.get(host), self._waiting[source].timed, self._reservations
        if not worker or not worker.is_free or host in held:
            return None
        if any(other.worker.host == worker.host and (timed or other.timed) for other in held.values()):
            return None  # nothing else runs on a machine while a model is timed there
        offer = self._offer(worker, source)
        for replica, origin in enumerate(offer.servers if offer else ()):
            server = origin and (f"{worker.host} {origin}" if is_loopback(f"//{origin}") else origin)
            if not server or all(other.server != server for other in held.values()):
                return _Reservation(worker, source, replica, server, timed)
        return None

    def release(self, host: str) -> None:
        del self._reservations[host]

    def open(self, source: Source, host: str, options: ExecutorOptions) -> AbstractAsyncContextManager[Executor]:
        reservation, lease = self._reservations[host], Lease(self._connection.run, next(self._lease_numbers))
        wanted = self._candidates[reservation.source.index]._replace(files=reservation.source.files)
        request = LoadRequest(wanted, reservation.replica, options, host)
        return RemoteExecutor(self._connection, reservation.worker, lease, self._pack).loaded(request)

    def _pack(self, task: Task) -> tuple[TaskRef, TaskArchive]:
        if task.source not in self._archives:
            self._archives[task.source] = pack(task)
        return self._archives[task.source]
