"""The difference that is too small to matter."""

from ..errors import UsageError

DEFAULT_MARGIN = 2.0  # points out of 100


def as_share(points: float) -> float:
    """Convert a margin in points to a share of 1, or raise `UsageError` if it is out of range."""
    if not 0 <= points < 100:
        raise UsageError(f"The margin is in points, from 0 to under 100, not {points:g}.")
    return points / 100
