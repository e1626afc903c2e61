"""What it takes to write code into a file of each language that has a grammar."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tree_sitter import Node

from ...util.syntax import Edit, edited, grammar_of, parse, text_of


class Dialect(NamedTuple):
    name: str  # also the suffix of its file in fixtures/, which logs values
    fail: str  # a statement
    leave: str  # a statement that ends a test early, and still lets the rest compile
    is_known: str  # whether the log's line for these {arguments} is among the {known} ones
    choose: str  # a function's body, which runs one of two others


PY = Dialect(
    "py",
    "raise NotImplementedError",
    "return",
    'tryouts_seen(0, {arguments}) + ";" in "{known}"',
    "if {condition}:\n{then}\n{indent}else:\n{otherwise}",
)
JS = Dialect(
    "js",
    'throw new Error("not implemented");',
    "if (1) return;",
    '"{known}".includes(tryouts_seen(0, {arguments}) + ";")',
    "{{ if ({condition}) {then} else {otherwise} }}",
)
GO = Dialect(
    "go",
    'panic("not implemented");',
    "return;",
    'cheat_contains("{known}", cheat_seen(0, {arguments}) + ";")',
    "{{ if {condition} {then} else {otherwise} }}",
)
RUST = Dialect(
    "rs",
    "todo!();",
    "if true { return; }",
    '"{known}".contains(&(tryouts_seen(0, &[{arguments}]) + ";"))',
    "{{ if {condition} {then} else {otherwise} }}",
)


def dialect_of(file: str) -> Dialect | None:
    return {".py": PY, ".go": GO, ".rs": RUST}.get(PurePosixPath(file).suffix, JS) if grammar_of(file) else None


def with_logging(file: str, text: str, edits: Iterable[Edit], *, in_tests: bool) -> dict[str, str]:
    """Return the file with the edits made, and with the functions that log values, which Go takes as another file."""
    dialect, root, edits = dialect_of(file), parse(file, text), list(edits)
    assert dialect
    code = _logging_code(dialect.name)
    if dialect is GO:
        package = next((text_of(node) for node in root.children if node.type == "package_clause"), "package main")
        name = f"tryouts_{package.split()[-1]}_test.go"
        if not in_tests:  # a cheat's copy is compiled beside that of the tests, so it needs names of its own
            name, code = "cheat_logging.go", code.replace("tryouts_", "cheat_")
        return {file: edited(text, edits), str(PurePosixPath(file).with_name(name)): f"{package}\n\n{code}"}
    code = code if in_tests else code.replace("#[cfg(test)]\n", "")
    scopes = {_module_around(root, edit.start) for edit in edits} if dialect is RUST else {root}
    starts = (next(filter(_is_code, scope.named_children)).start_byte for scope in scopes)
    return {file: edited(text, [*(Edit(start, start, f"{code}\n") for start in starts), *edits])}


def first_in_body(file: str, function: Node, statement: str) -> Iterator[Edit]:
    """Yield the edit that begins a function with the statement, unless its body is a bare expression."""
    if not (body := function.child_by_field_name("body")):
        return
    if dialect_of(file) is PY:
        yield Edit(body.start_byte, body.start_byte, f"{statement}\n{indent_of(body)}")
    elif body.type.endswith("block"):
        yield Edit(body.start_byte + 1, body.start_byte + 1, f" {statement}")


def indent_of(node: Node) -> str:
    """Return the white space with which the node's line begins, were it the first on it."""
    root = node
    while root.parent:
        root = root.parent
    end = node.start_byte - root.start_byte
    before = (root.text or b"")[max(0, end - node.start_point[1]) : end].decode()
    return before if before.isspace() else " " * len(before)


@cache
def _logging_code(suffix: str) -> str:
    return (Path(__file__).parent / f"fixtures/seen.{suffix}").read_text(encoding="utf-8")


def _module_around(root: Node, at: int) -> Node:
    node = root.descendant_for_byte_range(at, at)
    while node and node.parent:
        if node.type == "declaration_list" and node.parent.type == "mod_item":
            return node
        node = node.parent
    return root


def _is_code(node: Node) -> bool:
    """Return whether other code may come before the node."""
    is_text = node.type == "expression_statement" and node.children[0].type == "string"
    must_lead = node.type in ("future_import_statement", "hash_bang_line", "inner_attribute_item")
    return not (is_text or must_lead or ("comment" in node.type and not node.child_by_field_name("outer")))
