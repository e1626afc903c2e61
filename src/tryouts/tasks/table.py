"""Read the rows of a CSV, TSV, JSON Lines or spreadsheet file, as people really save them."""

import csv
import datetime
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..records import Json
from ..text import MAX_FILE_BYTES, read_bytes, read_text

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", *SPREADSHEETS)
_MOST_TITLE_ROWS = 30

Columns = Mapping[str, str]  # each accepted heading, in lower case, to the column that it means


class Table(NamedTuple):
    rows: Iterator[tuple[int, Json]]  # with their line numbers
    separator: str | None = None


def read_table(path: Path, columns: Columns, required: str) -> Table:
    """Rows keyed by column, or by their own heading where that is not in `columns`. Empty cells are left out."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        for sheet in _sheets(path):
            if _header_line(sheet, columns, required):
                return Table(_under_header(path, enumerate(sheet, 1), columns, required))
        raise _no_header(path, columns, required)
    text = read_text(path)
    if pasted := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):  # from a chat
        text = pasted[1]
    if not text.strip():
        raise UsageError(f"{path} is empty. Give it a header row with the column {required}, and rows below.")
    if "json" in suffix:
        return Table(_objects(path, text, columns))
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
    return UsageError(f"{path} has no column named {names}. Put a header row above the first row.")


def _separator(path: Path, text: str, columns: Columns, required: str) -> str:
    lines = text[:100_000].split("\n")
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
    path: Path, records: Iterator[tuple[int, list[str]]], columns: Columns, required: str
) -> Iterator[tuple[int, Json]]:
    top = list(islice(records, _MOST_TITLE_ROWS))
    if not (header := _header_line((cells for _, cells in top), columns, required)):
        raise _no_header(path, columns, required)
    line, headings = top[header[1]]
    names = [_heading(cell, columns) for cell in headings]
    if twice := [name for name in names if name in columns.values() and names.count(name) > 1]:
        raise UsageError(f"{path}, line {line}: two columns mean {twice[0]!r}. Rename or remove one.")
    width = max(index for index, name in enumerate(names, 1) if name)
    for part in (top[header[1] + 1 :], records):
        for line, cells in part:
            if any(cell.strip() for cell in cells[width:]):
                raise UsageError(
                    f"{path}, line {line}: more cells than the header has. Put a cell that holds a separator in quotes."
                )
            row = {name: text for name, cell in zip(names, cells, strict=False) if name and (text := cell.strip())}
            if row and cells != headings:  # joined files repeat their header
                yield line, row


def _objects(path: Path, text: str, columns: Columns) -> Iterator[tuple[int, Json]]:
    """JSON objects one after another, whether one a line, spread over lines, or in an array."""
    decoder, gap = json.JSONDecoder(), re.compile(r"(?:[\s,\[\]\ufeff]|(?://|#).*)*+")
    line, position = 1, 0
    while (start := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "msg", error)
            raise UsageError(f"{path}, line {line}: not valid JSON ({fault}). Correct that line.") from None
        if not isinstance(value, dict):
            raise UsageError(f'{path}, line {line}: not a JSON object. Write each row as {{"name": "value"}}.')
        if row := {_heading(key, columns): cell for key, cell in value.items() if cell is not None}:
            yield line, row
        line += text.count("\n", start, position)


def _sheets(path: Path) -> Iterator[list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield [[_as_shown(cell) for cell in row] for row in rows]
    except CalamineError as error:
        raise UsageError(f"{path} is not a readable spreadsheet ({error}). Save it again, or as CSV.") from None


def _as_shown(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.time | datetime.datetime):
        return str(cell).removesuffix(" 00:00:00").removesuffix(":00")
    return str(cell).replace("_x000D_", "").replace("\r\n", "\n")
