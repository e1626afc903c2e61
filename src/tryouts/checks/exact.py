"""A word or phrase, as the whole answer."""

import re
import unicodedata

from ..records import Attempt, Case, Score
from .stated import SECOND_THOUGHTS, ShortAnswer, expected_of, retraction, sentences, shorten, statements, within_reach

_WRAPPING = " *_`\"'“”‘’«»"
_NEGATIVE = re.compile(r"\b(?:not|never|neither|either|whether|if|wrong|incorrect)\b|n['’]t\b")
_POLAR = {"yes", "no", "true", "false"}
_IS = r"(?:\b(?:is|are|was|were|be|it['’]s|that['’]s)(?: called| known as| named)?|:|\b(?:in|by))"


class Exact(ShortAnswer, frozen=True):
    """The reply, or its last stated answer, is `expected`, apart from letter case, emphasis and a full stop.

    With `in_sentence`, a plain sentence that gives it counts too: "The capital is Oslo."
    """

    case_sensitive: bool = False
    in_sentence: bool = False

    def validate(self, case: Case) -> None:
        expected_of(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        text = within_reach(attempt.answer)
        if not text:
            return Score.unanswered("the reply is empty")
        expected = normalise(expected_of(case), self.case_sensitive)
        stated = next(filter(None, statements(text)), None)
        if stated and (taken_back := retraction(text, stated)):
            passed = self._in_sentence(sentences(taken_back)[-1], expected)
            return Score.of(passed, f"the reply takes back its answer: {shorten(taken_back)}")
        answer = text if stated is None else stated
        forms = [text, answer, *([] if stated is None else [stated.rstrip(", }"), *sentences(stated)[:1]])]
        hedges = re.search(r"\. or\b|\(or ", answer.casefold().replace(expected.casefold(), ""))
        passed = any(normalise(form, self.case_sensitive) == expected for form in forms) or (
            self.in_sentence and self._in_sentence(answer, expected)
        )
        return Score.of(passed and not hedges, f"the answer is {shorten(answer)}, not {shorten(expected_of(case))}")

    def _in_sentence(self, text: str, expected: str) -> bool:
        name = rf"(?:the |an? )?{re.escape(expected)}"
        gives = re.compile(
            rf"(?:^|{_IS} ){name}(?:$|[.!;]| \(|,(?= (?:not|the|which|as|of)\b)|,? because\b)"
            rf"|{_IS} {name},(?! or\b| and\b)|^{name} (?:is|was|are|wrote)\b"
        )
        parts = [normalise(re.sub(r"[*`\"“”]", "", each), self.case_sensitive) for each in sentences(text[:4000])]
        if expected.lower() in _POLAR:
            return bool(parts and re.match(rf"{name}(?:$|[,.!;:]| [-–—])", parts[0]))
        # Later sentences only explain, unless they draw the conclusion or take the first one back.
        concludes = len(parts) > 1 and (
            SECOND_THOUGHTS.search(text) or re.match(r"(?i)so\b|there|thus|hence", parts[-1])
        )
        for sentence in parts[-1:] if concludes else parts[:1]:
            if found := gives.search(sentence):
                clause = sentence[: found.end() + (0 if found[0].endswith(",") else 4)].rpartition(" but ")[2]
                return not _NEGATIVE.search(clause.replace(expected, "")) and " or " not in sentence[found.end() :][:30]
        return False


def normalise(text: str, case_sensitive: bool = False) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split())
    text = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING) or text
    return text if case_sensitive else text.casefold()
