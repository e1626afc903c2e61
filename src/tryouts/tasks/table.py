"""Read a table into rows of cells, as people really save one. What its columns mean is for `columns.py` to say."""

import csv
import io
import json
import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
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
MAX_ROWS = 2_000_000
_MAX_TITLE_ROWS = 30
_GAP = re.compile(r"(?:[\s,\[\]\ufeff]|(?://|#).*)*+")  # what stands between objects, also in joined files
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")  # under the header of a Markdown table
_NAME = re.compile(r"[\W_]*[^\W\d_][\w ./()%-]{0,39}(?<!\.)[*:]*")  # what could be a heading


class Table(NamedTuple):
    """Rows of cells from anywhere. A row has its line number, and its non-empty cells by their headings as written."""

    name: str  # for messages
    headings: tuple[str, ...]  # 1, 2, ... in a file with no header
    rows: list[tuple[int, Json]]
    separator: str | None = None
    notes: tuple[str, ...] = ()
    unit: str = "line"  # what the rows' numbers count

    def error(self, line: int, fault: object) -> UsageError:
        return UsageError(f"{self.name}, {self.unit} {line}: {fault}. Correct the table and run again.")

    def check_cells(self, headings: Collection[str]) -> None:
        """Raise UsageError if one of these columns holds a spreadsheet's error, or a formula with no value."""
        for line, row in self.rows if self.name.lower().endswith(SPREADSHEETS) else ():
            for heading, cell in row.items():
                if heading in headings and cell.startswith(sheets.ERROR_PREFIX):
                    raise UsageError(f"{self.name}, line {line}: {heading} is {cell[1:]}.")


class Sought(NamedTuple):
    """The folded headings that a reader hopes for. They tell the header from titles, and the table's sheet."""

    main: Collection[str]  # a header has one of these
    others: Collection[str] = ()

    def among(self, cells: Iterable[str]) -> int:
        """Count the sought headings among the cells. Return 0 if no main one is there."""
        names = set(map(fold_heading, cells))
        return sum(name in self.main or name in self.others for name in names) * any(map(names.__contains__, self.main))


@lru_cache(1024)
def fold_heading(heading: str) -> str:
    """Return a heading in lower case with single spaces, so that `Ground_Truth` and `groundTruth` are the same."""
    spaced = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", heading.strip('\ufeff\u200b"*#: \xa0'))
    return " ".join(spaced.lower().split())


