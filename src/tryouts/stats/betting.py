"""Tests that stay valid however often one looks, by betting against the hypothesis (Waudby-Smith and Ramdas, 2024).

A gambler stakes a fixed share of their wealth on each paired difference. If the true mean difference is not above the
line that they bet against, the game is at best fair, and by Ville's inequality their wealth ever reaches 1/α times its
start with probability at most α. We spread the start over many stakes, so no effect size has to be guessed.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ALPHA = 0.05
# Denser near 0, since a small difference needs a small stake and is the more sensitive to it.
STAKES = ((np.arange(32) + 0.5) / 32) ** 1.5


def log_gains(differences: Floats, weights: Floats, line: float) -> Floats:
    """Return the log gain of each stake (a new last axis) on each difference exceeding `line`. Weights are up to 1."""
    gains: Floats = np.log1p((weights * (differences - line) / (1 + line))[..., None] * STAKES)
    return gains


def log_wealth(summed_gains: Floats) -> Floats:
    """Return the log wealth of a gambler who began with 1, shared equally among the stakes on the last axis."""
    top = summed_gains.max(axis=-1)
    wealth: Floats = top + np.log(np.exp(summed_gains - top[..., None]).mean(axis=-1))
    return wealth


class Evidence:
    """Rows of weighted paired differences from -1 to 1, each row tested by itself.

    The samples are counted by their distinct values, so that a test on a million of them costs little.
    """

    def __init__(self, differences: Floats, weights: Floats) -> None:
        # One integer holds a difference, rounded down to 4 decimals, and a weight, rounded to 6.
        steps = np.floor(differences * 1e4 + 1e-6).astype(np.int64)
        shares = np.rint(1e6 * weights / weights.max(axis=1, keepdims=True)).astype(np.int64)
        ordered = np.sort(steps << 20 | shares)
        is_first = np.ones(ordered.shape, dtype=bool)
        is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        starts = np.flatnonzero(is_first)
        distinct, places = np.unique(ordered[is_first], return_inverse=True)
        self._differences, self._weights = (distinct >> 20) / 1e4, distinct % 2**20 / 1e6
        self._counts = np.zeros((len(ordered), len(distinct)))
        self._counts[starts // ordered.shape[1], places] = np.diff(starts, append=ordered.size)

    def exceeds(self, line: float, alpha: float, copies: float = 1) -> NDArray[np.bool_]:
        """Return whether each row's mean is shown to be above `line`, or would be by `copies` times as much data."""
        gains = np.einsum("rd,ds->rs", self._counts, log_gains(self._differences, self._weights, line))
        shown: NDArray[np.bool_] = log_wealth(copies * gains) >= -np.log(alpha)
        return shown

    def lower_bound(self, row: int, alpha: float) -> float:
        """Return the highest line that the mean of this row is shown to exceed."""
        low, high = -1.0, 1.0
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if self.exceeds(middle, alpha)[row] else (low, middle)
        return low
