"""Make cases of a table whose cells are the variables of prompt templates, or whose answers are given words.

Two parameters of a table are read here: `labels`, and `variables=true`, which a job adds if it has a template.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...errors import UsageError
from ...records import Case, Json
from ...util.text import as_text, json_or_text
from ..tables.table import Sought, Table, fold_heading, read_table
from .cases import RowDefaults, as_label
from .cells import spread
from .columns import ROLES, Columns, find_columns, sought, table_cases

Labels = str | Mapping[Any, str] | Sequence[str]

_ANSWERS = ("expected", "reference", "rubric", "solution", "wrong", "assertions")  # the roles that no template gets
_UNLISTED = ("id", "check", "system", "tags", "max_tokens")  # those that are no part of a question
_ROW_MARK = re.compile(r"(?:.* )?(?:id|idx|uuid)|index|row|timestamp|created at|unnamed.*")


class TableCases(NamedTuple):
    cases: list[Case]
    notes: tuple[str, ...]
    parameters: dict[str, str]  # those that decide its cases, so that one table has one source
    needs_prompt: bool = False


def table_parameters(expected: str | None, labels: Labels | None, *, variables: bool) -> dict[str, str]:
    given = {"expected": expected, "labels": labels and _words_by_value(labels), "variables": variables}
    return {name: as_text(value) for name, value in given.items() if value}


def read_cases(path: Path, defaults: RowDefaults, parameters: Mapping[str, str]) -> TableCases:
    """Read a table's cases. Which templates will word them makes no difference, so that all pair on the same ones."""
    given = dict(parameters)
    labels, wants_variables = given.pop("labels", None), given.pop("variables", None)
    main, others = sought(given)
    table = read_table(path, Sought({*main, fold_heading(given.get("expected") or "expected")}, others))
    table = table if table.is_text else spread(table)
    roles = {role: name for role, name in given.items() if role in ROLES}
    if has_check := bool(defaults.check or given.get("check")):
        roles.pop("check", None)  # it may name a kind of check, and not a column
    columns = find_columns(table, roles, has_check)
    if columns == find_columns(table, {role: roles[role] for role in roles.keys() - {"expected"}}, has_check):
        given = {name: value for name, value in given.items() if name != "expected" or not value}
    elif "expected" in columns:
        given["expected"] = "+".join(columns["expected"])
    deciding = given | table_parameters(None, labels and json_or_text(labels), variables=False)
    if labels:
        _put_in_words(table, columns, _words_by_value(json_or_text(labels)))
    if not wants_variables:
        return TableCases(*table_cases(table, defaults, given), deciding)
    may_hold_answers = len(table.headings) > max(1, len(_headings(columns, columns)))
    if may_hold_answers and not (has_check or columns.keys() & {"check", *_ANSWERS}):
        raise UsageError(
            f"{table.name} has {', '.join(table.headings):.300}. Say which holds the answers, with --expected COLUMN; "
            f"or, for open-ended questions, give it as {table.name}:check=none."
        )
    table.check_cells(table.headings)
    columns["check"] = [key for key in table.headings if key == given.get("check")] or columns.get("check", [])
    hidden = _headings(columns, _ANSWERS)
    rows = [{key: cells.get(key, "") for key in table.headings if key not in hidden} for _, cells in table.rows]
    cases, notes = list[Case](), tuple[str, ...]()
    if columns.keys() & {"prompt", "messages"}:
        cases, notes = table_cases(_only(table, _headings(columns, columns)), defaults, given)
    if needs_prompt := not (cases and _stand_for(cases, rows)):
        cases, notes = _listing_cases(table, columns, rows, defaults, given)
        deciding["variables"] = "true"
    cases = [replace(case, variables=row) for case, row in zip(cases, rows, strict=True)]
    return TableCases(cases, notes, deciding, needs_prompt)


def _headings(columns: Columns, roles: Collection[str]) -> set[str]:
    return {heading for role in roles for heading in columns.get(role, ())}


