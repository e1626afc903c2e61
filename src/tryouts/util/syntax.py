"""Parse Python, JavaScript, TypeScript, Rust and Go. Nothing is run."""

import ast
import importlib
import warnings
from contextlib import suppress
from functools import cache
from pathlib import PurePath

from tree_sitter import Language, Parser

_GRAMMARS = {
    ".py .pyi": "python.language",
    ".js .mjs .cjs .jsx": "javascript.language",
    ".ts .mts .cts": "typescript.language_typescript",
    ".tsx": "typescript.language_tsx",
    ".rs": "rust.language",
    ".go": "go.language",
}


def grammar_of(path: str) -> Language | None:
    suffix = PurePath(path).suffix.lower()
    return next((_load_grammar(name) for suffixes, name in _GRAMMARS.items() if suffix in suffixes.split()), None)


def syntax_error(path: str, text: str) -> str | None:
    """Describe the first syntax error in a file. Return None if it has none, or its language is unknown."""
    text = text.removeprefix("\ufeff")
    if PurePath(path).suffix.lower() in (".py", ".pyi"):
        return _python_syntax_error(text)  # tree-sitter's Python grammar overlooks bad indentation
    if not (grammar := grammar_of(path)) or not (node := Parser(grammar).parse(text.encode()).root_node).has_error:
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
