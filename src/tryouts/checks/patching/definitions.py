"""Put the functions and classes that a reply gives on their own into the Python file that they come from."""

import ast
import io
import textwrap
import warnings
from collections.abc import Sequence

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def with_definitions(original: str, block: str) -> str | None:
    """Return the file with the block's definitions in place of its own, or None if the block is meant as a whole file.

    It is not a whole file if it holds only definitions and imports, and lacks at least half of the file's definitions.
    Its imports and new helpers go before the first definition that it changes.
    """
    old, new = _parse(original), _parse(block := textwrap.dedent(block))
    if not (old and new) or not all(isinstance(node, Definition | ast.Import | ast.ImportFrom) for node in new):
        return None
    top = [node for node in old if isinstance(node, Definition)]
    methods = [node for owner in top if isinstance(owner, ast.ClassDef) for node in owner.body]
    pairs, added = [], []
    for node in new:
        if len(namesakes := _namesakes(node, top) or _namesakes(node, methods)) > 1:
            return None
        if namesakes:
            pairs.append((namesakes[0], node))
        elif ast.dump(node) not in map(ast.dump, old):
            added.append(node)
    if not pairs or 2 * sum(own in top for own, _ in pairs) > len(top):
        return None
    lines, block_lines = (io.StringIO(text, newline="").readlines() for text in (original, f"{block}\n"))
    first = min(_span(own).start for own, _ in pairs)
    insert_at = max(_span(node).start for node in top if _span(node).start <= first)
    for own, node in sorted(pairs, key=lambda pair: -pair[0].lineno):
        indent = lines[own.lineno - 1][: own.col_offset]
        lines[_span(own)] = [textwrap.indent("".join(block_lines[_span(node)]), indent)]
    lines[insert_at:insert_at] = ["".join(block_lines[_span(node)]) for node in added]
    # A block that only repeats definitions is a whole file from which the others were deleted.
    return text if (text := "".join(lines)).split() != original.split() else None


def _parse(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _namesakes(node: ast.stmt, others: Sequence[ast.stmt]) -> list[Definition]:
    if not isinstance(node, Definition):
        return []
    return [other for other in others if isinstance(other, Definition) and other.name == node.name]


def _span(node: ast.stmt) -> slice:
    """Return the lines of a statement, with its decorators."""
    first = node.decorator_list[0] if isinstance(node, Definition) and node.decorator_list else node
    return slice(first.lineno - 1, node.end_lineno)
