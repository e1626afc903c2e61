"""Check that the reply contains a phrase or keywords."""

import re
from itertools import islice
from typing import ClassVar

from ..records import Attempt, Case, Check, Score
from .common import require_expected, shorten
from .extraction.exchange import in_english
from .extraction.mentions import find_phrase
from .extraction.words import plain_punctuation
from .short_answers.base import ShortAnswer

_MAX_MENTIONS = 100
_CONTEXT = 1000  # characters on each side of a mention


class Contains(ShortAnswer, frozen=True):
    """The reply holds `expected` as whole words, and does not deny it. `literal` is a bare substring test."""

    literal: bool = False

    def validate(self, case: Case) -> None:
        require_expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = require_expected(case)
        found = expected in attempt.answer if self.literal else _mentions(attempt.answer, expected, case.prompt)
        return Score.of(found, f"the reply does not say {shorten(expected)}")


class Keywords(Check, frozen=True):
    """The share of `words` that the reply holds; by default those of `expected`, split at commas. `a|b` is either."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "missed_constraint"

    words: tuple[str, ...] = ()

    def validate(self, case: Case) -> None:
        if not self._keywords(case):
            raise ValueError("this check needs at least one keyword")

    def score(self, case: Case, attempt: Attempt) -> Score:
        words, text = self._keywords(case), attempt.answer
        forms = {word: filter(str.strip, word.split("|")) for word in words}
        missing = [word for word in forms if not any(_mentions(text, form, case.prompt) for form in forms[word])]
        return Score(1 - len(missing) / len(words), f"missing: {', '.join(missing)}" if missing else "")

    def _keywords(self, case: Case) -> list[str]:
        words = self.words or re.split(r"[,;\n]", require_expected(case))
        return [word.strip() for word in words if word.strip(" |\t")]


def _mentions(text: str, phrase: str, prompt: str) -> bool:
    """Return whether the text has the phrase as whole words, in any letter case, and does not deny it."""
    text, phrase = (" ".join(plain_punctuation(s).replace("**", "").casefold().split()) or s for s in (text, phrase))
    places = islice(re.finditer(re.escape(phrase), text), _MAX_MENTIONS)
    passages = (text[max(0, place.start() - _CONTEXT) : place.end() + _CONTEXT] for place in places)
    return any(any(find_phrase(in_english(prompt, passage, [phrase]).reply, phrase)) for passage in passages)
