"""Parse Python, JavaScript, TypeScript, Rust and Go. Nothing is run."""

import ast
import importlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

_GRAMMARS = {
    ".py .pyi": "python.language",
    ".js .mjs .cjs .jsx": "javascript.language",
    ".ts .mts .cts": "typescript.language_typescript",
    ".tsx": "typescript.language_tsx",
    ".rs": "rust.language",
    ".go": "go.language",
}


class Edit(NamedTuple):
    start: int  # in bytes
    end: int
    text: str


def grammar_of(path: str) -> Language | None:
    suffix = PurePath(path).suffix.lower()
    return next((_load_grammar(name) for suffixes, name in _GRAMMARS.items() if suffix in suffixes.split()), None)


def parse(path: str, text: str) -> Node:
    """Return the root of the syntax tree of a file whose language has a grammar."""
    return Parser(grammar_of(path)).parse(text.encode()).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all the named nodes inside it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Return the text with the edits made, except those that begin inside an earlier one."""
    data, pieces, at = text.encode(), list[bytes](), 0
    for start, end, new in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if start >= at:
            pieces += data[at:start], new.encode()
            at = end
    return b"".join([*pieces, data[at:]]).decode()


def syntax_error(path: str, text: str) -> str | None:
    """Describe the first syntax error in a file. Return None if it has none, or its language is unknown."""
    text = text.removeprefix("\ufeff")
    if PurePath(path).suffix.lower() in (".py", ".pyi"):
        return _python_syntax_error(text)  # tree-sitter's Python grammar overlooks bad indentation
    if not grammar_of(path) or not (node := parse(path, text)).has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    row = node.start_point[0]
    return _format_error(text, row + 1, f"missing {node.type}" if node.is_missing else "unexpected text")


@cache
def _load_grammar(name: str) -> Language:
    package, _, function = name.partition(".")
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def _python_syntax_error(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, RecursionError, MemoryError):
            ast.parse(text)
    except SyntaxError as error:
        return _format_error(text, error.lineno or 1, error.msg)
    return None


def _format_error(text: str, line: int, what: str) -> str:
    source = "".join(text.split("\n")[line - 1 : line]).strip()[:160]
    return f"line {line}: {what}" + (f": {source}" if source else "")
