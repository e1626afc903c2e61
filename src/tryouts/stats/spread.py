"""The middle and the spread of repeated measurements."""

from collections.abc import Iterable
from statistics import median, quantiles, stdev

import msgspec


class Spread(msgspec.Struct, frozen=True, kw_only=True):
    median: float
    p5: float
    p95: float
    stdev: float | None  # None for a single value
    count: int


def spread(values: Iterable[float | None]) -> Spread | None:
    """Of the values that are known; None if there are none."""
    if not (known := [value for value in values if value is not None]):
        return None
    if len(known) == 1:
        return Spread(median=known[0], p5=known[0], p95=known[0], stdev=None, count=1)
    cuts = quantiles(known, n=20, method="inclusive")
    return Spread(median=median(known), p5=cuts[0], p95=cuts[-1], stdev=stdev(known), count=len(known))
