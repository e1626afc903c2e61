"""A calendar date, however it is spelled."""

import datetime
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..records import Attempt, Case, Score
from .extraction.answers import (
    SECOND_THOUGHTS,
    ShortAnswer,
    clean_reply,
    echo,
    is_negated,
    require_expected,
    retraction,
    sentences,
    stated_answers,
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?P<either>\d\d?([-/.])\d\d?\3\d{{4}}|\d\d?/\d\d?/\d\d)"
    rf"|{_DAY}(?: of)?[ -]{_MONTH}(?:,? \d{{4}}|-\d{{4}}|-\d\d)|{_MONTH} {_DAY},? \d{{4}})"
    r"(?!\d)(?:[ T]0?0:00(?::00)?)?",
    re.IGNORECASE,
)
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"\*|\\(?= )|\^\{?(?:st|nd|rd|th)\}?", ""),
        (r"[‐‑–](?=\d)", "-"),
        (r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r" \1-\2-\3 "),
        (rf"\b({_MONTH}) the (?=\d)|\b(\d\d?)\. (?={_MONTH} \d{{4}})", r"\1\2 "),
        (r"(?<=[\dthd]),(?=\d{4})", ", "),
    ]
]
_WITHOUT_YEAR = re.compile(rf"\b(?:{_MONTH} {_DAY}|{_DAY}(?: of)? {_MONTH})(?<!\.)\b(?![,.]? ?\d|-\d)", re.IGNORECASE)
_EITHER = re.compile(rf"\b(?:between .*\d,? and|{_DAY},? or|\d{{4}},? or) (?:\w+,? )?\d", re.IGNORECASE)
_ASIDE = re.compile(
    r",? (?:since|because|given that) (?![^,]*(?:, so|is \w+ \d)).*|^(?:If|In a|Otherwise).*\bwould\b.*"
)


class Readings(NamedTuple):
    """01/02/2024 has two."""

    month_first: datetime.date
    day_first: datetime.date


class Date(ShortAnswer, frozen=True):
    """The reply's final date is `expected`, in any usual spelling."""

    def validate(self, case: Case) -> None:
        if not iso_date(require_expected(case)):
            raise ValueError(f"{case.expected!r} is not a date such as 2024-03-01")

    def score(self, case: Case, attempt: Attempt) -> Score:
        text, given = clean_reply(attempt.answer), set(_dates(case.prompt))
        years = {each.month_first.year for each in given}
        stated = [part for each in islice(stated_answers(text), 3) for part in (retraction(text, each)[-4000:], each)]
        for part in (*stated, text[-4000:]):
            for pattern, replacement in _REWRITES:
                part = pattern.sub(replacement, part)
            if len(years) == 1:  # which goes without saying
                part = _WITHOUT_YEAR.sub(rf"\g<0> {min(years)}", part)
            if found := _settled(part, given, case.prompt):
                if len(found) > 1:
                    return Score.unanswered("the reply offers more than one date")
                return Score.of(
                    iso_date(require_expected(case)) in found[0], f"the answer is {found[0][0]}, not {case.expected}"
                )
        return Score.unanswered("the reply gives no date")


def _settled(text: str, given: set[Readings], prompt: str) -> list[Readings]:
    """The last new date of the last sentence that speaks most to the question; twice or more where it hedges."""
    dated = [each for each in sentences(re.sub(rf"(?i)\b({_MONTH[:-3]})\.(?= \d\d?\b)", r"\1", text)) if _dates(each)]
    dated = [main for each in dated if _dates(main := _ASIDE.sub("", each))] or dated
    if not (dated := [each for each in dated if set(_dates(each)) - given] or dated):
        return []
    is_working = given or SECOND_THOUGHTS.search(text)
    sentence = dated[-1] if is_working else max(dated, key=lambda each: echo(prompt, each))
    if not is_working:
        clauses = [each for each in re.split(r",? (?:and|but) (?=[A-Za-z]+ [a-z])", sentence) if _dates(each)]
        sentence = max(clauses or [sentence], key=lambda each: echo(prompt, each))
    found = _dates(sentence)
    if _EITHER.search(sentence) and (len(found) == 1 or len(set(found)) > 1):
        return found * 2
    return ([date for date in found if date not in given] or found)[-1:]


def _dates(text: str) -> list[Readings]:
    return [date for each in _DATE.finditer(text) if not is_negated(text, each.start()) and (date := _read(each))]


def iso_date(text: str) -> datetime.date | None:
    date = parse_date(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    return date and date.month_first


def parse_date(text: str) -> Readings | None:
    """The date that the whole of `text` is."""
    match = _DATE.fullmatch(text)
    return _read(match) if match else None


def _read(match: re.Match[str]) -> Readings | None:
    with suppress(ValueError):
        return Readings(date := datetime.date.fromisoformat(match[0]), date)
    from dateutil import parser

    try:
        return Readings(*(parser.parse(match[0], dayfirst=first).date() for first in (False, bool(match["either"]))))
    except (ValueError, OverflowError):
        return None
