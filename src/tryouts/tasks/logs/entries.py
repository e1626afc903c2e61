"""Tell a log from a table, and read its entries one by one, so that a large file is never held whole."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from ...errors import UsageError
from ...records import Json
from ...util.text import MAX_FILE_BYTES, decode, read_within_limit
from ..tables.json_rows import json_objects
from ..tables.table import fold_heading
from .tracers import as_exchange

REQUEST_KEYS = ("request", "request_body", "requestBody", "req", "proxy_server_request", "body", "params")
RESPONSE_KEYS = ("response", "response_body", "responseBody", "res", "completion", "result")
MAX_LINES = 5_000_000
_MAX_EXPANSION = 500  # of gzip. A real log shrinks by 5 to 50 times, and no file by more than 1,032
_ENTRIES_TO_TELL = 20
_GRADING_COLUMNS = re.compile(
    r"prompts?|questions?|(?:correct )?answers?|expected(?: answer| output| value)?|ideal|target|check|rubric|reference"
    r"|options|choices|follow ups"
)
_TABLE_COLUMNS = {"messages", "id", "system", "max_tokens", "tags", "group", "weight"}

Entries = Iterator[tuple[int, Json | None]]  # with their line numbers; None for a line that is no JSON object


def open_log(path: Path) -> Entries | None:
    """Return a log's entries, or None if the first ones show that the file is a table."""
    entries = ((line, entry and as_exchange(entry)) for line, entry in _entries(path))
    first = list(islice(entries, _ENTRIES_TO_TELL))
    objects = [entry for _, entry in first if entry]
    if any(map(_is_exchange, objects)) or (any(map(_is_conversation, objects)) and not any(map(_is_row, objects))):
        return chain(first, entries)
    return None


def _is_exchange(entry: Json) -> bool:
    """Return whether an entry holds a request's body apart, or a response's, or is one half of a batch."""
    bodies = [body for key in (*REQUEST_KEYS, *RESPONSE_KEYS) if isinstance(body := unwrapped(entry.get(key)), dict)]
    return any("custom_id" in entry or body.keys() & {"messages", "choices", "model"} for body in bodies) or (
        (
            "choices" in entry
            and "messages" in entry
            and _has_roles([c.get("message") for c in _dicts(entry["choices"])])
        )
        or ("input" in entry and any("type" in item for item in _dicts(entry.get("output"))))
    )


def _is_conversation(entry: Json) -> bool:
    turns = _dicts(entry.get("messages") or entry.get("input"))
    has_call = any(turn.get("tool_calls") or turn.get("type") == "function_call" for turn in turns)
    return _has_roles(turns) and (has_call or turns[-1].get("role") == "assistant" or "response" in entry)


def _is_row(entry: Json) -> bool:
    """Return whether an entry has columns that say how to grade or weigh it, which no app logs."""
    given = {key for key, value in entry.items() if value is not None}
    is_plain = all(turn.keys() == {"role", "content"} for turn in _dicts(entry.get("messages")))
    is_weighed = given <= _TABLE_COLUMNS and is_plain and bool(given & {"tags", "group", "weight"})
    return is_weighed or any(_GRADING_COLUMNS.fullmatch(fold_heading(key)) for key in given)


def _dicts(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _has_roles(turns: list[Any]) -> bool:
    return any("role" in turn for turn in _dicts(turns))


def unwrapped(body: Any) -> Any:
    """Return a request's or a response's body, which a logger may have saved as text or beside its headers."""
    while isinstance(body, dict) and (inner := body.get("body") or (body.get("type") and body.get("message"))):
        body = inner
    if isinstance(body, str) and body.startswith("{"):
        parsed = parse_object(body.encode())
        return parsed if parsed and parsed.keys() & {"messages", "choices", "model", "error"} else body
    return body


def parse_object(data: bytes) -> Json | None:
    """Parse a JSON object, also one with NaN, half an emoji or a legacy encoding. Return None for anything else."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data, type=Json)
    with suppress(ValueError, RecursionError):
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = decode(data)
        value = json.loads(text.strip().removesuffix(","), parse_constant=lambda _: None)
        return msgspec.json.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"), type=Json)
    return None


def _entries(path: Path) -> Entries:
    try:
        with path.open("rb") as raw, gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw as file:
            lines = _count_lines(path, file, raw)
            filled = _filled_lines(path, file)
            first = list(islice(filled, 2))
            # The first line may be cut short, as `tail -c` leaves it.
            if len(first) == 2 and b"\0" not in first[0][1] and any(_is_one_object(line) for _, line in first):
                if lines > MAX_LINES:
                    raise UsageError(f"{path} holds more than {MAX_LINES:,} lines. Split it into smaller files.")
                notes = (b"//", b"#", b"```", b"[\n", b"[\r", b"]")
                yield from ((n, parse_object(line)) for n, line in chain(first, filled) if not line.startswith(notes))
            else:
                file.seek(0)
                yield from _values(path, read_within_limit(file, path))
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path}: {why}. Check the path, and that the file is whole.") from None


def _count_lines(path: Path, file: BufferedIOBase, raw: BufferedIOBase) -> int:
    """Count the lines without parsing them, so that too many are refused quickly. `raw` is the file on disk."""
    lines = 0
    while block := file.read(1 << 20):
        lines += block.count(b"\n")
        if file is not raw and file.tell() > max(1 << 20, _MAX_EXPANSION * raw.tell()):
            raise UsageError(
                f"{path} unpacks to over {_MAX_EXPANSION} times its size. If you trust it, unpack it first."
            )
    file.seek(0)
    return lines


def _filled_lines(path: Path, file: BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank, with their numbers."""
    for number, line in enumerate(islice(iter(lambda: file.readline(MAX_FILE_BYTES), b""), MAX_LINES + 1), 1):
        if len(line) == MAX_FILE_BYTES:
            raise UsageError(
                f"{path} holds more than {MAX_FILE_BYTES >> 20} MB in one line. Split it into smaller ones."
            )
        if not line.isspace():
            yield number, line


def _is_one_object(line: bytes) -> bool:
    return line.rstrip().endswith(b"}") and parse_object(line) is not None


def _values(path: Path, data: bytes) -> Entries:
    """Yield the objects of a file that is not one to a line in UTF-8: it may be indented, an array or UTF-16."""
    if not re.search(rb'"(?:messages|input|custom_id)\\?"', data.replace(b"\0", b"")):
        return  # so that a plain table is not decoded twice
    try:
        text = decode(data)
    except ValueError:
        return  # the reader of tables says what is wrong
    text = re.sub(r"\r\n?", "\n", text).strip().removesuffix("```")
    for line, value in json_objects(path, re.sub(r"\A```\w*", "", text)):
        lists = [_dicts(each) for key, each in value.items() if key in ("data", "logs", "requests", "conversations")]
        yield from ((line, entry) for entry in next(filter(None, lists), [value]))
