"""Gaffke's test of a bounded mean, for one look at samples whose number was fixed beforehand.

Each sample gets an independent exponential weight, and so does one more sample that is as bad as can be. The p-value
is the chance that the weighted sum is not above 0. For wins, ties and losses that is McNemar's exact one-sided test.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_TOLERANCE = 1e-6  # of the p-value
_REACH, _COARSEST_STEP, _HALVINGS = 24, 0.5, 10


def p_value(terms: Floats, counts: Floats, worst: float) -> float:
    """Test whether the mean of the terms, each seen `counts` times, is above 0. None can be below `worst`.

    It inverts the sum's Laplace transform, along the line through the saddle point, where little cancels.
    """
    terms, counts = np.append(terms, worst), np.append(counts, 1)
    if (counts * terms).sum() <= math.sqrt((counts * terms**2).sum()):
        return 1.0  # a sum within one standard deviation of 0 decides nothing, and is not worth the work
    saddle = _saddle_point(terms, counts)
    slopes = terms / (1 + saddle * terms)
    width = 1 / math.sqrt((counts * slopes**2).sum() + saddle**-2)
    slopes, powers = width * np.append(slopes, 1 / saddle), np.append(counts, 1)

    def integrand(points: Floats) -> tuple[Floats, Floats]:
        """Return the size and the phase of the integrand at the heights sinh(points), which tames its slow tail."""
        angles = np.sinh(points)[:, None] * slopes
        size = np.exp(-(np.log1p(angles**2) * powers).sum(axis=1) / 2) * np.cosh(points)
        return size, (np.arctan(angles) * powers).sum(axis=1)

    step = _COARSEST_STEP
    size, phase = integrand(np.arange(0, _REACH, step))
    reach = step * (np.flatnonzero(size > _TOLERANCE / 100)[-1] + 1)
    area = step * ((size * np.cos(phase)).sum() - 0.5)
    for _ in range(_HALVINGS):  # the trapezoid rule, with half the step each time, until that changes nothing
        size, phase = integrand(np.arange(step / 2, reach, step))
        step /= 2
        area += (change := step * (size * np.cos(phase)).sum() - area / 2)
        if abs(change) < _TOLERANCE * area:
            break
    scale = math.exp(-(counts * np.log1p(saddle * terms)).sum()) * width / saddle / math.pi
    return float(scale * (area + abs(change)))


def _saddle_point(terms: Floats, counts: Floats) -> float:
    """Find roughly where the transform over its argument is least, between 0 and its first pole."""
    low, high = 0.0, -1 / float(terms.min())
    for _ in range(10):
        middle = (low + high) / 2
        is_falling = (counts * terms / (1 + middle * terms)).sum() + 1 / middle > 0
        low, high = (middle, high) if is_falling else (low, middle)
    return (low + high) / 2
