"""One small slip at a time, put into the source as it is today."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from tree_sitter import Node

from ...records import digest
from ...util.syntax import grammar_of
from ..excerpts import around_changes
from .functions import descendants, functions, text_of
from .project import Draft, Project

T = TypeVar("T")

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
    start: int  # in bytes
    end: int
    text: str


def defect_drafts(project: Project, seed: int) -> Iterator[Draft | None]:
    """Every function has its turn before any has a second."""
    places = list[tuple[str, str]]()
    for file, text in project.sources.items():
        names = {each.name for each in functions(file, text)} if grammar_of(file) else {""}
        places += ((file, name) for name in names)
        yield None
    waiting = deque((place, _slips(project.sources[place[0]], *place, seed)) for place in _shuffled(places, seed))
    tree, seen = project.exported(project.head), set[tuple[str, _Slip]]()
    while waiting:
        (file, function), slips = turn = waiting.popleft()
        if not (slip := next((each for each in slips if (file, each) not in seen), None)):  # functions may nest
            yield None
            continue
        waiting.append(turn)
        seen.add((file, slip))
        data = (sound := project.sources[file]).encode()
        broken = (data[: slip.start] + slip.text.encode() + data[slip.end :]).decode()
        tests = project.related_tests(file, function)
        yield Draft(
            id=f"defect-{digest(file, broken)[:10]}",
            kind="defect",
            prompt=_PROMPT,
            tree=tree,
            files=project.metadata | {file: broken},
            shown=tuple(around_changes(file, broken, sound)),
            check=project.check_for(tests),
            fewer=tuple(test for name in tests for test in _naming(project, name, function)),
            fix={file: sound},
            group=f"{file}:{function}" if function else None,
        )


def _shuffled(things: Iterable[T], seed: int) -> list[T]:
    return sorted(things, key=lambda thing: digest(seed, thing))


def _naming(project: Project, file: str, function: str) -> list[str]:
    text = project.tests[file]
    lines = [range(at, at) for at, line in enumerate(text.split("\n")) if function in line]
    return project.tests_at(file, text, lines)


def _slips(text: str, file: str, function: str, seed: int) -> Iterator[_Slip]:
    """The file is parsed only when its function's turn comes."""
    yield from _shuffled(_in_function(text, file, function) if function else _in_plain_lines(text), seed)


def _in_function(text: str, file: str, function: str) -> Iterator[_Slip]:
    for node in (node for each in functions(file, text) if each.name == function for node in descendants(each.node)):
        if (wrong := _wrong(node)) is not None:
            yield _Slip(node.start_byte, node.end_byte, wrong)


def _in_plain_lines(text: str) -> Iterator[_Slip]:
    for line in _PLAIN_LINE.finditer(data := text.encode()):
        for found in _SPACED_OPERATOR.finditer(data, *line.span()):
            yield _Slip(*found.span(), _OPERATORS[found[0].decode()])


def _wrong(node: Node) -> str | None:
    if node.type in _LITERALS:
        return _CONSTANTS.get(text_of(node))
    if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
        return text_of(node.children[-1])
    if not node.is_named and node.parent and _OPERATIONS.fullmatch(node.parent.type):
        return _OPERATORS.get(node.type)
    return None
