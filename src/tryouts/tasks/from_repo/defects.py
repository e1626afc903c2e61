"""One small slip at a time, put into the source as it is today."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from tree_sitter import Node

from ...records import digest
from ...syntax import grammar_of
from ..excerpts import around_changes
from .functions import descendants, functions, text_of
from .project import Draft, Project

_PROMPT = "A defect has crept into the source of this repository."
_PAIRS = (("==", "!="), ("===", "!=="), ("<", "<="), (">", ">="), ("+", "-"), ("and", "or"), ("&&", "||"), ("+=", "-="))
_OPERATORS = {"*": "+", "is": "is not", "is not": "is", "in": "not in", "not in": "in"} | {
    one: other for pair in _PAIRS for one, other in (pair, pair[::-1])
}
_CONSTANTS = {"True": "False", "False": "True", "true": "false", "false": "true", "0": "1", "1": "0", "2": "1"}
_LITERALS = {"true", "false", "integer", "number", "int_literal", "integer_literal"}
_OPERATIONS = re.compile(r"(binary|boolean|comparison)_(operator|expression)|(augmented|compound)_assignment\w*")
_PLAIN_LINE = re.compile(rb"""(?m)^(?![ \t]*(?:#|/|\*|--))[^"'\n]*$""")
_SPACED_OPERATOR = re.compile(rb"(?<= )(?:[=!]==?|[<>]=?|[+-]=?|&&|\|\|)(?= )")


class _Slip(NamedTuple):
    file: str
    function: str
    start: int  # in bytes
    end: int
    text: str


def defect_drafts(project: Project, seed: int) -> Iterator[Draft]:
    """Every function has its turn before any has a second."""
    by_function = defaultdict(list)
    slips = {slip[:1] + slip[2:]: slip for name, text in project.sources.items() for slip in _slips(name, text)}
    for slip in sorted(slips.values(), key=lambda slip: digest(seed, slip)):
        by_function[slip.file, slip.function].append(slip)
    tree = project.exported(project.head)
    for turn in zip_longest(*by_function.values()):
        for slip in filter(None, turn):
            data = (sound := project.sources[slip.file]).encode()
            broken = (data[: slip.start] + slip.text.encode() + data[slip.end :]).decode()
            tests = project.related_tests(slip.file, slip.function)
            yield Draft(
                id=f"defect-{digest(slip.file, broken)[:10]}",
                kind="defect",
                prompt=_PROMPT,
                tree=tree,
                files=project.metadata | {slip.file: broken},
                shown=tuple(around_changes(slip.file, broken, sound)),
                check=project.check_for(tests),
                fewer=tuple(test for name in tests for test in _naming(project, name, slip.function)),
                fix={slip.file: sound},
                group=f"{slip.file}:{slip.function}" if slip.function else None,
            )


def _naming(project: Project, file: str, function: str) -> list[str]:
    text = project.tests[file]
    lines = [range(at, at) for at, line in enumerate(text.split("\n")) if function in line]
    return project.tests_at(file, text, lines)


def _slips(file: str, text: str) -> Iterator[_Slip]:
    for function in functions(file, text):
        for node in descendants(function.node):
            if (wrong := _wrong(node)) is not None:
                yield _Slip(file, function.name, node.start_byte, node.end_byte, wrong)
    if not grammar_of(file):
        for line in _PLAIN_LINE.finditer(data := text.encode()):
            for found in _SPACED_OPERATOR.finditer(data, *line.span()):
                yield _Slip(file, "", *found.span(), _OPERATORS[found[0].decode()])


def _wrong(node: Node) -> str | None:
    if node.type in _LITERALS:
        return _CONSTANTS.get(text_of(node))
    if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
        return text_of(node.children[-1])
    if not node.is_named and node.parent and _OPERATIONS.fullmatch(node.parent.type):
        return _OPERATORS.get(node.type)
    return None
