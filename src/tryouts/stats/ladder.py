"""Search a ladder for its lowest good rung, by bisection. Only the search assumes that higher is better."""

from collections.abc import Collection, Mapping, Sequence


def next_rung(size: int, descends: Mapping[int, bool], at_hand: Collection[int] = ()) -> int | None:
    """Return which of so many rungs to try next, or None. `descends` says of each tried one whether to go on below it.

    A rung that is `at_hand` costs nothing to get, so it comes first.
    """
    low = max((rung + 1 for rung, down in descends.items() if not down), default=0)
    high = min((rung for rung, down in descends.items() if down), default=size)
    middle = (low + high - 1) // 2
    return min(range(low, high), key=lambda rung: (rung not in at_hand, abs(rung - middle)), default=None)


def most_fetched(sizes: Sequence[int], at_hand: Collection[int] = ()) -> int:
    """Return the most that a search can fetch, where each rung that is not at hand has its size."""

    def after(descends: dict[int, bool]) -> int:
        if (rung := next_rung(len(sizes), descends, at_hand)) is None:
            return 0
        return sizes[rung] * (rung not in at_hand) + max(after(descends | {rung: down}) for down in (True, False))

    return after({})
