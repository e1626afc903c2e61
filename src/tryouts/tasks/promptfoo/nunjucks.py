"""Fill in templates of Nunjucks, with Jinja held to its ways. It is a process of its own, with limits.

Each line of input is a template and its variables, and each line of output the text or why there is none. A filter or
method that is not known to mean the same in both is refused.
"""

import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ...util import javascript
from ...util.limits import MAX_CHARACTERS, limit_memory, limit_time

_TAG = re.compile(r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|(\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_WORD = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|[=!]==|\b(?:elseif|null)\b""")
_SPELLINGS = {"===": "==", "!==": "!=", "elseif": "elif", "null": "none"}
_SAME_FILTERS = re.findall(
    r"\w+", "abs batch capitalize d default first float indent int last length list replace safe"
)


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items())  # for `for key, value in object`


def _wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: _wrapped(item) for key, item in value.items()})
    return _Array(map(_wrapped, value)) if isinstance(value, list) else value


def _as_text(value: Any) -> str:
    return "" if value is None or isinstance(value, jinja2.Undefined) else javascript.as_string(value)


def _join(items: Any, separator: str = "", attribute: str | None = None) -> str:
    return separator.join(_as_text(item[attribute] if attribute else item) for item in items)


def _on_text(change: Callable[[str], str]) -> Callable[[Any], str]:
    return lambda value: change(_as_text(value))


_FILTERS: dict[str, Callable[..., Any]] = {
    "dump": lambda value, indent=0: "" if isinstance(value, jinja2.Undefined) else javascript.stringify(value, indent),
    "load": lambda text: _wrapped(javascript.parse(text)),
    "join": _join,
    "string": _as_text,
    "lower": _on_text(str.lower),
    "upper": _on_text(str.upper),
    "trim": _on_text(str.strip),
    "title": _on_text(lambda text: " ".join(word.capitalize() for word in text.split(" "))),
}
_METHODS: dict[str, Callable[..., Any]] = {
    "split": lambda text, separator: _Array(text.split(separator) if separator else text),
    "join": lambda items, separator=",": _join(items, separator),
    "includes": lambda whole, part: part in whole,
    "slice": lambda whole, start, end=None: _wrapped(whole[start:end]),
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
    "trim": str.strip,
}


class _Nunjucks(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("+")

    def getattr(self, obj: Any, attribute: Any) -> Any:
        if isinstance(obj, dict):
            return obj.get(attribute if isinstance(attribute, str) else _as_text(attribute), self.undefined())
        if not isinstance(obj, str | list):
            return super().getattr(obj, str(attribute))
        if attribute in _METHODS:
            return lambda *arguments: _METHODS[attribute](obj, *arguments)
        if isinstance(attribute, int) and 0 <= attribute < len(obj):
            return obj[attribute]
        return len(obj) if attribute == "length" else self.undefined(obj=obj, name=attribute)

    getitem = getattr  # type: ignore[assignment]

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        are_numbers = isinstance(left, int | float) and isinstance(right, int | float)
        return left + right if are_numbers else _as_text(left) + _as_text(right)


@cache
def _template(text: str) -> jinja2.Template:
    def respell(tag: re.Match[str]) -> str:
        return _WORD.sub(lambda word: word[1] or _SPELLINGS[word[0]], tag[1]) if tag[1] else tag[0]

    return _ENVIRONMENT.from_string(_TAG.sub(respell, text))


_ENVIRONMENT = _Nunjucks(undefined=jinja2.ChainableUndefined, finalize=_as_text, keep_trailing_newline=True)
_ENVIRONMENT.filters = {name: _ENVIRONMENT.filters[name] for name in _SAME_FILTERS} | _FILTERS
_ENVIRONMENT.globals = {name: _ENVIRONMENT.globals[name] for name in ("range", "joiner")}


def _answer(line: bytes) -> dict[str, str]:
    try:
        text, variables = json.loads(line)
        filled = _template(text).render({name: _wrapped(value) for name, value in variables.items()})
    except Exception as error:
        return {"fault": textwrap.shorten(str(error), 200).rstrip(".") or "it needs too much memory"}
    return {"text": filled} if len(filled) <= MAX_CHARACTERS else {"fault": "it makes too long a text"}


if __name__ == "__main__":
    limit_memory()
    for request in sys.stdin.buffer:
        with limit_time():
            answer = _answer(request)
        print(json.dumps(answer), flush=True)
