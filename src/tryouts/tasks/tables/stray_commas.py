"""Find a comma that was meant as text but not quoted, in a row that has room for the cell that it adds."""

import re

from ...errors import UsageError
from .table import Table

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_IN_PROSE = re.compile(r"[^\s,?!.:;\"],(?= +[^\s,\"])")
_BARE = re.compile(r",[^\s,]|,,")
_THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2},(?=\d{3}(?!\d))")


def refuse_shifted_cells(table: Table, text: str) -> None:
    """Raise UsageError for a row with a comma that stands as in a sentence or a number, unlike the table's own."""
    lines = _QUOTED.sub(lambda cell: '""' + "\n" * cell[0].count("\n"), text).split("\n")
    if (
        not any(_IN_PROSE.search(line) for line in lines if ", " in line)
        and len({line.count(",") for line in lines if line}) == 1
    ):
        return
    typed = [lines[line - 1] for line, _ in table.rows]
    header = next((line for line in reversed(lines[: table.rows[0][0] - 1]) if line.strip(", ")), "") if typed else ""
    is_padded = ", " in header or sum(", " in line for line in typed) > max(1, len(typed) / 2)
    fewest = min((line.count(",") for line in typed), default=0)
    for (number, _), line in zip(table.rows, typed, strict=True):
        comma = None if is_padded or not _BARE.search(line) else _IN_PROSE.search(line)
        if not comma and line.count(",") > fewest:
            comma = next((found for found in _THOUSANDS.finditer(line) if _is_stray(table, found)), None)
        if comma:
            shown = line[line.rfind(",", 0, comma.end() - 1) + 1 : comma.end()] + line[comma.end() :].split(",")[0]
            raise UsageError(
                f"{table.name}, line {number}: the comma in {shown!r} starts a new cell. If it is part of the text, "
                f'put that cell in "quotes"; if not, quote the cell after it.'
            )


def _is_stray(table: Table, comma: re.Match[str]) -> bool:
    """Return whether the digits after the comma would be the only number that starts a cell of their column."""
    index = comma.string.count(",", 0, comma.end())
    if index >= len(table.headings) or "token" in (heading := table.headings[index]).lower():
        return False
    numbers = (cells for _, cells in table.rows if cells.get(heading, " ")[0].isdigit())
    return bool(next(numbers, None)) and not next(numbers, None)
