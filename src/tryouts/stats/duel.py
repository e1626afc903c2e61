"""Test whether one setting is faster than another, whatever the noise and the drift of the machine.

The two run in pairs, and a coin says which goes first. If they are equal, the rival then wins a pair with a chance of
at most a half, however the machine's speed changes. It must win 5 pairs, and 3 more for each that it does not win,
and the third of those ends the duel. So the risk is at most 1/2^5 + 5/2^9 + 30/2^13, which is 4.5%.
"""

from collections.abc import Sequence

MIN_PAIRS = 5
_WINS_PER_LOSS, _MAX_LOSSES = 3, 2
_WIN = 1.01  # a smaller speed-up is not worth a flag


def is_faster(speedups: Sequence[float]) -> bool | None:
    """Return the verdict after these pairs, or None if it takes another. Ask again after each pair."""
    losses = sum(speedup <= _WIN for speedup in speedups)
    if losses > _MAX_LOSSES or 0 in speedups:  # 0 is a failure
        return False
    return len(speedups) - losses >= MIN_PAIRS + _WINS_PER_LOSS * losses or None
