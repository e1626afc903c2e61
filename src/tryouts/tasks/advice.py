"""Refuse a table whose columns leave its meaning open, and say what settles it."""

import difflib
from collections.abc import Collection, Mapping

from ..errors import UsageError
from .table import Table, fold_heading

_SPELLINGS = {name: name for name in ("prompt", "expected", "check", "system", "tags", "group")}
_SPELLINGS |= {"question": "prompt", "answer": "expected"}
_LABELS = ("label", "labels", "category", "intent", "class", "sentiment", "label text", "target")
_REPLIES = ("response", "output", "actual output")
_SELF_CONTAINED = ("turns", "mc1 targets", "mc2 targets", "target scores")  # for a judge, or options with scores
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


def _no_prompt(table: Table, columns: Mapping[str, list[str]]) -> str:
    """Return the message for a table in which no column is known to hold prompts."""
    sample = [cells for _, cells in table.rows[:100]]
    text = max(table.headings, key=lambda heading: sum(len(str(cells.get(heading, ""))) for cells in sample))
    labels = [heading for heading in table.headings if heading != text and fold_heading(heading) in _LABELS]
    if labels:
        return (
            f"{table.name} has texts and labels, but does not say what to ask. Give an instruction that names the "
            f"labels, as in --prompt 'Which of ... is this? {{{{{text}}}}}' --expected {labels[0]}"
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
