"""Expected values whose meaning depends on where the file was saved: 1,250 and 01/02/2024."""

import re
from collections.abc import Iterable

from ..checks.date import parse_date

_EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+|-?\d{1,3}(?:\.\d{3}){2,}")
_DECIMAL_POINT = re.compile(r"-?(?:\d+|\d{1,3}(?:,\d{3})+)\.\d+|-?\d{1,3}(?:,\d{3}){2,}")


class LocaleValues:
    """Reads each value in the way that the column's unambiguous values are written."""

    def __init__(self, column: Iterable[str], separator: str | None) -> None:
        self.decimal_marks: set[str] = set()
        self.day_first: set[bool] = set()
        for value in column:
            if not _EITHER.fullmatch(value):
                marks = ((",", _DECIMAL_COMMA), (".", _DECIMAL_POINT))
                self.decimal_marks.update(mark for mark, pattern in marks if pattern.fullmatch(value))
            if (parts := re.match(r"(\d\d?)[-/.](\d\d?)[-/.]", value)) and max(map(int, parts.groups())) > 12:
                self.day_first |= {int(parts[1]) > 12} if parse_date(value) else set()
        if not self.decimal_marks and separator != ";":  # spreadsheets use semicolons where the comma is the decimal
            self.decimal_marks = {"."}

    def settle(self, value: str) -> str:
        """The value with a decimal point, or as an ISO date."""
        if _EITHER.fullmatch(value) and len(self.decimal_marks) != 1:
            whole, decimal = re.sub("[.,]", "", value), value.replace(",", ".")
            raise ValueError(f"{value} may mean {whole} or {decimal}; write it as {whole} or as {decimal}0")
        if self.decimal_marks == {","} and (_EITHER.fullmatch(value) or _DECIMAL_COMMA.fullmatch(value)):
            return value.replace(".", "").replace(",", ".")
        if value.isdigit() or not (date := parse_date(value)):
            return value
        if date.month_first != date.day_first and len(self.day_first) != 1:
            raise ValueError(f"{value} may mean {date.month_first} or {date.day_first}; write it as one of those")
        return str(date.day_first if True in self.day_first else date.month_first)
