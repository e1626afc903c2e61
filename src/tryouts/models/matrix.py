"""Expand lists of settings and server flags into one candidate for each combination."""

import itertools
import math
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from ..config import parse_settings
from ..errors import UsageError
from ..records import Candidate, Json, Settings
from ..records.settings import NEUTRAL
from ..util.secret import SECRET_NAME
from ..util.text import key_values

MOST_COMBINATIONS = 256
_SWITCHES = {"on": True, "off": False}
_READABLE = re.compile(r"[\w.:=/ -]{0,32}")


def parse_axes(texts: Iterable[str]) -> Json:
    """Read KEY=A,B,C. Values that hold commas are written as a JSON list."""
    axes: Json = {}
    for text in texts:
        key, equals, values = text.partition("=")
        if not key or not equals:
            raise UsageError(f"{text!r} is not of the form KEY=A,B. Write it like --vary temperature=0,0.7.")
        if (key := axis_name(key)) in axes:
            raise UsageError(f"{key} is varied twice. Give all its values at once, with commas between them.")
        listed = key_values([text])[text.partition("=")[0]] if values.startswith("[") else None
        words = [word.strip() for word in values.split(",")]
        typed = [key_values([f"{key}={word}"])[key] for word in words] if key.startswith("extra.") else words
        axes[key] = listed if isinstance(listed, list) else typed
    return axes


def axis_name(key: str) -> str:
    """A setting may be spelt as its option is."""
    return key if is_flag(key) or key.startswith("extra.") else key.replace("-", "_")


def is_given(key: str, settings: Settings) -> bool:
    """Whether `settings` fix what the axis would vary. Server flags add to those that are given."""
    name, _, field = key.partition(".")
    return field in (settings.extra or {}) if name == "extra" else key != "server_args" and key in settings.given()


def expand(candidate: Candidate) -> list[Candidate]:
    axes = {key: _points(key, values) for key, values in candidate.vary.items()}
    if (count := math.prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        raise UsageError(f"That matrix has {count} combinations, and the most is {MOST_COMBINATIONS}. Vary less.")
    expanded = []
    for points in itertools.product(*axes.values()):
        settings, variant = candidate.settings, candidate.variant
        for label, change in points:
            arguments = (*(settings.server_args or ()), *(change.server_args or ()))
            settings, variant = replace(change.over(settings), server_args=arguments or None), f"{variant}+{label}"
        name = candidate.name and candidate.name + variant.removeprefix(candidate.variant)
        expanded.append(replace(candidate, name=name, settings=settings, vary={}, variant=variant))
    return expanded


def _points(key: str, values: Any) -> list[tuple[str, Settings]]:
    """Each value's part of a name, and what it sets."""
    if not isinstance(values, list | tuple) or not values:
        raise UsageError(f"The values to vary {key} over must be a list, such as [0, 0.7], not {values!r}.")
    if {key, f"{key}_s"} & NEUTRAL:
        raise UsageError(f"{key} does not make another candidate, so it cannot be varied. Run once for each value.")
    changes = [_change(key, value) for value in values]
    if len({msgspec.json.encode(change) for change in changes}) < len(changes):
        raise UsageError(f"{key} has one value twice. Give each once.")
    words = [_word(value) for value in values]
    if not all(_READABLE.fullmatch(word) for word in words) or SECRET_NAME.search(key):
        words = [str(number) for number in range(1, len(words) + 1)]
    words = ["_".join(word.split()) or "none" for word in words]
    words = words if len(set(words)) == len(words) else [str(number) for number in range(1, len(words) + 1)]
    short = key.removeprefix("extra.").lstrip("-")
    return [(f"{short}={word}", change) for word, change in zip(words, changes, strict=True)]


def _change(key: str, value: Any) -> Settings:
    where = f"In the matrix, {key} = {value!r}"
    if key.startswith("extra."):
        return parse_settings({"extra": {key.removeprefix("extra."): value}}, where)
    if is_flag(key) and not key.startswith("-"):
        return Settings(server_args=(f"{key}={int(value) if isinstance(value, bool) else value}",))
    if is_flag(key):  # true gives the bare flag, and false leaves it out
        return Settings(server_args=(key,) * value if isinstance(value, bool) else (key, str(value)))
    if key in ("thinking", "exact") and isinstance(value, str):
        value = _SWITCHES.get(value.lower(), value)
    return parse_settings({key: value}, where)


def is_flag(key: str) -> bool:
    """A flag of the server, or one of Ollama's variables."""
    return key.startswith("-") or key.isupper()


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
