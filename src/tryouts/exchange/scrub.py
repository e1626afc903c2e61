"""Take keys, hosts, names of users and local paths out of text."""

import getpass
import platform
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..util.secret import secret_values

T = TypeVar("T")

# These name nobody, and are words that replies use.
_COMMON = {"root", "user", "admin", "runner", "ubuntu", "debian", "home", "test", "app", "local", "localhost"}
# Fields that hold one of our own words or hashes.
_FIXED = {"status", "role", "power", "cache", "tool", "claim", "confirmation", "stream_usage", "agent_profile"}

_REST = r"[^\s\"'`<>|*,;()\[\]{}]*"
_KEY_STARTS = ("sk", "pk", "rk", "gsk", "xai", "hf", "github_pat", "glpat", *(f"gh{each}" for each in "pousr"))
_LOCAL_DOMAINS = (".local", ".lan", ".internal", ".corp", ".home.arpa", ".ts.net")
_SLASHES = ("/", "\\")


class _Rule(NamedTuple):
    kind: str
    pattern: str
    signs: Sequence[str]  # in lower case. Text with none of them cannot match, which is far quicker to see


_KNOWN = (
    _Rule(
        "key",
        rf"\b(?:{'|'.join(_KEY_STARTS)}|xox[a-z])[-_](?=[\w-]{{0,200}}[0-9A-Z])[\w-]{{16,}}",
        ("xox", *(start + end for start in _KEY_STARTS for end in "-_")),
    ),
    _Rule("key", r"\b(?:AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]*)", ("akia", "aiza", "eyj")),
    _Rule(
        "key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?", ("-begin",)
    ),
    _Rule(
        "path",
        rf"(?<![\w.])(?:/(?:home|Users|root|Volumes|var/folders)/|[A-Za-z]:[\\/]+Users[\\/]){_REST}",
        ("/home/", "users", "/root/", "/volumes/", "/var/folders/"),
    ),
)
_LIKELY = (
    _Rule("key", r"(?i:\b(?:bearer|basic) +(?=[\w.~+/=-]{0,200}[\d_=-]))[\w.~+/=-]{4,}", ("bearer ", "basic ")),
    _Rule(
        "key",
        r"(?i:(?:api.?key|token|secret|password)[\\\"']{0,3} ?[=:] ?[\\\"']{0,3}|--[\w-]{0,20}(?:key|token) )"
        r"[\w.~+/=-]{4,}",
        ("key", "token", "secret", "password"),
    ),
    _Rule("host", rf"(?<![\w+.-])[a-zA-Z][\w+.-]{{0,20}}://(?:[^\s/@]{{0,200}}@)?(?:\[[\w:.%]+\])?{_REST}", ("://",)),
    _Rule("host", r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b", ("@",)),
    _Rule("host", r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?(?!\.?\d)", [f".{digit}" for digit in range(10)]),
    _Rule("host", r"\[[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:]{0,35}\](?=:\d)", ("]:",)),
    _Rule(
        "host",
        rf"(?<![\w.-])[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,5}}(?:{'|'.join(map(re.escape, _LOCAL_DOMAINS))})\b(?::\d+)?",
        _LOCAL_DOMAINS,
    ),
    _Rule("host", r"(?<=host )[\w.-]+:\d+", ("host ",)),
    _Rule(
        "path",
        r"(?:(?<![\w.<:/\\)\]~])|(?<=\\[nt])|(?<=\w:))"
        rf"(?:/[\w.@+-]+/|~\w*/|\.\.?/|[A-Za-z]:\\|[A-Za-z]:/(?!/)|\\\\[\w.-]+\\[\w$]){_REST}",
        _SLASHES,
    ),
)


class Scrubber:
    """Knows this machine's own names, and those that it is given."""

    def __init__(
        self, keys: Iterable[str], hosts: Iterable[str], paths: Iterable[str], words: Iterable[str] = ()
    ) -> None:
        paths = {*paths, str(Path.home()), str(Path.cwd()), tempfile.gettempdir()}
        users = {Path.home().name, *re.findall(r"[/\\](?:home|Users)[/\\]([^/\\\n]+)", "\n".join(paths))}
        with suppress(OSError, KeyError):
            users.add(getpass.getuser())
        hosts = {*hosts, platform.node(), platform.node().partition(".")[0]}
        known = [
            *_one_of("withheld", "{}", words),
            *_one_of("key", "{}", {*keys, *secret_values()}),
            *_KNOWN,
            *_one_of("path", r"(?<![\w.])(?:{})(?!\w)" + _REST, paths),
            *_one_of("host", r"(?<![^\W_])(?i:{})(?![^\W_])(?::\d+)?", hosts),
            *_one_of("user", r"(?<![^\W_])(?i:{})(?![^\W_])", users),
        ]
        self.known = _replacer(known)  # for replies to public prompts, whose own URLs and paths may be graded
        self.text = lru_cache(4096)(_replacer([*_LIKELY, *known]))

    def model(self, name: str) -> str:
        """Servers name a model by its path, whose last part says which it is."""
        is_path = re.match(r"/|~|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\", name)
        return self.text(re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name)


def _one_of(kind: str, pattern: str, words: Iterable[str]) -> list[_Rule]:
    """The words take the place of the first {} in `pattern`."""
    usable = sorted((word for word in words if len(word) > 2 and word.lower() not in _COMMON), key=len, reverse=True)
    rule = _Rule(kind, pattern.replace("{}", "|".join(map(re.escape, usable)), 1), [*map(str.lower, usable)])
    return [rule] if usable else []


def _replacer(rules: Sequence[_Rule]) -> Callable[[str], str]:
    """Where rules overlap, the earlier kind wins: the user's words, keys, paths, hosts and then users."""
    rules = sorted(rules, key=lambda rule: ("withheld", "key", "path", "host", "user").index(rule.kind))
    signs = [(sign, place) for place, rule in enumerate(rules) for sign in rule.signs]

    @cache
    def pattern(places: frozenset[int]) -> re.Pattern[str]:
        return re.compile("|".join(f"(?P<{rules[each].kind}_{each}>{rules[each].pattern})" for each in sorted(places)))

    def scrubbed(text: str) -> str:
        lower = text.lower()
        if not (places := frozenset([place for sign, place in signs if sign in lower])):
            return text
        return pattern(places).sub(lambda found: f"[{str(found.lastgroup).partition('_')[0]}]", text)

    return scrubbed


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
