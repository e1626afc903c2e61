"""Where a job's candidates run: here, unless a cluster takes this class's place."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager

from msgspec.structs import replace

from ..models.source import Source, source_kind
from ..records import Candidate
from .executor import Executor, ExecutorOptions, open_station


class Hosts:
    """A place is one machine or replica that can run a candidate. Where there is only this machine, its name is ""."""

    side_by_side = False  # whether candidates can run at the same time

    def __enter__(self) -> None:
        """Ready the places, or raise if a candidate has none."""

    def __exit__(self, *_: object) -> None:
        """Leave nothing running."""

    def source_kind(self, text: str) -> Callable[[Candidate], Source] | None:
        return source_kind(text)

    def places(self, source: Source) -> list[str]:
        """Those that can run it now, free or not."""
        return [each.machine for each in source.replicas()]

    def take(self, source: Source, places: Sequence[str], orders: ExecutorOptions) -> str | None:
        """Reserve one of these places, if one is free."""
        return places[0]

    def give_back(self, place: str) -> None:
        """End the reservation."""

    def open(self, source: Source, place: str, orders: ExecutorOptions) -> AbstractAsyncContextManager[Executor]:
        replica = next(each for each in source.replicas() if each.machine == place)
        return open_station(replica, orders, place or None)

    def apart(self, source: Source) -> list[Source]:
        """A candidate of its own for each place, so that timings are never pooled across hardware."""
        found = [self.only_at(source, place) for place in self.places(source)]
        for each in found:
            if each.machine:
                given, suffix = each.candidate, f" on {each.machine}"
                each.candidate = replace(given, name=given.name and given.name + suffix, variant=given.variant + suffix)
        return found

    def only_at(self, source: Source, place: str) -> Source:
        return next(each for each in source.replicas() if each.machine == place)
