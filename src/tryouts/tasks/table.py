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
from itertools import chain, islice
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
_MAX_TITLE_ROWS = 30
_GAP = re.compile(r"(?:[\s,\[\]\ufeff]|(?://|#).*)*+")  # what stands between objects, also in joined files
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")  # under the header of a Markdown table

Columns = Mapping[str, str]  # maps each accepted heading, in lower case, to its column


class Table(NamedTuple):
    rows: Iterable[tuple[int, Json]]  # with their line numbers
    separator: str | None = None
    notes: tuple[str, ...] = ()


def read_table(path: Path, columns: Columns, required: str) -> Table:
    """Read a table that has the column `required`. Each row is a dict of its non-empty cells, keyed by column."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, columns, required)
    text = read_text(path)
    if pasted := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):  # from a chat
        text = pasted[1]
    if not text.strip():
        raise UsageError(f"{path} is empty. It needs rows, each with a {required}.")
    if "json" in suffix or text.lstrip().startswith('{"'):
        return Table(_json_rows(path, text, columns, required))
    separator = _find_separator(path, text, columns, required)
    return Table(_rows_under_header(path, _csv_records(path, text, separator), columns, required), separator)


def _column_name(cell: str, columns: Columns) -> str:
    """Return the column that a heading means, or the tidied heading if it is not one of `columns`."""
    name = " ".join(cell.strip('\ufeff\u200b"*#: \xa0').lower().replace("_", " ").replace("-", " ").split())
    return columns.get(name, name)


def _find_header(rows: Iterable[Sequence[str]], columns: Columns, required: str) -> int | None:
    """Return the index of the row that names `required` and the most other columns. A title may read "Questions"."""
    counts = [_count_columns(row, columns, required) for row in islice(rows, _MAX_TITLE_ROWS)]
    return counts.index(max(counts)) if any(counts) else None


def _count_columns(cells: Sequence[str], columns: Columns, required: str) -> int:
    """Count the known columns that a row names. Return 0 if `required` is not among them."""
    names = {_column_name(cell, columns) for cell in cells}
    return len(names & set(columns.values())) if required in names else 0


def _no_header_error(path: Path, columns: Columns, required: str) -> UsageError:
    names = " or ".join([name for name, column in columns.items() if column == required][:2])
    return UsageError(f"{path} has no column named {names}. Give it a header row with that name.")


def _find_separator(path: Path, text: str, columns: Columns, required: str) -> str:
    """Return the separator that best splits the header. `csv.Sniffer` fails on titles, short rows and one column."""
    lines = text.lstrip()[:100_000].split("\n")[:_MAX_TITLE_ROWS]
    separators = "\t,;|" if path.suffix.lower() in (".tsv", ".txt") else ",;\t|"
    return max(separators, key=lambda mark: max(_count_columns(line.split(mark), columns, required) for line in lines))


def _csv_records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Parse separated text, and yield each record's first line number and its cells."""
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
        remedy = 'Close each quoted cell, and write a quote inside it as "".'
        raise UsageError(f"{path}, line {line}: bad quoting ({error}). {remedy}") from None


def _rows_under_header(
    path: Path, records: Iterator[tuple[int, list[str]]], columns: Columns, required: str
) -> Iterator[tuple[int, Json]]:
    """Find the header among the records, and yield each row below it as a dict, with its line number."""
    top = list(islice(records, _MAX_TITLE_ROWS))
    if (header := _find_header((cells for _, cells in top), columns, required)) is None:
        raise _no_header_error(path, columns, required)
    line, headings = top[header]
    names = [_column_name(cell, columns) for cell in headings]
    _reject_duplicate_columns(f"{path}, line {line}", names, columns)
    width = max(index for index, name in enumerate(names, 1) if name)
    for line, cells in chain(top[header + 1 :], records):
        if path.suffix.lower() not in SPREADSHEETS and any(cell.strip() for cell in cells[width:]):
            raise UsageError(f"{path}, line {line}: more cells than headings. Quote a cell that holds a separator.")
        row = {name: text for name, cell in zip(names, cells, strict=False) if name and (text := cell.strip())}
        is_header = cells == headings or all(map(_MARKDOWN_RULE.fullmatch, row.values()))  # joined files repeat it
        if row and not is_header:
            yield line, row


