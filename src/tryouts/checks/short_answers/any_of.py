"""Accept any one of several answers."""

import re
from typing import ClassVar

from msgspec.structs import replace

from ...records import Attempt, Case, Score
from ..common import require_expected, shorten
from ..extraction.listings import listed_values
from ..inference import infer_check
from .base import ShortAnswer
from .exact import Exact


class AnyOf(ShortAnswer, frozen=True):
    """The reply gives one of the answers in `expected`: a JSON list, or split by `|`. Each is graded as it suits."""

    expected_is_reply: ClassVar[bool] = False

    def validate(self, case: Case) -> None:
        if not _accepted(case):
            raise ValueError("the list of accepted answers is empty")

    def score(self, case: Case, attempt: Attempt) -> Score:
        accepted, scores = _accepted(case), []
        # Several accepted answers side by side, as in "Oslo (Christiania)", are no hedge: the first stands for all.
        any_one = "|".join(map(re.escape, sorted(accepted, key=len, reverse=True)))
        reply = re.sub(rf"(?i)({any_one})(?:(?:,|,? and|,? or| ?/| \() ?(?:{any_one})\b\)?)+", r"\1", attempt.answer)
        for expected in accepted:
            is_a_short_form = any(other.endswith(f" {expected}") for other in accepted)
            if is_a_short_form and re.search(rf"\b(?!The|It|Mt)[A-Z]\w+ {re.escape(expected)}", reply):
                continue  # with "Neil Armstrong" listed too, "Armstrong" does not accept "Lance Armstrong"
            check = infer_check(case.prompt, expected, one_value=True) or Exact(in_sentence=True, paraphrase=True)
            is_text = isinstance(check, Exact)
            scores.append(check.score(replace(case, expected=expected), Attempt(reply=reply) if is_text else attempt))
            if scores[-1].value == 1:
                return scores[-1]
        if unsure := next((score for score in scores if score.value is None), None):
            return unsure
        others = f" or {shorten(' | '.join(accepted[1:]))}" if accepted[1:] and not scores[0].status else ""
        return replace(scores[0], reason=scores[0].reason + others)


def _accepted(case: Case) -> list[str]:
    expected = require_expected(case)
    answers = (listed_values(expected) or []) if expected.startswith("[") else expected.split("|")
    return list(dict.fromkeys(filter(None, map(str.strip, answers))))
