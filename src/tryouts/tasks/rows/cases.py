"""Make cases of the rows that a user wrote, in a table or in `task.toml`."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from ...checks.inference import Column
from ...checks.kinds import OPEN_ENDED, CheckKinds
from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import with_language
from ...checks.short_answers.date import Date, parse_date
from ...checks.short_answers.number import Number
from ...errors import UsageError
from ...records import Attempt, Case, Check, Json, Message, Repository, Tools, Workspace, digest
from ...records.task import fold, split_shown
from ...util.text import as_text, user_path
from ..workspaces import read_workspace

CHECKS_CHOSEN = "Checks chosen from the expected values"


class Turn(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str


class CaseRow(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """One case. It needs `prompt` or `messages`."""

    id: str | int | float | None = None
    prompt: str | None = None
    image: Annotated[str | tuple[str, ...], Meta(description="Files of images that go with `prompt`.")] = ()
    messages: Annotated[tuple[Turn, ...], Meta(description="The conversation before `prompt`.")] = ()
    follow_ups: Annotated[tuple[str, ...], Meta(description="User turns sent one by one after each reply.")] = ()
    system: str | None = None
    options: Annotated[tuple[str | int | float, ...], Meta(description="Listed under the prompt as A, B, ...")] = ()
    expected: Any = None
    check: Annotated[str | Json, Meta(description="A kind of check, or a table of `kind` and options.")] | None = None
    reference: Annotated[str, Meta(description="A reply that scores 1, where `expected` is not one.")] | None = None
    rubric: Annotated[str, Meta(description="What a judge or you grade an open-ended reply by.")] | None = None
    tags: tuple[str, ...] | str = ()
    group: Annotated[str | int | float, Meta(description="Cases of one group are one sample.")] | None = None
    weight: Annotated[float, Meta(gt=0, le=1e12)] = 1.0
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    workspace: Annotated[str, Meta(description="The folder that an agent starts in.")] | None = None
    editable: Annotated[tuple[str, ...], Meta(description="Its files that are graded, as paths or globs.")] = ()
    solution: Annotated[str, Meta(description="A folder of those files as they score 1.")] | None = None
    shown: Annotated[tuple[str, ...], Meta(description="For repo-tests: files shown; by default, all.")] | None = None
    tools: Annotated[Tools, Meta(description="For repo-tests: what the workspace needs to run.")] | None = None


_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+|-?\d{1,3}(?:\.\d{3}){2,}")
_DECIMAL_POINT = re.compile(r"-?(?:\d+|\d{1,3}(?:,\d{3})+)\.\d+|-?\d{1,3}(?:,\d{3}){2,}")
_DATE_SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]0+)?")  # days since 1899, as a spreadsheet holds a date of our time
_WRITTEN_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1(?:\d\d|\d{4})$")
_ASKS_FOR_DATE = re.compile(r"(?i)\b(?:(?:what|which)(?: \w+){0,3} date|(?:what|which) day|yyyy)\b|^when\b[^.,]*\?")


class RowDefaults(NamedTuple):
    """What a task folder gives to all of its rows."""

    kinds: CheckKinds
    check: str | Json | None = None
    system: str | None = None
    response_schema: Json | None = None
    folder: Path | None = None
    table_folder: Path | None = None  # where the paths of images start, if not in `folder`


class ColumnLocale:
    """How a column writes numbers and dates, learned from its unambiguous values. It decides 1,250 and 01/02/2024."""

    def __init__(self, column: Iterable[str], separator: str | None) -> None:
        self.decimal_marks: set[str] = set()
        self.day_first: set[bool] = set()
        self.dates = self.others = 0
        for value in column:
            if _WRITTEN_DATE.match(value):
                self.dates += 1
            elif not _DATE_SERIAL.fullmatch(value):
                self.others += 1
            if not _AMBIGUOUS_NUMBER.fullmatch(value):
                marks = ((",", _DECIMAL_COMMA), (".", _DECIMAL_POINT))
                self.decimal_marks.update(mark for mark, pattern in marks if pattern.fullmatch(value))
            parts = re.match(r"(\d\d?)[-/.](\d\d?)[-/.]", value)
            if parts and max(map(int, parts.groups())) > 12 and parse_date(value):
                self.day_first.add(int(parts[1]) > 12)
        if not self.decimal_marks and separator != ";":  # spreadsheets use semicolons where the comma is the decimal
            self.decimal_marks = {"."}

    def read_serial(self, value: str, prompt: str, check: Check | None) -> str:
        """Return a spreadsheet's serial number as a date if the check asks for one. Raises ValueError if in doubt."""
        if not _DATE_SERIAL.fullmatch(value) or isinstance(check, Number):
            return value
        date = datetime.date(1899, 12, 30) + datetime.timedelta(int(value[:5]))
        if not check and (self.dates > self.others or _ASKS_FOR_DATE.search(prompt)):
            remedy = "write it as that date, or give the row the check date or number"
            raise ValueError(f"{value} may be a spreadsheet's serial number for {date}; {remedy}")
        return str(date) if check else value

    def normalise(self, value: str) -> str:
        """Rewrite a number with a decimal point, and a date in ISO form. Raises ValueError if it stays ambiguous."""
        is_ambiguous = _AMBIGUOUS_NUMBER.fullmatch(value)
        if is_ambiguous and len(self.decimal_marks) != 1:
            whole, decimal = re.sub("[.,]", "", value), value.replace(",", ".")
            raise ValueError(f"{value} may mean {whole} or {decimal}; write it as {whole} or as {decimal}0")
        if self.decimal_marks == {","} and (is_ambiguous or _DECIMAL_COMMA.fullmatch(value)):
            return value.replace(".", "").replace(",", ".")
        if value.isdigit() or not (date := parse_date(value)):
            return value
        if date.month_first != date.day_first and len(self.day_first) != 1:
            raise ValueError(f"{value} may mean {date.month_first} or {date.day_first}; write it as one of those")
        return str(date.day_first if True in self.day_first else date.month_first)


