"""Build a check from what a user wrote for `check`."""

import importlib
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec

from ..errors import UsageError, unknown
from ..records import Check, Json, digest
from ..util.plugins import load_plugin, plugins
from ..util.text import as_text, convert, parse_toml

OPEN_ENDED = "none"

# The module of each built-in kind, so that a task imports only the checks that it uses.
BUILT_IN = {
    **{kind: kind for kind in ("chance", "composite", "contains", "json", "likeliest", "regex", "rubric")},
    **{kind: f"short_answers.{kind}" for kind in ("any-of", "choice", "date", "exact", "label", "label-set", "number")},
    **{kind: f"code.{kind}" for kind in ("javascript", "python-tests", "typescript-tests")},
    **{kind: f"repository.{kind}" for kind in ("build-steps", "repo-tests", "verify-script")},
    **dict.fromkeys(("bullets", "lines", "sentences", "words"), "counts"),
    "json-schema": "json",
    "keywords": "contains",
    "promptfoo": "promptfoo.check",
    "python-function": "python_function",
    "time": "short_answers.time_of_day",
    "tool-calls": "tools.tool_calls",
}


class CheckKinds:
    """Finds a kind of check by name: first among a task's `own`, then the built-in ones, then installed packages."""

    def __init__(self, own: Iterable[type[Check]] = ()) -> None:
        self._own = {str(check_class.__struct_config__.tag): check_class for check_class in own}
        self._build_cached = cache(self._build_from_text)

    def build(self, spec: str | Json) -> Check | None:
        """Return the check for a kind's name or a table of options, which may be TOML or JSON text. None for "none"."""
        if isinstance(spec, str):
            return self._build_cached(spec.strip())
        options = dict(spec)
        kind = "-".join(str(options.pop("kind", "")).lower().replace("_", " ").split())
        if kind == OPEN_ENDED:
            return None
        check_class = self._own.get(kind) or (built_in_class(kind) if kind in BUILT_IN else _plugin_class(kind))
        if check_class is None:
            known = {*self._own, *BUILT_IN, *plugins("checks"), OPEN_ENDED}
            raise ValueError(str(unknown("check", kind, sorted(known))).rstrip("."))
        if kind == "composite" and kind not in self._own:
            parts = tuple(map(self._build_part, convert(options.pop("parts", ()), list[Json])))
            return msgspec.structs.replace(convert(options, check_class), parts=parts)
        return convert(options, check_class)

    def _build_from_text(self, text: str) -> Check | None:
        if not text.startswith("{"):
            return self.build({"kind": text})
        from .json import parse_json

        has_quoted_keys = text[1:].lstrip().startswith('"')
        return self.build(parse_json(text) if has_quoted_keys else parse_toml(f"check = {text}")["check"])

    def _build_part(self, spec: Json) -> Any:
        """Return one `Part` of a composite check."""
        from .composite import Part

        options = dict(spec)
        weight = convert(options.pop("weight", 1), float)
        expected, name = options.pop("expected", None), str(options.pop("name", ""))
        if (check := self.build(options)) is None:
            raise ValueError("each part of a composite needs a check")
        return Part(check, None if expected is None else as_text(expected), weight, name)


@cache
def built_in_class(kind: str) -> type[Check]:
    """Import and return the class of a built-in kind of check."""
    module = importlib.import_module(f"{__package__}.{BUILT_IN[kind]}".replace("-", "_"))
    check_class: type[Check] = getattr(module, kind.title().replace("-", ""))
    return check_class


@cache
def _plugin_class(kind: str) -> type[Check] | None:
    """Return the class that an installed package registers for a kind of check, if any does."""
    entry = next((entry for name, entry in plugins("checks").items() if name.lower().replace("_", "-") == kind), None)
    if entry is None:
        return None
    loaded, where = load_plugin("checks", entry.name), f"The entry point {entry.name} = {entry.value!r}"
    if not (isinstance(loaded, type) and issubclass(loaded, Check)):
        raise UsageError(f"{where} is not a subclass of tryouts.Check. Point it at one, or remove its package.")
    if not entry.name == (tag := loaded.__struct_config__.tag) == kind:
        raise UsageError(f"{where} has the kind {tag!r}. Name the entry point after the class's kind.")
    return loaded


def plugin_digests(check: Any) -> list[str]:
    """Return a hash of the code of each check from an installed package that `check` is or has as a part."""
    if type(check).__module__ == f"{__package__}.composite":
        return [found for part in check.parts for found in plugin_digests(part.check)]
    return _plugin_digest(check.__class__) if check else []


@cache
def _plugin_digest(check_class: Any) -> list[str]:
    """Return a list of one hash, of the class's module and its package's version. Empty unless it is a plugin."""
    if check_class.__module__.startswith(("tryouts.", "tryouts_task_")):
        return []
    entry = plugins("checks").get(check_class.__struct_config__.tag)
    if entry is None or load_plugin("checks", entry.name) is not check_class:
        return []
    module: Any = sys.modules[check_class.__module__]
    return [digest(entry.dist and entry.dist.version, module.__loader__.get_data(module.__file__))]
