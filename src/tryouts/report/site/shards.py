"""Cases and Attempts as scripts that the page loads when it needs them: from disk it may load nothing else."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import msgspec

from ...records import Case, Json, ToolCall
from ...store.cells import cases_of, records_of
from ...store.database import Database
from .folder import Folder
from .records import Cell

PAGE_CASES = 256  # the texts of Cases whose stored ids fall in one such span share a file
_LONGEST_TEXT = 200_000


class _Artifacts(msgspec.Struct, omit_defaults=True):
    transcript: str = ""
    diff: str = ""


class _Call(msgspec.Struct):
    output_tokens: int | None = None


class _Reading(msgspec.Struct, omit_defaults=True):
    """What the page shows of an Attempt. Raw requests and logs, which may name paths, are left out."""

    reply: str = ""
    reasoning: str = ""
    earlier_replies: tuple[str, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    artifacts: _Artifacts | None = None
    calls: tuple[_Call, ...] = ()
    wall_s: float | None = None
    max_tokens: int | None = None
    deadline_s: float | None = None
    detail: str = ""


_read = msgspec.json.Decoder(_Reading).decode


def write_shard(folder: Folder, name: str, data: object) -> None:
    # Parsing JSON is faster than parsing a script, and gives no meaning to a key such as __proto__.
    text = msgspec.json.encode(msgspec.json.encode(data).decode())
    folder.write(f"data/{name}.js", b'receive("%s", %s);\n' % (name.encode(), text))


def write_texts(db: Database, folder: Folder, cells: Iterable[tuple[int, Cell]]) -> None:
    """Of each cell, given after its stored Task. A shard is named by a digest, so one that is there is up to date."""
    case_pages: dict[tuple[int, str], set[int]] = {}
    for task, cell in cells:
        case_pages.setdefault((task, cell.case_shard), set()).update(cell.pages)
        if not all(folder.keep(f"data/{cell.shard}{end}.js") for end in ("", *(f"-{page}" for page in cell.pages))):
            _write_attempts(db, folder, task, cell)
    for (task, shard), pages in case_pages.items():
        if missing := {page for page in pages if not folder.keep(f"data/{shard}-{page}.js")}:
            for page, cases in groupby(cases_of(db, task), lambda each: each[0] // PAGE_CASES):
                if page in missing:
                    write_shard(folder, f"{shard}-{page}", {id: _case(case) for id, case in cases})


def _write_attempts(db: Database, folder: Folder, task: int, cell: Cell) -> None:
    """A short row for each Attempt, and their texts in pages."""
    rows = []
    for page, members in groupby(records_of(db, cell.candidate, task), lambda each: each[0] // PAGE_CASES):
        texts = {}
        for *row, id, attempt, score in members:
            rows.append((page, id, *row))
            pair = _read(attempt), msgspec.Raw(score)
            texts[id] = pair if len(attempt) <= _LONGEST_TEXT else (_clipped(msgspec.to_builtins(pair[0])), pair[1])
        write_shard(folder, f"{cell.shard}-{page}", texts)
    write_shard(folder, cell.shard, rows)


def _case(case: Case) -> Json:
    turns = [*((each.role, each.content) for each in case.messages), *(("user", each) for each in case.follow_ups)]
    return {
        "turns": _clipped(turns),
        "expected": _clipped(case.expected),
        "rubric": case.rubric,
        "tags": case.tags,
        "origin": case.origin,
    }


def _clipped(value: Any) -> Any:
    """With the middle of each long text left out."""
    if isinstance(value, dict):
        return {key: _clipped(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_clipped, value)]
    if not isinstance(value, str) or len(value) <= _LONGEST_TEXT:
        return value
    half, gap = _LONGEST_TEXT // 2, len(value) - _LONGEST_TEXT
    return f"{value[:half]}\n[… {gap:,} characters, which `tryouts export` has …]\n{value[-half:]}"
