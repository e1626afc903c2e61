"""Find a reply's final time of day, on either clock, and compare it by value."""

import re
from typing import NamedTuple

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.doubts import second_look
from ..extraction.exchange import in_english
from ..extraction.final_number import final_numbers
from ..extraction.numerals import spelled
from .base import ShortAnswer

_TIME = re.compile(
    r"""(?:\b(?P<early>[ap])m[ ])? (?<![\d:.])(?P<hour>[012]?\d)
    (?: :(?P<minute>[0-5]\d)(?::00)?
      | [ ]?(?:h|heures?|час(?:а|ов)?|[点點時시]|o'clock)[ ]?(?P<late_minute>[0-5]?\d\b|[半반])?
      | (?:\.(?P<dotted>[0-5]\d))?(?=[ ]?(?:[ap]\.?m\b|o'clock)) )
    (?![\d:]|[a-z](?<![ap])) (?:[ ]o'clock)?
    (?:[ ]?(?P<half>[ap])(?:m\b|\.m\.?)|[ ]in[ ]the[ ](?:morning|(?P<late>afternoon|evening)))?""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMED = {r"(?:12 )?(?:noon|midday)": "12:00 pm", r"(?:12 )?midnight": "0:00 am"}
_NAMED |= {r"half past (\d+)": r"\1:30", r"quarter past (\d+)": r"\1:15", r"(\d+) ([1-5]\d)(?= ?[ap]\.?m)": r"\1:\2"}
_RELATIVE = re.compile(  # words that move the time, which stands as a null character
    r"(?:\b(?:before|after|past|vor|voor|over|half|halb)|(?:\d|quarter|five|ten|minutes) to) \0"
    r"|\0 ?(?:moins|menos|meno|and (?:demie|media|mezz|meia|quart|cuarto)|前|전)",
    re.IGNORECASE,
)
_DAY, _HALF_DAY = 24 * 60, 12 * 60


class Clock(NamedTuple):
    """A time of day, as it was written."""

    minutes: int  # since midnight
    is_open: bool  # whether it may be in either half of the day, as "7:30" may

    @property
    def code(self) -> int:
        """One number that stands for this time in a text, so that the rules for numbers can choose among times."""
        return (2 if self.is_open else 3) * _DAY + self.minutes

    @classmethod
    def from_code(cls, code: int) -> "Clock":
        return cls(code % _DAY, code < 3 * _DAY)


class Time(ShortAnswer, frozen=True):
    """The reply's final time of day is `expected`, on the 12-hour or the 24-hour clock."""

    def validate(self, case: Case) -> None:
        _expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        prompt, reply, language = exchange = in_english(case.prompt, attempt.answer, numbers=True)
        codes = (int(number.value) for number in final_numbers(_as_numbers(reply), _as_numbers(prompt)))
        found = {Clock.from_code(code) for code in codes if code >= 2 * _DAY}
        is_unread = len(reply) < 200 and (spelled(reply) or re.search(r"\d", reply)) and not _TIME.search(reply)
        if is_unread or (_RELATIVE.search(_TIME.sub("\0", reply)) and (language or len(reply) < 60)):
            return Score.unsure(f"only a reader can tell which time {shorten(attempt.answer)} means")
        if len(found) != 1:
            return Score.unanswered(f"the reply gives {'more than one' if found else 'no'} time")
        given, expected = found.pop(), _expected(case)
        shown = f"{given.minutes // 60}:{given.minutes % 60:02}"
        is_other_half = abs(given.minutes - expected.minutes) == _HALF_DAY
        if is_other_half and (expected.is_open or (given.is_open and given.minutes < expected.minutes)):
            return Score.unsure(f"{shown} may or may not be {case.expected}")
        score = Score.of(given.minutes == expected.minutes, f"the answer is {shown}, not {case.expected}")

        def gives_expected(clause: str) -> bool | None:
            new = _minutes_in(clause) - _minutes_in(prompt)
            return new == {expected.minutes % _HALF_DAY} if new else None

        return second_look(score, exchange, gives_expected)


def _expected(case: Case) -> Clock:
    if (time := parse_time(require_expected(case))) is None:
        raise ValueError(f"{case.expected!r} is not a time such as 14:30")
    return time


def _minutes_in(text: str) -> set[int]:
    """Return each time in the text, as minutes on the 12-hour clock."""
    return {_clock(match).minutes % _HALF_DAY for match in _TIME.finditer(text)}


def parse_time(text: str) -> Clock | None:
    """Parse text that is exactly one time. Return None for anything else."""
    match = _TIME.fullmatch(text)
    return _clock(match) if match and int(match["hour"]) < 24 and (match["minute"] or match["half"]) else None


def _clock(match: re.Match[str]) -> Clock:
    hour, half = int(match["hour"]), (match["half"] or match["early"] or ("p" if match["late"] else "")).lower()
    minute = match["minute"] or match["late_minute"] or match["dotted"] or "0"
    is_open = not half and 0 < hour <= 12 and not match["hour"].startswith("0")
    hour = hour % 12 + 12 * (half == "p") if half and hour <= 12 else hour % 24
    return Clock(60 * hour + (int(minute) if minute.isdigit() else 30), is_open)  # 半 and 반 mean "half past"


def _as_numbers(text: str) -> str:
    """Put each time's code in its place and drop other numbers, so that the rules for numbers find the answer."""
    for number in reversed(spelled(text)[:100]):
        text = f"{text[: number.start]}{number.value}{text[number.end :]}"
    for name, time in _NAMED.items():
        text = re.sub(rf"(?i)\b{name}\b", time, text)
    either = re.compile(rf"{_TIME.pattern}|\d+", _TIME.flags)
    return either.sub(lambda match: str(_clock(match).code) if match["hour"] else "some", text)
