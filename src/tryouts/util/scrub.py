"""Replace keys, hosts, user names and local paths in text with placeholders."""

import getpass
import platform
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from .secret import secret_values

T = TypeVar("T")

# Login and host names that identify nobody, and are also ordinary words in replies.
_COMMON = {"root", "user", "admin", "runner", "ubuntu", "debian", "home", "test", "app", "local", "localhost"}
# Fields whose values come from a fixed set, and must not be changed.
_FIXED = {"status", "role", "power", "cache", "tool", "claim", "confirmation", "stream_usage", "agent_profile"}

_KINDS = ("withheld", "key", "path", "host", "user")  # where rules overlap, the earlier kind wins
_REST = r"[^\s\"'`<>|*,;()\[\]{}]*"
_KEY_STARTS = ("sk", "pk", "rk", "gsk", "xai", "hf", "github_pat", "glpat", *(f"gh{letter}" for letter in "pousr"))
_LOCAL_DOMAINS = (".local", ".lan", ".internal", ".corp", ".home.arpa", ".ts.net")

# A kind, a pattern, and hints in lower case. Text with none of the hints cannot match, which is far quicker to test.
_Rule = tuple[str, str, Sequence[str]]

_KNOWN: Sequence[_Rule] = (
    (
        "key",
        rf"\b(?:{'|'.join(_KEY_STARTS)}|xox[a-z])[-_](?=[\w-]{{0,200}}[0-9A-Z])[\w-]{{16,}}",
        ("xox", *(start + end for start in _KEY_STARTS for end in "-_")),
    ),
    ("key", r"\b(?:AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]*)", ("akia", "aiza", "eyj")),
    ("key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?", ("-begin",)),
    (
        "path",
        rf"(?<![\w.])(?:/(?:home|Users|root|Volumes|var/folders)/|[A-Za-z]:[\\/]+Users[\\/]){_REST}",
        ("/home/", "users", "/root/", "/volumes/", "/var/folders/"),
    ),
)
_LIKELY: Sequence[_Rule] = (
    ("key", r"(?i:\b(?:bearer|basic) +(?=[\w.~+/=-]{0,200}[\d_=-]))[\w.~+/=-]{4,}", ("bearer ", "basic ")),
    (
        "key",
        r"(?i:(?:api.?key|token|secret|password)[\\\"']{0,3} ?[=:] ?[\\\"']{0,3}|--[\w-]{0,20}(?:key|token) )"
        r"[\w.~+/=-]{4,}",
        ("key", "token", "secret", "password"),
    ),
    ("host", rf"(?<![\w+.-])[a-zA-Z][\w+.-]{{0,20}}://(?:[^\s/@]{{0,200}}@)?(?:\[[\w:.%]+\])?{_REST}", ("://",)),
    ("host", r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b", ("@",)),
    ("host", r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?(?!\.?\d)", [f".{digit}" for digit in range(10)]),
    ("host", r"\[[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:]{0,35}\](?=:\d)", ("]:",)),
    (
        "host",
        rf"(?<![\w.-])[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,5}}(?:{'|'.join(map(re.escape, _LOCAL_DOMAINS))})\b(?::\d+)?",
        _LOCAL_DOMAINS,
    ),
    ("host", r"(?<=host )[\w.-]+:\d+", ("host ",)),
    (
        "path",
        r"(?:(?<![\w.<:/\\)\]~])|(?<=\\[nt])|(?<=\w:))"
        rf"(?:/[\w.@+-]+/|~\w*/|\.\.?/|[A-Za-z]:\\|[A-Za-z]:/(?!/)|\\\\[\w.-]+\\[\w$]){_REST}",
        ("/", "\\"),
    ),
)


class Scrubber:
    """Scrubs this machine's names, the given secrets, and text that looks like a key, a host or a path."""

    def __init__(
        self, keys: Iterable[str], hosts: Iterable[str], paths: Iterable[str], words: Iterable[str] = ()
    ) -> None:
        paths = {*paths, str(Path.home()), str(Path.cwd())}
        with suppress(OSError):  # on a full disk, Python finds no usable temporary folder
            paths.add(tempfile.gettempdir())
        users = {Path.home().name, *re.findall(r"[/\\](?:home|Users)[/\\]([^/\\\n]+)", "\n".join(paths))}
        with suppress(OSError, KeyError, ImportError):
            users.add(getpass.getuser())
        hosts = {*hosts, platform.node(), platform.node().partition(".")[0]}
        known = [
            *_rules_for_words("withheld", "{}", words),
            *_rules_for_words("key", "{}", {*keys, *secret_values()}),
            *_KNOWN,
            *_rules_for_words("path", r"(?<![\w.])(?:{})(?!\w)" + _REST, paths),
            *_rules_for_words("host", r"(?<![^\W_])(?i:{})(?![^\W_])(?::\d+)?", hosts),
            *_rules_for_words("user", r"(?<![^\W_])(?i:{})(?![^\W_])", users),
        ]
        self.known = _replacer(known)  # leaves other URLs and paths, which a built-in task's check may grade
        self.text = lru_cache(4096)(_replacer([*_LIKELY, *known]))

    def model_name(self, name: str) -> str:
        """Scrub a model's name. If the name is a path, keep only its last part."""
        return self.text(file_name(name))


def file_name(name: str) -> str:
    """Return the last part of a name that is clearly a path, on any system, and any other name as it is."""
    is_path = re.match(r"/|~|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\", name)
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name


def _rules_for_words(kind: str, pattern: str, words: Iterable[str]) -> list[_Rule]:
    """Return a rule that matches any of `words` at the first {} of `pattern`, or no rule if no word is usable."""
    usable = sorted((word for word in words if len(word) > 2 and word.lower() not in _COMMON), key=len, reverse=True)
    rule = (kind, pattern.replace("{}", "|".join(map(re.escape, usable)), 1), [*map(str.lower, usable)])
    return [rule] if usable else []


def _replacer(rules: Sequence[_Rule]) -> Callable[[str], str]:
    """Return a function that replaces each match of the rules with its kind in brackets, such as [key]."""
    rules = sorted(rules, key=lambda rule: _KINDS.index(rule[0]))
    groups = [f"(?P<{kind}_{index}>{pattern})" for index, (kind, pattern, _) in enumerate(rules)]
    hints = [(hint, index) for index, (_, _, of_rule) in enumerate(rules) for hint in of_rule]

    @cache
    def combined_pattern(indexes: frozenset[int]) -> re.Pattern[str]:
        return re.compile("|".join(groups[index] for index in sorted(indexes)))

    def scrub(text: str) -> str:
        lower = text.lower()
        if not (indexes := frozenset([index for hint, index in hints if hint in lower])):
            return text
        return combined_pattern(indexes).sub(lambda found: f"[{str(found.lastgroup).partition('_')[0]}]", text)

    return scrub


def renamer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that replaces each of these names, wherever it stands in a text, by its new one."""
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?!\w)")
    return lambda text: pattern.sub(lambda found: names[found[0]], text)


def map_strings(value: T, change: Callable[[str], str]) -> T:
    """Apply `change` to every string in a nested value, so that a field which is added later is scrubbed too."""
    changed: Any = value
    if not value:
        return value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_fields__, msgspec.structs.astuple(value), strict=True)
        texts = {key: item for key, item in fields if item and not isinstance(item, int | float) and key not in _FIXED}
        changed = msgspec.structs.replace(value, **{key: map_strings(item, change) for key, item in texts.items()})
    elif isinstance(value, dict):
        changed = {change(key): map_strings(item, change) for key, item in value.items()}
    elif isinstance(value, tuple | list):
        changed = getattr(value, "_make", type(value))(map_strings(item, change) for item in value)
    return changed  # type: ignore[no-any-return]
