"""Read a table into rows of cells, as people really save one. What its columns mean is for `rows/` to say."""

import csv
import gzip
import io
import re
import subprocess
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from ...errors import UsageError
from ...records import Json
from ...util.text import MAX_FILE_BYTES, read_bytes, read_within_limit, to_text
from . import sheets

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", *SPREADSHEETS)
MAX_ROWS = 2_000_000
_MAX_TITLE_ROWS = 30
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")  # under the header of a Markdown table
_TOTAL = re.compile(r"(?i)(?:grand )?(?:total|sum):?(?:\t-?\d[\d.,]*)+")
_NAME = re.compile(r"[\W_]*[^\W\d_][\w ./()%-]{0,39}(?<!\.)[*:]*")  # what could be a heading


class Table(NamedTuple):
    """Rows of cells from anywhere. A row has its line number, and its non-empty cells by their headings as written."""

    name: str  # for messages
    headings: tuple[str, ...]
    rows: list[tuple[int, Json]]
    separator: str | None = None
    notes: tuple[str, ...] = ()
    unit: str = "line"  # what the rows' numbers count
    is_text: bool = False  # its format has no lists or numbers, so every cell is text
    has_header: bool = True  # if not, its headings are 1, 2, ...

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
        if names.isdisjoint(self.main):
            return 0
        return sum(name in self.main or name in self.others for name in names)


@lru_cache(1024)
def fold_heading(heading: str) -> str:
    """Return a heading in lower case with single spaces, so that `Ground_Truth` and `groundTruth` are the same."""
    spaced = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", heading.strip('\ufeff\u200b"*#: \xa0'))
    return " ".join(spaced.lower().split())


def split_suffix(name: str) -> tuple[str, str]:
    """Return a file's stem and its format's suffix in lower case, which for `q.jsonl.gz` are `q` and `.jsonl`."""
    path = PurePath(name[:-3] if name.lower().endswith(".gz") else name)
    return path.stem, path.suffix.lower()


def read_table(path: Path, sought: Sought) -> Table:
    """Read a table file of any format, whether or not it has the headings that are `sought`."""
    suffix = split_suffix(path.name)[1]
    if suffix in SPREADSHEETS:
        return _read_spreadsheet(path, sought)
    if suffix == ".parquet":
        return _read_parquet(path)
    text = to_text(_read_unpacked(path), path)
    if pasted := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):  # from a chat
        text = pasted[1]
    if not text.strip():
        raise UsageError(f"{path} is empty. Add a row for each case.")
    if "json" in suffix or text.lstrip().startswith('{"'):
        from .json_rows import json_rows

        return table_of(str(path), json_rows(path, text, sought))
    separator = _find_separator(text, suffix, sought)
    table = _under_header(path, _csv_records(path, text, separator), sought)._replace(separator=separator)
    if separator == "," and len(table.headings) > 2:
        from .stray_commas import refuse_shifted_cells

        refuse_shifted_cells(table, text)
    return table


def _read_unpacked(path: Path) -> bytes:
    if not (data := read_bytes(path)).startswith(b"\x1f\x8b"):
        return data
    try:
        return read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), path)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be unpacked ({error}). Get a fresh copy.") from None


def _read_parquet(path: Path) -> Table:
    from .parquet import parquet_rows

    try:
        return table_of(str(path), enumerate(parquet_rows(path), 1), "row")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise UsageError(
            f"{path} cannot be read as Parquet ({error}). Get a fresh copy, or save it as JSONL."
        ) from None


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


def _find_separator(text: str, suffix: str, sought: Sought) -> str:
    """Return the separator that best splits the header. `csv.Sniffer` fails on titles, short rows and one column."""
    lines = text.lstrip()[:100_000].split("\n")[:_MAX_TITLE_ROWS]
    separators = "\t,;|" if suffix in (".tsv", ".txt") else ",;\t|"
    counts = {mark: max(_as_header(line.split(mark), sought) for line in lines) for mark in separators}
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


def _as_header(cells: Sequence[str], sought: Sought) -> int:
    """Return how well a row serves as the header. A question's option may happen to be "problem"."""
    count = sought.among(cells)
    return count if count != 1 or all(_NAME.fullmatch(cell.strip()) for cell in cells[:1] if cell.strip()) else 0


def _find_header(top: Sequence[list[str]], sought: Sought) -> tuple[int, list[str] | None]:
    """Return the index of the first row of data, and the header if there is one. A title may read "Questions"."""
    filled = [[text for cell in cells if (text := cell.strip())] for cells in top]
    widths = sorted(len(cells) for cells in filled if cells) or [0]
    counts = [_as_header(cells, sought) for cells in top]
    if max(counts) and (len(filled[index := counts.index(max(counts))]) > 1 or widths[len(widths) // 2] == 1):
        return index + 1, top[index]
    is_title = [len(cells) < min(2, widths[-1]) and not "".join(cells).endswith("?") for cells in filled]
    index = 0 if all(is_title) else is_title.index(False)
    names = filled[index]
    is_header = all(map(_NAME.fullmatch, names)) and not (len(names) > 3 and len(names[-1]) == 1 < len(names[-2]))
    return (index + 1, top[index]) if is_header else (index, None)


def _under_header(path: Path, records: Iterator[tuple[int, list[str]]], sought: Sought) -> Table:
    """Find the header among the records, and make a table of the rows below it."""
    top = list(islice(records, _MAX_TITLE_ROWS))
    start, header = _find_header([cells for _, cells in top], sought)
    if header is None:
        width = max(index for _, cells in top for index, cell in enumerate(cells, 1) if cell.strip())
        names = [str(number) for number in range(1, width + 1)]
    else:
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

    headings = tuple(dict.fromkeys(filter(None, names)))
    table = Table(str(path), headings, list(_within_limit(path, rows())), is_text=True, has_header=header is not None)
    if len(table.rows) > 1 and _TOTAL.fullmatch("\t".join(table.rows[-1][1].values())):
        return table._replace(notes=(f"Line {table.rows.pop()[0]} is a total, and is left out.",))
    return table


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
    table = _under_header(path, enumerate(book[names[0]], 1), sought)
    return table._replace(notes=unused + table.notes)
