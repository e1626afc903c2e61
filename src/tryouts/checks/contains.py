"""Text that must stand somewhere in the reply."""

import re
from typing import ClassVar

from ..records import Attempt, Case, Check, Score
from .exact import composed
from .extraction.answers import ShortAnswer, require_expected, shorten
from .extraction.phrases import find


class Contains(ShortAnswer, frozen=True):
    """The reply holds `expected` as whole words, and does not deny it. `literal` is a bare substring test."""

    literal: bool = False

    def validate(self, case: Case) -> None:
        require_expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = require_expected(case)
        found = expected in attempt.answer if self.literal else mentions(attempt.answer, expected)
        return Score.of(found, f"the reply does not say {shorten(expected)}")


class Keywords(Check, frozen=True):
    """The share of `words` that the reply holds; by default those of `expected`, split at commas. `a|b` is either."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "missed_constraint"

    words: tuple[str, ...] = ()

    def validate(self, case: Case) -> None:
        if not self._words(case):
            raise ValueError("this check needs at least one keyword")

    def score(self, case: Case, attempt: Attempt) -> Score:
        words, text = self._words(case), attempt.answer
        missing = [word for word in words if not any(mentions(text, form) for form in word.split("|") if form.strip())]
        return Score(1 - len(missing) / len(words), f"missing: {', '.join(missing)}" if missing else "")

    def _words(self, case: Case) -> list[str]:
        return [
            word.strip() for word in self.words or re.split(r"[,;\n]", require_expected(case)) if word.strip(" |\t")
        ]


def mentions(text: str, phrase: str) -> bool:
    text, phrase = (" ".join(composed(each).replace("**", "").casefold().split()) or each for each in (text, phrase))
    return phrase in text and any(find(text, phrase))
