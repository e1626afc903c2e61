"""Recognise secrets by the names that they are kept under, such as `api_key`, and hide them."""

import os
import re
from collections.abc import Iterator
from typing import Any, TypeVar

T = TypeVar("T")

SECRET_NAME = re.compile(r"(?i)key(?!word)|token(?!s|iz)|secret|passw|auth(?!or\b)|credential|cookie|header|^-hft$")
_NOT_SECRET = {"XAUTHORITY"}  # only a path, and graphical programs need it
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)([^\s/'\"<>]+)@([\w.:-]+)")

logins: dict[str, str] = {}  # USER:PASSWORD by host, as taken out of URLs. They last as long as the process


def without_logins(text: str) -> str:
    return _LOGIN.sub(r"\2", text)


def remember_logins(text: str) -> str:
    """Move the logins of the URLs in `text` to `logins`, except those that only name a variable."""
    logins.update({host: login for login, host in _LOGIN.findall(text) if "$" not in login})
    return without_logins(text)


def with_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]+", lambda host: "@".join(filter(None, (logins.get(host[0]), host[0]))), url, count=1)


def is_secret_variable(name: str) -> bool:
    return name not in _NOT_SECRET and bool(SECRET_NAME.search(name))


def secret_values() -> list[str]:
    """Return the values of secret environment variables, except short ones, which ordinary text may contain."""
    return [value for name, value in os.environ.items() if is_secret_variable(name) and len(value) >= 8]


def without_secret_values(text: str) -> str:
    for value in secret_values():
        text = text.replace(value, "[hidden]")
    return text


def keys_in(value: object, secret: bool = False) -> Iterator[str]:
    """Yield the strings in a JSON value that are under a secret's name, such as `api_key`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from keys_in(item, secret or bool(SECRET_NAME.search(name)))
    elif isinstance(value, list):
        for item in value:
            yield from keys_in(item, secret)
    elif secret and isinstance(value, str):
        yield value


def redact_secrets(value: T) -> T:
    """Return a JSON value with "[key]" in place of whatever is under a secret's name, such as `api_key`."""
    hidden: Any = value
    if isinstance(value, dict):
        hidden = {
            name: "[key]" if SECRET_NAME.search(name) and isinstance(item, str | dict | list) else redact_secrets(item)
            for name, item in value.items()
        }
    elif isinstance(value, list):
        hidden = [redact_secrets(item) for item in value]
    return hidden  # type: ignore[no-any-return]