def row_cases(
    where: str, rows: list[tuple[int, CaseRow]], defaults: RowDefaults, separator: str | None = None
) -> tuple[list[Case], tuple[str, ...]]:
    """Make cases of numbered rows, with a note on the checks inferred. An error names `where` and the row's number."""
    if not rows:
        raise UsageError(f"{where.rpartition(',')[0]} holds no cases. Add at least one row with a prompt.")
    locale = ColumnLocale((row.expected.strip() for _, row in rows if isinstance(row.expected, str)), separator)
    column = Column(as_text(row.expected).strip() for _, row in rows if row.expected is not None and not row.check)
    cases: dict[str, Case] = {}
    copies: Counter[str] = Counter()
    chosen: Counter[object] = Counter()
    rows.reverse()
    while rows:  # emptied as it goes, so that a large table is not held twice
        line, row = rows.pop()
        try:
            case = _make_case(row, defaults, locale, column, chosen)
            if case.id in cases:
                if row.id is not None:
                    raise ValueError(f"the id {case.id!r} is used twice; give each row its own")
                copies[case.id] += 1
                case = msgspec.structs.replace(case, id=f"{case.id}-{copies[case.id] + 1}")
        except (ValueError, UsageError) as error:
            raise UsageError(f"{where} {line}: {str(error).rstrip('.')}.") from None
        except (RecursionError, MemoryError):  # what Python's own parsers raise for deep nesting
            raise UsageError(f"{where} {line}: it is nested too deeply. Simplify it.") from None
        cases[case.id] = case
    counts = [f"{kind} for {count}" for kind, count in chosen.most_common()]
    return list(cases.values()), (f"{CHECKS_CHOSEN}: {', '.join(counts)}.",) if counts else ()


