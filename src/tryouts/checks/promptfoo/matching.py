"""The assertions that need neither a script nor a judge."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from math import inf
from typing import Any

from ...errors import Unavailable
from ...records import Attempt, Case
from ...util import javascript
from ..json import json_equal
from ..regex import TIMEOUT_S, Regex
from .assertion import Assertion

_LISTED = re.compile(r'[\s,]*+(?:"((?:\\["\\]|""|[^"])*+)"\s*(?:,|\Z)|([^,"][^,]*)|\Z)')
_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*+"|\S*://)|//""")
_MAX_OBJECTS = 200  # that are looked for in one reply
_FINISH_REASONS = {"function_call": "tool_calls"}


class Output:
    """What assertions are about: the reply's text, or any JSON value that stands for it."""

    def __init__(self, value: Any, case: Case, attempt: Attempt) -> None:
        self.value, self.case, self.attempt = value, case, attempt

    @cached_property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else javascript.stringify(self.value)


def _contains(assertion: Assertion, output: Output) -> bool:
    fold = str.lower if assertion.type.startswith("i") else str
    text = fold(output.text)
    return (any if assertion.type.endswith("any") else all)(fold(item) in text for item in _items(assertion))


def _items(assertion: Assertion) -> list[str]:
    value, is_one = assertion.value, "-" not in assertion.type
    if value in (None, "") or isinstance(value, dict | bool) or (is_one and isinstance(value, list)):
        raise ValueError(f"its value must be {'text' if is_one else 'a list'}")
    if is_one or isinstance(value, list):
        return [*map(javascript.as_string, [value] if is_one else value)]
    items, start, text = [], 0, str(value)
    while start < len(text):
        if not (found := _LISTED.match(text, start)):
            raise ValueError("its quotes are out of place")
        if found.lastindex:
            items.append(found[2].strip() if found[2] else re.sub(r'\\(["\\])|"(")', r"\1\2", found[1]))
        start = found.end()
    return items


def _equals(assertion: Assertion, output: Output) -> bool:
    if not isinstance(assertion.value, dict | list):
        return output.text == javascript.as_string(assertion.value)
    return any(json_equal(value, assertion.value) for value in _as_json(output.text))


def _regex(assertion: Assertion, output: Output) -> bool:
    return bool(_compile(assertion.value).search(javascript.code_units(output.text), timeout=TIMEOUT_S))


@lru_cache(4096)
def _compile(pattern: str) -> Any:
    import regex

    Regex(translated := javascript.python_pattern(pattern)).validate(Case(id="", messages=()))
    return regex.compile(translated)


def _json(assertion: Assertion, output: Output) -> bool:
    values = _as_json(output.text) if assertion.type == "is-json" else _objects_in(output.text)
    return any(not assertion.value or _fits(assertion.value, value) for value in values)


def _as_json(text: str) -> list[Any]:
    """Return a list of the one value that the text spells, or else an empty one."""
    try:
        return [javascript.parse(text)]
    except ValueError:
        return []


def _objects_in(text: str) -> Iterator[Any]:
    """Yield the objects in a text. As in promptfoo, one may lack quotes or its last braces, and an array is none."""
    from json import JSONDecoder

    from ...util.yaml_text import parse_yaml

    end = 0
    for _ in range(_MAX_OBJECTS):
        if (start := text.find("{", end)) < 0:
            return
        try:
            value, end = JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            depth, stop, end, value = 0, len(text), start + 1, None
            for brace in re.compile("[{}]").finditer(text, start):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    stop = brace.end()
                    break
            with suppress(ValueError):
                value, end = parse_yaml(_COMMENT.sub(lambda at: at[1] or "#", text[start:stop] + "}" * depth)), stop
        if value is not None:
            yield value


