"""Cases that ask about two generated stories, a hard one and an easy anchor, and their check."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, ClassVar

from ..checks.common import shorten
from ..checks.json import JsonAnswer
from ..records import Attempt, Case, Example, Figure, Json, Message, Row, Score
from ..stats.figures import mean_of
from .generators import Dice, check_count, object_schema
from .stories import NEAR_CHANCE, Component, Section, StoryQuestion, chance_score, commonest_keys, is_fair

__all__ = ["examples", "figures", "prose_cases"]

MAX_DIFFICULTY = 5
SHARES = {"hard": 0.8, "anchor": 0.2}

Sheet = dict[str, dict[str, StoryQuestion]]  # a case's data: its questions, by section and by label

_OPENING = """\
Read two unrelated stories, and answer the questions on each. The hard section counts for 80% and the anchor section \
for 20%. Every scored field earns its own credit, so fill in all of them, using only the values listed for it."""


def prose_cases(
    task: str,
    hard: Callable[[Dice, int], Section],
    anchor: Callable[[Dice], Section],
    seed: int,
    count: int,
    difficulty: int,
) -> Iterator[Case]:
    """Yield cases from two functions that draw a section. An anchor depends only on `task` and the case's number."""
    check_count(count)
    check_count(difficulty, "difficulty", MAX_DIFFICULTY)
    for number in range(1, count + 1):
        dice, frozen = Dice(f"{task}/{seed}/{number}"), Dice(f"{task}/anchor/{number}")
        easy = next(draft for draft in map(anchor, itertools.repeat(frozen)) if is_fair(draft.questions))
        drafts = map(hard, itertools.repeat(dice), itertools.repeat(difficulty))
        sections = {
            "hard": next(draft for draft in drafts if draft.setting != easy.setting and is_fair(draft.questions)),
            "anchor": easy,
        }
        sheet: Sheet = {
            name: {f"{name[0].upper()}{n}": question for n, question in enumerate(section.questions, 1)}
            for name, section in sections.items()
        }
        shown = [_section_prompt(name, section, sheet[name]) for name, section in sections.items()]
        yield Case(
            id=str(number),
            messages=(Message("user", "\n\n".join([_OPENING, *shown, _reply_format_prompt(sheet)])),),
            response_schema=_reply_schema(sheet),
            check=Components(),
            expected=_write_reply(sheet, lambda component: component.key),
            data=sheet,
        )


def _section_prompt(name: str, section: Section, questions: dict[str, StoryQuestion]) -> str:
    fields: dict[str, dict[str, None]] = {}
    for component in itertools.chain.from_iterable(question.components for question in questions.values()):
        values = "a paragraph number" if component.key.isdigit() else " | ".join(component.vocabulary)
        fields.setdefault(values, {})[component.field] = None
    story = "\n\n".join(f"[{n}] {paragraph}" for n, paragraph in enumerate(section.paragraphs, 1))
    asked = "\n".join(f"{label}. {question.text}" for label, question in questions.items())
    allowed = "\n".join(f"{', '.join(names)}: {values}" for values, names in fields.items())
    parts = {"How to read it": section.rules, "Story": story, "Questions": asked, "Values": allowed}
    return f"# {name.capitalize()} section" + "".join(f"\n\n## {title}\n\n{text}" for title, text in parts.items())


def _reply_format_prompt(sheet: Sheet) -> str:
    lines = [
        "# Your reply\n",
        'Reply with one JSON object and nothing else: {"hard": {"H1": {...}, ...}, "anchor": {"A1": {...}, ...}}. '
        "Each question has an object with these fields:",
    ]
    for questions in sheet.values():
        for fields, run in itertools.groupby(questions.items(), lambda item: _field_names(item[1])):
            first, *rest = (label for label, _ in run)
            lines.append(f"{first}{f' to {rest[-1]}' if rest else ''}: {', '.join(fields)}")
    return "\n".join(lines)


def _field_names(question: StoryQuestion) -> tuple[str, ...]:
    return tuple(component.field for component in question.components)


