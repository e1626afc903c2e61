"""How much scores vary, between cases and between repeats."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, quantiles

RELIABLE_VARIATION = 0.1
_FENCE_IQRS, _FENCE_Z = 1.5, 3


def deviation(values: Sequence[float]) -> float | None:
    """The sample standard deviation."""
    if len(values) < 2:
        return None
    mean = fmean(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def is_reliable(repeat_means: Sequence[float]) -> bool | None:
    """Whether the coefficient of variation of whole repeats is small."""
    spread = deviation(repeat_means)
    return None if spread is None or not any(repeat_means) else spread / fmean(repeat_means) < RELIABLE_VARIATION


def outliers(values: Mapping[str, float]) -> dict[str, tuple[str, ...]]:
    """The names that stand out, with the rules that say so. Among bare passes and failures none does."""
    numbers = list(values.values())
    if len(numbers) < 4 or set(numbers) <= {0, 1} or not (spread := deviation(numbers)):
        return {}
    (first, _, third), mean = quantiles(numbers, method="inclusive"), fmean(numbers)
    fence = _FENCE_IQRS * (third - first)
    found = {}
    for name, value in values.items():
        rules = {
            "iqr": fence > 0 and not first - fence <= value <= third + fence,
            "z-score": abs(value - mean) > _FENCE_Z * spread,
        }
        if any(rules.values()):
            found[name] = tuple(rule for rule, met in rules.items() if met)
    return found


def smallest_difference(samples: int) -> float:
    """About the least that `compare` can show with so many cases, if two candidates disagree on a fifth of them."""
    return min(1.0, max(3.2 * math.sqrt(0.2 / samples), 8 / samples))
