"""Find the JSON in a reply, and compare it by value or against a schema."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec import UNSET

from .. import records
from ..records import Attempt, Case, Check, Score
from .common import mark_ran_on, require_expected, shorten
from .extraction.answers import SECOND_THOUGHTS, takes_back
from .extraction.code import blocks
from .extraction.words import is_sentence

MAX_DEPTH = 100
_WRONG_SHAPE = "incorrect_json_schema"
_MAX_OPENINGS = 200
_MAX_NAMED = 10  # wrong fields in one reason
_OPENING = re.compile(r"""\{\s*(?:["}]|'?\w+'?:)|\[\s*[-\d"\[\]{tfn]""")
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|[{}\[\]]')


class JsonAnswer(Check, frozen=True):
    """The base of checks that grade the one JSON value in a reply. A subclass implements `score_value`."""

    failure: ClassVar[str] = "logic_error"

    strict: bool = False  # the reply must be JSON and nothing else, as it must if the case has a response schema

    def score(self, case: Case, attempt: Attempt) -> Score:
        score = self._read_and_score(case, attempt)
        return msgspec.structs.replace(score, failure=_WRONG_SHAPE) if score.status == "invalid_answer" else score

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade a cut-off reply if its JSON is complete and only the prose after it was cut."""
        text = attempt.answer
        rest = text[max(text.rfind("}"), text.rfind("]")) + 1 :]
        is_whole = text.startswith(("{", "[")) or (text.count("```") == 2 and "```" in rest)
        continues = re.search(r"[{\[]", rest) or SECOND_THOUGHTS.search(rest)
        if attempt.status == "cut_off" and is_whole and not continues:
            score = self.score(case, attempt)
            return Score(0.0, attempt.detail) if score.status else mark_ran_on(score)
        return Score(0.0, attempt.detail)

    def _read_and_score(self, case: Case, attempt: Attempt) -> Score:
        try:
            value = parse_json(attempt.answer)
        except ValueError as error:
            fault = f"the reply is not strict JSON: {error}"
            if self.strict or case.response_schema is not None:
                return Score.unanswered(fault)
        else:
            return self.score_value(case, value)
        found = embedded_json(attempt.answer)
        if len(found) > 1 and takes_back(attempt.answer):
            found = embedded_json(SECOND_THOUGHTS.split(attempt.answer)[-1])
        if len(found) > 1:
            found = [value for value in found if not _is_a_form(value, case.prompt)]
        if len(found) != 1 and (fenced := _fenced_json(attempt.answer)) and not any(map(_has_object, found[1:])):
            found = fenced
        if len(found) != 1:
            return Score.unanswered("the reply holds different JSON values" if found else fault)
        score = self.score_value(case, found[0])
        return msgspec.structs.replace(score, marks=(*score.marks, "format_fault"))

    def score_value(self, case: Case, value: Any) -> Score:
        raise NotImplementedError


class Json(JsonAnswer, frozen=True):
    """The reply's JSON equals `expected`, whatever the order of keys. With `partial`, each field earns a share."""

    quick: ClassVar[bool] = True

    partial: bool = False

    def validate(self, case: Case) -> None:
        _expected_json(case)

    def score_value(self, case: Case, value: Any) -> Score:
        expected = _expected_json(case)
        failure = None if _same_shape(value, expected) else _WRONG_SHAPE
        if not (isinstance(expected, dict) and isinstance(value, dict) and expected):
            if json_equal(value, expected):
                return Score(1.0)
            return Score(0.0, f"{_shown(value)} is not the expected value", failure=failure)
        fields = list(_paired_fields(value, expected))
        wrong = [field for field in fields if not json_equal(field.given, field.expected)]
        if not wrong:
            return Score(1.0, parts={field.name: 1.0 for field in fields})
        reason = "; ".join(map(str, wrong[:_MAX_NAMED])) + ("; and more" if wrong[_MAX_NAMED:] else "")
        reworded = [field for field in wrong if field.may_be_reworded]
        if reworded and (self.partial or len(reworded) == len(wrong)):
            return Score.unsure(f"only a reader can tell whether it says the same: {reason}")
        missed = {field.name for field in wrong}
        parts = {field.name: float(field.name not in missed) for field in fields if field.expected is not UNSET}
        parts = {name: value for name, value in parts.items() if name not in {field.name for field in reworded}}
        return Score(1 - len(wrong) / len(fields) if self.partial else 0.0, reason, parts, failure=failure)


class _Field(NamedTuple):
    """One field's value in the reply and in the expected object. It is UNSET in the one that lacks it."""

    name: str
    given: Any
    expected: Any

    @property
    def may_be_reworded(self) -> bool:
        return isinstance(self.given, str) and isinstance(self.expected, str) and is_sentence(self.expected)

    def __str__(self) -> str:
        if self.given is UNSET or self.expected is UNSET:
            return f"{self.name:.80} is {'missing' if self.given is UNSET else 'not expected'}"
        return f"{self.name:.80} is {_shown(self.given)}, not {_shown(self.expected)}"


def _paired_fields(given: records.Json, expected: records.Json, path: str = "") -> Iterator[_Field]:
    """Yield the fields of both objects, those of nested objects as `address.city`. A list is one field."""
    for key in expected | given:
        ours, theirs = given.get(key, UNSET), expected.get(key, UNSET)
        if isinstance(theirs, dict) and theirs and (isinstance(ours, dict) or ours is UNSET):
            yield from _paired_fields(ours or {}, theirs, f"{path}{key}.")
        else:
            yield _Field(f"{path}{key}", ours, theirs)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:80]}…"


class JsonSchema(JsonAnswer, frozen=True):
    """The reply's JSON is valid under `schema`: by default `expected`, or else the case's response schema."""

    expected_is_reply: ClassVar[bool] = False

    schema: records.Json | None = None

    def validate(self, case: Case) -> None:
        import jsonschema

        if not isinstance(schema := self._schema(case), dict):
            raise ValueError('a JSON Schema is an object, such as {"type": "array"}')
        if schema.keys().isdisjoint((validator := self._validator(case)).VALIDATORS):
            raise ValueError("any reply would fit that JSON Schema; to compare with a value, use the check json")
        try:
            validator.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ValueError(f"the JSON Schema is not valid: {error.message}") from None

    def score_value(self, case: Case, value: Any) -> Score:
        if (error := next(self._validator(case).iter_errors(value), None)) is None:
            return Score(1.0)
        return Score(0.0, f"{error.json_path}: {error.message[:200]}", failure=_WRONG_SHAPE)

    def _schema(self, case: Case) -> Any:
        return self.schema or (not case.expected and case.response_schema) or _expected_json(case)

    def _validator(self, case: Case) -> Any:
        import jsonschema
        import referencing

        schema = self._schema(case)
        # An empty registry, so that a "$ref" never reaches for the network.
        return jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())


