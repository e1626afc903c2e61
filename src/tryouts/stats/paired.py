"""Is the difference between two candidates real? The answer stays valid when a run is extended and one looks again."""

import math
from typing import Literal

import msgspec
import numpy as np

from .betting import ALPHA, Evidence, Floats

Verdict = Literal["a", "b", "same", "undecided"]

_MOST_COPIES = 1e4


class Difference(msgspec.Struct, frozen=True):
    """A's mean less B's."""

    verdict: Verdict
    difference: float
    low: float
    high: float
    more_samples: int | None  # about how many would settle an undecided verdict, if they went as these did


def paired_difference(a: Floats, b: Floats, weights: Floats, margin: float) -> Difference:
    """`a` and `b` are low and high × samples. The two differ where an attempt has no score, and both must hold."""
    for_a, for_b, tail = Evidence(a[0] - b[1], weights), Evidence(b[0] - a[1], weights), ALPHA / 2

    def verdict_with(copies: float) -> Verdict:
        if for_a.exceeds(0, tail, copies):
            return "a"
        if for_b.exceeds(0, tail, copies):
            return "b"
        return "same" if all(each.exceeds(-margin, tail, copies) for each in (for_a, for_b)) else "undecided"

    verdict, more = verdict_with(1), None
    if verdict == "undecided":
        growing = (float(each) for each in np.geomspace(1.05, _MOST_COPIES, 100))
        copies = next((each for each in growing if verdict_with(each) != "undecided"), None)
        more = None if copies is None else math.ceil((copies - 1) * len(weights))
    scored = (a[0] == a[1]) & (b[0] == b[1])
    difference = float(np.average((a[0] - b[0])[scored], weights=weights[scored])) if scored.any() else 0.0
    low, high = for_a.lower_bound(tail), -for_b.lower_bound(tail)
    return Difference(verdict, difference, min(low, difference), max(high, difference), more)


def ranks(scores: Floats, weights: Floats) -> list[tuple[int, int]]:
    """The best and the worst rank that each candidate may have. `scores` is candidates × low and high × samples.

    Each ordered pair takes an equal share of the risk, so all the ranges hold together.
    """
    size = len(scores)
    alpha = ALPHA / (size * (size - 1))
    beats = np.array([[Evidence(a[0] - b[1], weights).exceeds(0, alpha) for b in scores] for a in scores])
    return [(1 + int(beats[:, each].sum()), size - int(beats[each].sum())) for each in range(size)]
