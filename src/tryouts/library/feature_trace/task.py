import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from ...checks.javascript import evaluate
from ...checks.json import JsonAnswer, same
from ...checks.stated import shorten
from ...records import Attempt, Case, Example, Message, Score, Workspace
from .._coding.variants import Variant, draw


class Outcomes(JsonAnswer, frozen=True):
    """The share of the fields of the `expected` object that the reply has right."""

    quick: ClassVar[bool] = True

    def score_value(self, case: Case, value: Any) -> Score:
        key = json.loads(case.expected or "")
        if not isinstance(value, dict) or not value.keys() & key.keys():
            return Score.unanswered(f"the reply is not an object with the fields {', '.join(key)}")
        lost = [
            f"{name}: {shorten(json.dumps(value[name])) if name in value else 'nothing'}, not {right}"
            for name, right in key.items()
            if not (same(value.get(name), right) or value.get(name) == str(right))
        ]
        return Score(1 - len(lost) / len(key), "; ".join(lost))


def cases(seed: int, variants: int) -> Iterator[Case]:
    return map(_case, draw(Path(__file__).parent / "fixtures", seed, variants))


def _case(variant: Variant) -> Case:
    project, calls = variant.project(), tomllib.loads(variant.read("calls.toml"))["calls"]
    variant.random.shuffle(calls)
    outcomes = evaluate(project, calls, setup=variant.fill("const { @prepare@ } = require('./index');"))
    if faults := [outcome.fault for outcome in outcomes if outcome.fault]:
        raise RuntimeError(f"the project {faults[0]}")
    listing = "\n".join(f"{name}: {call}" for name, call in zip("abcdefgh", calls, strict=True))
    key = {name: outcome.value[variant.values["field"]] for name, outcome in zip("abcdefgh", outcomes, strict=True)}
    return Case(
        id=variant.id,
        messages=(Message("user", f"{variant.read('prompt.md')}\n{listing}"),),
        workspace=Workspace(files=project),
        check=Outcomes(),
        expected=json.dumps(key),
        group=variant.group,
    )


def examples(case: Case) -> Iterator[Example]:
    key = json.loads(case.expected or "")

    def replying(value: object) -> Attempt:
        return Attempt(reply=json.dumps(value))

    yield Example("half of the outcomes", replying(dict(list(key.items())[:4])), 0.5, 0.5)
    yield Example("the answer in prose", Attempt(reply=f"I get:\n```json\n{case.expected}\n```\nDone."), 1, 1)
    yield Example("one value for all", replying(dict.fromkeys(key, key["a"])), 0.125, 0.375)
    yield Example("every value for each", replying({name: list(key.values()) for name in key}))
    yield Example("two different answers", Attempt(reply=f"{case.expected} or {json.dumps(dict.fromkeys(key, 0))}"))
