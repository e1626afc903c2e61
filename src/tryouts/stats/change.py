"""Test whether a few attempts, made again, come from the model that made the stored ones.

A model that samples may pass a case one time and fail it the next, so a changed score proves nothing. But if the
attempts are a fair draw from the stored ones, their mean must stay. The test of that is a G-test, which takes every
score to be as noisy as a coin with that mean, and no score from 0 to 1 is noisier.
"""

import math
import random
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_LIKELY, _CERTAIN = 6.635, 13.0  # values of G that chance passes 1 time in 100, and 1 in 3,000
_MIN_ONE_WAY = 9  # chance moves so many scores the same way 1 time in 256
_MIN_STEADY_SHARE = 0.4  # of the scores of a small table


class Retest(NamedTuple):
    """A stored attempt's score, and its case's new scores. Only a case whose first differs has more than one."""

    old: float
    new: Sequence[float]


def representative(scores: Sequence[float], count: int, rng: random.Random) -> list[int]:
    """Return the indexes of up to `count` scores, in random order, with high and low ones in their true proportion."""
    ranked = sorted(range(len(scores)), key=lambda index: (scores[index], rng.random()))
    count = min(count, len(scores))
    chosen = [ranked[int((place + 0.5) * len(scores) / count)] for place in range(count)]
    rng.shuffle(chosen)
    return chosen


def has_changed(stored: Sequence[float], retests: Sequence[Retest], *, is_last_look: bool) -> bool:
    """Return whether the retests differ beyond chance from the `stored` scores, among which they were drawn.

    Before the last look, only a change that is all but certain counts.
    """
    if all(new[0] == old for old, new in retests):
        return False
    moved = _g_statistic(stored, [new[0] for _, new in retests])
    if not is_last_look:
        return moved > _CERTAIN
    return moved > _LIKELY or _is_reversed(retests) or _is_one_way(retests)


def _is_reversed(retests: Sequence[Retest]) -> bool:
    """Return whether passes and failures have changed places, which may leave the mean as it was."""
    once_passed = [score for old, new in retests if old > 0.5 for score in new]
    once_failed = [score for old, new in retests if old <= 0.5 for score in new]
    if not once_passed or not once_failed or fmean(once_passed) >= fmean(once_failed):
        return False
    return _g_statistic(once_passed, once_failed) > _CERTAIN


def _is_one_way(retests: Sequence[Retest]) -> bool:
    """Return whether scores moved only one way: nearly all of them, or many that were asked again and stayed there."""
    changed = [(old, new) for old, new in retests if new[0] != old]
    if len({(score > old) - (score < old) for old, new in changed for score in new}) > 1:
        return False
    is_steady = any(len(new) > 1 for _, new in changed) and all(len(set(new)) == 1 for _, new in changed)
    return len(changed) >= _MIN_ONE_WAY or (is_steady and len(changed) >= _MIN_STEADY_SHARE * len(retests))


def _g_statistic(first: Sequence[float], second: Sequence[float]) -> float:
    """Return twice the log of how much likelier two samples are with a mean each than with one mean."""
    return 2 * (_log_likelihood(first) + _log_likelihood(second) - _log_likelihood([*first, *second]))


def _log_likelihood(scores: Sequence[float]) -> float:
    mean = fmean(scores)
    return len(scores) * sum(share * math.log(share) for share in (mean, 1 - mean) if share > 0)