def _make_case(
    row: CaseRow, defaults: RowDefaults, locale: ColumnLocale, column: Column, chosen: Counter[object]
) -> Case:
    """Make one row's case. If its check is inferred from the expected value, count its kind in `chosen`."""
    _validate_row(row, defaults)
    messages = _conversation(row, defaults)
    expected = None if row.expected is None else as_text(row.expected).strip() or None
    spec = row.check or (OPEN_ENDED if row.rubric else defaults.check)
    check = defaults.kinds.build(spec) if spec else None
    if expected and (not spec or isinstance(check, Number | Date)):
        expected = expected if row.options else locale.read_serial(expected, messages[-1].text, check)
        expected = locale.normalise(expected) if isinstance(row.expected, str) else expected
    tags = re.split(r"[,;|]", row.tags) if isinstance(row.tags, str) else row.tags
    case = Case(
        # A hash of the content survives sorting the table or adding rows, so no finished work is lost.
        id=digest(messages, row.follow_ups)[:12] if row.id is None else as_label(row.id),
        messages=messages,
        follow_ups=row.follow_ups,
        response_schema=defaults.response_schema,
        max_tokens=row.max_tokens,
        check=check,
        expected=expected,
        rubric=row.rubric or None,
        data={"options": [str(option).strip() for option in row.options]} if row.options else None,
        reference=None if row.reference is None else Attempt(reply=row.reference),
        tags=tuple(tag.strip() for tag in tags if tag.strip()),
        weight=row.weight,
        group=None if row.group is None else fold(as_label(row.group)) or None,
    )
    if not spec:
        case = msgspec.structs.replace(case, check=(check := column.check_for(case)))
        chosen[check.__struct_config__.tag if check else "ungraded (open-ended)"] += 1
    if row.workspace and defaults.folder:
        shown = [split_shown(entry)[0] for entry in row.shown or ()]
        workspace = read_workspace(defaults.folder / row.workspace, row.editable, shown)
        if isinstance(check, RepoTests):
            workspace = with_language(_as_repository(workspace, row, defaults.folder), check.runner)
        solved = case.reference
        if row.solution:
            named = [glob.removesuffix("/*") for glob in workspace.editable]
            solved = Attempt(files=read_workspace(defaults.folder / row.solution, named=(*named, *shown)).files)
        case = msgspec.structs.replace(case, workspace=workspace, reference=solved)
    if check:
        check.validate(case)
    return case


def as_label(cell: str | float) -> str:
    """Return an id or a group as text. A spreadsheet or a data frame may have written 7 as 7.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", str(cell).strip())


def _validate_row(row: CaseRow, defaults: RowDefaults) -> None:
    if len(row.options) > len(ascii_uppercase):
        raise ValueError(f"there are {len(row.options)} options, and only {len(ascii_uppercase)} letters for them")
    is_position = row.options and type(row.expected) is int and 0 <= row.expected <= len(row.options)
    if is_position and row.expected not in row.options:
        raise ValueError(f"{row.expected} may count the options from 0 or from 1; give the letter, or quote the text")
    if row.workspace and not defaults.folder:
        raise ValueError("a row with a workspace belongs in a task folder; make one with `tryouts tasks new`")
    if row.workspace and row.solution and defaults.folder:
        solution = (defaults.folder / row.solution).resolve()
        if solution.is_relative_to((defaults.folder / row.workspace).resolve()):
            raise ValueError("the solution lies inside the workspace, where the model would see it; move it out")


def _as_repository(workspace: Workspace, row: CaseRow, folder: Path) -> Repository:
    """Turn a workspace into a `Repository` with the row's shown files and tools, whose paths count from `folder`."""
    shown = tuple(filter(workspace.files.get, workspace.files)) if row.shown is None else row.shown
    if missing := [entry for entry in shown if split_shown(entry)[0] not in workspace.files]:
        raise ValueError(f"the workspace has no text file {missing[0]} to show")
    fields: Json = msgspec.structs.asdict(workspace) | {"editable": workspace.editable or ("*",)}
    tools = row.tools or Tools()
    modules, *folders = (
        path and str((folder / user_path(path)).resolve()) for path in (tools.node_modules, *tools.folders)
    )
    tools = msgspec.structs.replace(tools, node_modules=modules, folders=tuple(folders))
    return Repository(**fields, shown=shown, tools=tools)


def _conversation(row: CaseRow, defaults: RowDefaults) -> tuple[Message, ...]:
    """Return the row's conversation: the system prompt, earlier messages, and the prompt with its lettered options."""
    messages = tuple(Message(turn.role, turn.content) for turn in row.messages)
    if prompt := (row.prompt or "").strip():
        options = (f"{letter}) {str(text).strip()}" for letter, text in zip(ascii_uppercase, row.options, strict=False))
        messages += (Message("user", "\n".join([prompt, *options])),)
    if not messages or messages[-1].role != "user":
        raise ValueError("the row has no prompt; write one, or remove the row")
    if row.image:
        from .images import row_images

        images = row_images(row.image, defaults.table_folder or defaults.folder or Path())
        messages = (*messages[:-1], Message("user", (*images, *messages[-1].parts)))
    return with_system_prompt(messages, row.system or defaults.system)


def with_system_prompt(messages: Sequence[Message], system: str | None) -> tuple[Message, ...]:
    """Put a system prompt before the messages, unless they already start with one."""
    return (Message("system", system), *messages) if system and messages[0].role != "system" else tuple(messages)