def _reject_duplicate_columns(where: str, names: Iterable[str], columns: Columns) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in columns.values()]:
        raise UsageError(f"{where}: two columns mean {twice[0]!r}. Rename or remove one.")


def _json_rows(path: Path, text: str, columns: Columns, required: str) -> Iterator[tuple[int, Json]]:
    """Yield each JSON object as a row, with its line number. Objects may span lines, or stand in an array."""
    # Python's json writes NaN for an empty cell of a data frame.
    decoder = json.JSONDecoder(object_pairs_hook=reject_duplicate_keys, parse_constant=lambda _: None)
    heading = cache(lambda key: _column_name(key, columns))
    line, position, length = 1, 0, len(text.strip())
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            msgspec.json.encode(value)  # raises for half of a surrogate pair, which could not be stored
        except (ValueError, RecursionError) as error:
            line += text.count("\n", start, len(text[: getattr(error, "pos", 0)].rstrip()))
            fault = getattr(error, "msg", error)
            raise UsageError(f"{path}, line {line}: not valid JSON ({fault}). Correct that line.") from None
        if not isinstance(value, dict):
            raise UsageError(f'{path}, line {line}: not a JSON object. Write each row as {{"name": "value"}}.')
        is_whole_file = position - start == length
        for fields in _unwrap_rows(value, heading, required) if is_whole_file else [value]:
            cells = [(heading(key), cell) for key, cell in fields.items() if cell is not None]
            if len(row := dict(cells)) < len(cells):
                _reject_duplicate_columns(f"{path}, line {line}", (name for name, _ in cells), columns)
            if row:
                yield line, row
        line += text.count("\n", start, position)


def _unwrap_rows(value: Json, heading: Callable[[str], str], required: str) -> list[Json]:
    """Return the rows inside an object such as {"name": "Quiz", "questions": [...]}, or else the object as one row."""
    lists = (rows for rows in value.values() if isinstance(rows, list) and all(isinstance(row, dict) for row in rows))
    tables = [rows for rows in lists if rows and required in map(heading, rows[0])]
    return tables[0] if len(tables) == 1 else [value]


def _read_spreadsheet(path: Path, columns: Columns, required: str) -> Table:
    """Read the first visible sheet that has the column `required`."""
    done = subprocess.run([sys.executable, "-P", sheets.__file__], input=read_bytes(path), capture_output=True)
    if done.returncode == sheets.UNREADABLE:
        why = done.stdout.decode().strip()
        raise UsageError(f"{path} is not a readable spreadsheet ({why}). Save it again, or as CSV.")
    if done.returncode:
        remedy = "Delete any stray cell far from the table, or save it as CSV."
        raise UsageError(f"{path} cannot be read in {sheets.MAX_MEMORY_BYTES >> 30} GB of memory. {remedy}")
    book = msgspec.json.decode(done.stdout, type=dict[str, list[list[str]]])
    if not (names := [name for name, rows in book.items() if _find_header(rows, columns, required) is not None]):
        raise _no_header_error(path, columns, required)
    rows = list(_rows_under_header(path, enumerate(book[names[0]], 1), columns, required))
    for line, row in rows:
        for name, cell in row.items():
            if cell.startswith(sheets.ERROR_PREFIX) and name in columns.values():
                raise UsageError(f"{path}, line {line}: {name} is {cell[1:]}.")
    unused = f"Only the sheet {names[0]} is used, not {', '.join(names[1:])}."
    return Table(rows, notes=(unused,) if names[1:] else ())
