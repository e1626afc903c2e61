"""Write results for other programs."""

import csv
import re
from collections.abc import Iterable
from typing import Literal, TextIO, get_args

import msgspec

from ..errors import unknown
from ..records import Row
from ..util.escaping import for_spreadsheet, for_terminal
from .transcript import transcript

Format = Literal["jsonl", "csv", "markdown"]
_RAW = re.compile(r"[\x80-\x9f\u2028\u2029]")


def export(rows: Iterable[Row], out: TextIO, format: Format = "jsonl") -> None:
    """Write one line for each row, or in Markdown a transcript. In CSV, what is unknown is an empty cell."""
    if format not in get_args(Format):
        raise unknown("format", format, get_args(Format))
    if format != "csv":
        out.writelines(map(json_line if format == "jsonl" else transcript, rows))
        return
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(Row.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(row)) for row in rows)


def json_line(record: object) -> str:
    line = msgspec.json.encode(record).decode()
    if line.isascii():
        return line + "\n"
    # JSON allows these raw, but terminals obey some, and line readers split at others.
    return _RAW.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def _cell(value: object) -> object:
    if isinstance(value, tuple | dict | msgspec.Struct):
        value = msgspec.json.encode(value).decode() if value else ""
    return for_spreadsheet(for_terminal(value)) if isinstance(value, str) else value
