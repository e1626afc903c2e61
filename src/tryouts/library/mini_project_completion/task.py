from ...records import Case
from .._packs.pack import examples, pack_case

__all__ = ["cases", "examples"]


def cases() -> list[Case]:
    return [pack_case(__file__)]
