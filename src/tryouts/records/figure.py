"""What a task shows beside its mean."""

import msgspec


class Figure(msgspec.Struct, frozen=True):
    """Something that a task shows beside its mean."""

    name: str
    value: float
    low: float | None = None  # its 95% interval, where it has one
    high: float | None = None
    unit: str | None = None  # None for a share from 0 to 1, which is shown as a percentage
    cases: int | None = None  # how many it rests on
    note: str = ""  # what a reader must know to use it
