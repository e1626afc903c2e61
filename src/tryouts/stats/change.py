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


class Retest(NamedTuple):
    """A stored attempt's score, and the scores that its case got when it was asked again."""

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

    They do if the mean has moved, if passes and failures have changed places, or if nearly all scores have moved the
    same way. Before the last look, only a change that is all but certain counts.
    """
    if all(score == old for old, new in retests for score in new):
        return False
    if _g_statistic(stored, [score for _, new in retests for score in new]) > (_LIKELY if is_last_look else _CERTAIN):
        return True
    once_passed = [score for old, new in retests if old > 0.5 for score in new]
    once_failed = [score for old, new in retests if old <= 0.5 for score in new]
    is_reversed = once_passed and once_failed and fmean(once_passed) < fmean(once_failed)
    if is_reversed and _g_statistic(once_passed, once_failed) > _CERTAIN:
        return True
    rises = [fmean(new) > old for old, new in retests if not math.isclose(fmean(new), old)]
    return len(rises) >= _MIN_ONE_WAY and len(set(rises)) == 1


def _g_statistic(first: Sequence[float], second: Sequence[float]) -> float:
    """Return twice the log of how much likelier two samples are with a mean each than with one mean."""
    return 2 * (_log_likelihood(first) + _log_likelihood(second) - _log_likelihood([*first, *second]))


def _log_likelihood(scores: Sequence[float]) -> float:
    mean = fmean(scores)
    return len(scores) * sum(share * math.log(share) for share in (mean, 1 - mean) if share > 0)
