"""Score the chance that a model gave the right label."""

import math

from ..records import Attempt, Case, Check, Score


class Chance(Check, frozen=True):
    """The score is the probability of a reply that gives the right label, which is the case's first continuation.

    What goes to no label is lost, as it would be in a reply. To share it among the labels would credit a model for
    answers that it hardly ever gives.
    """

    has_every_label: bool = True  # among the continuations, so that the rest of the probability goes to none

    quick = True
    failure = "logic_error"

    def validate(self, case: Case) -> None:
        if not case.continuations:
            raise ValueError("the check chance is not one to name: give --chance")

    def score(self, case: Case, attempt: Attempt) -> Score:
        chances = [math.exp(logprob) for logprob in attempt.solver.get("logprobs") or ()]
        if len(chances) != len(case.continuations):
            return Score.unanswered("the attempt holds no probabilities")
        right = min(1.0, chances[0])
        reason = f"the chance of {case.continuations[0].text} is {right:.1%}"
        if self.has_every_label and (rest := 1 - sum(chances)) > 0.5:
            return Score(right, f"{reason}, and that of no label {rest:.1%}", status="invalid_answer")
        return Score(right, reason)
