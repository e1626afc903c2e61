"""Expand a matrix into one candidate for each combination. An axis is a setting or server flag that is varied."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ..config import parse_settings, prompt_file
from ..errors import UsageError
from ..records import Candidate, Json, Settings
from ..records.settings import NEUTRAL
from ..util.secret import SECRET_NAME
from ..util.text import json_or_text

_MAX_COMBINATIONS = 256
_SWITCHES = {"on": True, "off": False}
_READABLE_LABEL = re.compile(r"[\w.:=/ -]{0,32}")
_JINJA_OR_ROLE = re.compile(r'\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|"role": *"\w+"|"content":|\\n', re.DOTALL)

Prompts = str | Mapping[str, str] | Sequence[str]  # each a template or @FILE; a mapping gives them names


def parse_axes(texts: Iterable[str]) -> Json:
    """Parse `--vary KEY=A,B,C` options into lists by key. Values that hold commas are written as a JSON list."""
    axes: Json = {}
    for text in texts:
        key, equals, values = text.partition("=")
        if not key or not equals:
            raise UsageError(f"{text!r} is not of the form KEY=A,B. Write it like --vary temperature=0,0.7.")
        if (key := axis_name(key)) in axes:
            raise UsageError(f"{key} is varied twice. Give all its values at once, with commas between them.")
        words = [word.strip() for word in values.split(",")]
        if values.startswith("[") and isinstance(listed := json_or_text(values), list):
            axes[key] = listed
        else:
            axes[key] = [json_or_text(word) for word in words] if key.startswith("extra.") else words
    return axes


def prompt_axis(prompts: Prompts) -> Json:
    """Return the axis that makes a candidate of each prompt, or no axis if there is none."""
    return {"prompt": [prompts] if isinstance(prompts, str) else prompts} if prompts else {}


def axis_name(key: str) -> str:
    """Return an axis's name with a setting spelt as its field: `top-p` becomes `top_p`."""
    return key if is_flag(key) or key.startswith("extra.") else key.replace("-", "_")


def is_given(key: str, settings: Settings) -> bool:
    """Return whether `settings` already set what the axis would vary. Server arguments add up, so they never do."""
    name, _, field = key.partition(".")
    return field in (settings.extra or {}) if name == "extra" else key != "server_args" and key in settings.given()


def expand(candidate: Candidate) -> list[Candidate]:
    """Return a candidate for each combination of the values in `candidate.vary`."""
    axes = {key: _axis_points(key, values) for key, values in candidate.vary.items()}
    if (count := math.prod(map(len, axes.values()))) > _MAX_COMBINATIONS:
        raise UsageError(f"That matrix has {count} combinations, and the most is {_MAX_COMBINATIONS}. Vary less.")
    expanded = []
    for points in itertools.product(*axes.values()):
        settings, variant = candidate.settings, candidate.variant
        for label, change in points:
            arguments = (*(settings.server_args or ()), *(change.server_args or ()))
            settings, variant = replace(change.over(settings), server_args=arguments or None), variant + label
        name = candidate.name and candidate.name + variant.removeprefix(candidate.variant)
        expanded.append(replace(candidate, name=name, settings=settings, vary={}, variant=variant))
    return expanded


def _axis_points(key: str, values: Any) -> list[tuple[str, Settings]]:
    """Return, for each value of an axis, its suffix to a candidate's name and the settings that it gives."""
    names = [*values] if key == "prompt" and isinstance(values, Mapping) else None
    values = [*values.values()] if names else values
    if not isinstance(values, list | tuple) or not values:
        raise UsageError(f"The values to vary {key} over must be a list, such as [0, 0.7], not {values!r}.")
    if {key, f"{key}_s"} & NEUTRAL:
        raise UsageError(f"{key} does not make another candidate, so it cannot be varied. Run once for each value.")
    changes = [_axis_value_as_settings(key, value) for value in values]
    if len({msgspec.json.encode(change) for change in changes}) < len(changes):
        raise UsageError(f"{key} has one value twice. Give each once.")
    if key == "prompt" and len(changes) == 1:
        return [("", changes[0])]
    labels = names or (_prompt_names(values) if key == "prompt" else [_value_as_label(value) for value in values])
    is_readable = all(_READABLE_LABEL.fullmatch(label) for label in labels) and not SECRET_NAME.search(key)
    labels = ["_".join(label.split()) or "none" for label in labels]
    if not is_readable or len(set(labels)) < len(labels):
        labels = [str(number) for number in range(1, len(labels) + 1)]
    short_key = key.removeprefix("extra.").lstrip("-")
    return [(f"+{short_key}={label}", change) for label, change in zip(labels, changes, strict=True)]


def _prompt_names(prompts: Sequence[Any]) -> list[str]:
    """Name each prompt after its file, or after its first words that the others do not all start with."""
    words = [re.findall(r"\w+", _JINJA_OR_ROLE.sub(" ", str(prompt)).lower()) for prompt in prompts]
    inline = [own for own, prompt in zip(words, prompts, strict=True) if not prompt_file(prompt)]
    start = next((index for index, same in enumerate(itertools.zip_longest(*inline)) if len({*same}) > 1), 0)
    return [
        Path(file).stem if (file := prompt_file(prompt)) else "-".join(own[start : start + 3])[:24] or "plain"
        for own, prompt in zip(words, prompts, strict=True)
    ]


def _axis_value_as_settings(key: str, value: Any) -> Settings:
    if key == "prompt":
        return parse_settings({key: value}, "In the prompts")
    where = f"In the matrix, {key} = {value!r}"
    if key.startswith("extra."):
        return parse_settings({"extra": {key.removeprefix("extra."): value}}, where)
    if key.startswith("-") and isinstance(value, bool):
        return Settings(server_args=(key,) if value else ())
    if key.startswith("-"):
        return Settings(server_args=(key, str(value)))
    if key.isupper():
        return Settings(server_args=(f"{key}={int(value) if isinstance(value, bool) else value}",))
    if key in ("thinking", "exact") and isinstance(value, str):
        value = _SWITCHES.get(value.lower(), value)
    return parse_settings({key: value}, where)


def is_flag(key: str) -> bool:
    """Return whether an axis is a server's flag or one of Ollama's variables, rather than a setting."""
    return key.startswith("-") or key.isupper()


def _value_as_label(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
