"""Name the fastest or the smallest of some candidates, where their figures can be compared."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..store.speed import Cost

_NOISE = 0.05  # a smaller saving decides nothing


class Price(NamedTuple):
    amount: float  # less is better
    basis: str = ""  # on what and where it was measured; only prices of one basis are compared


class Bargain(NamedTuple):
    candidate: int
    among: int  # how many were measured alike


def speed_price(cost: Cost) -> Price | None:
    basis = ", ".join(filter(None, [cost.timed_on, cost.hardware]))
    return Price(1 / cost.decode_tps, basis) if cost.decode_tps else None


def memory_price(cost: Cost) -> Price | None:
    return Price(cost.peak_bytes) if cost.peak_bytes else None


def measured_alike(candidates: Sequence[int], prices: Mapping[int, Price | None]) -> dict[int, float]:
    """Return the amounts of the most candidates that share a basis. Of two such groups, the earlier one's."""
    by_basis = defaultdict[str, dict[int, float]](dict)
    for id in candidates:
        if price := prices.get(id):
            by_basis[price.basis][id] = price.amount
    return max(by_basis.values(), key=len, default={})


def cheapest(best_first: Sequence[int], prices: Mapping[int, Price | None]) -> Bargain | None:
    """Return the first candidate that no other clearly undercuts. None unless two or more can be compared."""
    if len(amounts := measured_alike(best_first, prices)) < 2:
        return None
    limit = (1 + _NOISE) * min(amounts.values())
    return Bargain(next(id for id, amount in amounts.items() if amount <= limit), len(amounts))
