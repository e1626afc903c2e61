"""Find what a project defines, and cut one definition out, so that a prompt holds only the code that it is about."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from tree_sitter import Node, Parser

from ...errors import UsageError, unknown
from ...util.syntax import grammar_of
from ...util.text import read_text
from .symbols import Index, Symbol, definitions

_WRAPPERS = {"decorated_definition", "export_statement", "lexical_declaration"}


class Slice(msgspec.Struct, frozen=True):
    text: str  # whole lines, indented as in the file
    first_line: int
    last_line: int


def scan_symbols(folder: str | os.PathLike[str] = ".", prompt: str | None = None) -> list[Symbol]:
    """The functions, classes and types of a project. With a `prompt`, those that match it best."""
    if not (root := Path(folder).resolve()).is_dir():
        raise UsageError(f"There is no folder {folder}. Check the path.")
    (index := Index(root)).update(prompt or "")
    return index.symbols() if prompt is None else index.matching(prompt)


def slice_function(path: str | os.PathLike[str], name: str) -> Slice:
    """The source of one function.

    With its decorators. A method may be named as `Class.method`.
    """
    if not (grammar := grammar_of(str(path))):
        raise UsageError(f"{path} is not Python, JavaScript, TypeScript, Rust or Go. Name a source file.")
    text = read_text(Path(path))
    defined = {(each.name, each.line) for each in definitions(str(path), text)}
    nodes = dict(_named(Parser(grammar).parse(text.encode()).root_node, defined))  # the last overload is the real one
    matches = [name] if name in nodes else [each for each in nodes if each.endswith(f".{name}")]
    if len(matches) > 1:
        raise UsageError(f"{path} defines {name!r} more than once. Choose one of: {', '.join(matches)}.")
    if not matches:
        raise unknown(f"definition in {path}", name, nodes)
    node = nodes[matches[0]]
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    first, last = node.start_point[0], node.end_point[0]
    return Slice("\n".join(text.split("\n")[first : last + 1]) + "\n", first + 1, last + 1)


def _named(root: Node, defined: set[tuple[str, int]]) -> Iterator[tuple[str, Node]]:
    waiting = [(root, "")]
    while waiting:
        node, scope = waiting.pop()
        if (label := node.child_by_field_name("name")) and (_text(label), label.start_point[0] + 1) in defined:
            receiver = _text(node.child_by_field_name("receiver")).strip("()").rpartition(" ")[2].lstrip("*")  # Go's
            yield (name := f"{f'{receiver}.' if receiver else scope}{_text(label)}"), node
            scope = f"{name}."
        elif node.type == "impl_item":  # Rust's
            scope += f"{_text(node.child_by_field_name('type')).partition('<')[0]}."
        waiting += [(child, scope) for child in reversed(node.named_children)]


def _text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""
