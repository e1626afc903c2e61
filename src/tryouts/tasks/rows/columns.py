"""Work out what a table's columns mean, and make cases of its rows.

Each column gets a role, from its heading or from a parameter such as `expected=gold`. A role is a field of `CaseRow`,
or a part of one. Cells that are more than plain text go through the readers in `cells.py`.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ...errors import UsageError, unknown
from ...records import Case, Json
from ...util.text import convert
from ..tables.table import Sought, Table, fold_heading
from .cases import CaseRow, RowDefaults, row_cases

Columns = dict[str, list[str]]  # the headings that have each role

# The folded headings of each role. Those after a ">" count only where the table has none of those before it.
_HEADINGS = {field: field.replace("_", " ") for field in CaseRow.__struct_fields__} | {
    "prompt": "prompt, prompts, question, questions > question stem, stem, query, user input, problem, turns"
    " > input, inputs, input text > instruction > goal, ctx, sent1, sentence",
    "instruction": "instruction, task prefix",
    "context": "context, passage > contexts, passages, retrieved contexts, retrieval context > reference contexts"
    " > paragraph, paragraphs, article, story, document, documents > text, input, history, chat history, conversation",
    "messages": "messages > conversations, conversation, chat history, history",
    "image": "image, images, image path, image paths, image file, image files",
    "system": "system, system prompt",
    "options": "options, choices > endings, multiple choice targets, mc1 targets, target scores > mc2 targets",
    "wrong": "best incorrect answer > incorrect answers, wrong answers, distractors",
    "expected": "expected, expected answer, expected output, expected value, expected response, correct answer"
    " > answer key, answer idx, answer number, ground truth, ground truths, ideal, reference answer, gold answer"
    ", golden answers, best answer, final answer > answer, answers, answers spans"
    " > correct answers, accepted answers, target, targets"
    " > answer index, correct option, correct, cop, label > reference, references > solution"
    " > output, outputs, output text, completion, response",
    "tags": "tags, tag",
    "group": "group, groups, group id, groupid, group name, groupname, group key, group no",
}
_RANKED = {role: [rank.split(", ") for rank in ranks.split(" > ")] for role, ranks in _HEADINGS.items()}
ROLES = _RANKED.keys()
_KNOWN = {name for ranks in _RANKED.values() for rank in ranks for name in rank}
# Headings that mean something else in a table without one of these roles or headings.
_ONLY_BESIDE = dict.fromkeys(("goal", "ctx", "sent1", "sentence", "correct", "cop", "label"), ("options",)) | {
    "text": ("question",),
    "output": ("input", "instruction"),
    "response": ("instruction",),  # beside a prompt or a query, it is what an earlier system replied
}
# Roles that may take several columns, with the pattern of their headings.
_SERIES = {
    "options": re.compile(r"[a-j]|(?:option|choice|answer|op|sol|ending) ?(?:[a-j]|\d\d?)"),
    "wrong": re.compile(r"(?:incorrect answer|wrong answer|distractor) ?\d"),
}
_PARTS = ("instruction", "context", "wrong", "assertions")  # the roles that are no field of a row
_PREFIX = re.compile(r"^(?:in|out)puts?[ .]")  # LangSmith exports `question` as `input_question`
_ASSERTION = re.compile(r"(?:not-)?(?:i?contains(?:-all|-any)?|equals|llm-rubric):")
_EVIDENT = ("question", "answer", "answers", "a")  # no note need say what these mean
_NUMBERED = "numbered"  # the parameter that says how a number names an option


def sought(parameters: Mapping[str, str]) -> Sought:
    """Return the headings by which to find the header of a table of cases."""
    main = {name for role in ("prompt", "messages") for rank in _RANKED[role] for name in rank} - {*_ONLY_BESIDE}
    named = {fold_heading(name) for name in parameters.get("prompt", "").split("+") if name and not name.isdigit()}
    return Sought(main | named, _KNOWN)


def table_cases(
    table: Table, defaults: RowDefaults, parameters: Mapping[str, str] = {}
) -> tuple[list[Case], tuple[str, ...]]:
    """Return a table's cases, with notes for the user on what was chosen or ignored. The table is emptied."""
    if not table.rows:
        raise UsageError(f"{table.name} holds no cases. Add at least one row with a prompt.")
    given = dict(parameters)
    numbered = given.pop(_NUMBERED, None)
    if given.get("check") and not _headings_named(table, given["check"]):
        defaults = defaults._replace(check=given.pop("check"))
    has_shapes = any(map(_has_shape, (cell for _, cells in table.rows for cell in cells.values())))
    if has_shapes and not table.is_text:
        from .cells import spread

        table = spread(table)
    columns = find_columns(table, given, bool(defaults.check))
    used = {heading for headings in columns.values() for heading in headings}
    unused = [heading for heading in table.headings if heading not in used]
    if unused or "options" in columns or not columns.keys() & {"prompt", "messages"}:
        from .unclear import refuse_if_unclear

        refuse_if_unclear(table, columns, unused, given, bool(defaults.check))
    table.check_cells(used)
    notes = table.notes + _describe(columns, unused)
    defaults = defaults._replace(table_folder=Path(table.name).parent)
    reader = None
    if has_shapes or numbered or columns.keys() & {*_PARTS, "options", "messages", "weight"}:
        from .cells import CellReader

        reader = CellReader(table, columns, numbered, defaults.check)
    rows = _read_rows(table, columns, reader.row if reader else lambda fields: convert(fields, CaseRow))
    if reader:
        reader.finish(rows)
    cases, more = row_cases(f"{table.name}, {table.unit}", rows, defaults, table.separator)
    return cases, notes + more


