"""Fill in templates of Nunjucks, with Jinja held to its ways. It is a process of its own, with limits.

Each line of input is a template and its variables, and each line of output the text or why there is none. A filter or
method that is not known to mean the same in both is refused.
"""

import json
import math
import operator
import re
import sys
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from ...util import javascript
from ...util.limits import MAX_CHARACTERS, limit_memory, limit_time

_TAG = re.compile(r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|(\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_WORD = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|[=!]==|\b(?:elseif|null)\b""")
_SPELLINGS = {"===": "==", "!==": "!=", "elseif": "elif", "null": "none"}
_SAME_FILTERS = ("abs", "capitalize", "d", "default", "first", "last", "replace", "safe")
_COMPARISONS = {"gt": operator.gt, "gteq": operator.ge, "lt": operator.lt, "lteq": operator.le}


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


def _wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: _wrapped(item) for key, item in value.items()})
    return _Array(map(_wrapped, value)) if isinstance(value, list) else value


def _as_text(value: Any) -> str:
    return "" if value is None or isinstance(value, jinja2.Undefined) else javascript.as_string(value)


def _as_number(value: Any) -> float:
    """A variable from a CSV file is text, which JavaScript takes as a number where it needs one."""
    try:
        return math.nan if isinstance(value, jinja2.Undefined) else float(value or 0)
    except (TypeError, ValueError):
        return math.nan


def _compare(left: Any, kind: str, right: Any) -> bool:
    are_text = isinstance(left, str) and isinstance(right, str)
    if kind in _COMPARISONS:
        return bool(_COMPARISONS[kind](*(left, right) if are_text else map(_as_number, (left, right))))
    if any(absent := [side is None or isinstance(side, jinja2.Undefined) for side in (left, right)]):
        return all(absent) == (kind == "eq")
    return bool(left == right if are_text else _as_number(left) == _as_number(right)) == (kind == "eq")


def _looped(value: Any, in_pairs: bool) -> Any:
    return (value.items() if in_pairs else ()) if isinstance(value, dict) else value or ()


def _join(items: Any, separator: str = "", attribute: str | None = None) -> str:
    return separator.join(_as_text(item[attribute] if attribute else item) for item in items)


def _on_text(change: Callable[[str], str]) -> Callable[[Any], str]:
    return lambda value: change(_as_text(value) if value is None or isinstance(value, jinja2.Undefined) else value)


_FILTERS: dict[str, Callable[..., Any]] = {
    "dump": lambda value, indent=0: "" if isinstance(value, jinja2.Undefined) else javascript.stringify(value, indent),
    "load": lambda text: _wrapped(javascript.parse(text)),
    "compare": _compare,
    "looped": _looped,
    "indent": lambda text, width=4, first=False: " " * width * first + text.replace("\n", "\n" + " " * width),
    "int": lambda value: int(float(value)),
    "float": float,
    "join": _join,
    "length": lambda value: len(value or ()),
    "string": _as_text,
    "lower": _on_text(str.lower),
    "upper": _on_text(str.upper),
    "trim": _on_text(str.strip),
    "title": _on_text(lambda text: " ".join(map(str.capitalize, text.split(" ")))),
}
_METHODS: dict[str, Callable[..., Any]] = {
    "split": lambda text, separator: _Array(text.split(separator) if separator else text),
    "join": lambda items, separator=",": _join(items, separator),
    "includes": lambda whole, part: part in whole,
    "slice": lambda whole, start, end=None: _wrapped(whole[start:end]),
    "substring": lambda text, start, end=None: text[max(start, 0) : end and max(end, 0)],
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
    "trim": str.strip,
}


class _Nunjucks(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "%", "**"))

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
        if operator == "+" and any(isinstance(side, str | list | dict) for side in (left, right)):
            return _as_text(left) + _as_text(right)
        number = super().call_binop(context, operator, _as_number(left), _as_number(right))
        return int(number) if number.is_integer() else number


class _AsJavascript(NodeTransformer):
    """Hands to a filter of ours each part of a template that Jinja would work out as Python does."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if (kind := node.ops[0].op) in ("in", "notin"):
            return node
        return _filtered(node.expr, "compare", nodes.Const(kind), node.ops[0].expr)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(nodes.List(node.nodes), "join")

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "looped", nodes.Const(isinstance(node.target, nodes.Tuple)))
        return node


def _filtered(value: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(value, name, [*arguments], [], None, None, lineno=1)


def _assigned(node: nodes.Node) -> list[str]:
    return [each.target.name for each in node.find_all(nodes.Assign) if isinstance(each.target, nodes.Name)]


@cache
def _template(text: str) -> jinja2.Template:
    def respell(tag: re.Match[str]) -> str:
        return _WORD.sub(lambda word: word[1] or _SPELLINGS[word[0]], tag[1]) if tag[1] else tag[0]

    tree = _ENVIRONMENT.parse(_TAG.sub(respell, text))
    for loop in tree.find_all(nodes.For):
        if any(_assigned(tree).count(name) > _assigned(loop).count(name) for name in _assigned(loop)):
            raise ValueError("a loop sets a variable from outside it")  # which in Jinja ends with the loop
    return _ENVIRONMENT.from_string(_AsJavascript().visit(tree).set_environment(_ENVIRONMENT))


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
