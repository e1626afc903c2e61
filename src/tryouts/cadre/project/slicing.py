"""Find what a project defines, and cut one definition out, so that a prompt holds only the code that it is about."""

import os
from pathlib import Path

import msgspec
from tree_sitter import Node

from ...errors import UsageError, unknown
from ...util.syntax import grammar_of
from ...util.text import read_text
from .symbols import Symbol, SymbolIndex, name_nodes, node_text

_WRAPPERS = {"decorated_definition", "export_statement", "lexical_declaration"}


class Slice(msgspec.Struct, frozen=True):
    text: str  # whole lines, indented as in the file
    first_line: int
    last_line: int


def scan_symbols(folder: str | os.PathLike[str] = ".", prompt: str | None = None) -> list[Symbol]:
    """Return the functions, classes and types of a project. With a `prompt`, return those that match it best."""
    if not (root := Path(folder).resolve()).is_dir():
        raise UsageError(f"There is no folder {folder}. Check the path.")
    (index := SymbolIndex(root)).update(prompt or "")
    return index.symbols() if prompt is None else index.matching(prompt)


def slice_function(path: str | os.PathLike[str], name: str) -> Slice:
    """Return the source of one function, with its decorators. A method may be named as `Class.method`."""
    if not (grammar := grammar_of(str(path))):
        raise UsageError(f"{path} is not Python, JavaScript, TypeScript, Rust or Go. Name a source file.")
    text = read_text(Path(path))
    defined = {label.parent: node_text(label) for label in name_nodes(grammar, text) if label.parent}
    nodes = {_qualified_name(node, defined): node for node in defined}  # the last overload is the real one
    matches = [name] if name in nodes else [known for known in nodes if known.endswith(f".{name}")]
    if len(matches) > 1:
        raise UsageError(f"{path} defines {name!r} more than once. Choose one of: {', '.join(matches)}.")
    if not matches:
        raise unknown(f"definition in {path}", name, nodes)
    node = nodes[matches[0]]
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    first, last = node.start_point[0], node.end_point[0]
    return Slice("\n".join(text.split("\n")[first : last + 1]) + "\n", first + 1, last + 1)


def _qualified_name(node: Node | None, defined: dict[Node, str]) -> str:
    """Return a definition's name after those of the definitions around it, as in `Class.method`."""
    names = []
    while node:
        if node in defined:
            names.append(defined[node])
            if receiver := node_text(node.child_by_field_name("receiver")):  # a Go method
                names.append(receiver.strip("()").rpartition(" ")[2].lstrip("*"))
        elif node.type == "impl_item":  # a Rust impl block
            names.append(node_text(node.child_by_field_name("type")).partition("<")[0])
        node = node.parent
    return ".".join(reversed(names))