def read_table(path: Path, sought: Sought) -> Table:
    """Read a table file of any format, whether or not it has the headings that are `sought`."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, sought)
    text = read_text(path)
    if pasted := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):  # from a chat
        text = pasted[1]
    if not text.strip():
        raise UsageError(f"{path} is empty. Add a row for each case.")
    if "json" in suffix or text.lstrip().startswith('{"'):
        return table_of(str(path), _json_rows(path, text, sought))
    separator = _find_separator(path, text, sought)
    return _under_header(path, _csv_records(path, text, separator), sought)._replace(separator=separator)


def table_of(name: str, objects: Iterable[tuple[int, Json]], unit: str = "line") -> Table:
    """Make a table of numbered objects. None is an empty cell."""
    headings: Json = {}
    rows = []
    for line, fields in _within_limit(name, objects):
        headings |= fields
        if row := {key: cell for key, cell in fields.items() if cell is not None}:
            rows.append((line, row))
    return Table(name, tuple(headings), rows, unit=unit)


def _within_limit(name: object, rows: Iterable[tuple[int, Json]]) -> Iterator[tuple[int, Json]]:
    yield from islice(rows := iter(rows), MAX_ROWS)
    if next(rows, None):
        raise UsageError(f"{name} has more than {MAX_ROWS:,} rows. Split it into smaller tables.")


def _find_separator(path: Path, text: str, sought: Sought) -> str:
    """Return the separator that best splits the header. `csv.Sniffer` fails on titles, short rows and one column."""
    lines = text.lstrip()[:100_000].split("\n")[:_MAX_TITLE_ROWS]
    separators = "\t,;|" if path.suffix.lower() in (".tsv", ".txt") else ",;\t|"
    counts = {mark: max(sought.among(line.split(mark)) for line in lines) for mark in separators}
    if not any(counts.values()):
        counts = {mark: sum(mark in line for line in lines) for mark in separators}
    return max(counts, key=counts.__getitem__)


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


def _find_header(top: Sequence[list[str]], sought: Sought) -> tuple[int, list[str]]:
    """Return the index of the first row under the header, and the headings. A title may read "Questions"."""
    if any(counts := [sought.among(cells) for cells in top]):
        return (index := counts.index(max(counts))) + 1, top[index]
    filled = [[text for cell in cells if (text := cell.strip())] for cells in top]
    index = next(index for index, cells in enumerate(filled) if len(cells) >= min(2, max(map(len, filled))))
    if all(map(_NAME.fullmatch, filled[index])):
        return index + 1, top[index]
    return index, [str(number) for number in range(1, max(map(len, top)) + 1)]


def _under_header(path: Path, records: Iterator[tuple[int, list[str]]], sought: Sought) -> Table:
    """Find the header among the records, and make a table of the rows below it."""
    top = list(islice(records, _MAX_TITLE_ROWS))
    start, header = _find_header([cells for _, cells in top], sought)
    names = [cell.strip("\ufeff\u200b \xa0") for cell in header]
    for name in names:
        if names.count(name) > 1 and any(fold_heading(name) in known for known in sought):
            raise UsageError(f"{path}, line {top[start - 1][0]}: two columns are named {name!r}. Rename or remove one.")
    width = max((index for index, name in enumerate(names, 1) if name), default=0)

    def rows() -> Iterator[tuple[int, Json]]:
        for line, cells in chain(top[start:], records):
            if path.suffix.lower() not in SPREADSHEETS and any(cell.strip() for cell in cells[width:]):
                raise UsageError(f"{path}, line {line}: more cells than headings. Quote a cell that holds a separator.")
            row = {name: text for name, cell in zip(names, cells, strict=False) if name and (text := cell.strip())}
            is_header = cells == header or all(map(_MARKDOWN_RULE.fullmatch, row.values()))  # joined files repeat it
            if row and not is_header:
                yield line, row

    return Table(str(path), tuple(dict.fromkeys(filter(None, names))), list(_within_limit(path, rows())))


def _json_rows(path: Path, text: str, sought: Sought) -> Iterator[tuple[int, Json]]:
    """Yield each JSON object as a row, with its line number. Objects may span lines, or stand in an array."""
    # Python's json writes NaN for an empty cell of a data frame.
    decoder = json.JSONDecoder(object_pairs_hook=reject_duplicate_keys, parse_constant=lambda _: None)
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
        for fields in _unwrap_rows(value, sought) if is_whole_file else [value]:
            yield line, fields
        line += text.count("\n", start, position)


def _unwrap_rows(value: Json, sought: Sought) -> list[Json]:
    """Return the rows inside an object such as {"name": "Quiz", "questions": [...]}, or else the object as one row."""
    lists = (rows for rows in value.values() if isinstance(rows, list) and all(isinstance(row, dict) for row in rows))
    tables = [rows for rows in lists if rows and sought.among(rows[0])]
    return tables[0] if len(tables) == 1 else [value]


def _read_spreadsheet(path: Path, sought: Sought) -> Table:
    """Read the first visible sheet that has the sought headings, or else the first that has anything."""
    done = subprocess.run([sys.executable, "-P", sheets.__file__], input=read_bytes(path), capture_output=True)
    if done.returncode == sheets.UNREADABLE:
        why = done.stdout.decode().strip()
        raise UsageError(f"{path} is not a readable spreadsheet ({why}). Save it again, or as CSV.")
    if done.returncode:
        remedy = "Delete any stray cell far from the table, or save it as CSV."
        raise UsageError(f"{path} cannot be read in {sheets.MAX_MEMORY_BYTES >> 30} GB of memory. {remedy}")
    book = msgspec.json.decode(done.stdout, type=dict[str, list[list[str]]])
    names = [name for name, rows in book.items() if any(map(sought.among, rows[:_MAX_TITLE_ROWS]))]
    if not (names := names or [name for name, rows in book.items() if any(rows)]):
        raise UsageError(f"{path} is empty. Add a row for each case.")
    unused = (f"Only the sheet {names[0]} is used, not {', '.join(names[1:])}.",) if names[1:] else ()
    return _under_header(path, enumerate(book[names[0]], 1), sought)._replace(notes=unused)
