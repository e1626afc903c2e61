"""What all checks of a short answer share: the grading of a reply that the output cap has ended."""

import re
from typing import ClassVar

from ...records import Attempt, Case, Check, Score
from ..common import mark_ran_on
from ..extraction.answers import COURTESY, SECOND_THOUGHTS, SENTENCE_END, answer_markers
from ..extraction.exchange import clean_reply
from ..extraction.questions import overlap
from ..extraction.words import stems

_STEP = re.compile(
    r"=|^\W*(?:first\b|step\b|to \w+ |1\.$)|\b(?:so far|let(?:['’]s| me| us| \w be)|starts? with|(?:I|we) need to)\b",
    re.IGNORECASE,
)
_CONTINUATION = re.compile(r"^[^\w\n]{0,8}(?:then|next|now|but|however|or)\b", re.IGNORECASE | re.MULTILINE)


class ShortAnswer(Check, frozen=True):
    """The base of checks that grade one short answer, which a reply may give before it reaches the output cap."""

    quick: ClassVar[bool] = True
    failure: ClassVar[str] = "logic_error"

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade a cut-off reply if a whole sentence states its answer, or it opens with the right one."""
        text = clean_reply(attempt.answer)
        marker = next(answer_markers(text), None)
        after = text[marker.end() :].strip(" *_\n") if marker else COURTESY.sub("", text)
        ends = list(SENTENCE_END.finditer(after))
        if attempt.status != "cut_off" or not ends or SECOND_THOUGHTS.search(after):
            return Score(0.0, attempt.detail)
        score = self.score(case, Attempt(reply=text[: text.rfind(after) + ends[0].start()]))
        if not marker:
            opening, rest, finished = after[: ends[0].start()], after[ends[0].end() :], after[: ends[-1].start()]
            is_working = not _is_direct_answer(case, opening) or _CONTINUATION.search(rest)
            if is_working or not (score.value and self.score(case, Attempt(reply=finished)).value):
                return Score(0.0, attempt.detail)
        return Score(0.0, attempt.detail) if score.status else mark_ran_on(score)


def _is_direct_answer(case: Case, opening: str) -> bool:
    """Return whether a first sentence is a bare answer or answers in the question's words, and is not a step."""
    is_bare = len(opening.split()) <= 2 or stems(opening) <= stems(case.expected or "")
    return (is_bare or overlap(case.prompt, opening) >= 0.5) and not _STEP.search(opening)
