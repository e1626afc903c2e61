"""Parse and format durations, sizes and counts."""

import re

from ..errors import UsageError

DEFAULT_MARGIN = 2.0  # in points out of 100: a difference that is too small to matter
_MAX_SECONDS = 10**9


def parse_seconds(text: str) -> float:
    """Parse a duration such as 8h, 1h30m or 90s. A bare number counts seconds."""
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    part = r"(\d+(?:\.\d+)?) ?(d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? ?"
    try:
        seconds = float(text)
    except ValueError:
        parts = re.findall(part, words) if re.fullmatch(f"(?:{part})+", words := text.strip().lower()) else []
        seconds = sum(float(number) * units[unit] for number, unit in parts)
    if not 0 < seconds <= _MAX_SECONDS:
        raise ValueError(f"{text!r} is not a length of time above 0. Write it like 8h, 1h30m or 90s.")
    return seconds


def parse_bytes(text: str) -> int:
    """Parse a size such as 16GB, 7.5 GiB or 500M."""
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt])(i)?b?", text.lower())):
        raise ValueError(f"{text!r} is not a size. Write it like 16GB or 500MB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2])))


def duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, whichever reads best."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def gigabytes(size: int | None) -> str:
    return f"{size / 1e9:.2f} GB" if size else "–"


def counted(number: int, thing: str) -> str:
    """Format a count with its noun, such as "1 case" or "2,000 cases"."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def as_share(points: float) -> float:
    """Convert a margin in points to a share of 1, or raise `UsageError` if it is out of range."""
    if not 0 <= points < 100:
        raise UsageError(f"The margin is in points, from 0 to under 100, not {points:g}.")
    return points / 100


def as_bar(percent: float) -> float:
    """Convert the percentage of --fail-under to a share of 1. One that would pass anything, or nothing, is refused."""
    if not 1 < percent < 100:
        raise UsageError(
            f"--fail-under takes a percentage above 1 and under 100, such as 90, not {percent:g}."
            + " No number of cases can show that every reply will be right." * (percent == 100)
        )
    return percent / 100
