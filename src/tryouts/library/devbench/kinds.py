"""The three kinds of case: code to run, a problem to work out, and a format to keep."""

import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from ...checks.composite import Part
from ...checks.counts import Words
from ...checks.grading import failure_type
from ...checks.typescript.solution import TypescriptResult, compile_and_test, extract_solution, imported_names
from ...records import Attempt, Case, Check, Score
from .components import CORRECTNESS, EXECUTABILITY, INSTRUCTIONS, REASONING, TYPE_SAFETY, Point, combined
from .findings import Finding, lines_given

MOST_WORDS = 150
GUARD = "still "  # begins the name of a test that code which does nothing new would pass


class _Components(Check, frozen=True):
    def components(self) -> tuple[str, ...]:
        raise NotImplementedError

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        return Score(0.0, attempt.detail, dict.fromkeys(self.components(), 0.0))

    def unanswered(self, reason: str) -> Score:
        return replace(Score.unanswered(reason), parts=dict.fromkeys(self.components(), 0.0))


class Coded(_Components, frozen=True):
    tests: str
    findings: tuple[Finding, ...] = ()
    forbidden: tuple[tuple[str, str], ...] = ()  # what the prompt rules out, and a pattern that finds it

    def components(self) -> tuple[str, ...]:
        return (CORRECTNESS, INSTRUCTIONS, *([REASONING] if self.findings else []), EXECUTABILITY, TYPE_SAFETY)

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not (code := extract_solution(reply := attempt.answer, self.tests)):
            return self.unanswered("the reply holds no code")
        trial = compile_and_test(code, self.tests)
        points = [
            *_evidence(trial),
            *self._instructions(trial, reply, code),
            *(each.point(REASONING, each.stated_in(reply)) for each in self.findings),
        ]
        progress = any(test.passed and not test.name.startswith(GUARD) for test in trial.tests)
        return combined(points, has_substance=progress, marks=trial.marks)

    def _instructions(self, trial: TypescriptResult, reply: str, code: str) -> Iterator[Point]:
        compiled = trial.compiled
        if not compiled.js:
            yield Point(INSTRUCTIONS, False, "")
            return
        errors = [each for each in compiled.lint if each.error]
        yield Point(INSTRUCTIONS, not errors, f"ESLint, {errors[0]}" if errors else "")
        missing = [name for name in imported_names(self.tests) if name not in compiled.exported]
        yield Point(INSTRUCTIONS, not missing, f"it has no named export {', '.join(missing)}")
        for name, pattern in self.forbidden:
            yield Point(INSTRUCTIONS, not re.search(pattern, compiled.js), f"it uses {name}")
        yield from lines_given(self.findings, reply)
        words = Words().count(re.sub(r"```.*?(?:```|\Z)", "", reply, flags=re.DOTALL).replace(code, ""))
        reason = f"{words} words outside the code, not at most {MOST_WORDS}"
        yield Point(INSTRUCTIONS, words <= MOST_WORDS, reason, "oververbose_output")


def _evidence(trial: TypescriptResult) -> Iterator[Point]:
    failure, evidence = trial.diagnosis or ("other", "")
    compiled = trial.compiled
    crashed = any(test.message.startswith(("ReferenceError", "TypeError")) for test in trial.tests)
    mistyped = str(compiled.types[0]) if compiled.types else ""
    yield Point(CORRECTNESS, trial.passed, evidence, failure)
    yield Point(EXECUTABILITY, trial.ended and not crashed, evidence, failure)
    yield Point(
        TYPE_SAFETY, bool(compiled.js) and not mistyped, evidence if mistyped in evidence else mistyped, failure
    )


class Worked(_Components, frozen=True):
    quick: ClassVar[bool] = True

    findings: tuple[Finding, ...]  # the steps, and last the answer

    def components(self) -> tuple[str, ...]:
        return CORRECTNESS, INSTRUCTIONS, REASONING

    def score(self, case: Case, attempt: Attempt) -> Score:
        *steps, answer = self.findings
        reply = attempt.answer
        stated = answer.stated_in(reply)
        if stated is None and not isinstance(answer.expected, str) and answer.holds(reply):
            stated = reply  # right, but not on its line
        if stated is None and not any(step.stated_in(reply) for step in steps):
            return self.unanswered("the reply has none of the lines asked for")
        content = [answer.point(CORRECTNESS, stated), *(step.point(REASONING, step.stated_in(reply)) for step in steps)]
        points = [*content, *lines_given(self.findings, reply)]
        return combined(points, has_substance=any(point.met for point in content))


class Formatted(_Components, frozen=True):
    content: tuple[Part, ...]  # all must hold
    rules: tuple[Part, ...]

    def components(self) -> tuple[str, ...]:
        return CORRECTNESS, INSTRUCTIONS

    def validate(self, case: Case) -> None:
        for part in (*self.content, *self.rules):
            part.check.validate(part.view(case))

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not attempt.answer:
            return self.unanswered("the reply is empty")
        content = [_point(CORRECTNESS, part, case, attempt) for part in self.content]
        correctness = next((point for point in content if not point.met), content[0])
        rules = [_point(INSTRUCTIONS, part, case, attempt) for part in self.rules]
        return combined([correctness, *rules], has_substance=correctness.met)


def _point(component: str, part: Part, case: Case, attempt: Attempt) -> Point:
    score = part.check.score(part.view(case), attempt)
    reason = f"{part.name}: {score.reason}" if part.name else score.reason
    return Point(component, score.value == 1, reason, failure_type(part.check, attempt, score) or "other")
