from collections.abc import Iterator

from ...records import Case
from .._packs.battery import battery
from .._packs.defects import cheats as examples

__all__ = ["cases", "examples"]


def cases() -> Iterator[Case]:
    return battery(described=True)
