"""Draft cases by mutating one operator or constant in the source of the last commit."""

import re
from collections import deque
from collections.abc import Iterator

from tree_sitter import Node

from ...records import digest
from ...util.syntax import Edit, edited, grammar_of, text_of
from .functions import functions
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


def defect_drafts(project: Project, seed: int) -> Iterator[Draft | None]:
    """Yield drafts with one mutation each, taking the functions in turn. Yields None for a step that finds none."""
    places = list[tuple[str, str]]()
    for file, text in project.sources.items():
        names = {function.name for function in functions(file, text)} if grammar_of(file) else {""}
        places += ((file, name) for name in names)
        yield None
    places.sort(key=lambda place: digest(seed, place))
    waiting = deque((place, _mutations(project.sources[place[0]], *place, seed)) for place in places)
    seen = set[tuple[str, Edit]]()
    while waiting:
        (file, function), mutations = turn = waiting.popleft()
        if not (mutation := next((new for new in mutations if (file, new) not in seen), None)):  # functions may nest
            yield None
            continue
        waiting.append(turn)
        seen.add((file, mutation))
        broken = edited(project.sources[file], [mutation])
        yield project.draft("defect", _PROMPT, file, function, broken)


def _mutations(text: str, file: str, function: str, seed: int) -> Iterator[Edit]:
    """Yield the function's mutations in a seeded order. The file is parsed only when the first is asked for."""
    found = _function_mutations(text, file, function) if function else _line_mutations(text)
    yield from sorted(found, key=lambda mutation: digest(seed, mutation))


def _function_mutations(text: str, file: str, function: str) -> Iterator[Edit]:
    for node in (node for own in functions(file, text) if own.name == function for node in own.descendants):
        if (wrong := _mutated_text(node)) is not None:
            yield Edit(node.start_byte, node.end_byte, wrong)


def _line_mutations(text: str) -> Iterator[Edit]:
    """Yield operator swaps in lines without comments or strings, for a language that has no grammar."""
    for line in _PLAIN_LINE.finditer(data := text.encode()):
        for found in _SPACED_OPERATOR.finditer(data, *line.span()):
            yield Edit(*found.span(), _OPERATORS[found[0].decode()])


def _mutated_text(node: Node) -> str | None:
    """Return wrong code to put in place of a constant, a negation or an operator. None for any other node."""
    if node.type in _LITERALS:
        return _CONSTANTS.get(text_of(node))
    if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
        return text_of(node.children[-1])
    if not node.is_named and node.parent and _OPERATIONS.fullmatch(node.parent.type):
        return _OPERATORS.get(node.type)
    return None