def find_columns(table: Table, given: Mapping[str, str], has_check: bool) -> Columns:
    """Give the columns their roles. A role that is `given` takes the columns named there, or none."""
    if strange := given.keys() - _RANKED.keys():
        raise unknown("parameter of a table", min(strange), [*_RANKED, _NUMBERED])
    columns: Columns = {}
    for role, named in given.items():
        if not (columns.setdefault(role, _headings_named(table, named)) or not named):
            raise unknown(f"column of {table.name}", named, table.headings)
    if not table.has_header and "prompt" not in given:
        from .cells import roles_by_position

        columns = roles_by_position(table) | columns
    taken = {heading for role, headings in columns.items() if role not in ("group", "tags") for heading in headings}
    free = {heading: _name(heading) for heading in table.headings if heading not in taken}
    names = set(free.values())

    def take(role: str, headings: list[str]) -> None:
        if headings and role not in columns:
            columns[role] = headings
            for heading in headings:
                del free[heading]

    take("assertions", [heading for heading in free if _holds_assertions(table, heading)])
    if "workspace" in names:
        take("solution", _best_ranked(table, "solution", free))
    if has_check or names & {"check", "rubric"}:
        take("reference", _best_ranked(table, "reference", free))
    for role in dict.fromkeys(("options", "wrong", "prompt", "expected", *_RANKED)):
        around = names | columns.keys()
        fitting = {key: name for key, name in free.items() if not around.isdisjoint(_ONLY_BESIDE.get(name, [name]))}
        if role != "solution":
            take(role, _best_ranked(table, role, fitting) or _series(role, free))
    return {role: headings for role, headings in columns.items() if headings}


def _name(heading: str) -> str:
    name = fold_heading(heading)
    return bare if name not in _KNOWN and (bare := _PREFIX.sub("", name)) in _KNOWN else name


def _holds_assertions(table: Table, heading: str) -> bool:
    """Return whether a column is promptfoo's `__expected`, even if it has lost its underscores."""
    if not re.fullmatch(r"expected ?\d*", fold_heading(heading)):
        return False
    cells = [str(cells.get(heading)) for _, cells in table.rows[:20]]
    return heading.startswith("__") or sum(map(bool, map(_ASSERTION.match, cells))) > len(cells) / 2


def _headings_named(table: Table, names: str) -> list[str]:
    """Return the headings that a parameter names, as ONE or as ONE+TWO. Return [] if one is not there."""
    known = {fold_heading(heading): heading for heading in table.headings} | {key: key for key in table.headings}
    parts = [names] if names in known else names.split("+")
    found = [known.get(name) or known.get(fold_heading(name), "") for name in parts]
    return found if all(found) else []


