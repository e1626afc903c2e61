"""Check that the whole answer is a given word or phrase."""

import re
import unicodedata

from ..records import Attempt, Case, Score
from .extraction import answers
from .extraction.phrases import answers_with

_WRAPPING = " *_`\"'“”‘’«»"
_MAX_SENTENCE_CHARS = 4000


class Exact(answers.ShortAnswer, frozen=True):
    """The reply, or its last stated answer, is `expected`, apart from letter case, emphasis and a full stop.

    With `in_sentence`, a plain sentence that gives it counts too: "The capital is Oslo."
    """

    case_sensitive: bool = False
    in_sentence: bool = False

    def validate(self, case: Case) -> None:
        answers.require_expected(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = answers.clean_reply(attempt.answer)
        if not text:
            return Score.unanswered("the reply is empty")
        expected = normalise(answers.require_expected(case), self.case_sensitive)
        stated = next(filter(None, answers.stated_answers(text)), None)
        if stated and (taken_back := answers.retraction(text, stated)):
            passed = self._sentence_gives_expected(answers.sentences(taken_back)[-1], case)
            return Score.of(passed, f"the reply takes back its answer: {answers.shorten(taken_back)}")
        answer = text if stated is None else stated
        forms = [text, answer, answer.removeprefix("# ")]
        forms += [] if stated is None else [stated.rstrip(", }"), *answers.sentences(stated)[:1]]
        hedges = re.search(r"\. or\b|\(or ", answer.casefold().replace(expected.casefold(), ""))
        passed = any(normalise(form, self.case_sensitive) == expected for form in forms)
        passed = passed or (self.in_sentence and self._sentence_gives_expected(answer, case))
        reason = f"the answer is {answers.shorten(answer)}, not {answers.shorten(answers.require_expected(case))}"
        return Score.of(passed and not hedges, reason)

    def _sentence_gives_expected(self, text: str, case: Case) -> bool:
        flags = re.NOFLAG if self.case_sensitive else re.IGNORECASE
        expected = normalise(answers.require_expected(case), case_sensitive=True)
        return answers_with(normalise_unicode(text[:_MAX_SENTENCE_CHARS]), expected, case.prompt, flags)


def normalise_unicode(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("’", "'")


def normalise(text: str, case_sensitive: bool = False) -> str:
    """Strip outer emphasis, quotes and a full stop, collapse whitespace, and fold case unless `case_sensitive`."""
    text = " ".join(normalise_unicode(text).split())
    text = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING) or text
    return text if case_sensitive else text.casefold()
