"""Compare an attempt with the solution on inputs that no candidate sees.

Variants of the tests log what their assertions would compare. What the solution logged never enters the sandbox.
"""

import re
from collections import Counter
from contextlib import suppress

import msgspec

from ...records import digest

_SHOWN_CHARACTERS = 160
_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_FLOAT = re.compile(_TEXT + r"|(?<![\w.])(-?\d{1,20}(?:\.\d{1,40}(?:e[+-]?\d{1,2})?|e-\d{1,3}))(?![\w.])")


class Unseen(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    files: dict[str, str]  # the variants, by the path of the test file whose place they take
    arguments: tuple[str, ...] = ()  # that run them
    expected: tuple[str, ...] = ()  # observations of the solution, which code that knows only the tests does not give
    may_miss: int = 0  # where the tests leave the behaviour open


def observations(log: str) -> set[str]:
    """Read a log whose lines hold an assertion's number, and its values in hex, as "NUMBER.TURN: VALUE | VALUE"."""
    counts = Counter[tuple[str, str]]()
    for line in log.split("\n"):
        site, *values = line.split(" ")
        with suppress(ValueError):  # the last line may be half written
            texts = (_normalise(bytes.fromhex(value).decode(errors="replace")) for value in values)
            counts[str(int(site)), " | ".join(texts)] += 1
    return {f"{site}.{turn}: {text}" for (site, text), count in counts.items() for turn in range(count)}


def site_of(observation: str) -> str:
    """Return the number of the assertion that logged an observation."""
    return observation.partition(".")[0]


def values_of(observation: str) -> str:
    return observation.partition(": ")[2]


def _normalise(value: str) -> str:
    """Remove what differs between two right answers: addresses, rounding errors, and the order of a map."""
    value = _FLOAT.sub(lambda found: _rounded(float(found[1])) if found[1] else found[0], value)
    value = re.sub(r"0x[0-9a-f]{10,}", "0x", value)
    if "{" in value:
        value = "{" + ", ".join(sorted(filter(None, map(str.strip, re.split(r"[,{}]", value))))) + "}"
    return value if len(value) <= _SHOWN_CHARACTERS else f"{value[:_SHOWN_CHARACTERS]}... {digest(value)[:8]}"


def _rounded(number: float) -> str:
    return str(round(number)) if round(number, 9).is_integer() else f"{round(number, 9):.6g}"
