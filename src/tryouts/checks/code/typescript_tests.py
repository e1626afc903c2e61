"""Run the reply's TypeScript against the user's tests."""

import re
from typing import Annotated, ClassVar

from msgspec import Meta

from ...records import Attempt, Case, Check, Score
from ..common import mark_ran_on, require_expected
from ..extraction.answers import SECOND_THOUGHTS


class TypescriptTests(Check, frozen=True):
    """The reply's TypeScript or JavaScript passes all of `tests` (by default, `expected`), in the sandbox.

    With `typecheck`, it must also pass `tsc --strict`.
    """

    expected_is_reply: ClassVar[bool] = False

    tests: str = ""
    typecheck: bool = False
    seconds: Annotated[float, Meta(gt=0)] = 60

    def validate(self, case: Case) -> None:
        tests = self.tests or require_expected(case)
        if not re.search(r"\b(?:assert|expect|throw|(?:get|find)(?:All)?By\w+)\b", tests):
            raise ValueError("the tests assert nothing; use assert or expect")

    def score(self, case: Case, attempt: Attempt) -> Score:
        from ..typescript.solution import compile_and_test, extract_solution

        tests = self.tests or require_expected(case)
        if not (code := extract_solution(attempt.answer, tests)):
            return Score.unanswered("the reply holds no code")
        result = compile_and_test(code, tests, self.seconds, reference=case.reference.reply if case.reference else "")
        if not result.diagnosis or (result.passed and not self.typecheck):
            return Score(1.0)
        evidence = result.diagnosis.evidence
        return Score(0.0, evidence, marks=result.marks, failure=result.diagnosis.failure, feedback=evidence)

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Credit a cut-off reply if its code passes and only the explanation after it was cut."""
        written, _, after = attempt.answer.rpartition("```")
        finished = attempt.status == "cut_off" and written.count("```") % 2 and not SECOND_THOUGHTS.search(after)
        if finished and (score := self.score(case, attempt)).value:
            return mark_ran_on(score)
        return Score(0.0, attempt.detail)
