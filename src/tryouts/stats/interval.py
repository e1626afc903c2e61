"""A mean of scores with its 95% interval. No NumPy or SciPy here, since every run ends with this."""

import math
import operator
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
    total = math.fsum(weights)
    mean = math.fsum(map(operator.mul, values, weights)) / total
    variance = math.fsum((w * (v - mean) / total) ** 2 for v, w in zip(values, weights, strict=True)) / (
        1 + 1 / len(values)
    )
    if variance < 1e-24:
        return min(1.0, mean)
    size = max(mean * (1 - mean) / variance - 1, 1e-3)
    return _beta_quantile(share, mean * size, (1 - mean) * size)


def _beta_quantile(share: float, a: float, b: float) -> float:
    """By Newton's method from the normal approximation, and by halving where a step would leave the bracket."""
    low, high, x = 0.0, 1.0, a / (a + b)
    guess = x + math.copysign(1.96, share - 0.5) * math.sqrt(x * (1 - x) / (a + b + 1))
    while high - low > 1e-10:
        x = guess if low < guess < high else (low + high) / 2
        excess, density = _beta_cdf(x, a, b) - share, _beta_kernel(x, a, b) / (x * (1 - x))
        if abs(excess) < 1e-10:
            return x
        low, high = (x, high) if excess < 0 else (low, x)
        guess = x - excess / density if density else x
    return low


def _beta_kernel(x: float, a: float, b: float) -> float:
    return math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x))


def _beta_cdf(x: float, a: float, b: float) -> float:
    """By the continued fraction of DLMF 8.17.22, which converges quickly below the mean."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    front = _beta_kernel(x, a, b) / a
    fraction, c, d = 1.0, 1.0, 0.0
    for step in range(1, 2000):
        m = step // 2
        term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x / ((a + step - 1) * (a + step))
        c, d = 1 + term / c or 1e-300, 1 / (1 + term * d or 1e-300)
        fraction *= c * d
        if abs(c * d - 1) < 1e-12:
            break
    return front / fraction
