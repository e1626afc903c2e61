"""Tests that stay valid however often one looks, by betting against the hypothesis (Waudby-Smith and Ramdas, 2024).

A gambler stakes a fixed share of their wealth on each paired difference. If the true mean difference is not above the
line that they bet against, the game is at best fair, and by Ville's inequality their wealth ever reaches 1/α times its
start with probability at most α. We spread the start over many stakes, so no effect size has to be guessed.
"""

import math
from collections.abc import Callable

import numpy as np

from . import gaffke
from .gaffke import Floats as Floats

ALPHA = 0.05
# Denser near 0, since a small difference needs a small stake and is the more sensitive to it.
STAKES = ((np.arange(32) + 0.5) / 32) ** 1.5


def log_gains(differences: Floats, weights: Floats, line: float, floor: float = -1) -> Floats:
    """Return the log gain of each stake (a new last axis) on each difference exceeding `line`. Weights are up to 1."""
    gains: Floats = np.log1p((weights * (differences - line) / (line - floor))[..., None] * STAKES)
    return gains


def log_wealth(summed_gains: Floats) -> Floats:
    """Return the log wealth of a gambler who began with 1, shared equally among the stakes on the last axis."""
    top = summed_gains.max(axis=-1)
    wealth: Floats = top + np.log(np.exp(summed_gains - top[..., None]).mean(axis=-1))
    return wealth


def highest_line(shows: Callable[[float], bool], low: float) -> float:
    """Return the highest line from `low` to 1 that a mean is shown to exceed."""
    high = 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if shows(middle) else (low, middle)
    return low


class Evidence:
    """Weighted scores or paired differences, none below `floor`, and the two tests of their mean being above a line.

    The samples are counted by their distinct values, so that a test on a million of them costs little.
    """

    def __init__(self, differences: Floats, weights: Floats, floor: float = -1) -> None:
        self._floor = floor
        # One integer holds a difference, rounded down to 4 decimals, and a weight, rounded to 6.
        steps = np.floor(differences * 1e4 + 1e-6).astype(np.int64)
        shares = np.rint(1e6 * weights / weights.max(initial=1e-300)).astype(np.int64)
        distinct, counts = np.unique((steps << 20 | shares)[shares > 0], return_counts=True)
        self._differences, self._weights, self._counts = (distinct >> 20) / 1e4, distinct % 2**20 / 1e6, 1.0 * counts

    @property
    def count(self) -> int:
        """How many samples have a weight."""
        return int(self._counts.sum())

    def standard_error(self) -> float:
        """Return that of the weighted mean, with one more sample 1 away from it, since a few may all be alike."""
        weights = self._counts * self._weights
        deviations = self._differences - np.average(self._differences, weights=weights)
        return math.sqrt(1 + (weights * self._weights * deviations**2).sum()) / float(weights.sum())

    def anytime_p(self, line: float, copies: float = 1) -> float:
        """Return a p-value that holds however often one looks, of these samples or of `copies` times as many."""
        gains = np.einsum("d,ds->s", self._counts, log_gains(self._differences, self._weights, line, self._floor))
        return math.exp(-max(0.0, float(log_wealth(copies * gains))))

    def planned_p(self, line: float, copies: float = 1) -> float:
        """Return a p-value that holds for one look, whose samples were fixed beforehand."""
        return gaffke.p_value(self._weights * (self._differences - line), copies * self._counts, self._floor - line)
