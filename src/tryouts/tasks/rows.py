"""Make cases of the rows that a user wrote, in a table or in `task.toml`."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from ..checks.date import Date
from ..checks.json import parse_json
from ..checks.kinds import OPEN_ENDED, CheckKinds, infer_check
from ..checks.number import Number
from ..checks.repository.repo_tests import RepoTests
from ..errors import UsageError
from ..records import Attempt, Case, Check, Json, Message, Repository, Tools, Workspace, digest
from ..records.task import split_shown
from ..util.text import as_text, convert
from .locale_values import LocaleValues
from .table import read_table
from .workspaces import read_texts, read_workspace

MAX_CASES = 2_000_000


class CaseRow(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """One case. It needs `prompt` or `messages`."""

    id: str | int | float | None = None
    prompt: str | None = None
    messages: Annotated[tuple[Message, ...], Meta(description="The conversation before `prompt`.")] = ()
    follow_ups: Annotated[tuple[str, ...], Meta(description="User turns sent one by one after each reply.")] = ()
    system: str | None = None
    options: Annotated[tuple[str | int | float, ...], Meta(description="Listed under the prompt as A, B, ...")] = ()
    expected: Any = None
    check: Annotated[str | Json, Meta(description="A kind of check, or a table of `kind` and options.")] | None = None
    reference: Annotated[str, Meta(description="A reply that scores 1, where `expected` is not one.")] | None = None
    rubric: Annotated[str, Meta(description="What a judge or you grade an open-ended reply by.")] | None = None
    tags: tuple[str, ...] | str = ()
    weight: Annotated[float, Meta(gt=0, le=1e12)] = 1.0
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    workspace: Annotated[str, Meta(description="The folder that an agent starts in.")] | None = None
    editable: Annotated[tuple[str, ...], Meta(description="Its files that are graded, as paths or globs.")] = ()
    solution: Annotated[str, Meta(description="A folder of those files as they score 1.")] | None = None
    shown: (
        Annotated[tuple[str, ...], Meta(description="For repo-tests: the files that one reply sees. Default: all.")]
        | None
    ) = None
    tools: Annotated[Tools, Meta(description="For repo-tests: what the workspace needs to run.")] | None = None


_SYNONYMS = {
    "prompt": ("question", "prompts", "questions"),
    "expected": ("answer", "answers", "expected answer", "expected output", "expected value", "correct answer"),
    "options": ("choices",),
    "system": ("system prompt",),
    "tags": ("tag",),
}
_LETTERS = frozenset(ascii_lowercase[:10])  # columns of options
COLUMNS = {field.replace("_", " "): field for field in CaseRow.__struct_fields__}
COLUMNS |= {synonym: field for field, synonyms in _SYNONYMS.items() for synonym in synonyms}
COLUMNS |= {f"{word}{letter}": letter for letter in _LETTERS for word in ("", "option ", "choice ")}
_TABLE_FIELDS = {"prompt", "expected", "check", "system", "tags", "id"}


class Shared(NamedTuple):
    """What a task folder says for all of its rows."""

    kinds: CheckKinds
    check: str | Json | None = None
    system: str | None = None
    response_schema: Json | None = None
    folder: Path | None = None


def table_cases(path: Path, shared: Shared) -> tuple[list[Case], tuple[str, ...]]:
    """The table's cases, and notes on what was decided for the user."""
    table = read_table(path, COLUMNS, "prompt")
    unused: dict[str, None] = {}
    rows: list[tuple[int, CaseRow]] = []
    for line, cells in table.rows:
        if len(rows) == MAX_CASES:
            raise UsageError(f"{path} has more than {MAX_CASES:,} rows. Split it into smaller tables.")
        try:
            rows.append((line, _row(cells, unused)))
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}.") from None
    if unused and all((row.expected, row.check, row.rubric, shared.check) == (None,) * 4 for _, row in rows):
        raise UsageError(
            f"{path} has no expected values, but it has {', '.join(map(repr, unused))}. Name the column of answers "
            "expected; or, for open-ended questions, add a column check that says none."
        )
    cases, notes = row_cases(f"{path}, line", rows, shared, table.separator)
    return cases, (*table.notes, *notes, *([f"Columns not used: {', '.join(unused):.300}."] if unused else []))