def _expected_json(case: Case) -> Any:
    expected = require_expected(case)
    try:
        return parse_json(expected)
    except ValueError as error:
        raise ValueError(f"the expected value is not JSON: {error}") from None


def parse_json(text: str) -> Any:
    """Parse strict JSON. Raise ValueError for NaN, a repeated key or very deep nesting."""
    try:
        value = msgspec.json.decode(text)  # msgspec is stricter, but only the standard library sees a repeated key
        json.loads(text, object_pairs_hook=reject_duplicate_keys)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list))
        if not (level := [child for children in nested for child in children]):
            return value
    raise ValueError("it is nested too deeply")


def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> records.Json:
    """Return the pairs as a dict. Raise ValueError for a repeated key, since parsers differ on which value wins."""
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {shorten(Counter(key for key, _ in pairs).most_common(1)[0][0])} is given twice")
    return value


def _fenced_json(text: str) -> list[Any]:
    """Return a list of the JSON value in the text's only fenced block, or an empty list."""
    with suppress(ValueError):
        [block] = blocks(text)
        return [parse_json(block.code)]
    return []


def _is_a_form(value: Any, prompt: str) -> bool:
    """Return whether an object only shows a shape: it has a blank to fill in, or it is quoted from the prompt."""
    return bool(re.search(r'"(?:\.\.\.|…|<[^"]*>|string)"', _shown(value))) or value in embedded_json(prompt[-3000:])


def _has_object(value: Any) -> bool:
    return bool(value) and (isinstance(value, dict) or any(isinstance(item, dict) for item in value))


def embedded_json(text: str) -> list[Any]:
    """Return up to two distinct outermost JSON values in prose. Objects win over arrays, which may be citations."""
    found: list[Any] = []
    position = 0
    for _ in range(_MAX_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            break
        position = _closing_bracket(text, opening.start())
        with suppress(ValueError):
            value = parse_json(text[opening.start() : position])
            if not any(json_equal(value, other) for other in found):
                found.append(value)
    return (list(filter(_has_object, found)) or found)[:2]


def _closing_bracket(text: str, start: int) -> int:
    """Return the position after the bracket that closes the one at `start`, or the end of the text if none does."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            return token.end()
        if depth > MAX_DEPTH:
            break
    return len(text)


def _same_shape(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same_shape(value, b[key]) for key, value in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return not b or all(any(_same_shape(item, model) for model in b) for item in a)
    return type(a) is type(b) or {type(a), type(b)} == {int, float}


def json_equal(a: Any, b: Any) -> bool:
    """Return whether two JSON values are equal. Unlike in Python, true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(json_equal(value, b[key]) for key, value in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(json_equal, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)
