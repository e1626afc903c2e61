"""Find a reply's final date, however it is written, and compare it by value."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.answers import SECOND_THOUGHTS, before_side_clause, is_negated, retraction, sentences, stated_answers
from ..extraction.doubts import second_look
from ..extraction.exchange import in_english
from ..extraction.questions import last_question, overlap
from ..extraction.words import stems
from .base import ShortAnswer

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_ENGLISH_MONTHS = r"(?:january|february|march|april|may|june|july|august|september|october|november|december)\b"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?P<either>\d\d?([-/.])\d\d?\3\d{{4}}|\d\d?/\d\d?/\d\d)"
    rf"|{_DAY}(?: of)?[ -]{_MONTH}(?:,? \d{{4}}|-\d{{4}}|-\d\d)|{_MONTH} {_DAY},? \d{{4}})"
    r"(?!\d)(?:[ T]0?0:00(?::00)?)?",
    re.IGNORECASE,
)
_REWRITES = {
    r"\*|\\(?= )|\^\{?(?:st|nd|rd|th)\}?": "",
    r"[‐‑–](?=\d)": "-",
    r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号]": r" \1-\2-\3 ",
    rf"\b({_MONTH}) of (?=\d{{4}})": r"\1 ",
    rf"\b({_MONTH}) the (?=\d)|\b(\d\d?)\. (?={_MONTH} \d{{4}})": r"\1\2 ",
    r"(?<=[\dthd]),(?=\d{4})": ", ",
}
_FOREIGN_DATE = re.compile(
    rf"\b(\d\d?)(?:er|[.º°])? (?:de )?(?!{_ENGLISH_MONTHS})([^\W\d_]{{3,12}})\.?(?: de)?(?=,? \d{{4}})", re.IGNORECASE
)
_WITHOUT_YEAR = re.compile(rf"\b(?:{_MONTH} {_DAY}|{_DAY}(?: of)? {_MONTH})(?<!\.)\b(?![,.]? ?\d|-\d)", re.IGNORECASE)
_EITHER = re.compile(rf"\b(?:between .*\d,? and|{_DAY},? or|\d{{4}}(?:,? or| ?[–-])) (?:\w+,? )?\d", re.IGNORECASE)
_RELATIVE = re.compile(r"\b(?:after|before|later than|earlier than|prior to|eve of) (?:the )?$", re.IGNORECASE)
_ASIDE = re.compile(
    r",? (?:since|because|given that) (?![^,]*(?:, so|is \w+ \d)).*|^(?:If|In a|Otherwise).*\bwould\b.*"
)


class ParsedDate(NamedTuple):
    """The two readings of a written date. They differ for one such as 01/02/2024."""

    month_first: datetime.date
    day_first: datetime.date


class Date(ShortAnswer, frozen=True):
    """The reply's final date is `expected`, in any usual spelling."""

    def validate(self, case: Case) -> None:
        if not only_date(require_expected(case)):
            raise ValueError(f"{case.expected!r} is not a date such as 2024-03-01")

    def score(self, case: Case, attempt: Attempt) -> Score:
        prompt, text, language = exchange = in_english(*map(_with_english_months, (case.prompt, attempt.answer)))
        expected = only_date(require_expected(case))
        given = set(filter(None, map(_parse_match, _DATE.finditer(_plain_dates(prompt)))))
        years = {date.month_first.year for date in given}

        def gives_expected(clause: str) -> bool | None:
            new = [date for date in _dates_in(_plain_dates(clause)) if date not in given]
            return all(expected in date for date in new) if new else None

        latest = islice(stated_answers(text), 3)
        stated = [part for answer in latest for part in (retraction(text, answer)[-4000:], answer)]
        for part in (*stated, text[-4000:]):
            part = _plain_dates(part)
            if len(years) == 1:  # a date with no year is in the prompt's year
                part = _WITHOUT_YEAR.sub(rf"\g<0> {min(years)}", part)
            if found := _final_dates(part, given, prompt):
                if len(found) > 1 and not _EITHER.search(part) and any(expected in date for date in found):
                    return Score.unsure(f"only a reader can tell which date {shorten(part)} stands by")
                if len(found) > 1:
                    return Score.unanswered("the reply offers more than one date")
                readings = _readings(found[0], prompt, is_english=not language)
                score = Score.of(expected in readings, f"the answer is {readings[0]}, not {case.expected}")
                return second_look(score, exchange, gives_expected)
        if re.search(r"(?:Day|Eve|(?:st|nd|rd|th) of \w+),? \d{4}|\d ?年 ?\d+ ?月 ?\d", text):  # in words, or by an era
            return Score.unsure(f"only a reader can tell whether {shorten(text)} means {case.expected}")
        return Score.unanswered("the reply gives no date")


