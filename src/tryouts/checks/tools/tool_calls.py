"""Compare a reply's tool calls with the reference's."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from ...records import Attempt, Case, Check, Json, Score, ToolCall
from ...util.text import as_text
from ..common import shorten
from ..json import json_equal, parse_json
from .free_text import compare_texts, is_free_text

_MAX_PAIRED = 64  # each logged call is matched with the closest of at most this many calls of its tool


class ToolCalls(Check, frozen=True):
    """The reply calls the reference's tools, in any order, with equal arguments. Free text may be reworded."""

    quick: ClassVar[bool] = True
    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    def validate(self, case: Case) -> None:
        if not case.expects_calls:
            raise ValueError("the check tool-calls needs a reference that calls a tool, as a log gives it")

    def score(self, case: Case, attempt: Attempt) -> Score:
        assert case.reference is not None
        wanted, made = case.reference.tool_calls, list(attempt.tool_calls)
        if Counter(call.name for call in wanted) != Counter(call.name for call in made):
            return Score(0.0, f"it called {names_of(made)}, where the log called {names_of(wanted)}")
        schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in case.tools}
        scores = []
        for call in wanted:
            namesakes = [other for other in made if other.name == call.name][:_MAX_PAIRED]
            pairs = [(_compare_calls(call, other, schemas.get(call.name)), other) for other in namesakes]
            score, closest = max(pairs, key=lambda pair: (_worth(pair[0]), pair[1].arguments == call.arguments))
            made.remove(closest)
            scores.append(score)
        return min(scores, key=_worth)


def names_of(calls: Sequence[ToolCall]) -> str:
    return shorten(", ".join(call.name for call in calls), 200)[1:-1] if calls else "no tool"


def _worth(score: Score) -> float:
    """Order scores from worst to best, with an unsure one between wrong and right."""
    return 0.5 if score.value is None else score.value


def _compare_calls(wanted: ToolCall, made: ToolCall, schema: Any) -> Score:
    if wanted.arguments == made.arguments:
        return Score(1.0)
    try:
        given = parse_json(made.arguments or "{}")
    except ValueError as error:
        return Score(0.0, f"the arguments of {made.name} are not JSON: {error}", failure="incorrect_json_schema")
    try:
        expected = parse_json(wanted.arguments)
    except ValueError:
        return Score.unsure(f"the logged arguments of {made.name} are not JSON")
    schema = _as_object(schema)
    return min(_differences(expected, given, schema, made.name, schema), key=_worth, default=Score(1.0))


def _differences(expected: Any, given: Any, schema: Json, path: str, root: Json) -> Iterator[Score]:
    """Yield a score for each value that differs. A value that is left out equals null, or its default."""
    schema = _resolved(schema, root)
    if isinstance(expected, dict) and isinstance(given, dict):
        for key in expected | given:
            own = _as_object(_as_object(schema.get("properties")).get(key))
            ours, theirs = (own.get("default") if side.get(key) is None else side[key] for side in (expected, given))
            yield from _differences(ours, theirs, own, f"{path}.{key}", root)
    elif isinstance(expected, list) and isinstance(given, list) and len(expected) == len(given):
        for index, pair in enumerate(zip(expected, given, strict=True)):
            yield from _differences(pair[0], pair[1], _as_object(schema.get("items")), f"{path}[{index}]", root)
    elif not json_equal(expected, given):
        is_text = isinstance(expected, str) and isinstance(given, str)
        is_fixed = schema.keys() & {"enum", "const", "format", "pattern"}
        if is_text and not is_fixed and is_free_text(path.rpartition(".")[2], expected):
            agrees, why = compare_texts(expected, given, set(_enum_values(root)))
            if not agrees:
                yield Score.unsure(f"{path} {why}") if agrees is None else Score(0.0, f"{path} {why}")
        elif not (is_text and not is_fixed and _is_same_sum(expected, given)):
            yield Score(0.0, f"{path} is {_shown(given)}, where the log has {_shown(expected)}")


def _resolved(schema: Json, root: Json) -> Json:
    """Return a schema with what its `$ref` and its `anyOf` stand for, as Pydantic writes enums and options."""
    for part in (schema, *_objects(schema.get("anyOf")), *_objects(schema.get("allOf"))):
        definitions = _as_object(root.get("$defs") or root.get("definitions"))
        schema = _as_object(definitions.get(str(part.get("$ref")).rpartition("/")[2])) | part | schema
    return schema


def _enum_values(schema: Any) -> Iterator[str]:
    for key, value in _as_object(schema).items():
        if key == "enum" and isinstance(value, list):
            yield from (each for each in value if isinstance(each, str))
        for part in _objects(value if isinstance(value, list) else [value]):
            yield from _enum_values(part)


def _is_same_sum(expected: str, given: str) -> bool:
    """Return whether two texts differ only in the spaces around their operators, as in 2 + 3."""
    ours, theirs = (re.sub(r"\s*([-+*/^(),])\s*", r"\1", text.strip()) for text in (expected, given))
    return ours == theirs


def _as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Json]:
    return list(map(_as_object, value)) if isinstance(value, list) else []


def _shown(value: object) -> str:
    return "missing" if value is None else shorten(value) if isinstance(value, str) else shorten(as_text(value))[1:-1]
