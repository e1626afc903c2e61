"""A word or phrase, as the whole answer."""

import re
import unicodedata

from ..records import Attempt, Case, Score
from .extraction.answers import (
    ShortAnswer,
    clean_reply,
    require_expected,
    retraction,
    sentences,
    shorten,
    stated_answers,
)
from .extraction.phrases import gives

_WRAPPING = " *_`\"'“”‘’«»"
_REACH = 4000


class Exact(ShortAnswer, frozen=True):
    """The reply, or its last stated answer, is `expected`, apart from letter case, emphasis and a full stop.

    With `in_sentence`, a plain sentence that gives it counts too: "The capital is Oslo."
    """

    case_sensitive: bool = False
    in_sentence: bool = False

    def validate(self, case: Case) -> None:
        require_expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = clean_reply(attempt.answer)
        if not text:
            return Score.unanswered("the reply is empty")
        expected = normalise(require_expected(case), self.case_sensitive)
        stated = next(filter(None, stated_answers(text)), None)
        if stated and (taken_back := retraction(text, stated)):
            passed = self._in_sentence(sentences(taken_back)[-1], case)
            return Score.of(passed, f"the reply takes back its answer: {shorten(taken_back)}")
        answer = text if stated is None else stated
        forms = [text, answer, answer.removeprefix("# ")]
        forms += [] if stated is None else [stated.rstrip(", }"), *sentences(stated)[:1]]
        hedges = re.search(r"\. or\b|\(or ", answer.casefold().replace(expected.casefold(), ""))
        passed = any(normalise(form, self.case_sensitive) == expected for form in forms) or (
            self.in_sentence and self._in_sentence(answer, case)
        )
        return Score.of(
            passed and not hedges, f"the answer is {shorten(answer)}, not {shorten(require_expected(case))}"
        )

    def _in_sentence(self, text: str, case: Case) -> bool:
        flags = re.NOFLAG if self.case_sensitive else re.IGNORECASE
        return gives(composed(text[:_REACH]), normalise(require_expected(case), True), case.prompt, flags)


def composed(text: str) -> str:
    """With one spelling of each accent and of the apostrophe."""
    return unicodedata.normalize("NFC", text).replace("’", "'")


def normalise(text: str, case_sensitive: bool = False) -> str:
    text = " ".join(composed(text).split())
    text = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING) or text
    return text if case_sensitive else text.casefold()
