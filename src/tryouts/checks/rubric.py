"""A check that leaves the grade to a judge, so that a composite can hold one beside its rules."""

from typing import ClassVar

from ..records import Attempt, Case, Check, Score
from ..records.attempt import Doubt


class Rubric(Check, frozen=True):
    """A judge or you say whether the reply meets the rubric in `expected`. Until then it is unsure."""

    quick: ClassVar[bool] = True
    expected_is_reply: ClassVar[bool] = False

    def validate(self, case: Case) -> None:
        if not case.expected:
            raise ValueError("the check rubric needs, as its expected value, what a judge should look for")

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not attempt.answer_and_calls:
            return Score.unanswered("the reply is empty")
        doubt = Doubt(case.expected or "")
        return Score(None, "a judge or `tryouts review` must grade it", status="unsure", doubt=doubt)
