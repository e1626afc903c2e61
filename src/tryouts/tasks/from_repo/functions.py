"""Find a source file's named functions in its syntax tree."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Query, QueryCursor

from ...checks.repository.inline_tests import inline_tests
from ...util.syntax import grammar_of, parse, text_of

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
_compile_query = cache(Query)


class SourceFunction(NamedTuple):
    """A function in a syntax tree. Holding one keeps the whole tree in memory, at about 50 times the text's size."""

    name: str
    node: Node
    body: Node
    grammar: Language

    @property
    def lines(self) -> range:
        return range(self.node.start_point[0], self.node.end_point[0] + 1)

    @property
    def header(self) -> str:
        """Return what tells the function from others of its file: its name and signature, and those around it."""
        parts, node = [self.name], self.node
        while node.parent:
            if body := node.child_by_field_name("body"):
                parts.append((node.text or b"")[: body.start_byte - node.start_byte].decode())
            node = node.parent
        return " ".join(parts)

    @property
    def documentation(self) -> list[Node]:
        """Return the function's docstring, or the comments right above it."""
        if self.node.type == "function_definition":
            body = self.node.child_by_field_name("body")
            first = body.named_child(0) if body and body.named_child_count else None
            is_text = first and first.type == "expression_statement" and first.children[0].type == "string"
            return [first] if first and is_text else []
        node, comments = self.node, list[Node]()
        while node.parent and node.parent.type in _WRAPPERS:
            node = node.parent
        while (above := node.prev_sibling) and node.start_point[0] - above.end_point[0] <= 2:
            if "comment" in above.type:
                comments.insert(0, above)
            elif above.type not in ("attribute_item", "decorator"):
                break
            node = above
        return comments

    @property
    def descendants(self) -> list[Node]:
        return QueryCursor(_compile_query(self.grammar, "_ @node")).captures(self.node).get("node", [])

    @property
    def called_names(self) -> set[str]:
        callees = (node.child_by_field_name("function") for node in _find_nodes(self.node, self.grammar, _CALLS))
        return {name for callee in callees if (name := _last_identifier(callee))}


def functions(file: str, text: str) -> Iterator[SourceFunction]:
    """Yield the file's named functions, or nothing if there is no grammar for its language."""
    if grammar := grammar_of(file):
        tests = [range(test.start, test.end) for test in inline_tests(file, text)]
        for node in _find_nodes(parse(file, text), grammar, _FUNCTIONS):
            name, body = _function_name(node), node.child_by_field_name("body")
            if name and body and not any(node.start_byte in test for test in tests):
                yield SourceFunction(name, node, body, grammar)


def _find_nodes(root: Node, grammar: Language, kinds: tuple[str, ...]) -> list[Node]:
    """Return the nodes of these kinds under `root`, in the order of the text."""
    source = " ".join(f"({kind}) @node" for kind in kinds if grammar.id_for_node_kind(kind, True))
    found = QueryCursor(_compile_query(grammar, source)).captures(root).get("node", [])
    return sorted(found, key=lambda node: node.start_byte)


def _function_name(node: Node) -> str | None:
    """Return a function's own name, or that of the variable or key that it is assigned to."""
    if (own := node.child_by_field_name("name")) or not node.parent or node.parent.type not in _WRAPPERS:
        return _last_identifier(own)
    return _last_identifier(next(filter(None, map(node.parent.child_by_field_name, ("name", "left", "key"))), None))


def _last_identifier(node: Node | None) -> str | None:
    """Return the last identifier of an expression: `send` for `self.socket.send`."""
    found = node and re.match(r"[\w$]+", text_of(node)[:-200:-1])
    return found[0][::-1] if found else None
