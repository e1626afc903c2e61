import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

from ...checks.json import parse_json
from ...records import Attempt, Case, Check, Example, Json, Message, Score, ToolCall
from ...tasks.datasets import DataSet, offline_folder
from .arguments import Accepted, fault, right_arguments

REPO = "gorilla-llm/Berkeley-Function-Calling-Leaderboard"
CATEGORIES = ("simple", "multiple", "parallel", "parallel_multiple", "irrelevance")

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class _Request(msgspec.Struct):
    id: str
    question: list[tuple[Message, ...]]  # one turn
    function: list[Json]


class _Key(msgspec.Struct):
    id: str
    ground_truth: list[dict[str, Accepted]]


class _Wanted(msgspec.Struct, frozen=True):
    """A call that the reply must make."""

    name: str
    parameters: Json
    accepted: Accepted

    def example(self) -> ToolCall:
        # Two keys list an optional argument that their tool does not have.
        known = {name: values for name, values in self.accepted.items() if name in self.parameters["properties"]}
        return ToolCall(self.name, json.dumps(right_arguments(known), ensure_ascii=False))


class Bfcl(Check, frozen=True):
    """The reply makes exactly the wanted calls, in any order; none where no tool fits the request."""

    quick: ClassVar[bool] = True
    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    def score(self, case: Case, attempt: Attempt) -> Score:
        called, wanted = [_tool_name(call.name) for call in attempt.tool_calls], [each.name for each in case.data]
        if Counter(called) != Counter(wanted):
            reason = f"it calls {', '.join(called) or 'no tool':.200}, not {', '.join(wanted) or 'none'}"
            offered = {tool["function"]["name"] for tool in case.tools}
            failure = None if offered.issuperset(called) else "hallucinated_api"
            return Score(0.0, reason, {"tool_choice": 0.0}, None if called else "invalid_answer", (), failure)
        if not wanted:
            return Score(1.0, parts={"tool_choice": 1.0})
        try:
            calls = [(_tool_name(call.name), _arguments(call)) for call in attempt.tool_calls]
        except ValueError as error:
            reason = f"the arguments are not a JSON object: {error}"
            return Score(
                0.0, reason, {"tool_choice": 1.0, "arguments": 0.0}, "invalid_answer", (), "incorrect_json_schema"
            )
        reason = _unmatched(calls, case.data)
        return Score(float(not reason), reason, {"tool_choice": 1.0, "arguments": float(not reason)})


def _arguments(call: ToolCall) -> Json:
    return msgspec.convert(parse_json(call.arguments or "{}"), Json)


def _unmatched(calls: list[tuple[str, Json]], wanted: list[_Wanted]) -> str:
    """As in BFCL, each wanted call takes the first call that fits it."""
    for each in wanted:
        faults = {
            i: fault(given, each.parameters, each.accepted)
            for i, (name, given) in enumerate(calls)
            if name == each.name
        }
        if not (fitting := [index for index, found in faults.items() if not found]):
            return f"{each.name}: {next(iter(faults.values()))}"
        del calls[fitting[0]]
    return ""


def _tool_name(name: str) -> str:
    return name.replace(".", "_")  # the OpenAI API allows no dot


def _json_schema(schema: Json) -> Json:
    """BFCL writes its types in Python's words."""
    kind = schema.get("type", "any")
    converted = schema | {"type": _JSON_TYPES.get(kind, kind)}
    if "properties" in schema:
        converted["properties"] = {name: _json_schema(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _json_schema(schema["items"])
    return converted


def _tool(function: Json) -> Json:
    fields = {"name": _tool_name(function["name"]), "parameters": _json_schema(function["parameters"])}
    return {"type": "function", "function": function | fields}


def _case(row: _Request, calls: list[dict[str, Accepted]], category: str, origin: str) -> Case:
    parameters: dict[str, Any] = {function["name"]: function["parameters"] for function in reversed(row.function)}
    if len(parameters) == 1:  # there is no choice of tool, and one key in v3 misspells it
        calls = [dict(zip(parameters, call.values(), strict=True)) for call in calls]
    wanted = [
        _Wanted(_tool_name(name), parameters[name], accepted) for call in calls for name, accepted in call.items()
    ]
    right = tuple(each.example() for each in wanted)
    return Case(
        id=row.id,
        messages=row.question[0],
        tools=tuple(map(_tool, row.function)),
        check=Bfcl(),
        expected="; ".join(f"{call.name} {call.arguments}" for call in right) or "no call",
        data=wanted,
        reference=Attempt(tool_calls=right),
        tags=(category,),
        origin=origin,
    )


def cases() -> Iterator[Case]:
    version = "v4" if (folder := offline_folder()) and (folder / "bfcl/v4").is_dir() else "v3"  # the Hub has no v4
    renamed = {"simple": "simple_python"} if version == "v4" else {}
    files = {category: f"BFCL_{version}_{renamed.get(category, category)}.json" for category in CATEGORIES}
    keys = {category: f"possible_answer/{file}" for category, file in files.items() if category != "irrelevance"}
    local = {file: f"bfcl/{version}/{file}" for file in (*files.values(), *keys.values())}
    copy = DataSet(REPO, {name: file for file, name in local.items()}).open()
    answers = {key.id: key.ground_truth for file in keys.values() for key in copy.rows(_Key, local[file])}
    for category, file in files.items():
        for row in copy.rows(_Request, local[file]):
            yield _case(row, answers[row.id] if category in keys else [], category, copy.origin)


def examples(case: Case) -> Iterator[Example]:
    every_tool = tuple(ToolCall(tool["function"]["name"], "{}") for tool in case.tools)
    yield Example("every tool, twice", Attempt(tool_calls=every_tool * 2))
