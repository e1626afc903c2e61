"""Find places for a candidate while it has work, as they come and go."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ..errors import ServerError, TryoutsError
from ..models.endpoint import LOAD_TIMEOUT_S
from ..models.source import Source
from ..util.event_loop import task_group
from .executor import Executor, ExecutorOptions, HostLost
from .job import Job
from .scheduler import Scheduler

_LOOK_EVERY_S = 0.1


class Crew:
    """The places of one candidate for one turn. One that fails is left out, unless it is the last."""

    def __init__(self, job: Job, source: Source, name: str, orders: ExecutorOptions) -> None:
        self.grounds, self.progress, self.source, self.name, self.orders = (
            job.grounds,
            job.progress,
            source,
            name,
            orders,
        )
        self._job = job
        self._left_out: set[str] = set()
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._loading: set[str] = set()
        self._had_a_place_at = time.monotonic()

    def places(self) -> list[str]:
        return [place for place in self.grounds.places(self.source) if place not in self._left_out]

    async def work(self, session: Scheduler, admit: Callable[[Executor], Awaitable[None]], at_most: int) -> None:
        """`admit` starts the session when it is given the first Station. `at_most` attempts can be missing."""
        async with task_group() as group:
            while not session.is_over and (self._busy or self._job.seconds_left() > 0):
                idle = [each for each in self._await_places() if each not in self._busy]
                if session.shares is not None:
                    idle, at_most = [each for each in idle if session.share_for(each)], session.left
                wanted = idle and len(self._loading) < at_most
                if wanted and (place := self.grounds.take(self.source, idle, self.orders)) is not None:
                    self._start(place, group.create_task(self._work_at(place, session, admit)))
                elif self._busy:
                    await asyncio.wait(self._busy.values(), timeout=_LOOK_EVERY_S, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(_LOOK_EVERY_S)
            for place in self._loading:
                self._busy[place].cancel()

    @asynccontextmanager
    async def one_station(self) -> AsyncIterator[Executor]:
        while (
            not (places := self._await_places())
            or (place := self.grounds.take(self.source, places, self.orders)) is None
        ):
            await asyncio.sleep(_LOOK_EVERY_S)
        try:
            async with self._opened(place) as station:
                yield station
        finally:
            self.grounds.give_back(place)

    def _await_places(self) -> list[str]:
        if places := self.places():
            self._had_a_place_at = time.monotonic()
        elif not self._busy:
            timeout_s = self.source.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S
            if time.monotonic() - self._had_a_place_at > timeout_s:
                raise ServerError(f"No worker could run it for {timeout_s:g} s. Start one, and run again.")
        return places

    def _start(self, place: str, task: asyncio.Task[None]) -> None:
        def ended(_: object) -> None:
            del self._busy[place]
            self._loading.discard(place)
            self.grounds.give_back(place)

        self._busy[place] = task
        self._loading.add(place)
        task.add_done_callback(ended)

    async def _work_at(self, place: str, session: Scheduler, admit: Callable[[Executor], Awaitable[None]]) -> None:
        try:
            async with self._opened(place) as station:
                await admit(station)
                self._loading.discard(place)
                await session.work_at(place, station)
        except HostLost:
            await asyncio.sleep(_LOOK_EVERY_S)
        except TryoutsError as error:
            self._left_out.add(place)
            if not self.places():
                raise
            self.progress.note(f"{self.name} goes on without {place}: {error}")

    @asynccontextmanager
    async def _opened(self, place: str) -> AsyncIterator[Executor]:
        if not self.source.origin():
            self.progress.note(f"Starting {self.name}{f' on {place}' * (place != self.source.machine)} ...")
        station = None
        try:
            async with self.grounds.open(self.source, place, self.orders) as station:
                yield station
        finally:
            for note in station.notes if station else ():
                self.progress.note(f"{self.name}: {note}.")
