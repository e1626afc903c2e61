"""Means, intervals and spread. Every run ends with these, so they use neither NumPy nor SciPy."""

import math
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from statistics import NormalDist, fmean, median, quantiles
from typing import TypeVar

import msgspec

Name = TypeVar("Name", bound=Hashable)

_TAIL = 0.025  # on each side of a 95% interval
_MAX_RELIABLE_VARIATION = 0.1
_FENCE_IQRS, _FENCE_Z = 1.5, 3
MAX_FAILED = 0.05 + 1e-9  # of the weight of a mean that is still given; the excess allows for rounding
MOST_PLANNED_SHARE = 0.9  # of the risk
_FEWEST_PLANNED, _SMALL_TABLE, _LARGE_TABLE = 6, 300, 1000  # cases


class Estimate(msgspec.Struct, frozen=True):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


class Spread(msgspec.Struct, frozen=True, kw_only=True):
    """The median and the spread of repeated measurements."""

    median: float
    p5: float
    p95: float
    stdev: float | None  # None for a single value
    count: int


def samples(scores: Iterable[tuple[Hashable, Name, float, float]]) -> tuple[dict[Name, float], list[float]]:
    """Average the repeats of a case, and the cases of a group, into independent samples.

    Each score is a case, the name of its sample, a weight and a value. The scores of one case must be adjacent, so that
    a large run is never held in memory. Returns the samples' values by name, and their weights in the same order.
    """
    values: dict[Name, float] = {}
    weights: dict[Name, float] = {}
    for (_, sample, weight), of_one_case in groupby(scores, operator.itemgetter(0, 1, 2)):
        repeats = [score[3] for score in of_one_case]
        before = weights.get(sample, 0.0)
        weights[sample] = before + weight
        values[sample] = (before * values.get(sample, 0.0) + weight * sum(repeats) / len(repeats)) / (before + weight)
    return values, list(weights.values())


def estimate(values: Sequence[float], weights: Sequence[float]) -> Estimate:
    """Return the weighted mean of independent values from 0 to 1, with its 95% interval."""
    mean = min(1.0, fmean(values, weights))
    squares = [math.fsum(w * w * (v - mean) ** n for v, w in zip(values, weights, strict=True)) for n in range(3)]
    return estimate_from_sums(mean, len(values), math.fsum(weights), max(weights), squares)


def estimate_from_sums(mean: float, count: int, total: float, heaviest: float, squares: Sequence[float]) -> Estimate:
    """Add the 95% interval to a mean of `count` values, given the `total` and the `heaviest` of their weights.

    `squares` are the sums of weight² × (value - mean)ⁿ for n = 0, 1 and 2. Each bound is that of the Bayesian bootstrap
    after one more value is added, as bad for that bound as can be (Gaffke, 2005). For passes and failures that is
    exactly the Clopper-Pearson interval; steadier partial scores narrow it.
    """

    def bound(added: float, share: float) -> float:
        """Return a quantile of the Beta distribution that has the bootstrap's mean and variance."""
        shift = (added - mean) * heaviest / (total + heaviest)
        centre = mean + shift
        scatter = squares[2] - 2 * shift * squares[1] + shift**2 * squares[0] + (heaviest * (added - centre)) ** 2
        variance = scatter / (total + heaviest) ** 2 / (1 + 1 / (count + 1))
        if variance < 1e-24:
            return min(1.0, centre)
        size = max(centre * (1 - centre) / variance - 1, 1e-3)
        return _beta_quantile(share, centre * size, (1 - centre) * size)

    return Estimate(mean, bound(0, _TAIL), bound(1, 1 - _TAIL))


def allow_for_failures(scored: Estimate, failed: float) -> Estimate | None:
    """Widen the interval of the scored attempts, for the share that `failed` and might have scored 0 or 1.

    Returns None if that share is more than slight: the attempts that fail are often those of the hard cases.
    """
    if failed > MAX_FAILED:
        return None
    return Estimate(scored.mean, scored.low * (1 - failed), scored.high + (1 - scored.high) * failed)


def mean_bounds(scored: float, failed: float) -> tuple[float, float]:
    """Return the least and the most that a mean can be, from that of the `scored` attempts and the share `failed`."""
    return scored * (1 - failed), scored + (1 - scored) * failed


def _beta_quantile(share: float, a: float, b: float) -> float:
    """Invert the Beta CDF by Newton's method, and by bisection where a step would leave the bracket."""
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
    """Return x^a (1 - x)^b / B(a, b), a factor of both the Beta density and its CDF."""
    return math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x))


def _beta_cdf(x: float, a: float, b: float) -> float:
    """Evaluate the Beta CDF by the continued fraction of DLMF 8.17.22, which converges quickly below the mean."""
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


def deviation(values: Sequence[float]) -> float | None:
    """Return the sample standard deviation. `statistics.stdev` is exact, and too slow for a large run."""
    if len(values) < 2:
        return None
    mean = fmean(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def spread(values: Iterable[float | None]) -> Spread | None:
    """Return the median and the spread of the values that are not None, if there are any."""
    if not (known := [value for value in values if value is not None]):
        return None
    cuts = quantiles(known, n=20, method="inclusive") if len(known) > 1 else known
    return Spread(median=median(known), p5=cuts[0], p95=cuts[-1], stdev=deviation(known), count=len(known))


def is_reliable(repeat_means: Sequence[float]) -> bool | None:
    """Return whether the means of whole repeats have a small coefficient of variation, or None if it is undefined."""
    stdev = deviation(repeat_means)
    return None if stdev is None or not any(repeat_means) else stdev / fmean(repeat_means) < _MAX_RELIABLE_VARIATION


def outliers(values: Mapping[Name, float]) -> dict[Name, tuple[str, ...]]:
    """Return the name of each outlier with the rules that flag it. Plain passes and failures have no outliers."""
    numbers = list(values.values())
    if len(numbers) < 4 or set(numbers) <= {0, 1} or not (stdev := deviation(numbers)):
        return {}
    (first, _, third), mean = quantiles(numbers, method="inclusive"), fmean(numbers)
    fence = _FENCE_IQRS * (third - first)
    found = {}
    for name, value in values.items():
        rules = {
            "iqr": fence > 0 and not first - fence <= value <= third + fence,
            "z-score": abs(value - mean) > _FENCE_Z * stdev,
        }
        if any(rules.values()):
            found[name] = tuple(rule for rule, met in rules.items() if met)
    return found


def planned_share(cases: int) -> float:
    """Return the share of the risk that a look at so many cases gets, where that number was fixed beforehand.

    A race seldom finishes a large table, so there it is all left for the looks on the way.
    """
    if cases < _FEWEST_PLANNED:  # no result could decide anything
        return 0.0
    size = math.log(_LARGE_TABLE / cases) / math.log(_LARGE_TABLE / _SMALL_TABLE)
    return MOST_PLANNED_SHARE * min(1.0, max(0.0, size))


def smallest_difference(samples: int) -> float:
    """Estimate the smallest difference that `compare` can show, if the two disagree on a fifth of the samples."""
    if share := planned_share(samples):
        z = -NormalDist().inv_cdf(share * _TAIL)
        return min(1.0, max(min(z, 3.2) * math.sqrt(0.2 / samples) + 1 / samples, 6 / samples))
    return min(1.0, max(3.2 * math.sqrt(0.2 / samples), 8 / samples))


def fewest_samples(bar: float) -> int:
    """Return how many samples it takes to show a score of `bar`, if every one has full marks."""
    return math.ceil(math.log(_TAIL) / math.log(bar))
