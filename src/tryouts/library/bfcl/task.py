import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from tryouts import Attempt, Case, Check, DataSet, Example, Message, Score, ToolCall
from tryouts.kit.answers import parse_json

from .arguments import Accepted, argument_fault, right_arguments

REPO = "gorilla-llm/Berkeley-Function-Calling-Leaderboard"
CATEGORIES = ("simple", "multiple", "parallel", "parallel_multiple", "irrelevance")

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class _BfclRow(msgspec.Struct):
    id: str
    question: list[tuple[Message, ...]]  # one turn
    function: list[dict[str, Any]]


class _AnswerKey(msgspec.Struct):
    id: str
    ground_truth: list[dict[str, Accepted]]


class _WantedCall(msgspec.Struct, frozen=True):
    name: str
    parameters: dict[str, Any]
    accepted: Accepted

    def correct_call(self) -> ToolCall:
        # Two answer keys list an optional argument that their tool does not have.
        known = {name: values for name, values in self.accepted.items() if name in self.parameters["properties"]}
        return ToolCall(self.name, json.dumps(right_arguments(known), ensure_ascii=False))


class Bfcl(Check, frozen=True):
    """Passes if the reply makes exactly the wanted calls, in any order, or no call where no tool fits."""

    quick: ClassVar[bool] = True
    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    def score(self, case: Case, attempt: Attempt) -> Score:
        called, wanted = [_api_tool_name(call.name) for call in attempt.tool_calls], [call.name for call in case.data]
        if Counter(called) != Counter(wanted):
            reason = f"it calls {', '.join(called) or 'no tool':.200}, not {', '.join(wanted) or 'none'}"
            offered = {tool["function"]["name"] for tool in case.tools}
            failure = None if offered.issuperset(called) else "hallucinated_api"
            return Score(0.0, reason, {"tool_choice": 0.0}, None if called else "invalid_answer", (), failure)
        if not wanted:
            return Score(1.0, parts={"tool_choice": 1.0})
        try:
            calls = [(_api_tool_name(call.name), _parse_arguments(call)) for call in attempt.tool_calls]
        except ValueError as error:
            reason = f"the arguments are not a JSON object: {error}"
            parts = {"tool_choice": 1.0, "arguments": 0.0}
            return Score(0.0, reason, parts, "invalid_answer", failure="incorrect_json_schema")
        reason = _first_mismatch(calls, case.data)
        return Score(float(not reason), reason, {"tool_choice": 1.0, "arguments": float(not reason)})


def _parse_arguments(call: ToolCall) -> dict[str, Any]:
    return msgspec.convert(parse_json(call.arguments or "{}"), dict[str, Any])


def _first_mismatch(calls: list[tuple[str, dict[str, Any]]], wanted: list[_WantedCall]) -> str:
    """Pair each wanted call with the first call that fits it, as BFCL does, and describe the first left over."""
    for target in wanted:
        named = {index: given for index, (name, given) in enumerate(calls) if name == target.name}
        faults = {index: argument_fault(given, target.parameters, target.accepted) for index, given in named.items()}
        if not (fitting := [index for index, found in faults.items() if not found]):
            return f"{target.name}: {next(iter(faults.values()))}"
        del calls[fitting[0]]
    return ""


def _api_tool_name(name: str) -> str:
    return name.replace(".", "_")  # the OpenAI API allows no dot


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Convert a BFCL schema, which uses Python's type names, to JSON Schema."""
    kind = schema.get("type", "any")
    converted = schema | {"type": _JSON_TYPES.get(kind, kind)}
    if "properties" in schema:
        converted["properties"] = {name: _json_schema(field) for name, field in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _json_schema(schema["items"])
    return converted


def _to_openai_tool(function: dict[str, Any]) -> dict[str, Any]:
    fields = {"name": _api_tool_name(function["name"]), "parameters": _json_schema(function["parameters"])}
    return {"type": "function", "function": function | fields}


def _make_case(row: _BfclRow, calls: list[dict[str, Accepted]], category: str, origin: str) -> Case:
    parameters: dict[str, Any] = {function["name"]: function["parameters"] for function in reversed(row.function)}
    if len(parameters) == 1:  # there is no choice of tool, and one answer key in v3 misspells it
        calls = [dict(zip(parameters, call.values(), strict=True)) for call in calls]
    wanted = [
        _WantedCall(_api_tool_name(name), parameters[name], accepted)
        for call in calls
        for name, accepted in call.items()
    ]
    right = tuple(call.correct_call() for call in wanted)
    return Case(
        id=row.id,
        messages=row.question[0],
        tools=tuple(map(_to_openai_tool, row.function)),
        check=Bfcl(),
        expected="; ".join(f"{call.name} {call.arguments}" for call in right) or "no call",
        data=wanted,
        reference=Attempt(tool_calls=right),
        tags=(category,),
        origin=origin,
    )


def cases() -> Iterator[Case]:
    offline = os.path.expanduser(os.environ.get("TRYOUTS_DATA", ""))  # noqa: PTH111 (pathlib's raises for ~nobody)
    version = "v4" if offline and Path(offline, "bfcl/v4").is_dir() else "v3"  # the Hub has no v4
    renamed = {"simple": "simple_python"} if version == "v4" else {}
    files = {category: f"BFCL_{version}_{renamed.get(category, category)}.json" for category in CATEGORIES}
    keys = {category: f"possible_answer/{file}" for category, file in files.items() if category != "irrelevance"}
    local = {file: f"bfcl/{version}/{file}" for file in (*files.values(), *keys.values())}
    copy = DataSet(REPO, {name: file for file, name in local.items()}).open()
    answers = {key.id: key.ground_truth for file in keys.values() for key in copy.rows(_AnswerKey, local[file])}
    for category, file in files.items():
        for row in copy.rows(_BfclRow, local[file]):
            yield _make_case(row, answers[row.id] if category in keys else [], category, copy.origin)


def examples(case: Case) -> Iterator[Example]:
    every_tool = tuple(ToolCall(tool["function"]["name"], "{}") for tool in case.tools)
    yield Example("every tool, twice", Attempt(tool_calls=every_tool * 2))