def _row(cells: Json, unused: dict[str, None]) -> CaseRow:
    if len(letters := sorted(cells.keys() & _LETTERS)) > 1 and "options" not in cells:
        if empty := sorted(set(ascii_lowercase[: len(letters)]) - {*letters}):
            raise ValueError(
                f"option {empty[0].upper()} is empty, but a later one is not; fill it in, or close the gap"
            )
        cells["options"] = [cells.pop(letter) for letter in letters]
    for name in [name for name in cells if name not in CaseRow.__struct_fields__]:
        close = name not in unused and difflib.get_close_matches(name, [*_TABLE_FIELDS, "question", "answer"], 1, 0.8)
        if close and COLUMNS[close[0]] not in cells:
            raise ValueError(f"{name!r} is not a column that tryouts knows; did you mean {close[0]!r}? Rename it")
        unused[name] = None
        del cells[name]
    if "options" in cells:
        cells["options"] = _options(cells["options"])
    if isinstance(weight := cells.get("weight"), str):
        cells["weight"] = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", weight)
    row = convert(cells, CaseRow)
    if row.messages and row.messages[-1].role == "assistant" and (row.prompt, row.expected) == (None, None):
        row.messages, row.expected = row.messages[:-1], row.messages[-1].content  # a chat that was saved whole
    return row


def _options(written: object) -> object:
    """From a list in JSON or Python, lines, text split by |, or an object by letter. Labels are taken off."""
    if isinstance(written, str) and written.startswith("["):
        try:
            written = parse_json(written) if written.startswith('["') else ast.literal_eval(written)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            raise ValueError("the options are not a list; write them like one|two|three") from None
    elif isinstance(written, str):
        written = [each for each in re.split(r"[|\n]", written) if each.strip()]
    if isinstance(written, dict) and "".join(sorted(written)).upper() == ascii_uppercase[: len(written)]:
        return [written[letter] for letter in sorted(written)]
    if isinstance(written, list):
        pairs = zip(ascii_uppercase, written, strict=False)
        labelled = [re.fullmatch(rf"(?is) *\(?{letter}[.):] (.+)", str(each)) for letter, each in pairs]
        return [each[1] for each in labelled if each] if all(labelled) and len(labelled) == len(written) else written
    return written


def row_cases(
    where: str, rows: list[tuple[int, CaseRow]], shared: Shared, separator: str | None = None
) -> tuple[list[Case], tuple[str, ...]]:
    if not rows:
        raise UsageError(f"{where.rpartition(',')[0]} holds no cases. Add at least one row with a prompt.")
    spellings = LocaleValues((row.expected.strip() for _, row in rows if isinstance(row.expected, str)), separator)
    cases: dict[str, Case] = {}
    copies: Counter[str] = Counter()
    chosen: Counter[Check | None] = Counter()
    rows.reverse()
    while rows:  # emptied as it goes, so that a large table is not held twice
        line, row = rows.pop()
        try:
            case = _case(row, shared, spellings, chosen)
            if case.id in cases:
                if row.id is not None:
                    raise ValueError(f"the id {case.id!r} is used twice; give each row its own")
                copies[case.id] += 1  # a question asked twice is not a second sample
                cases[case.id] = msgspec.structs.replace(cases[case.id], group=case.id)
                case = msgspec.structs.replace(case, id=f"{case.id}-{copies[case.id] + 1}", group=case.id)
        except (ValueError, UsageError) as error:
            raise UsageError(f"{where} {line}: {str(error).rstrip('.')}.") from None
        except (RecursionError, MemoryError):  # how Python's own parsers refuse
            raise UsageError(f"{where} {line}: it is nested too deeply. Simplify it.") from None
        cases[case.id] = case
    return list(cases.values()), _say_which(chosen.most_common())


