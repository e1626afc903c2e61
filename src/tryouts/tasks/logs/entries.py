"""Tell a log from a table, and read its entries one by one, so that a large file is never held whole."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from ...errors import UsageError
from ...records import Json
from ...util.text import decode
from ..tables.json_rows import json_objects
from ..tables.table import fold_heading
from .lines import LogFile
from .tracers import as_exchange

REQUEST_KEYS = ("request", "request_body", "requestBody", "req", "proxy_server_request", "body", "params")
RESPONSE_KEYS = ("response", "response_body", "responseBody", "res", "completion", "result")
_ENTRIES_TO_TELL = 20  # so many are read to tell a log from a table
_NOT_ENTRIES = (b"//", b"#", b"```", b"[\n", b"[\r", b"]")  # how comments, fences and an array's brackets start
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
    """Return whether an entry holds a request or a response of an API, which no row of a table does."""
    bodies = [body for key in (*REQUEST_KEYS, *RESPONSE_KEYS) if isinstance(body := unwrapped(entry.get(key)), dict)]
    if any("custom_id" in entry or body.keys() & {"messages", "choices", "model"} for body in bodies):
        return True
    # A logger may also merge the fields of the request and the response into one object.
    replies = [choice.get("message") for choice in _dicts(entry.get("choices"))]
    is_merged_chat = "messages" in entry and _has_roles(replies)
    return is_merged_chat or ("input" in entry and any("type" in item for item in _dicts(entry.get("output"))))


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
        with path.open("rb") as raw:
            file = LogFile(path, raw)
            first = file.first_lines(2)
            # The first line may be cut short, as `tail -c` leaves it.
            if len(first) == 2 and b"\0" not in first[0] and any(map(_is_one_object, first)):
                for number, line in file.numbered_lines():
                    if not line.startswith(_NOT_ENTRIES):
                        yield number, parse_object(line)
            else:
                yield from _values(path, file.whole())
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path}: {why}. Check the path, and that the file is whole.") from None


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
