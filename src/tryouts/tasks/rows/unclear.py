"""Refuse a table whose columns leave its meaning open, and say what settles it."""

import difflib
import re
import shlex
from collections.abc import Collection, Mapping

from ...errors import UsageError
from ..tables.table import Table, fold_heading

_SPELLINGS = {name: name for name in ("prompt", "expected", "check", "system", "tags", "group")}
_SPELLINGS |= {"question": "prompt", "answer": "expected"}
_LABELS = ("label", "labels", "category", "intent", "class", "sentiment", "label text", "target")
_REPLIES = ("response", "output", "actual output")
_SELF_CONTAINED = ("turns", "mc1 targets", "mc2 targets", "target scores")  # for a judge, or options with scores
_SENT = ("system", "messages", "instruction", "context", "prompt", "options", "image", "follow_ups", "workspace")
_SAMPLE_ROWS = 100
_GRADING = ("expected", "assertions", "check", "rubric")
# Headings of data sets that only their own graders can grade, with the built-in task that has it.
_BUILT_IN = {
    "humaneval": {"entry point", "canonical solution", "test"},
    "ifeval": {"instruction id list", "kwargs"},
    "bfcl": {"question", "function"},
    "swe-bench-lite": {"base commit", "fail to pass"},
}


def refuse_if_unclear(
    table: Table, columns: Mapping[str, list[str]], unused: list[str], given: Collection[str], has_check: bool
) -> None:
    """Raise UsageError if no column holds prompts, or if one that is `unused` may be meant to have a role."""
    names = {fold_heading(heading) for heading in table.headings}
    is_ungraded = not (has_check or "expected" in given or any(role in columns for role in _GRADING))
    if is_ungraded and (tasks := [task for task, headings in _BUILT_IN.items() if headings <= names]):
        raise UsageError(
            f"{table.name} is laid out as {tasks[0]}, which needs a grader of its own. Run the built-in task "
            f"{tasks[0]}, and set TRYOUTS_DATA to use a copy of its data."
        )
    _refuse_misspelling(table, columns, unused, given)
    if not columns.keys() & {"prompt", "messages"}:
        raise UsageError(_no_prompt(table, columns))
    answers = [cells.get(heading, "") for heading in columns.get("expected", ()) for _, cells in table.rows]
    if "options" in columns and answers and answers.count("") == len(answers):
        raise UsageError(
            f"{table.name} has options, but its column {columns['expected'][0]} is empty, as in a test split whose "
            "answers are secret. Take a split that has them; on the Hub, add the parameter split=validation."
        )
    if answers and "context" not in given and (heading := _unsent_text(table, columns, unused)):
        raise UsageError(
            f"{table.name} expects different answers to one prompt, in rows that differ in {heading!r}. To send that "
            f"column, say {table.name}:context={heading}. To leave it out, say {table.name}:context="
        )
    needs_answers = "prompt" in columns and names.isdisjoint(_SELF_CONTAINED)  # a saved chat ends in its answer
    filled = [heading for heading in unused if any(heading in cells for _, cells in table.rows)]
    candidates = [heading for heading in filled if not fold_heading(heading).endswith(" id")]
    if is_ungraded and candidates and needs_answers:
        likely = next((heading for heading in candidates if fold_heading(heading) in _LABELS + _REPLIES), "COLUMN")
        raise UsageError(
            f"{table.name} has no expected values, but it has {_quoted(candidates)}. If one of those holds the right "
            f"answers, say {table.name}:expected={likely}. For open-ended questions, say {table.name}:check=none"
        )


def _refuse_misspelling(
    table: Table, columns: Mapping[str, list[str]], unused: list[str], given: Collection[str]
) -> None:
    for heading in unused:
        name = fold_heading(heading)
        close = difflib.get_close_matches(name, _SPELLINGS, 1, 0.8) if name.isalpha() and name not in _SPELLINGS else []
        if close and (role := _SPELLINGS[close[0]]) not in given:
            for line, cells in table.rows:
                if heading in cells and cells.keys().isdisjoint(columns.get(role, ())):
                    raise UsageError(
                        f"{table.name}, {table.unit} {line}: {heading!r} is not a column that tryouts knows "
                        f"(did you mean {close[0]!r}?). Rename it."
                    )


def _unsent_text(table: Table, columns: Mapping[str, list[str]], unused: list[str]) -> str | None:
    """Return the unused column with the most text, if most rows repeat a prompt and their answers differ."""
    sent = [heading for role in _SENT for heading in columns.get(role, ())]
    sample = [cells for _, cells in table.rows[:_SAMPLE_ROWS]]

    def distinct(headings: list[str]) -> int:
        return len({str([cells.get(heading) for heading in headings]) for cells in sample})

    texts = [heading for heading in unused if any(" " in str(cells.get(heading)) for cells in sample)]
    is_repeated = distinct(sent) <= len(sample) / 2 and distinct(sent) < distinct(sent + columns["expected"])
    return _longest(table, texts) if texts and is_repeated else None


def _longest(table: Table, headings: Collection[str]) -> str:
    sample = table.rows[:_SAMPLE_ROWS]
    return max(headings, key=lambda heading: sum(len(str(cells.get(heading, ""))) for _, cells in sample))


def _no_prompt(table: Table, columns: Mapping[str, list[str]]) -> str:
    """Return the message for a table in which no column is known to hold prompts."""
    text = _longest(table, table.headings)
    labels = [heading for heading in table.headings if heading != text and fold_heading(heading) in _LABELS]
    if labels:
        sample = [cells for _, cells in table.rows[:_SAMPLE_ROWS]]
        prose = [key for key in table.headings if 2 * sum(" " in str(row.get(key)) for row in sample) >= len(sample)]
        names = (re.sub(r"\W+", "_", key).strip("_") for key in table.headings if key in {text, *prose} - {*labels})
        cells = " ".join(f"{{{{{name}}}}}" for name in names)
        are_numbers = all(str(row.get(labels[0], 0)).isdigit() for row in sample)
        return (
            f"{table.name} has texts and labels, but does not say what to ask. Give an instruction that names the "
            f"labels, as in --prompt 'Which of {{{{labels}}}} is this? {cells}' "
            f"--expected {shlex.quote(labels[0])}{' --labels WORD_FOR_0,WORD_FOR_1,...' * are_numbers}"
        )
    if table.has_header:
        found = f"no column named prompt or question. It has {_quoted(table.headings)}"
    else:
        found = f"no header, so its columns go by their numbers, from 1 to {len(table.headings)}"
    answers = "" if "expected" in columns or len(table.headings) == 1 else ",expected=COLUMN"
    if not table.has_header and len(table.headings) > 3:
        answers += ",options=COLUMN+COLUMN"
    return (
        f"{table.name} has {found}. Say which holds the prompts, with {table.name}:prompt=COLUMN{answers}, "
        "or make prompts of the columns with --prompt '... {{COLUMN}}'"
    )


def _quoted(headings: Collection[str]) -> str:
    return f"{', '.join(map(repr, headings)):.300}"
