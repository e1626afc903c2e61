"""Grade the likelihoods that a model gave a case's continuations."""

from collections.abc import Sequence
from string import ascii_uppercase

from ..records import Attempt, Case, Check, Score


class Likeliest(Check, frozen=True):
    """The likeliest continuation is the one whose letter is `expected`. Of equals, the first counts.

    With `per_character`, each log-likelihood is first divided by the length of its text, without the space before it.
    That is lm-eval's `acc_norm`, and its `acc` is then a part of the score.
    """

    per_character: bool = False

    quick = True
    expected_is_reply = False
    failure = "logic_error"

    def validate(self, case: Case) -> None:
        letters = list(ascii_uppercase[: len(case.continuations)])
        if not 2 <= len(case.continuations) <= len(letters) or case.expected not in letters:
            raise ValueError(f"case {case.id} needs from 2 to 26 continuations, and the right one's letter as expected")

    def score(self, case: Case, attempt: Attempt) -> Score:
        logprobs = attempt.solver.get("logprobs") or ()
        if len(logprobs) != len(case.continuations):
            return Score.unanswered("the attempt holds no likelihoods")
        picked, parts = _letter_of_highest(logprobs), {}
        if self.per_character:
            lengths = (max(1, len(each.text.removeprefix(" "))) for each in case.continuations)
            parts = {"acc": float(picked == case.expected)}
            picked = _letter_of_highest([logprob / length for logprob, length in zip(logprobs, lengths, strict=True)])
        reason = f"the likeliest{' for its length' * self.per_character} is {picked}, not {case.expected}"
        return Score(1.0, parts=parts) if picked == case.expected else Score(0.0, reason, parts)


def _letter_of_highest(values: Sequence[float]) -> str:
    return ascii_uppercase[values.index(max(values))]
