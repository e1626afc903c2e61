import json
from collections.abc import Iterator
from random import Random
from typing import Any

from tryouts import Attempt, Case, Example, Json, JsonAnswer, JsonSchema, Message, Score
from tryouts.kit.generators import object_schema

from .shapes import SHAPES, JsonShape

RULES = (
    "Reply with the JSON object alone: no code fence and no other text. Keep lists in the order of the request, "
    "and leave out optional fields that it does not mention."
)
RECORD = "Write the request as a JSON object that fits this JSON Schema.\n\n{schema}\n\n{rules}\n\nRequest: {request}"
TOOL = (
    'Call the one tool that does what is requested, as a JSON object with the keys "tool" (its name) and '
    '"arguments" (an object that fits its parameters).\n\n{tools}\n\n{rules}\n\nRequest: {request}'
)
TOOLS_OFFERED = 3


class ToolJson(JsonAnswer, frozen=True):
    """Passes if the whole reply is JSON that fits the schema and holds the request's values."""

    strict: bool = True

    def score_value(self, case: Case, value: Any) -> Score:
        fits, right = JsonSchema(schema=case.data).score_value(case, value), Json().score_value(case, value)
        parts = {"valid_json": 1.0, "fits_schema": fits.value or 0.0}
        return Score(right.value, fits.reason or right.reason, parts, failure=fits.failure)


def cases(seed: int, count: int) -> Iterator[Case]:
    for index in range(count):
        random, shape = Random(f"tool-json/{seed}/{index}"), SHAPES[index // 2 % len(SHAPES)]
        request, value = shape.request(random)
        if as_tool := index % 2:
            prompt = TOOL.format(tools=_list_tools(shape, random), rules=RULES, request=request)
            schema = object_schema(tool={"const": shape.name}, arguments=shape.schema)
            value = {"tool": shape.name, "arguments": value}
        else:
            schema = shape.schema
            prompt = RECORD.format(schema=json.dumps(schema), rules=RULES, request=request)
        yield Case(
            id=str(index),
            messages=(Message("user", prompt),),
            check=ToolJson(),
            expected=json.dumps(value, ensure_ascii=False),
            data=schema,
            tags=("tool" if as_tool else "record",),
        )


def _list_tools(needed: JsonShape, random: Random) -> str:
    """Describe the needed tool and two others, in random order, one JSON object a line."""
    offered = [needed, *random.sample([shape for shape in SHAPES if shape is not needed], TOOLS_OFFERED - 1)]
    random.shuffle(offered)
    return "\n".join(
        json.dumps({"name": shape.name, "description": shape.description, "parameters": shape.schema})
        for shape in offered
    )


def examples(case: Case) -> Iterator[Example]:
    right = json.loads(case.expected or "")
    yield Example("in a code fence", Attempt(reply=f"```json\n{case.expected}\n```"))
    yield Example("a Python literal", Attempt(reply=repr(right)))
    yield Example("an extra key", Attempt(reply=json.dumps(right | {"note": "done"})))
    yield Example("the schema itself", Attempt(reply=json.dumps(case.data)))
