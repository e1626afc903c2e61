"""Find and replace the tests that Rust keeps inside its source files."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from ...util.syntax import Edit, edited, parse, text_of

_ONLY_IN_TESTS = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)*test\b)")


class InlineTest(NamedTuple):
    """An item that only a test build has, such as `#[cfg(test)] mod tests`, with its attributes."""

    module: tuple[str, ...]  # the names of the modules around it
    start: int  # in bytes
    end: int


def inline_tests(file: str, text: str) -> list[InlineTest]:
    return list(_tests_in(parse(file, text), ())) if file.endswith(".rs") and "test" in text else []


def inline_test_texts(file: str, text: str) -> list[bytes]:
    data = text.encode()
    return [data[test.start : test.end] for test in inline_tests(file, text)]


def with_inline_tests(file: str, text: str, other: str) -> str:
    """Return `text` with the inline tests of `other` in place of its own, each at the end of its module."""
    if (wanted := inline_test_texts(file, other)) == inline_test_texts(file, text):
        return text
    edits = [Edit(test.start, test.end, "") for test in inline_tests(file, text)]
    ends = {module: body.end_byte - 1 for module, body in _modules(parse(file, text), ())} | {(): len(text.encode())}
    for test, source in zip(inline_tests(file, other), wanted, strict=True):
        if (end := ends.get(test.module)) is not None:
            edits.append(Edit(end, end, f"\n{source.decode()}\n"))
    return edited(text, edits)


def attributes_of(item: Node) -> list[Node]:
    """Return the attributes and comments that stand before an item, in their order."""
    found = list[Node]()
    while (before := item.prev_named_sibling) and (before.type == "attribute_item" or "comment" in before.type):
        if before.child_by_field_name("inner"):  # it documents the module
            break
        found.insert(0, item := before)
    return found


def _tests_in(body: Node, module: tuple[str, ...]) -> Iterator[InlineTest]:
    for item in body.named_children:
        if item.type == "attribute_item" or "comment" in item.type:
            continue
        attributes = attributes_of(item)
        if any(_ONLY_IN_TESTS.match("".join(text_of(attribute).split())) for attribute in attributes):
            first = next(attribute for attribute in attributes if not _is_plain_comment(attribute))
            yield InlineTest(module, first.start_byte, item.end_byte)
        elif inner := _module_of(item):
            yield from _tests_in(inner[1], (*module, inner[0]))


def _modules(body: Node, module: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
    for name, inner in filter(None, map(_module_of, body.named_children)):
        yield (*module, name), inner
        yield from _modules(inner, (*module, name))


def _module_of(item: Node) -> tuple[str, Node] | None:
    name, body = item.child_by_field_name("name"), item.child_by_field_name("body")
    return (text_of(name), body) if item.type == "mod_item" and name and body else None


def _is_plain_comment(node: Node) -> bool:
    return "comment" in node.type and not node.child_by_field_name("doc")
