"""The check of the prose tasks, and the replies that prove it."""

import json
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, ClassVar

from ...checks.extraction.answers import shorten
from ...checks.json import JsonAnswer
from ...records import Attempt, Case, Example, Figure, Row, Score
from ...stats.figures import mean_of
from .section import NEAR_CHANCE, Component, Question, chance, commonest_keys

SHARES = {"hard": 0.8, "anchor": 0.2}

Sheet = dict[str, dict[str, Question]]  # a case's data: its questions, by section and by label


class Components(JsonAnswer, frozen=True):
    """Each component earns its own credit. Those without weight, the citations, are only counted."""

    quick: ClassVar[bool] = True

    def score_value(self, case: Case, value: Any) -> Score:
        if not any(isinstance(_field(value, section), dict) for section in SHARES):
            return Score.unanswered('the reply has neither a "hard" nor an "anchor" object')
        parts: dict[str, float] = {}
        by_kind: dict[str, list[bool]] = {}
        lost = []
        for section, questions in case.data.items():
            earned = 0
            for label, question in questions.items():
                for component in question.components:
                    given = _field(value, section, label, component.field)
                    right = _plain(given) == _plain(component.key)
                    by_kind.setdefault(f"{section}.{component.kind}", []).append(right)
                    if right:
                        earned += component.weight
                    elif component.weight:
                        said = "missing" if given is None else shorten(str(given), 30)
                        lost.append(f"{label}.{component.field} is {said}, not {component.key!r}")
            possible = sum(each.weight for question in questions.values() for each in question.components)
            parts[section] = earned / possible
            if section == "hard":
                parts["components"] = earned
        parts |= {kind: fmean(rights) for kind, rights in by_kind.items()}
        return Score(sum(SHARES[section] * parts[section] for section in SHARES), "; ".join(lost), parts)


def _field(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _plain(value: object) -> str:
    return str(value).strip().casefold().removeprefix("the ")


def as_json(word: str) -> str | int:
    return int(word) if word.isdigit() else word


def reply(sheet: Sheet, answer: Callable[[Component], str]) -> str:
    return json.dumps(
        {
            section: {
                label: {each.field: as_json(answer(each)) for each in question.components}
                for label, question in questions.items()
            }
            for section, questions in sheet.items()
        }
    )


def examples(case: Case) -> list[Example]:
    sheet: Sheet = case.data
    commonest = commonest_keys(question for questions in sheet.values() for question in questions.values())
    blind = {
        "always the first word": reply(sheet, lambda each: each.vocabulary[0]),
        "always the last word": reply(sheet, lambda each: each.vocabulary[-1]),
        "the most common answers": reply(sheet, lambda each: commonest[each.kind]),
    }
    near_chance = sum(SHARES[section] * chance(sheet[section].values()) for section in sheet) + NEAR_CHANCE
    return [
        Example("echoing the prompt", Attempt(reply=case.prompt)),
        Example("wrong citations", Attempt(reply=reply(sheet, lambda each: each.key if each.weight else "0")), 1, 1),
        *(Example(name, Attempt(reply=text), 0, near_chance) for name, text in blind.items()),
    ]


def figures(rows: Sequence[Row]) -> list[Figure]:
    """Each section's mean. An attempt with no answer has no parts, and earns nothing in either."""
    scored = [row for row in rows if row.score is not None]
    return [mean_of(name, [(row, row.parts.get(name, 0)) for row in scored]) for name in SHARES if scored]
