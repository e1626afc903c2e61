"""Work out what a table's columns mean, and make cases of its rows."""

import ast
import difflib
import re
from string import ascii_lowercase, ascii_uppercase

from ..checks.json import parse_json
from ..errors import UsageError
from ..records import Case, Json
from ..util.text import convert
from .rows import CaseRow, RowDefaults, row_cases
from .table import Sought, Table, fold_heading

_SYNONYMS = {
    "prompt": ("question", "prompts", "questions"),
    "expected": ("answer", "answers", "expected answer", "expected output", "expected value", "correct answer"),
    "options": ("choices",),
    "system": ("system prompt",),
    "tags": ("tag",),
    "group": ("groups", "group id", "groupid", "group name", "groupname", "group key", "group no"),
}
_LETTERS = frozenset(ascii_lowercase[:10])  # columns A to J hold options
COLUMNS = {field.replace("_", " "): field for field in CaseRow.__struct_fields__}
COLUMNS |= {synonym: field for field, synonyms in _SYNONYMS.items() for synonym in synonyms}
COLUMNS |= {f"{word}{letter}": letter for letter in _LETTERS for word in ("", "option ", "choice ")}
_SPELL_CHECKED = ("prompt", "question", "expected", "answer", "check", "system", "tags", "id", "group")
SOUGHT = Sought({name for name, column in COLUMNS.items() if column == "prompt"}, COLUMNS)


def table_cases(table: Table, defaults: RowDefaults) -> tuple[list[Case], tuple[str, ...]]:
    """Return a table's cases, with notes for the user on what was chosen or ignored."""
    names = {heading: COLUMNS.get(name := fold_heading(heading), name) for heading in table.headings}
    if not {"prompt", "messages"} & {*names.values()}:
        raise UsageError(f"{table.name} has no column named prompt or question. Give it a header row with that name.")
    table.check_cells([heading for heading, name in names.items() if name in COLUMNS.values()])
    unused: dict[str, None] = {}
    rows: list[tuple[int, CaseRow]] = []
    for line, cells in table.rows:
        try:
            if len(named := {names[heading]: cell for heading, cell in cells.items()}) < len(cells):
                raise ValueError(f"two columns mean {max(named, key=[names[key] for key in cells].count)!r}")
            rows.append((line, _parse_row(named, unused)))
        except ValueError as error:
            raise table.error(line, error) from None
    if unused and all((row.expected, row.check, row.rubric, defaults.check) == (None,) * 4 for _, row in rows):
        raise UsageError(
            f"{table.name} has no expected values, but it has {', '.join(map(repr, unused))}. Name the column of "
            "answers expected; or, for open-ended questions, add a column check that says none."
        )
    cases, notes = row_cases(f"{table.name}, {table.unit}", rows, defaults, table.separator)
    if unused:
        notes += (f"Columns not used: {', '.join(unused):.300}.",)
    return cases, table.notes + notes


def _parse_row(cells: Json, unused: dict[str, None]) -> CaseRow:
    """Convert one row's cells to a `CaseRow`, adding the names of unknown columns to `unused`."""
    if len(letters := sorted(cells.keys() & _LETTERS)) > 1 and "options" not in cells:
        if empty := sorted(set(ascii_lowercase[: len(letters)]) - {*letters}):
            raise ValueError(f"option {empty[0].upper()} is empty, but a later one is not")
        cells["options"] = [cells.pop(letter) for letter in letters]
    for name in [name for name in cells if name not in CaseRow.__struct_fields__]:
        close = name not in unused and difflib.get_close_matches(name, _SPELL_CHECKED, 1, 0.8)
        if close and COLUMNS[close[0]] not in cells:
            raise ValueError(f"{name!r} is not a column that tryouts knows (did you mean {close[0]!r}?)")
        unused[name] = None
        del cells[name]
    if "options" in cells:
        cells["options"] = _parse_options(cells["options"])
    if isinstance(weight := cells.get("weight"), str):
        cells["weight"] = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", weight)
    row = convert(cells, CaseRow)
    if row.messages and row.messages[-1].role == "assistant" and (row.prompt, row.expected) == (None, None):
        row.messages, row.expected = row.messages[:-1], row.messages[-1].content  # a chat that was saved whole
    return row


def _parse_options(written: object) -> object:
    """Parse options given as a list, as lines, split by | or keyed by letter, and strip labels such as "A)"."""
    if isinstance(written, str) and written.startswith("["):
        try:
            written = parse_json(written) if written.startswith('["') else ast.literal_eval(written)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            raise ValueError("the options are not a list; write them like one|two|three") from None
    elif isinstance(written, str):
        written = [option for option in re.split(r"[|\n]", written) if option.strip()]
    if isinstance(written, dict) and "".join(sorted(written)).upper() == ascii_uppercase[: len(written)]:
        return [written[letter] for letter in sorted(written)]
    if isinstance(written, list):
        pairs = zip(ascii_uppercase, written, strict=False)
        labelled = [re.fullmatch(rf"(?is) *\(?{letter}[.):] (.+)", str(option)) for letter, option in pairs]
        if all(labelled) and len(labelled) == len(written):
            return [match[1] for match in labelled if match]
    return written
