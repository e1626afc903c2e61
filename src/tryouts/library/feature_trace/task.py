import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from tryouts import Attempt, Case, Example, Message, Score, Workspace
from tryouts.kit.answers import Lettered, json_equal, shorten
from tryouts.kit.javascript import evaluate
from tryouts.kit.variants import Variant, draw_variants

_LETTERS = "abcdefgh"
_FLOW = {
    "i": "config/defaults.json",
    "j": "src/settings/sources.js",
    "k": "src/settings/index.js",
    "l": "src/stages/@clamp_file@",
}
_FLOW_SHARE = 0.2


class Outcomes(Lettered, frozen=True):
    """Scores the outcomes, and the files through which the setting flows, by the share of each that is right."""

    def score_value(self, case: Case, value: Any) -> Score:
        key = json.loads(case.expected or "")
        if not isinstance(value, dict) or not value.keys() & key.keys():
            return Score.unanswered(f"the reply is not an object with the fields {', '.join(key)}")
        lost = {
            name: f"{name}: {shorten(json.dumps(value[name])) if name in value else 'nothing'}, not {right}"
            for name, right in key.items()
            if not (json_equal(value.get(name), right) or _plain(value.get(name)) == str(right))
        }
        outcomes, flow = (fmean(name not in lost for name in names) for names in (_LETTERS, _FLOW))
        parts = {"outcomes": outcomes, "flow": flow}
        return Score(outcomes + _FLOW_SHARE * (flow - outcomes), "; ".join(lost.values()), parts)


def _plain(value: object) -> str | None:
    """Return a text without what may stand around a path: the workspace before it, and a line number after."""
    return re.sub(r"^(?:\.|/workspace)?/|:\d+(?:-\d+)?$", "", value) if isinstance(value, str) else None


def cases(seed: int, count: int) -> Iterator[Case]:
    """Yield the variants. Their answers come from running them all in one sandbox, each in its own folder."""
    variants = draw_variants("feature_trace", Path(__file__).parent / "fixtures", seed, count)
    drawn = [(variant, variant.project(), _shuffled_calls(variant)) for variant in variants]
    files = {f"{variant.id}/{path}": text for variant, project, _ in drawn for path, text in project.items()}
    expressions = [
        variant.fill(f"(({{ @prepare@ }}) => [{', '.join(calls)}])(require('./{variant.id}')).map((it) => it.@field@)")
        for variant, _, calls in drawn
    ]
    for (variant, project, calls), outcome in zip(drawn, evaluate(files, expressions), strict=True):
        if outcome.message:
            raise RuntimeError(f"the project {outcome.message}")
        yield _make_case(variant, project, calls, dict(zip(_LETTERS, outcome.value, strict=True)))


def _shuffled_calls(variant: Variant) -> list[str]:
    calls: list[str] = tomllib.loads(variant.read("calls.toml"))["calls"]
    variant.random.shuffle(calls)
    return calls


def _make_case(variant: Variant, project: dict[str, str], calls: list[str], key: dict[str, int]) -> Case:
    listing = "\n".join(f"{name}: {call}" for name, call in zip(_LETTERS, calls, strict=True))
    return Case(
        id=variant.id,
        messages=(Message("user", f"{variant.read('prompt.md')}\n{listing}"),),
        workspace=Workspace(files=project),
        check=Outcomes(),
        expected=json.dumps(key | {name: variant.fill(path) for name, path in _FLOW.items()}),
        group=variant.group,
    )


def examples(case: Case) -> Iterator[Example]:
    key = json.loads(case.expected or "")

    def json_reply(value: object) -> Attempt:
        return Attempt(reply=json.dumps(value))

    yield Example("half of the outcomes", json_reply(dict(list(key.items())[:4])), 0.4, 0.4)
    yield Example("only the flow", json_reply({name: f"./{key[name]}:3" for name in _FLOW}), 0.2, 0.2)
    yield Example("the answer in prose", Attempt(reply=f"I get:\n```json\n{case.expected}\n```\nDone."), 1, 1)
    working = f'With {{}} for env and the profile {{"extends": "standard"}}, I get {case.expected}'
    yield Example("the answer after quoted code", Attempt(reply=working), 1, 1)
    yield Example("one value for all", json_reply(dict.fromkeys(key, key["a"])), 0.1, 0.3)
    yield Example("every value for each", json_reply({name: list(key.values()) for name in key}))
    yield Example("two different answers", Attempt(reply=f"{case.expected} or {json.dumps(dict.fromkeys(key, 0))}"))
