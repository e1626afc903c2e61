"""Rate a candidate against cases that have fixed Elo ratings."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..stats.descriptive import Estimate

__all__ = ["Game", "rate"]

_Z = 1.959963984540054  # leaves 2.5% on each side
_SCALE = 400
_SPAN = 20 * _SCALE  # no rating lies this far beyond the cases'


class Game(NamedTuple):
    """A candidate's result on one case, which counts as its opponent."""

    opponent: float  # the case's rating
    weight: float
    score: float  # from 0 to 1


_PRIOR = Game(1000, 4, 0.5)  # keeps the rating finite when all or nothing is passed


def chance(rating: float, opponent: float) -> float:
    """Return the score that Elo's model expects of `rating` against `opponent`."""
    return 1 / (1 + math.pow(10, (opponent - rating) / _SCALE))


def rate(games: Sequence[Game]) -> Estimate:
    """Return the rating at which the weighted points expected equal the points won, with its 95% interval.

    The interval holds each rating that a score test would not reject, as Wilson's does for a mean. A weight is a
    case's importance, not a count of games, so it enters the variance squared.
    """

    def points_over_expected(rating: float) -> float:
        return sum(game.weight * (game.score - chance(rating, game.opponent)) for game in (*games, _PRIOR))

    def margin_of_error(rating: float) -> float:
        chances = ((game.weight, chance(rating, game.opponent)) for game in games)
        prior = chance(rating, _PRIOR.opponent)
        variance = sum(weight**2 * p * (1 - p) for weight, p in chances) + _PRIOR.weight * prior * (1 - prior)
        return _Z * math.sqrt(variance)

    opponents = [game.opponent for game in (*games, _PRIOR)]
    least, most = min(opponents) - _SPAN, max(opponents) + _SPAN
    rating = _bisect(points_over_expected, least, most)
    low = _bisect(lambda x: points_over_expected(x) - margin_of_error(x), least, rating)
    high = _bisect(lambda x: points_over_expected(x) + margin_of_error(x), rating, most)
    return Estimate(rating, low, high)


def _bisect(falling: Callable[[float], float], low: float, high: float) -> float:
    """Find where a falling function crosses zero."""
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return (low + high) / 2