def _fits(schema: Any, value: Any) -> bool:
    from referencing.exceptions import Unresolvable

    validator = _validator(schema if isinstance(schema, str) else javascript.stringify(schema))
    try:
        return bool(validator.is_valid(value))
    except Unresolvable as error:  # not ValueError, which would count against the reply
        raise Unavailable(f"its JSON Schema has nothing at the $ref {error.ref}") from None


@lru_cache(4096)
def _validator(text: str) -> Any:
    import jsonschema
    import referencing

    from ...util.yaml_text import parse_yaml

    schema, kind = next(iter(_as_json(text)), None) or parse_yaml(text), jsonschema.Draft7Validator
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"its JSON Schema is not valid: {error.message}") from None
    if isinstance(schema, dict) and schema and schema.keys().isdisjoint(kind.VALIDATORS):
        raise ValueError("its value is no JSON Schema")
    if lacking := {*re.findall(r'"format":"([^"]*)"', javascript.stringify(schema))} - {*kind.FORMAT_CHECKER.checkers}:
        raise ValueError(f"tryouts cannot check the format {min(lacking)}")
    # An empty registry, so that a "$ref" never reaches for the network.
    return kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)


def _levenshtein(assertion: Assertion, output: Output) -> bool:
    from rapidfuzz.distance import Levenshtein

    limit = 5 if assertion.threshold is None else assertion.threshold
    return Levenshtein.distance(*map(javascript.code_units, (output.text, assertion.value))) <= limit


def _word_count(assertion: Assertion, output: Output) -> bool:
    count, wanted = len(re.findall(f"[^{javascript.SPACES}]+", output.text)), assertion.value
    if not isinstance(wanted, dict):
        return count == float(wanted)
    if wanted.keys().isdisjoint(("min", "max")):
        raise ValueError("its value needs a min or a max")
    return float(wanted.get("min", 0)) <= count <= float(wanted.get("max", inf))


def _latency(assertion: Assertion, output: Output) -> bool:
    if assertion.threshold is None:
        raise ValueError("it needs a threshold in milliseconds")
    if output.attempt.wall_s is None:
        raise Unavailable("the reply was not timed")
    return output.attempt.wall_s * 1000 <= assertion.threshold


def _finish_reason(assertion: Assertion, output: Output) -> bool:
    reason = next((call.finish_reason for call in reversed(output.attempt.calls)), None) or ""
    return bool(assertion.value.lower() == _FINISH_REASONS.get(reason, reason))


def _valid_tool_calls(assertion: Assertion, output: Output) -> bool:
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in output.case.tools}
    if not schemas:
        raise ValueError("it needs tools that all providers share")
    return bool(output.attempt.tool_calls) and all(
        call.name in schemas and any(_fits(schemas[call.name], value) for value in _as_json(call.arguments))
        for call in output.attempt.tool_calls
    )


MATCHERS: dict[str, Callable[[Assertion, Output], bool]] = {
    **{f"{case}contains{many}": _contains for case in ("", "i") for many in ("", "-all", "-any")},
    "equals": _equals,
    "starts-with": lambda assertion, output: output.text.startswith(assertion.value),
    "regex": _regex,
    "is-json": _json,
    "contains-json": _json,
    "levenshtein": _levenshtein,
    "word-count": _word_count,
    "latency": _latency,
    "finish-reason": _finish_reason,
    "is-valid-openai-tools-call": _valid_tool_calls,
}


def validate(assertion: Assertion, case: Case) -> None:
    """Raise ValueError if the assertion could never be decided, which trying it on one reply shows."""
    takes_text = assertion.type in ("starts-with", "regex", "levenshtein", "finish-reason")
    if takes_text and not (assertion.value and isinstance(assertion.value, str)):
        raise ValueError("its value must be text")
    try:
        MATCHERS[assertion.type](assertion, Output("{}", case, Attempt(wall_s=0)))
    except (TypeError, KeyError, TimeoutError):
        raise ValueError("its value is not of the right kind") from None
    except Unavailable as error:
        raise ValueError(str(error)) from None