def _reply_schema(sheet: Sheet) -> Json:
    """Return the reply's JSON Schema. Questions of one shape share a definition, to keep the grammar small."""
    shapes: Json = {}
    sections: Json = {}
    for section, questions in sheet.items():
        labels = {}
        for label, question in questions.items():
            shape = f"{section}-{question.components[0].field}"
            shapes[shape] = object_schema(**{part.field: _enum_schema(part.vocabulary) for part in question.components})
            labels[label] = {"$ref": f"#/$defs/{shape}"}
        sections[section] = object_schema(**labels)
    return object_schema(**sections) | {"$defs": shapes}


def _enum_schema(vocabulary: tuple[str, ...]) -> Json:
    return {
        "type": "integer" if vocabulary[0].isdigit() else "string",
        "enum": [_int_if_digits(word) for word in vocabulary],
    }


class Components(JsonAnswer, frozen=True):
    """Scores each component on its own. Citations have no weight, so they only show in the score's parts."""

    quick: ClassVar[bool] = True

    def score_value(self, case: Case, value: Any) -> Score:
        if not any(isinstance(_lookup(value, section), dict) for section in SHARES):
            return Score.unanswered('the reply has neither a "hard" nor an "anchor" object')
        parts: dict[str, float] = {}
        by_kind: dict[str, list[bool]] = {}
        lost = []
        for section, questions in case.data.items():
            earned = 0
            for label, question in questions.items():
                for component in question.components:
                    given = _lookup(value, section, label, component.field)
                    right = _normalize(given) == _normalize(component.key)
                    by_kind.setdefault(f"{section}.{component.kind}", []).append(right)
                    if right:
                        earned += component.weight
                    elif component.weight:
                        said = "missing" if given is None else shorten(str(given), 30)
                        lost.append(f"{label}.{component.field} is {said}, not {component.key!r}")
            possible = sum(part.weight for question in questions.values() for part in question.components)
            parts[section] = earned / possible
            if section == "hard":
                parts["components"] = earned
        parts |= {kind: fmean(rights) for kind, rights in by_kind.items()}
        return Score(sum(SHARES[section] * parts[section] for section in SHARES), "; ".join(lost), parts)


def _lookup(value: Any, *path: str) -> Any:
    """Follow a path of keys into nested dicts, and return None if it leads nowhere."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _normalize(value: object) -> str:
    return str(value).strip().casefold().removeprefix("the ")


def _int_if_digits(word: str) -> str | int:
    return int(word) if word.isdigit() else word


def _write_reply(sheet: Sheet, answer: Callable[[Component], str]) -> str:
    """Return a JSON reply that gives `answer(component)` for every component."""
    reply: Json = {section: {} for section in sheet}
    for section, questions in sheet.items():
        for label, question in questions.items():
            reply[section][label] = {part.field: _int_if_digits(answer(part)) for part in question.components}
    return json.dumps(reply)


def examples(case: Case) -> list[Example]:
    """Return replies that ignore the stories, which must score near chance, and one with wrong citations."""
    sheet: Sheet = case.data
    commonest = commonest_keys(question for questions in sheet.values() for question in questions.values())
    blind = {
        "always the first word": _write_reply(sheet, lambda part: part.vocabulary[0]),
        "always the last word": _write_reply(sheet, lambda part: part.vocabulary[-1]),
        "the most common answers": _write_reply(sheet, lambda part: commonest[part.kind]),
    }
    near_chance = sum(SHARES[section] * chance_score(sheet[section].values()) for section in sheet) + NEAR_CHANCE
    uncited = _write_reply(sheet, lambda part: part.key if part.weight else "0")
    return [
        Example("echoing the prompt", Attempt(reply=case.prompt)),
        Example("wrong citations", Attempt(reply=uncited), 1, 1),
        *(Example(name, Attempt(reply=text), 0, near_chance) for name, text in blind.items()),
    ]


def figures(rows: Sequence[Row]) -> list[Figure]:
    """Return the mean of each section. An attempt with no answer earns nothing in either."""
    scored = [row for row in rows if row.score is not None]
    return [mean_of(name, [(row, row.parts.get(name, 0)) for row in scored]) for name in SHARES if scored]
