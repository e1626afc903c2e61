"""Check how many lines, sentences, words or bullets a reply has."""

import re
from typing import ClassVar

from ..records import Attempt, Case, Check, Score
from .common import require_expected

_BULLET = re.compile(r"^[ \t]*(?:[-*+•–]|\d{1,3}[.)])[ \t]+(?=\S)", re.MULTILINE)
_ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-HJ-Z])\.(?= )|\b(?:etc|[ap]\.m)\.(?= [a-z])")
_RANGE = re.compile(r"(\d+)|(\d+) ?(?:-|–|\.\.|to) ?(\d+)|<= ?(\d+)|>= ?(\d+)")


class _Count(Check, frozen=True):
    quick: ClassVar[bool] = True
    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "missed_constraint"

    min: int | None = None
    max: int | None = None

    def count(self, text: str) -> int:
        raise NotImplementedError

    def validate(self, case: Case) -> None:
        low, high = self._allowed_range(case)
        if high is not None and low > high:
            raise ValueError(f"no count is at least {low} and at most {high}")

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not (text := attempt.answer):
            return Score.unanswered("the reply is empty")
        (low, high), count = self._allowed_range(case), self.count(text)
        wanted = f"at least {low}" if high is None else str(low) if low == high else f"{low} to {high}"
        reason = f"{count} {type(self).__name__.lower()}, not {wanted}"
        if high is not None and count > high:
            return Score(0.0, reason, failure="oververbose_output")
        return Score.of(low <= count, reason)

    def _allowed_range(self, case: Case) -> tuple[int, int | None]:
        if self.min is not None or self.max is not None:
            return self.min or 0, self.max
        if not (match := _RANGE.fullmatch(require_expected(case))):
            raise ValueError(f"{case.expected!r} is not a count such as 3, 3-5, <=5 or >=3")
        exactly, low, high, at_most, at_least = match.groups()
        return int(exactly or low or at_least or 0), None if at_least else int(exactly or high or at_most)


class Lines(_Count, frozen=True):
    """The number of non-blank lines is from `min` to `max`, or as `expected` says: 3, 3-5, <=5 or >=3."""

    def count(self, text: str) -> int:
        return sum(bool(line.strip()) for line in text.split("\n"))


class Sentences(_Count, frozen=True):
    """The number of sentences is within bounds, which are given as for `lines`."""

    def count(self, text: str) -> int:
        text = _ABBREVIATION.sub("x", _BULLET.sub("", text))
        return sum(any(map(str.isalnum, part)) for part in re.split(r"[.!?][\"”')*_]{0,3}\s|[。！？\n]", text))


class Words(_Count, frozen=True):
    """The number of words is within bounds, which are given as for `lines`."""

    def count(self, text: str) -> int:
        return sum(any(map(str.isalnum, word)) for word in _BULLET.sub("", text).split())


class Bullets(_Count, frozen=True):
    """The number of bulleted or numbered items is within bounds, which are given as for `lines`."""

    def count(self, text: str) -> int:
        return len(_BULLET.findall(text))