def _case(row: CaseRow, shared: Shared, spellings: LocaleValues, chosen: Counter[Check | None]) -> Case:
    _validate(row, shared)
    messages = _messages(row, shared)
    expected = None if row.expected is None else as_text(row.expected).strip() or None
    if spec := row.check or (OPEN_ENDED if row.rubric else shared.check):
        check = shared.kinds.build(spec)
        if expected and isinstance(check, Number | Date) and isinstance(row.expected, str):
            expected = spellings.settle(expected)
    else:
        if expected and isinstance(row.expected, str):
            expected = spellings.settle(expected)
        check = (
            shared.kinds.build("choice") if row.options and expected else infer_check(messages[-1].content, expected)
        )
        chosen[check] += 1
    tags = re.split(r"[,;|]", row.tags) if isinstance(row.tags, str) else row.tags
    case = Case(
        # Named after its content, so that sorting the table or adding rows costs no finished work.
        id=digest(messages, row.follow_ups)[:12]
        if row.id is None
        else re.sub(r"^(\d+)\.0$", r"\1", str(row.id).strip()),
        messages=messages,
        follow_ups=row.follow_ups,
        response_schema=shared.response_schema,
        max_tokens=row.max_tokens,
        check=check,
        expected=expected,
        rubric=row.rubric or None,
        data={"options": [str(option).strip() for option in row.options]} if row.options else None,
        reference=None if row.reference is None else Attempt(reply=row.reference),
        tags=tuple(tag.strip() for tag in tags if tag.strip()),
        weight=row.weight,
    )
    if row.workspace and shared.folder:
        workspace = read_workspace(shared.folder / row.workspace, row.editable)
        workspace = _repository(workspace, row, shared.folder) if isinstance(check, RepoTests) else workspace
        solved = Attempt(files=read_texts(shared.folder / row.solution)) if row.solution else case.reference
        case = msgspec.structs.replace(case, workspace=workspace, reference=solved)
    if check:
        check.validate(case)
    return case


def _validate(row: CaseRow, shared: Shared) -> None:
    if len(row.options) > len(ascii_uppercase):
        raise ValueError(f"there are {len(row.options)} options, and only {len(ascii_uppercase)} letters for them")
    is_position = type(row.expected) is int and 0 <= row.expected <= len(row.options) > 0
    if is_position and row.expected not in row.options:
        raise ValueError(
            f"{row.expected} may count the options from 0 or from 1; give the letter, or the text in quotes"
        )
    if row.workspace and not shared.folder:
        raise ValueError("a row with a workspace belongs in a task folder; make one with `tryouts tasks new`")
    if row.workspace and row.solution and shared.folder:
        workspace, solution = ((shared.folder / each).resolve() for each in (row.workspace, row.solution))
        if solution.is_relative_to(workspace):
            raise ValueError("the solution lies inside the workspace, where the model would see it; move it out")


def _repository(workspace: Workspace, row: CaseRow, folder: Path) -> Repository:
    shown = tuple(filter(workspace.files.get, workspace.files)) if row.shown is None else row.shown
    if missing := [each for each in shown if split_shown(each)[0] not in workspace.files]:
        raise ValueError(f"the workspace has no text file {missing[0]} to show")
    fields: Json = msgspec.structs.asdict(workspace)
    fields["editable"] = workspace.editable or ("*",)
    tools = row.tools or Tools()
    modules, *folders = (
        each and str((folder / Path(each).expanduser()).resolve()) for each in (tools.node_modules, *tools.folders)
    )
    tools = msgspec.structs.replace(tools, node_modules=modules, folders=tuple(folders))
    return Repository(**fields, shown=shown, tools=tools)


def _messages(row: CaseRow, shared: Shared) -> tuple[Message, ...]:
    messages = list(row.messages)
    if prompt := (row.prompt or "").strip():
        options = (f"{letter}) {str(each).strip()}" for letter, each in zip(ascii_uppercase, row.options, strict=False))
        messages.append(Message("user", "\n".join([prompt, *options])))
    if not messages or messages[-1].role != "user":
        raise ValueError("the row has no prompt; write one, or remove the row")
    if (system := row.system or shared.system) and messages[0].role != "system":
        messages.insert(0, Message("system", system))
    return tuple(messages)


def _say_which(chosen: Iterable[tuple[Check | None, int]]) -> tuple[str, ...]:
    parts = [f"{check.__struct_config__.tag if check else 'ungraded (open-ended)'} for {n}" for check, n in chosen]
    return (f"Checks chosen from the expected values: {', '.join(parts)}.",) if parts else ()
