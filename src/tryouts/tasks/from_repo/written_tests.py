"""Find the tests in a test file's syntax tree."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tree_sitter import Node

from ...checks.repository.inline_tests import attributes_of, inline_tests
from ...util.syntax import parse, text_of, walk
from .dialects import GO, JS, PY, RUST, dialect_of

_JS_TEST = re.compile(r"""(describe|suite|context|it|test)\b|require\(["']node:test""")


class WrittenTest(NamedTuple):
    """A test as it is written, which may stand for many. In JavaScript, a whole statement at the top of the file."""

    node: Node
    start: int  # in bytes, with its attributes
    name: Node | None  # what a copy must rename
    titles: tuple[str, ...]  # the name of each of its tests holds one of these; none if they are computed

    @property
    def lines(self) -> range:
        return range(self.node.start_point[0], self.node.end_point[0] + 1)

    def is_among(self, names: Collection[str]) -> bool:
        patterns = [re.compile(rf"(?<!\w){re.escape(title)}(?!\w)") for title in self.titles]
        return not patterns or any(pattern.search(name) for pattern in patterns for name in names)


def written_tests(file: str, text: str) -> Iterator[WrittenTest]:
    dialect, root = dialect_of(file), parse(file, text)
    if dialect is JS:
        yield from filter(None, map(_javascript_test, root.named_children))
        return
    spans = [range(*test[1:]) for test in inline_tests(file, text)]
    for node in walk(root):
        name, start = node.child_by_field_name("name"), node.start_byte
        title = text_of(name) if name else ""
        if dialect is PY and node.type == "function_definition" and title.startswith("test"):
            node = node.parent if node.parent and node.parent.type == "decorated_definition" else node
            start = node.start_byte
        elif dialect is RUST and node.type == "function_item":
            if not any(re.match(r"#\[(\w+::)*\w*test", text_of(each)) for each in attributes_of(node)):
                continue
            start = attributes_of(node)[0].start_byte
        elif dialect is RUST and node.type == "macro_invocation" and any(start in span for span in spans):
            if not (name := _name_in_macro(node)):
                continue
            title, node = text_of(name), node.parent if node.parent and node.parent.type.endswith("statement") else node
        elif not (dialect is GO and node.type == "function_declaration" and re.match("Test(?!Main$)", title)):
            continue
        yield WrittenTest(node, start, name, (title,))


def _name_in_macro(call: Node) -> Node | None:
    """Return the first word given to a macro that stands where a test could, which may be the name of one."""
    place = call.parent.parent if call.parent and call.parent.type == "expression_statement" else call.parent
    first = call.named_children[-1].named_child(0) if call.named_children[-1].named_child_count else None
    return first if place and place.type == "declaration_list" and first and first.type == "identifier" else None


def _javascript_test(statement: Node) -> WrittenTest | None:
    if not statement.type.endswith("statement") or statement.type.startswith(("import", "export")):
        return None
    calls = (node for node in walk(statement) if node.type == "call_expression" and _JS_TEST.match(text_of(node)))
    if not (call := next(calls, None)):
        return None
    arguments = call.child_by_field_name("arguments")
    title = arguments.named_child(0) if arguments and arguments.named_child_count else None
    is_spelled_out = title and title.type == "string" and not re.search(r"[%$\\]", text_of(title))
    return WrittenTest(
        statement, statement.start_byte, None, (text_of(title)[1:-1],) if title and is_spelled_out else ()
    )
