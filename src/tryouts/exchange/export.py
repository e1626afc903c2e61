"""Write results as JSON Lines, CSV or a Markdown transcript."""

import csv
import re
from collections.abc import Iterable
from typing import Literal, TextIO, get_args

import msgspec

from ..errors import unknown
from ..records import Row
from ..util.escaping import for_spreadsheet, for_terminal, markdown_code, percent

Format = Literal["jsonl", "csv", "markdown"]
# JSON allows these unescaped, but terminals obey some of them, and line readers split at others.
_UNSAFE = re.compile(r"[\x80-\x9f\u2028\u2029]")


def export(rows: Iterable[Row], out: TextIO, format: Format = "jsonl") -> None:
    """Write one line for each row, or in Markdown a transcript. In CSV, what is unknown is an empty cell."""
    if format not in get_args(Format):
        raise unknown("format", format, get_args(Format))
    if format == "csv":
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(Row.__struct_fields__)
        writer.writerows(map(_csv_cell, msgspec.structs.astuple(row)) for row in rows)
    else:
        out.writelines(map(json_line if format == "jsonl" else _markdown_transcript, rows))


def json_line(record: object) -> str:
    """Return a record as one line of JSON that is safe to print."""
    line = msgspec.json.encode(record).decode() + "\n"
    return line if line.isascii() else _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _csv_cell(value: object) -> object:
    if isinstance(value, tuple | dict | msgspec.Struct):
        value = msgspec.json.encode(value).decode() if value else ""
    return for_spreadsheet(for_terminal(value)) if isinstance(value, str) else value


def _markdown_transcript(row: Row) -> str:
    score = "not scored" if row.score is None else percent(row.score)
    repeat = f", repeat {row.repeat}" if row.repeat else ""
    title = " ".join(f"{row.candidate or 'Replies'} on {row.task}, case {row.case}{repeat}".split())
    texts = [
        *((message.role.capitalize(), message.text_and_calls) for message in row.history),
        (row.prompt_role.capitalize(), row.prompt),
        ("Images", "\n".join(row.all_images)),
        ("Reasoning", row.reasoning),
        ("Reply", row.reply or ("" if row.tool_calls else "(none)")),
        ("Tool calls", "\n".join(map(str, row.tool_calls))),
        ("Logged" if row.logged else "Expected", row.expected),
        ("Reason", row.reason),
        ("Tags and marks", ", ".join((*row.tags, *row.marks))),
    ]
    heading = f"## {markdown_code(title, inline=True)}: {row.status}, {score}\n\n"
    return heading + "".join(f"{label}:\n{markdown_code(text)}\n\n" for label, text in texts if text)