def _only(table: Table, headings: Collection[str]) -> Table:
    """Return a copy of the table with only these columns."""
    rows = [(line, {key: cell for key, cell in cells.items() if key in headings}) for line, cells in table.rows]
    return table._replace(headings=tuple(key for key in table.headings if key in headings), rows=rows)


def _words_by_value(labels: Labels) -> dict[str, str]:
    """Parse labels that are given as a dict, as a list for the values 0, 1, ..., or as text such as 1=no,2=yes."""
    if isinstance(labels, str):
        parts = [part.partition("=") for part in re.split("[,|]", labels)]
        labels = {a: b for a, _, b in parts} if all(equals for _, equals, _ in parts) else ["".join(p) for p in parts]
    pairs = labels.items() if isinstance(labels, Mapping) else enumerate(labels) if isinstance(labels, Sequence) else ()
    words = {as_label(as_text(value)): as_text(word).strip() for value, word in pairs}
    if not words or not all(word and "=" not in word for word in words.values()):
        raise UsageError("Give the labels as words for 0, 1, ..., such as negative,positive, or like 1=poor,2=good.")
    return dict(sorted(words.items()))


def _put_in_words(table: Table, columns: Columns, words: Mapping[str, str]) -> None:
    """Replace each expected value by its word."""
    if "expected" not in columns:
        raise UsageError(f"Say which column of {table.name} the labels are for, with --expected COLUMN.")
    known = {word.casefold(): word for word in words.values()} | {key.casefold(): word for key, word in words.items()}
    for line, cells in table.rows:
        for heading in cells.keys() & columns["expected"]:
            if (value := as_label(as_text(cells[heading]))).casefold() not in known:
                remedy = f"Name every value, like --labels '{value}=WORD,...'."
                raise UsageError(f"{table.name}, {table.unit} {line}: no label is given for {value}. {remedy}")
            cells[heading] = known[value.casefold()]


def _content(row: Json) -> Json:
    """Return a row's filled cells, without an id or a time that would only hide that it is a copy of another row."""
    filled = {heading: cell for heading, cell in row.items() if cell != ""}
    return {key: cell for key, cell in filled.items() if not _ROW_MARK.fullmatch(fold_heading(key))} or filled


def _stand_for(cases: Sequence[Case], rows: Sequence[Json]) -> bool:
    """Return whether the prompts stand for their rows. They do not if one is asked of two texts, for two answers."""
    first: dict[bytes, tuple[Case, Json]] = {}
    for case, row in zip(cases, rows, strict=True):
        other, its_row = first.setdefault(msgspec.json.encode(case.messages), (case, row))
        is_copy = other is case or (case.expected and other.expected == case.expected)
        if not is_copy and _content(its_row) != _content(row):
            return False
    return True


def _listing_cases(
    table: Table, columns: Columns, rows: Sequence[Json], defaults: RowDefaults, given: Mapping[str, str]
) -> tuple[list[Case], tuple[str, ...]]:
    """Make cases whose prompts list each row's cells. Those are never sent, but give a case its id and hash."""
    has_options = len(columns.get("options", ())) == 1  # columns a and b are more likely what a template adds up
    roles = {*_ANSWERS, *_UNLISTED, "image", "group", "weight", *["options"] * has_options} & columns.keys()
    kept, unlisted = _only(table, _headings(columns, roles)), _headings(columns, _UNLISTED)
    for (_, cells), row in zip(kept.rows, rows, strict=True):
        content = _content({heading: cell for heading, cell in row.items() if heading not in unlisted} or row)
        cells["prompt"] = "\n".join(f"{heading}: {as_text(cell)}" for heading, cell in sorted(content.items()))
    named = {name: value for name, value in given.items() if name in (*roles, "check") or name not in ROLES}
    named |= {"expected": "+".join(columns.get("expected", ()))}
    return table_cases(kept._replace(headings=("prompt", *kept.headings), has_header=True), defaults, named)
