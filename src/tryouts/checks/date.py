"""A calendar date, however it is spelled."""

import datetime
import re
from typing import NamedTuple

from ..records import Attempt, Case, Score
from .stated import ShortAnswer, denied, expected_of, statements, within_reach

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?P<either>\d\d?([-/.])\d\d?\3\d{{4}}|\d\d?/\d\d?/\d\d)"
    rf"|{_DAY}(?: of)?[ -]{_MONTH}(?:,? \d{{4}}|-\d{{4}}|-\d\d)|{_MONTH} {_DAY},? \d{{4}})"
    r"(?!\d)(?:[ T]0?0:00(?::00)?)?",
    re.IGNORECASE,
)


class Readings(NamedTuple):
    """01/02/2024 has two."""

    month_first: datetime.date
    day_first: datetime.date


class Date(ShortAnswer, frozen=True):
    """The reply's final date is `expected`, in any usual spelling."""

    def validate(self, case: Case) -> None:
        if not iso_date(expected_of(case)):
            raise ValueError(f"{case.expected!r} is not a date such as 2024-03-01")

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = within_reach(attempt.answer)
        given = {_read(match) for match in _DATE.finditer(case.prompt)}
        for part in (*statements(text), text[-4000:]):
            found = [date for each in _DATE.finditer(part) if not denied(part, each.start()) and (date := _read(each))]
            if len(set(found)) > 1 and re.search(r"\d,? or ", part):
                return Score.unanswered("the reply offers more than one date")
            if found:
                final = ([date for date in found if date not in given] or found)[-1]
                return Score.of(iso_date(expected_of(case)) in final, f"the answer is {final[0]}, not {case.expected}")
        return Score.unanswered("the reply gives no date")


def iso_date(text: str) -> datetime.date | None:
    date = readings(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    return date and date.month_first


def readings(text: str) -> Readings | None:
    """The date that the whole of `text` is."""
    match = _DATE.fullmatch(text)
    return _read(match) if match else None


def _read(match: re.Match[str]) -> Readings | None:
    from dateutil import parser

    try:
        return Readings(*(parser.parse(match[0], dayfirst=first).date() for first in (False, bool(match["either"]))))
    except (ValueError, OverflowError):
        return None