def _best_ranked(table: Table, role: str, free: Mapping[str, str]) -> list[str]:
    """Return the headings of a role's first rank that the table has, and later ones that only other rows use."""
    best: list[str] = []
    for rank in _RANKED[role]:
        for heading in [heading for heading, name in free.items() if name in rank]:
            if role == "messages" and not any(str(cells.get(heading))[:1] == "[" for _, cells in table.rows):
                continue  # prose, such as a patient's history
            if not best or free[best[0]] in rank or _never_share_a_row(table, role, best, heading):
                best.append(heading)
    return best


def _never_share_a_row(table: Table, role: str, headings: list[str], other: str) -> bool:
    """Return whether `other` stands in for `headings`, as in files that were joined. Empty answers stay empty."""
    filled = [other in cells for _, cells in table.rows if not cells.keys().isdisjoint(headings)]
    return role not in _SERIES and not any(filled) and (bool(filled) or role != "expected")


def _series(role: str, free: Mapping[str, str]) -> list[str]:
    """Return the headings that run like A, B, C or option1, option2, in their order."""
    found = [heading for heading, name in free.items() if role in _SERIES and _SERIES[role].fullmatch(name)]
    if role == "options" and not any(name in rank for name in free.values() for rank in _RANKED["expected"]):
        found = [heading for heading in found if not free[heading].startswith("answer")]
    found.sort(key=lambda heading: int(re.split(r"^\D+(?=\d|[a-j]$)", free[heading])[-1], 36))
    return found if role != "options" or (len(found) > 1 and free[found[0]][-1] in "a01") else []


def _describe(columns: Columns, unused: list[str]) -> tuple[str, ...]:
    """Return notes on the columns that are not named after their roles, and on those that have none."""
    roles = [
        f"{' + '.join(headings)} as {role}"
        for role, headings in columns.items()
        if fold_heading(headings[0]) not in (fold_heading(role), *_EVIDENT) and (role, len(headings)) != ("options", 1)
    ]
    notes = (("Columns read", roles), ("Columns not used", unused))
    return tuple(f"{title}: {', '.join(items):.300}." for title, items in notes if items)


def _read_rows(table: Table, columns: Columns, read: Callable[[Json], CaseRow]) -> list[tuple[int, CaseRow]]:
    rows = []
    table.rows.reverse()
    while table.rows:  # emptied as it goes, so that a large table is not held twice
        line, cells = table.rows.pop()
        try:
            rows.append((line, read(_by_role(table, cells, columns))))
        except ValueError as error:
            raise table.error(line, error) from None
    return rows


def _has_shape(cell: object) -> bool:
    """Return whether a cell may be a list, an object or a worked solution."""
    if isinstance(cell, str):
        return cell.startswith(("[", "{")) or "####" in cell or "\nA:" in cell or "\\boxed" in cell
    return isinstance(cell, list | dict)


def _by_role(table: Table, cells: Json, columns: Columns) -> Json:
    """Return a row's cells by their roles. A role that takes several columns gets a list."""
    fields: Json = {}
    for role, headings in columns.items():
        if len(headings) == 1 and role != "assertions":
            if headings[0] in cells:
                fields[role] = cells[headings[0]]
        elif filled := [heading for heading in headings if heading in cells]:
            if role == "options" and filled != headings[: len(filled)]:
                empty = next(index for index, heading in enumerate(headings) if heading not in cells)
                raise ValueError(f"option {chr(ord('A') + empty)} is empty, but a later one is not")
            if role in (*_PARTS, "options", "tags"):
                fields[role] = [cells[heading] for heading in filled]
            elif len(filled) > 1:
                raise ValueError(f"two columns mean {role!r}; remove one, or say {table.name}:{role}={filled[0]}")
            else:
                fields[role] = cells[filled[0]]
    options, named = columns.get("options", ()), fields.get("expected", "")
    if named in options and len(named) > 2 and len(options) > 1 and named not in fields.get("options", ()):
        fields["expected"] = chr(ord("A") + options.index(named))  # it is the heading of its option, such as option_b
    return fields
