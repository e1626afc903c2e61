"""Write cases and attempts as scripts that the page loads on demand. A page opened from disk can load only scripts.

They have a folder of their own, which holds all that a user or a model wrote, so a site can be published without it.
"""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from ..records import Candidate, Case, Json, Message, ToolCall
from ..store.candidates import stored_candidates
from ..store.cells import read_case_pages, read_result_records, read_task_cases, run_notes
from ..store.database import Database, begin_snapshot, open_store, write_whole
from ..store.images import read_shared_image, stored_images
from ..util.images import FOLDER as IMAGES, is_name
from ..util.secret import redact_secrets
from ..util.text import as_text, without_middle
from .case_index import case_index
from .folder import LEDGER, Folder, open_folder

DEFAULT_SITE, TEXTS = "report", "texts"
_PAGE_CASES = 256  # the texts of cases whose stored ids fall in one such span share a file
_MAX_TEXT_CHARS = 200_000


class _Artifacts(msgspec.Struct, omit_defaults=True):
    transcript: str = ""
    diff: str = ""


class _Call(msgspec.Struct):
    output_tokens: int | None = None


class _Solver(msgspec.Struct, omit_defaults=True):
    profile: Any = None
    interventions: Any = None


class _ShownAttempt(msgspec.Struct, omit_defaults=True):
    """What the page shows of an attempt. Raw requests and logs, which may name paths, are left out."""

    messages: tuple[Message, ...] = ()
    reply: str = ""
    reasoning: str = ""
    earlier_replies: tuple[str, ...] = ()
    earlier_tries: tuple[Message, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    artifacts: _Artifacts | None = None
    calls: tuple[_Call, ...] = ()
    wall_s: float | None = None
    max_tokens: int | None = None
    deadline_s: float | None = None
    detail: str = ""
    solver: _Solver | None = None
    machine: str | None = None


_decode_attempt = msgspec.json.Decoder(_ShownAttempt).decode


def shard(name: str, data: object) -> bytes:
    """Return a script that hands `data` to the page under this name."""
    # Parsing JSON is faster than parsing a script, and gives no meaning to a key such as __proto__.
    return b'receive("%s", %s);\n' % (name.encode(), msgspec.json.encode(msgspec.json.encode(data).decode()))


def write_local(store: Path, name: str, data: object) -> None:
    """Write a shard into the store itself, where only its own site finds it, and where it is never published."""
    with suppress(OSError):  # the page works without it
        write_whole(store / f"tryouts-{name}.js", shard(name, data))


def has_texts(site: Path) -> bool:
    return (site / TEXTS / LEDGER).exists()


def write_texts(
    store: Path, site: Path, cells: Mapping[tuple[int, int], str], tasks: Mapping[int, str], *, refresh: bool
) -> None:
    """Write the missing shards of `cells` and `tasks`. A shard's name is a digest, so one that exists is current.

    A `refresh` adds no shard to a site outside the store, which may be published, or once the user has deleted one.
    """
    with open_store(store) as db, open_folder(site / TEXTS, "", refresh=refresh) as folder:
        if refresh and (folder.deleted or site != store / DEFAULT_SITE):
            current = {*cells.values(), *tasks.values()}
            for name in folder.names:
                if name.removesuffix(".js").partition("-")[0] in current or is_name(f"{IMAGES}/{name}"):
                    folder.keep(name)
            return
        begin_snapshot(db)
        for image in stored_images(store):
            if not folder.keep(name := Path(image).name) and (content := read_shared_image(store, image)):
                folder.write(name, content)
        case_pages: dict[int, set[int]] = {}
        candidates, notes = stored_candidates(db), run_notes(db)
        for (candidate, task), name in cells.items():
            case_pages.setdefault(task, set()).update(pages := read_case_pages(db, candidate, task, _PAGE_CASES))
            if not all(folder.keep(f"{name}{end}.js") for end in ("", "-words", *(f"-{page}" for page in pages))):
                words = _users_words(candidates[candidate].candidate, notes.get((candidate, task), []))
                _write_shard(folder, f"{name}-words", words)
                _write_shard(folder, name, _write_attempts(db, folder, candidate, task, name))
        for task, wanted in case_pages.items():
            _write_cases(db, folder, task, tasks[task], wanted)


def _write_cases(db: Database, folder: Folder, task: int, name: str, pages: set[int]) -> None:
    """Write a task's index and these pages of its cases, unless they are already there."""
    missing = {page for page in pages if not folder.keep(f"{name}-{page}.js")}

    def write_pages() -> Iterator[tuple[int, Case]]:
        for page, members in groupby(read_task_cases(db, task), lambda row: row[0] // _PAGE_CASES):
            yield from (cases := list(members))
            if page in missing:
                _write_shard(folder, f"{name}-{page}", _shown_cases(cases))

    if not folder.keep(f"{name}-index.js") or missing:
        _write_shard(folder, f"{name}-index", case_index(write_pages(), TEXTS))


def _write_shard(folder: Folder, name: str, data: object) -> None:
    folder.write(f"{name}.js", shard(name, data))


def _users_words(candidate: Candidate, notes: list[str]) -> dict[str, str | None]:
    """Return what the user wrote in a candidate's settings and in the notes of its runs."""
    settings = candidate.settings
    return {
        "system prompt": settings.system,
        "prompt template": settings.prompt,
        "end of reasoning": settings.reasoning_budget_message,
        "request fields": as_text(redact_secrets(settings.extra)) if settings.extra else None,
        "arguments": shlex.join((candidate.served and candidate.served.arguments) or ()),
        "notes": "\n".join(notes),
    }


def _write_attempts(db: Database, folder: Folder, candidate: int, task: int, name: str) -> list[tuple[Any, ...]]:
    """Write the texts of a cell's attempts in pages, and return a short row for each attempt."""
    rows = []
    for page, members in groupby(read_result_records(db, candidate, task), lambda row: row[0] // _PAGE_CASES):
        texts = {}
        for *row, id, attempt, score in members:
            rows.append((page, id, *row))
            pair = _decode_attempt(attempt), msgspec.Raw(score)
            texts[id] = pair if len(attempt) <= _MAX_TEXT_CHARS else (_clipped(msgspec.to_builtins(pair[0])), pair[1])
        _write_shard(folder, f"{name}-{page}", texts)
    return rows


def _shown_cases(cases: Iterable[tuple[int, Case]]) -> Json:
    """Return the cases by id. They refer to their turns by number, since those of a log share most of them."""
    turns: dict[tuple[str, str, tuple[str, ...]], int] = {}
    shown = {}
    for id, case in cases:
        own = [(message.role, message.text_and_calls, tuple(message.images)) for message in case.messages]
        own += [("user", text, ()) for text in case.follow_ups]
        shown[id] = _shown_case(case) | {"turns": [turns.setdefault(turn, len(turns)) for turn in own]}
    return {"cases": shown, "turns": [(role, _clipped(text), [*map(_shown_image, urls)]) for role, text, urls in turns]}


def _shown_case(case: Case) -> Json:
    return {
        "logged": case.logged is not None,
        "expected": _clipped(case.expected),
        "rubric": case.rubric,
        "tools": [as_text(tool.get("function", tool).get("name", "")) for tool in case.tools],
        "origin": case.origin,
    }


def _shown_image(url: str) -> dict[str, str]:
    """Return an image's file in the site, or else its link, which the page shows as text and never loads."""
    return {"file": f"{TEXTS}/{Path(url).name}"} if is_name(url) else {"link": without_middle(url, 300)}


def _clipped(value: Any) -> Any:
    """Cut the middle out of each long text in a JSON value."""
    if isinstance(value, dict):
        return {key: _clipped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_clipped, value)]
    return without_middle(value, _MAX_TEXT_CHARS) if isinstance(value, str) else value