def _with_english_months(text: str) -> str:
    def translate(date: re.Match[str]) -> str:
        from ..extraction.locales import english_month

        return f"{date[1]} {month}" if (month := english_month(date[2])) else date[0]

    return _FOREIGN_DATE.sub(translate, text)


@lru_cache(maxsize=32)  # one grading asks about the same texts several times
def _plain_dates(text: str) -> str:
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def _readings(date: ParsedDate, prompt: str, *, is_english: bool) -> tuple[datetime.date, ...]:
    """Return what a date such as 01/02/2024 may mean. Only English leaves it open, unless the prompt gives a format."""
    if order := re.search(r"\b(?:(dd?\Wmm?)|mm?\Wdd?)\Wyy", prompt, re.IGNORECASE):
        return (date.day_first if order[1] else date.month_first,)
    return date if is_english else (date.day_first,)


def _final_dates(text: str, given: set[ParsedDate], prompt: str) -> list[ParsedDate]:
    """Return the date that the text settles on, preferring one not `given` in the prompt. Several if it hedges."""
    if date := parse_date(text):  # the usual stated answer, with nothing to weigh
        return [date]
    parts = sentences(re.sub(rf"(?i)\b({_MONTH[:-3]})\.(?= \d)", r"\1", text))  # "Mar. 1" ends no sentence
    dated = list(filter(_dates_in, parts))
    dated = [main for part in dated if _dates_in(main := _ASIDE.sub("", part))] or dated
    if not (dated := [part for part in dated if set(_dates_in(part)) - given] or dated):
        return []
    is_working = given or SECOND_THOUGHTS.search(text)
    sentence = dated[-1] if is_working else max(dated, key=lambda part: overlap(prompt, part))
    if set(_dates_in(clause := before_side_clause(sentence))) - given:
        sentence = clause
    if not is_working:
        clauses = list(filter(_dates_in, re.split(r"(?:;|,? and|,? but) (?=[A-Za-z]+ [a-z])", sentence)))
        sentence = max(clauses or [sentence], key=lambda part: _own_overlap(prompt, part))
        if len({_own_overlap(prompt, part) for part in clauses}) == 1 < len(clauses):
            return _dates_in(" ".join(clauses))
    found = _dates_in(re.sub(r" \([^()]*\)", "", sentence)) or _dates_in(sentence)
    if _EITHER.search(sentence) and (len(found) == 1 or len(set(found)) > 1):
        return found * 2
    return ([date for date in found if date not in given] or found)[-1:]


def _own_overlap(prompt: str, clause: str) -> int:
    """Count the question's words in the clause. Names, which a later clause leaves unsaid, do not count.

    Nor do vowels, so that "fell" answers "fall".
    """
    asked, said = (stems(re.sub(r"\b[A-Z]\w+", "", text)) for text in (last_question(prompt), clause))
    return len({re.sub("[aeiou]", "", word) for word in asked} & {re.sub("[aeiou]", "", word) for word in said})


def _is_only_a_bound(text: str, start: int) -> bool:
    """Return whether the date at `start` is denied, or is one that the answer only counts from."""
    return is_negated(text, start) or bool(_RELATIVE.search(text, max(0, start - 30), start))


def _dates_in(text: str) -> list[ParsedDate]:
    matches = (match for match in _DATE.finditer(text) if not _is_only_a_bound(text, match.start()))
    return list(filter(None, map(_parse_match, matches)))


def only_date(text: str) -> datetime.date | None:
    """Parse text that is exactly a date, and can mean only one. Return None for anything else."""
    date = parse_date(_plain_dates(_with_english_months(text)).strip())
    return date.month_first if date and date.month_first == date.day_first else None


def parse_date(text: str) -> ParsedDate | None:
    """Parse text that is exactly one date, in any usual format. Return None for anything else."""
    match = _DATE.fullmatch(text)
    return _parse_match(match) if match else None


def _parse_match(match: re.Match[str]) -> ParsedDate | None:
    with suppress(ValueError):
        return ParsedDate(date := datetime.date.fromisoformat(match[0]), date)
    from dateutil import parser

    try:
        return ParsedDate(*(parser.parse(match[0], dayfirst=first).date() for first in (False, bool(match["either"]))))
    except (ValueError, OverflowError):
        return None
