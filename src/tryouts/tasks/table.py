"""Read the rows of a CSV, TSV, JSON Lines or spreadsheet file, as people really save them."""

import csv
import io
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..checks.json import reject_duplicate_keys
from ..errors import UsageError
from ..records import Json
from ..util.text import MAX_FILE_BYTES, read_bytes, read_text
from . import sheets

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", *SPREADSHEETS)
_MOST_TITLE_ROWS = 30
_GAP = re.compile(r"(?:[\s,\[\]\ufeff]|(?://|#).*)*+")  # between JSON objects
_RULE = re.compile(r":?-{3,}:?")  # under the header of a Markdown table

Columns = Mapping[str, str]  # each accepted heading, in lower case, to the column that it means


class Table(NamedTuple):
    rows: Iterator[tuple[int, Json]]  # with their line numbers
    separator: str | None = None
    notes: tuple[str, ...] = ()


def read_table(path: Path, columns: Columns, required: str) -> Table:
    """Rows keyed by column, or by their own heading where that is not in `columns`. Empty cells are left out."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        return _spreadsheet(path, columns, required)
    text = read_text(path)
    if pasted := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):  # from a chat
        text = pasted[1]
    if not text.strip():
        raise UsageError(f"{path} is empty. It needs rows, each with a {required}.")
    if "json" in suffix or text.lstrip().startswith('{"'):
        return Table(_objects(path, text, columns, required))
    separator = _separator(path, text, columns, required)
    return Table(_under_header(path, _records(path, text, separator), columns, required), separator)


def _heading(cell: str, columns: Columns) -> str:
    name = " ".join(cell.strip('\ufeff\u200b"*#: \xa0').lower().replace("_", " ").replace("-", " ").split())
    return columns.get(name, name)


def _header_line(rows: Iterable[Sequence[str]], columns: Columns, required: str) -> tuple[int, int] | None:
    """How many known columns the best header has, and its index. A title may itself read "Questions"."""
    headers = (
        (len(names & set(columns.values())), -index)
        for index, row in enumerate(islice(rows, _MOST_TITLE_ROWS))
        if required in (names := {_heading(cell, columns) for cell in row})
    )
    best = max(headers, default=None)
    return best and (best[0], -best[1])


def _no_header(path: Path, columns: Columns, required: str) -> UsageError:
    names = " or ".join([name for name, column in columns.items() if column == required][:2])
    return UsageError(f"{path} has no column named {names}. Give it a header row with that name.")


def _separator(path: Path, text: str, columns: Columns, required: str) -> str:
    lines = text.lstrip()[:100_000].split("\n")
    found = {
        separator: header[0]
        for separator in ("\t,;|" if path.suffix.lower() in (".tsv", ".txt") else ",;\t|")
        if (header := _header_line((line.split(separator) for line in lines), columns, required))
    }
    if not found:
        raise _no_header(path, columns, required)
    return max(found, key=found.__getitem__)


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_FILE_BYTES)
    edge = rf"[^{separator}\n]"
    quoted_cell = re.compile(rf'(?<!{edge}) *+("(?:[^"]++|"")*+") *+(?!{edge})')
    text = quoted_cell.sub(r"\1", text)  # typists pad cells with spaces
    # A tab-separated file that was typed has quotation marks as text; one that Excel saved quotes whole cells.
    typed = separator == "\t" and re.search(rf'(?<!{edge})"', quoted_cell.sub("", text))
    quote = None if typed else '"'
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True, quotechar=quote)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f'{path}, line {line}: bad quoting ({error}). Close each quoted cell, and write a quote inside it as "".'
        ) from None


def _under_header(
    path: Path, records: Iterator[tuple[int, list[str]]], columns: Columns, required: str, *, separated: bool = True
) -> Iterator[tuple[int, Json]]:
    top = list(islice(records, _MOST_TITLE_ROWS))
    if not (header := _header_line((cells for _, cells in top), columns, required)):
        raise _no_header(path, columns, required)
    line, headings = top[header[1]]
    names = [_heading(cell, columns) for cell in headings]
    _refuse_twice(f"{path}, line {line}", names, columns)
    width = max(index for index, name in enumerate(names, 1) if name)
    for part in (top[header[1] + 1 :], records):
        for line, cells in part:
            if separated and any(cell.strip() for cell in cells[width:]):
                raise UsageError(
                    f"{path}, line {line}: more cells than the header has. Put a cell that holds a separator in quotes."
                )
            row = {name: text for name, cell in zip(names, cells, strict=False) if name and (text := cell.strip())}
            if row and cells != headings and not all(map(_RULE.fullmatch, row.values())):  # joined files repeat theirs
                yield line, row


def _refuse_twice(where: str, names: Iterable[str], columns: Columns) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in columns.values()]:
        raise UsageError(f"{where}: two columns mean {twice[0]!r}. Rename or remove one.")


def _objects(path: Path, text: str, columns: Columns, required: str) -> Iterator[tuple[int, Json]]:
    """JSON objects one after another, whether one a line, spread over lines, or in an array."""
    # pandas writes NaN for an empty cell.
    decoder = json.JSONDecoder(object_pairs_hook=reject_duplicate_keys, parse_constant=lambda _: None)
    heading = cache(lambda key: _heading(key, columns))
    line, position, length = 1, 0, len(text.strip())
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            msgspec.json.encode(value)  # half of a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            fault = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
            line += text.count("\n", start, len(text[: getattr(error, "pos", 0)].rstrip()))
            raise UsageError(f"{path}, line {line}: not valid JSON ({fault}). Correct that line.") from None
        if not isinstance(value, dict):
            raise UsageError(f'{path}, line {line}: not a JSON object. Write each row as {{"name": "value"}}.')
        is_whole_file = position - start == length
        for each in (is_whole_file and _wrapped_rows(value, heading, required)) or [value]:
            cells = [(heading(key), cell) for key, cell in each.items() if cell is not None]
            if len(row := dict(cells)) < len(cells):
                _refuse_twice(f"{path}, line {line}", (name for name, _ in cells), columns)
            if row:
                yield line, row
        line += text.count("\n", start, position)


def _wrapped_rows(value: Json, heading: Callable[[str], str], required: str) -> list[Json]:
    """The rows of a file such as {"name": "Quiz", "questions": [...]}."""
    lists = (each for each in value.values() if isinstance(each, list) and each)
    tables = [
        rows for rows in lists if all(isinstance(row, dict) for row in rows) and required in map(heading, rows[0])
    ]
    return tables[0] if len(tables) == 1 else []


def _spreadsheet(path: Path, columns: Columns, required: str) -> Table:
    done = subprocess.run([sys.executable, "-P", sheets.__file__], input=read_bytes(path), capture_output=True)
    if done.returncode == sheets.UNREADABLE:
        why = done.stdout.decode().strip()
        raise UsageError(f"{path} is not a readable spreadsheet ({why}). Save it again, or as CSV.")
    if done.returncode:
        raise UsageError(
            f"{path} cannot be read in {sheets.MAX_MEMORY_BYTES >> 30} GB of memory. Delete any stray cell far from "
            "the table, or save it as CSV."
        )
    book = msgspec.json.decode(done.stdout, type=dict[str, list[list[str]]])
    if not (names := [name for name, rows in book.items() if _header_line(rows, columns, required)]):
        raise _no_header(path, columns, required)
    rows = _under_header(path, enumerate(book[names[0]], 1), columns, required, separated=False)
    unused = f"Only the sheet {names[0]} is used, not {', '.join(names[1:])}."
    return Table(_without_errors(path, rows, columns), notes=(unused,) if names[1:] else ())


def _without_errors(path: Path, rows: Iterator[tuple[int, Json]], columns: Columns) -> Iterator[tuple[int, Json]]:
    for line, row in rows:
        for name, cell in row.items():
            if cell.startswith(sheets.NO_VALUE) and name in columns.values():
                raise UsageError(f"{path}, line {line}: {name} is {cell[1:]}.")
        yield line, row
