"""Take keys, hosts, names of users and local paths out of text."""

import getpass
import os
import platform
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

SECRET_NAME = re.compile(r"(?i)key(?!word)|token(?!s|iz)|secret|passw|auth(?!or\b)|credential|cookie|header|^-hft$")
# These name nobody, and are words that replies use.
_COMMON = {"root", "user", "admin", "runner", "ubuntu", "debian", "home", "test", "app", "local", "localhost"}
# Fields that hold one of our own words or hashes.
_FIXED = {"status", "role", "power", "cache", "tool", "claim", "confirmation", "stream_usage", "agent_profile"}

_REST = r"[^\s\"'`<>|*,;()\[\]{}]*"
_KEY = (
    r"\b(?:(?:sk|pk|rk|gsk|xai|hf|gh[pousr]|github_pat|glpat|xox[a-z])[-_](?=[\w-]{0,200}[0-9A-Z])[\w-]{16,}"
    r"|AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)
_HOME = rf"(?<![\w.])(?:/(?:home|Users|root|Volumes|var/folders)/|[A-Za-z]:[\\/]+Users[\\/]){_REST}"
_NAMED_KEY = (
    r"(?i:\b(?:bearer|basic) +(?=[\w.~+/=-]{0,200}[\d_=-])"
    r"|(?:api.?key|token|secret|password)[\\\"']{0,3} ?[=:] ?[\\\"']{0,3}"
    r"|--[\w-]{0,20}(?:key|token) )[\w.~+/=-]{4,}"
)
_HOST = (
    rf"(?<![\w+.-])[a-zA-Z][\w+.-]{{0,20}}://(?:[^\s/@]{{0,200}}@)?(?:\[[\w:.%]+\])?{_REST}"
    r"|(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b"
    r"|(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?(?!\.?\d)|\[[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:]{0,35}\](?=:\d)"
    r"|(?<![\w.-])(?:[\w-]{1,63}\.){1,6}(?:local|lan|internal|corp|home\.arpa|ts\.net)\b(?::\d+)?|(?<=host )[\w.-]+:\d+"
)
_PATH = (
    r"(?:(?<![\w.<:/\\)\]~])|(?<=\\[nt])|(?<=\w:))"
    rf"(?:/[\w.@+-]+/|~\w*/|\.\.?/|[A-Za-z]:\\|[A-Za-z]:/(?!/)|\\\\[\w.-]+\\[\w$]){_REST}"
)


class Scrubber:
    """Knows this machine's own names, and those that it is given."""

    def __init__(
        self, keys: Iterable[str], hosts: Iterable[str], paths: Iterable[str], words: Iterable[str] = ()
    ) -> None:
        variables = (value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) >= 8)
        paths = {*paths, str(Path.home()), str(Path.cwd()), tempfile.gettempdir()}
        users = {Path.home().name, *re.findall(r"[/\\](?:home|Users)[/\\]([^/\\\n]+)", "\n".join(paths))}
        with suppress(OSError, KeyError):
            users.add(getpass.getuser())
        hosts = {*hosts, platform.node(), platform.node().partition(".")[0]}
        known = {
            "withheld": _any_of(words),
            "key": f"{_any_of({*keys, *variables})}|{_KEY}",
            "path": rf"(?<![\w.])(?:{_any_of(paths)})(?!\w){_REST}|{_HOME}",
            "host": rf"(?<![^\W_])(?i:{_any_of(hosts)})(?![^\W_])(?::\d+)?",
            "user": rf"(?<![^\W_])(?i:{_any_of(users)})(?![^\W_])",
        }
        likely = {"key": _NAMED_KEY, "host": _HOST, "path": _PATH}
        self.known = _replacer(known)  # for replies to public prompts, whose own URLs and paths may be graded
        self.text = lru_cache(4096)(_replacer({kind: f"{likely.get(kind, '(?!)')}|{known[kind]}" for kind in known}))

    def model(self, name: str) -> str:
        """Servers name a model by its path, whose last part says which it is."""
        is_path = re.match(r"/|~|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\", name)
        return self.text(re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name)


def _any_of(words: Iterable[str]) -> str:
    usable = (word for word in words if len(word) > 2 and word.lower() not in _COMMON)
    return "|".join(map(re.escape, sorted(usable, key=len, reverse=True))) or "(?!)"


def _replacer(patterns: dict[str, str]) -> Callable[[str], str]:
    pattern = re.compile("|".join(f"(?P<{kind}>{each})" for kind, each in patterns.items()))
    return lambda text: pattern.sub(lambda found: f"[{found.lastgroup}]", text)


def everywhere(value: T, change: Callable[[str], str]) -> T:
    """Apply `change` to all text in a record, so that a field which is added later is scrubbed too."""
    changed: Any = value
    if not value:
        return value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_fields__, msgspec.structs.astuple(value), strict=True)
        texts = {name: each for name, each in fields if each and not isinstance(each, int | float)}
        changed = msgspec.structs.replace(
            value, **{name: everywhere(each, change) for name, each in texts.items() if name not in _FIXED}
        )
    elif isinstance(value, dict):
        changed = {change(key): everywhere(each, change) for key, each in value.items()}
    elif isinstance(value, tuple | list):
        changed = type(value)(everywhere(each, change) for each in value)
    return changed  # type: ignore[no-any-return]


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
