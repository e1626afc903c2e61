"""Repeats of a case, and cases of a group, make one independent sample."""

from collections.abc import Hashable, Iterable
from itertools import groupby
from operator import itemgetter


def samples(scores: Iterable[tuple[Hashable, str, float, float]]) -> tuple[dict[str, float], list[float]]:
    """The value, by name, and the weight of each sample, from each score's case, sample, weight and value.

    The scores of one case must come together, so that a large job is never held whole.
    """
    values: dict[str, float] = {}
    weights: dict[str, float] = {}
    for (_, sample, weight), of_one_case in groupby(scores, itemgetter(0, 1, 2)):
        repeats = [each[3] for each in of_one_case]
        before = weights.get(sample, 0.0)
        weights[sample] = before + weight
        values[sample] = (before * values.get(sample, 0.0) + weight * sum(repeats) / len(repeats)) / (before + weight)
    return values, list(weights.values())
