"""Find the rows of a table in JSON: one after another, in an array, nested, or column by column."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec

from ...checks.json import reject_duplicate_keys
from ...errors import UsageError
from ...records import Json
from .table import Sought, fold_heading

_GAP = re.compile(r"(?:[\s,\[\]\ufeff]|(?://|#).*)*+")  # what stands between objects, also in joined files


def json_rows(path: Path, text: str, sought: Sought) -> Iterator[tuple[int, Json]]:
    first = list(islice(objects := json_objects(path, text), 2))
    is_whole_file = len(first) == 1 and text.lstrip().startswith("{")
    for line, value in chain(first, objects):
        for fields in _nested_rows(value, sought) or (is_whole_file and _transposed(value)) or [value]:
            yield line, fields


def json_objects(path: Path, text: str) -> Iterator[tuple[int, Json]]:
    """Yield each JSON object with its line number. Objects may span lines, or stand in an array."""
    # Python's json writes NaN for an empty cell of a data frame.
    decoder = json.JSONDecoder(object_pairs_hook=reject_duplicate_keys, parse_constant=lambda _: None)
    line, position = 1, 0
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
        yield line, value
        line += text.count("\n", start, position)


def _nested_rows(value: Json, sought: Sought, depth: int = 4) -> list[Json]:
    """Return the rows inside an object such as {"passage": "...", "questions": [...]}, with its other fields."""
    lists = {key: rows for key, rows in value.items() if type(rows) is list and rows and type(rows[0]) is dict}
    if not (lists and depth) or sought.among(value.keys() - lists.keys() - {"instruction"}):
        return []
    tables = {}
    for key, rows in lists.items():
        if all(isinstance(row, dict) for row in rows):
            inner = [_nested_rows(row, sought, depth - 1) or [row] for row in rows]
            if sought.among(inner[0][0]):
                tables[key] = list(chain(*inner))
    if len(tables) != 1:
        return []
    around = {key: cell for key, cell in value.items() if key not in tables and fold_heading(key) != "id"}
    return [around | row for rows in tables.values() for row in rows]


def _transposed(value: Json) -> list[Json]:
    """Return the rows of an object that holds a table column by column, as a data frame does. Else return []."""
    columns = [
        [*cells.values()] if isinstance(cells, dict) and all(map(str.isdigit, cells)) else cells
        for cells in value.values()
    ]
    if not all(isinstance(cells, list) and len(cells) == len(columns[0]) for cells in columns):
        return []
    is_one_chat = "turns" in value or any(isinstance(cell, dict) for cells in columns[:1] for cell in cells)
    return [] if is_one_chat else [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
