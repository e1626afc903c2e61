"""What counts as a secret: whatever goes by a name that a key might have."""

import os
import re
from collections.abc import Iterator
from typing import Any, TypeVar

T = TypeVar("T")

SECRET_NAME = re.compile(r"(?i)key(?!word)|token(?!s|iz)|secret|passw|auth(?!or\b)|credential|cookie|header|^-hft$")
_NO_SECRETS = {"XAUTHORITY"}  # a file's path, which a program with a window needs


def is_secret_variable(name: str) -> bool:
    return name not in _NO_SECRETS and bool(SECRET_NAME.search(name))


def secret_values() -> list[str]:
    """Of the environment. A short one would be found in ordinary text."""
    return [value for name, value in os.environ.items() if is_secret_variable(name) and len(value) >= 8]


def without_secret_values(text: str) -> str:
    for value in secret_values():
        text = text.replace(value, "[hidden]")
    return text


def keys_in(value: object, secret: bool = False) -> Iterator[str]:
    """Of JSON: the text that `without_keys` hides."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from keys_in(each, secret or bool(SECRET_NAME.search(name)))
    elif isinstance(value, list):
        for each in value:
            yield from keys_in(each, secret)
    elif secret and isinstance(value, str):
        yield value


def without_keys(value: T) -> T:
    """Of JSON: hide the text under any name that a key might go by."""
    hidden: Any = value
    if isinstance(value, dict):
        hidden = {
            name: "[key]" if SECRET_NAME.search(name) and isinstance(each, str | dict | list) else without_keys(each)
            for name, each in value.items()
        }
    elif isinstance(value, list):
        hidden = [without_keys(each) for each in value]
    return hidden  # type: ignore[no-any-return]
