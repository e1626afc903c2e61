"""A mean of scores with its 95% interval. No NumPy here, since every run ends with this."""

import math
from collections.abc import Sequence

import msgspec

_Z = 1.959963984540054


class Estimate(msgspec.Struct, frozen=True):
    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], weights: Sequence[float]) -> Estimate:
    """Of independent values from 0 to 1.

    Wilson's interval, which stays sensible at 0, at 1 and for few values. Partial scores vary less than passes and
    failures with the same mean, so for them it errs on the wide side.
    """
    total = math.fsum(weights)
    mean = min(1.0, math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / total)
    n = total**2 / math.fsum(weight**2 for weight in weights)  # unequal weights are worth fewer values
    centre = (mean + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * math.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(mean, max(0.0, min(mean, centre - reach)), min(1.0, max(mean, centre + reach)))
