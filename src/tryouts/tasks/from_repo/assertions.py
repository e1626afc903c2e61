"""Rewrite a test file's assertions, so that they log what they would compare and let the test go on.

An assertion of equality logs both sides. Any other logs only its outcome, so that no more is compared than it checks.
"""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from ...checks.repository.inline_tests import inline_tests
from ...util.syntax import Edit, parse, text_of, walk
from .dialects import GO, JS, PY, RUST, Dialect, dialect_of, with_logging

_EQUALITY = re.compile(r"(?i)(?!.*not)(?!.*count).*(equals?|close_?to|allclose)|(to)?(be|is|eql?|same)|equalvalues")
_JS_ASSERTION = re.compile(
    r"""(expect|assert|should)\b|require\(["'](node:)?assert|(strict|deep)\w*Equal\(|(equal|ok|throws)\("""
    r"|t\.(assert\.|is|not|true|false|truthy|falsy|ok|same|like|regex|match|throws|\w*[eE]qual)"
)
_RUST_ASSERTION = re.compile(rb"\b(assert\w*)!\s*[(\[{](?:([^;]{1,300}?\.abs\(\))\s*<=?)?")
_RUST_EQUALITY = re.compile(rb"assert(_\w+)?_(eq|delta|approx|close|near)")
_GO_COMPLAINT = re.compile(r"(?:t|tb)\.(Error|Fatal|Fail)(?:f|Now)?")


def with_assertions_logged(file: str, text: str, sites: Iterator[int]) -> dict[str, str]:
    """Return the rewritten file, and any that it needs, or nothing if it has no assertions. `sites` numbers them."""
    dialect = dialect_of(file)
    assert dialect
    edits = list(_rust_edits(file, text, sites) if dialect is RUST else _edits(dialect, parse(file, text), sites))
    return with_logging(file, text, edits, in_tests=True) if edits else {}


def _edits(dialect: Dialect, root: Node, sites: Iterator[int]) -> Iterator[Edit]:
    for node in walk(root):
        if code := _REWRITERS[dialect](node, lambda *values: f"({next(sites)}, {', '.join(values)})"):
            yield Edit(node.start_byte, node.end_byte, code)


Arguments = Callable[..., str]  # makes those of a call that logs: the next site's number, and the given code


def _python(node: Node, arguments: Arguments) -> str | None:
    if node.type == "assert_statement":
        claim = node.named_children[0]
        while claim.type == "parenthesized_expression":
            claim = _parts(claim)[0]
        sides = [f"({text_of(side)})" for side in _parts(claim)]
        operators = [text_of(operator) for operator in claim.children_by_field_name("operators")]
        is_equality = operators == ["=="] or (operators in (["<"], ["<="]) and sides[0].startswith("(abs("))
        return "tryouts_seen" + (arguments(*sides) if is_equality else arguments(f"bool(({text_of(claim)}))"))
    name = _callee(node).rpartition(".")[2] if node.type == "call" and _is_statement(node) else ""
    if not name.startswith("assert"):
        return None
    if _EQUALITY.fullmatch(name) and len(values := _arguments(node)) > 1 and not re.match(r"\w+=(?!=)", values[1]):
        return "tryouts_seen" + arguments(*values[:2])
    return None if "await " in text_of(node) else "tryouts_tried" + arguments(f"lambda: {text_of(node)}")


def _javascript(node: Node, arguments: Arguments) -> str | None:
    if node.type not in ("call_expression", "member_expression") or not _is_statement(node):
        return None
    if not _JS_ASSERTION.match(text_of(node)):
        return None
    if _EQUALITY.fullmatch(_callee(node).rpartition(".")[2].strip()):
        subject, values = node, _arguments(node)
        while inner := subject.child_by_field_name("function") or subject.child_by_field_name("object"):
            if text_of(inner) == "expect":
                is_plain = not re.search(r"\b(not|resolves|rejects)\b", _callee(node).removeprefix(text_of(subject)))
                values = _arguments(subject)[:1] + values if is_plain and "expect." not in text_of(node) else []
            subject = inner
        if len(values) > 1:
            return "tryouts_seen" + arguments(*values[:2])
    return None if "await " in text_of(node) else "tryouts_tried" + arguments(f"() => {text_of(node)}")


def _go(node: Node, arguments: Arguments) -> str | None:
    """Go's tests compare by themselves, so their conditions are logged, and the values with which they complain."""
    parent = node.parent
    if parent and parent.type == "if_statement" and node == parent.child_by_field_name("condition"):
        return "tryouts_tried" + arguments(text_of(node)) if _GO_COMPLAINT.search(text_of(parent)) else None
    if node.type != "call_expression" or not _is_statement(node) or text_of(node).endswith("...)"):
        return None
    callee, values = _callee(node), _arguments(node)
    if complaint := _GO_COMPLAINT.fullmatch(callee):
        return "tryouts_seen" + arguments(*values, '""') + "; panic(0)" * (complaint[1] == "Fatal")  # it is recovered
    if callee.startswith(("assert.", "require.")) and _EQUALITY.fullmatch(callee.partition(".")[2]) and values[2:]:
        return f"_ = {callee}; tryouts_seen{arguments(*values[1:3])}"  # the import must stay in use
    return None


def _rust_edits(file: str, text: str, sites: Iterator[int]) -> Iterator[Edit]:
    """Rust's assertions are found in the text, since those inside other macros have no syntax tree."""
    data, root = text.encode(), parse(file, text)
    is_source = not re.search(r"(^|/|_)tests?(/|\.rs$)", file)
    for start, end in [test[1:] for test in inline_tests(file, text)] if is_source else [(0, len(data))]:
        for found in _RUST_ASSERTION.finditer(data, start, end):
            if not (node := root.descendant_for_byte_range(*found.span(1))) or node.type != "identifier":
                continue
            opening = data.index(b"!", found.start()) + 1
            opening += len(data[opening:]) - len(data[opening:].lstrip()) + 1
            if found[1] == b"assert" and found[2]:
                head = f"tryouts_equal!{chr(data[opening - 1])}{next(sites)}, {found[2].decode()},"
                yield Edit(*found.span(), head)
            elif found[1] == b"assert" or _RUST_EQUALITY.fullmatch(found[1]):
                macro = "tryouts_true" if found[1] == b"assert" else "tryouts_equal"
                yield Edit(found.start(), opening, f"{macro}!{chr(data[opening - 1])}{next(sites)}, ")


def _is_statement(node: Node) -> bool:
    parent = node.parent.parent if node.parent and node.parent.type == "await_expression" else node.parent
    return bool(parent and parent.type in ("expression_statement", "arrow_function", "return_statement"))


def _callee(call: Node) -> str:
    return text_of(callee) if (callee := call.child_by_field_name("function")) else ""


def _arguments(call: Node) -> list[str]:
    return list(map(text_of, _parts(found))) if (found := call.child_by_field_name("arguments")) else []


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


_REWRITERS = {PY: _python, JS: _javascript, GO: _go}
