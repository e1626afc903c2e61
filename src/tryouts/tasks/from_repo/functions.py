"""A source file's named functions, from its syntax tree."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ...util.syntax import grammar_of

_FUNCTIONS = (
    *("function_definition", "function_declaration", "generator_function_declaration"),
    *("method_definition", "method_declaration", "function_item"),
    *("arrow_function", "function_expression", "generator_function"),
)
_CALLS = ("call", "call_expression")
_WRAPPERS = {
    *("export_statement", "expression_statement", "assignment_expression", "pair"),
    *("lexical_declaration", "variable_declaration", "variable_declarator"),
}


class Function(NamedTuple):
    """It keeps its file's whole tree alive, which is some fifty times the size of the text."""

    name: str
    node: Node
    grammar: Language

    @property
    def lines(self) -> range:
        return range(self.node.start_point[0], self.node.end_point[0] + 1)

    @property
    def documentation(self) -> list[Node]:
        """Its docstring, or the comments right above it."""
        if self.node.type == "function_definition":
            body = self.node.child_by_field_name("body")
            first = body.named_child(0) if body and body.named_child_count else None
            is_text = first and first.type == "expression_statement" and first.children[0].type == "string"
            return [first] if first and is_text else []
        node, comments = self.node, list[Node]()
        while node.parent and node.parent.type in _WRAPPERS:
            node = node.parent
        while (
            (above := node.prev_sibling) and "comment" in above.type and node.start_point[0] - above.end_point[0] <= 2
        ):
            comments.insert(0, node := above)
        return comments

    @property
    def calls(self) -> set[str]:
        callees = (node.child_by_field_name("function") for node in _within(self.node, self.grammar, _CALLS))
        return {name for callee in callees if (name := _last_name(callee))}


def functions(file: str, text: str) -> Iterator[Function]:
    """None for a language that has no grammar here."""
    if grammar := grammar_of(file):
        text = text.partition("#[cfg(test)]")[0]  # Rust keeps its tests in its sources
        for node in _within(Parser(grammar).parse(text.encode()).root_node, grammar, _FUNCTIONS):
            if name := _name(node):
                yield Function(name, node, grammar)


def descendants(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def _within(root: Node, grammar: Language, kinds: tuple[str, ...]) -> list[Node]:
    found = QueryCursor(_query(grammar, kinds)).captures(root).get("node", [])
    return sorted(found, key=lambda node: node.start_byte)


@cache
def _query(grammar: Language, kinds: tuple[str, ...]) -> Query:
    return Query(grammar, " ".join(f"({kind}) @node" for kind in kinds if grammar.id_for_node_kind(kind, True)))


def _name(node: Node) -> str | None:
    if (own := node.child_by_field_name("name")) or not node.parent or node.parent.type not in _WRAPPERS:
        return _last_name(own)
    return _last_name(next(filter(None, map(node.parent.child_by_field_name, ("name", "left", "key"))), None))


def _last_name(node: Node | None) -> str | None:
    """`send` of `self.socket.send`."""
    found = node and re.match(r"[\w$]+", text_of(node)[:-200:-1])
    return found[0][::-1] if found else None
