"""From a hard section and an anchor to a case: its prompt, its schema and its reference."""

import itertools
from collections.abc import Callable, Iterator

from ...records import Case, Json, Message
from .._counts import check_count
from .._dice import Dice
from .marking import Components, Sheet, as_json, reply
from .section import Question, Section, is_fair

HARDEST = 5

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
    """The anchor is frozen: it depends on the number of the case, and on neither seed nor difficulty."""
    check_count(count)
    check_count(difficulty, "difficulty", HARDEST)
    for number in range(1, count + 1):
        dice, frozen = Dice(f"{task}/{seed}/{number}"), Dice(f"{task}/anchor/{number}")
        easy = next(each for each in map(anchor, itertools.repeat(frozen)) if is_fair(each.questions))
        drafts = map(hard, itertools.repeat(dice), itertools.repeat(difficulty))
        sections = {
            "hard": next(each for each in drafts if each.setting != easy.setting and is_fair(each.questions)),
            "anchor": easy,
        }
        sheet: Sheet = {
            name: {f"{name[0].upper()}{n}": question for n, question in enumerate(section.questions, 1)}
            for name, section in sections.items()
        }
        shown = [_shown(name, section, sheet[name]) for name, section in sections.items()]
        yield Case(
            id=str(number),
            messages=(Message("user", "\n\n".join([_OPENING, *shown, _format(sheet)])),),
            response_schema=_schema(sheet),
            check=Components(),
            expected=reply(sheet, lambda component: component.key),
            data=sheet,
        )


def _shown(name: str, section: Section, questions: dict[str, Question]) -> str:
    fields: dict[str, dict[str, None]] = {}
    for each in (component for question in questions.values() for component in question.components):
        values = "a paragraph number" if each.key.isdigit() else " | ".join(each.vocabulary)
        fields.setdefault(values, {})[each.field] = None
    return "\n\n".join(
        [
            f"# {name.capitalize()} section",
            f"## How to read it\n\n{section.rules}",
            "## Story",
            *(f"[{n}] {paragraph}" for n, paragraph in enumerate(section.paragraphs, 1)),
            "## Questions",
            "\n".join(f"{label}. {question.text}" for label, question in questions.items()),
            "## Values",
            "\n".join(f"{', '.join(names)}: {values}" for values, names in fields.items()),
        ]
    )


def _format(sheet: Sheet) -> str:
    lines = [
        "# Your reply\n",
        'Reply with one JSON object and nothing else: {"hard": {"H1": {...}, ...}, "anchor": {"A1": {...}, ...}}. '
        "Each question has an object with these fields:",
    ]
    for questions in sheet.values():
        for fields, run in itertools.groupby(questions.items(), lambda item: _fields(item[1])):
            first, *rest = (label for label, _ in run)
            lines.append(f"{first}{f' to {rest[-1]}' if rest else ''}: {', '.join(fields)}")
    return "\n".join(lines)


def _fields(question: Question) -> tuple[str, ...]:
    return tuple(component.field for component in question.components)


def _schema(sheet: Sheet) -> Json:
    """Questions of one shape share a definition, which keeps a server's grammar small."""
    shapes: Json = {}
    sections: Json = {}
    for section, questions in sheet.items():
        labels = {}
        for label, question in questions.items():
            shape = f"{section}-{question.components[0].field}"
            shapes[shape] = _object({each.field: _one_of(each.vocabulary) for each in question.components})
            labels[label] = {"$ref": f"#/$defs/{shape}"}
        sections[section] = _object(labels)
    return _object(sections) | {"$defs": shapes}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _one_of(vocabulary: tuple[str, ...]) -> Json:
    return {"type": "integer" if vocabulary[0].isdigit() else "string", "enum": [as_json(each) for each in vocabulary]}
