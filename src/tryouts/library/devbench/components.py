"""The five components of a score."""

from collections.abc import Sequence
from typing import NamedTuple

from tryouts import Score

CORRECTNESS, INSTRUCTIONS, REASONING = "correctness", "instruction compliance", "reasoning"
EXECUTABILITY, TYPE_SAFETY = "executability", "type safety"
WEIGHTS = {CORRECTNESS: 40, INSTRUCTIONS: 20, REASONING: 20, EXECUTABILITY: 15, TYPE_SAFETY: 5}


class Point(NamedTuple):
    """One thing that was checked. A component's value is the share of its points that were met."""

    component: str
    met: bool
    reason: str  # shown if it was not met
    failure: str = "missed_constraint"


def combine_points(points: Sequence[Point], *, has_substance: bool, marks: tuple[str, ...] = ()) -> Score:
    """Return the weighted mean of the components that have points. The first lost point gives the failure type.

    The score is 0 without `has_substance`, or a well-formed empty function would be worth half a solution.
    """
    met = {name: [point.met for point in points if point.component == name] for name in WEIGHTS}
    parts = {name: sum(flags) / len(flags) for name, flags in met.items() if flags}
    value = sum(WEIGHTS[name] * part for name, part in parts.items()) / sum(WEIGHTS[name] for name in parts)
    lost = [point for point in points if not point.met]
    reason = "; ".join(dict.fromkeys(point.reason for point in lost if point.reason))
    return Score(value if has_substance else 0.0, reason, parts, marks=marks, failure=lost[0].failure if lost else None)
