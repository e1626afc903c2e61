"""Repeats of a Case, and Cases of a group, make one independent sample."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


def samples(scores: Iterable[tuple[Hashable, str, float, float]]) -> tuple[dict[str, float], list[float]]:
    """The value, by name, and the weight of each sample, from each Score's Case, sample, weight and value."""
    by_case: dict[Hashable, tuple[str, float, float, int]] = {}
    for case, sample, weight, value in scores:
        _, _, total, count = by_case.get(case, ("", 0, 0, 0))
        by_case[case] = (sample, weight, total + value, count + 1)
    weights, points = defaultdict[str, float](float), defaultdict[str, float](float)
    for sample, weight, total, count in by_case.values():
        weights[sample] += weight
        points[sample] += weight * total / count
    return {sample: points[sample] / weight for sample, weight in weights.items()}, list(weights.values())
