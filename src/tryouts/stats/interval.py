"""A mean of scores with its 95% interval. No NumPy or SciPy here, since every run ends with this."""

import math
from collections.abc import Sequence

import msgspec

_TAIL = 0.025


class Estimate(msgspec.Struct, frozen=True):
    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], weights: Sequence[float]) -> Estimate:
    """Of independent values from 0 to 1.

    Each bound is that of the Bayesian bootstrap after one more value is added, as bad for that bound as can be (Gaffke,
    2005). For passes and failures that is exactly the Clopper-Pearson interval; steadier partial scores narrow it.
    """
    mean = min(1.0, math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights))
    weights = [*weights, max(weights)]
    return Estimate(mean, _quantile([*values, 0], weights, _TAIL), _quantile([*values, 1], weights, 1 - _TAIL))


def _quantile(values: Sequence[float], weights: Sequence[float], share: float) -> float:
    """Of the Beta distribution that has the bootstrap's mean and variance."""
    pairs, total = list(zip(values, weights, strict=True)), math.fsum(weights)
    mean = math.fsum(value * weight for value, weight in pairs) / total
    variance = math.fsum((weight * (value - mean) / total) ** 2 for value, weight in pairs) / (1 + 1 / len(pairs))
    if variance < 1e-24:
        return min(1.0, mean)
    size = max(mean * (1 - mean) / variance - 1, 1e-3)
    low, high = 0.0, 1.0
    for _ in range(34):
        middle = (low + high) / 2
        low, high = (middle, high) if _beta_cdf(middle, mean * size, (1 - mean) * size) < share else (low, middle)
    return low


def _beta_cdf(x: float, a: float, b: float) -> float:
    """By the continued fraction of DLMF 8.17.22, which converges quickly below the mean."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)) / a
    fraction, c, d = 1.0, 1.0, 0.0
    for step in range(1, 2000):
        m = step // 2
        term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x / ((a + step - 1) * (a + step))
        c, d = 1 + term / c or 1e-300, 1 / (1 + term * d or 1e-300)
        fraction *= c * d
        if abs(c * d - 1) < 1e-12:
            break
    return front / fraction
