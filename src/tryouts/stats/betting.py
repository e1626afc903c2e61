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
    """Of each stake (a new last axis) on each difference exceeding `line`. Weights must be at most 1."""
    gains: Floats = np.log1p((weights * (differences - line) / (1 + line))[..., None] * STAKES)
    return gains


def log_wealth(summed_gains: Floats) -> Floats:
    """Of a start of 1, shared equally among the stakes."""
    top = summed_gains.max(axis=-1)
    wealth: Floats = top + np.log(np.exp(summed_gains - top[..., None]).mean(axis=-1))
    return wealth


class Evidence:
    """Paired differences from -1 to 1, with weights, reduced to their distinct values so that a million cost little."""

    def __init__(self, differences: Floats, weights: Floats) -> None:
        rounded_down = np.floor(differences * 1e4 + 1e-6) / 1e4
        distinct, counts = np.unique(rounded_down + 1j * np.round(weights / weights.max(), 6), return_counts=True)
        self._differences, self._weights, self._counts = distinct.real, distinct.imag, counts

    def exceeds(self, line: float, alpha: float, copies: float = 1) -> bool:
        """Whether the mean difference is shown to be above `line`; or would be, by `copies` times such data."""
        gains = copies * self._counts @ log_gains(self._differences, self._weights, line)
        return bool(log_wealth(gains) >= -np.log(alpha))

    def lower_bound(self, alpha: float) -> float:
        """The highest line that the mean difference is shown to exceed."""
        low, high = -1.0, 1.0
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if self.exceeds(middle, alpha) else (low, middle)
        return low
