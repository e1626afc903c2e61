"""The checks of DevBench's three kinds of case: code to run, a problem to work out, and a format to keep."""

import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from tryouts import Attempt, Case, Check, Composite, Part, Score, Words
from tryouts.kit.javascript import TypescriptResult, compile_and_test, extract_solution, imported_names

from .components import CORRECTNESS, EXECUTABILITY, INSTRUCTIONS, REASONING, TYPE_SAFETY, Point, combine_points
from .findings import Finding, label_points

MAX_WORDS = 150
GUARD_PREFIX = "still "  # marks tests of old behaviour, which unchanged code passes too


class _ScoredByComponent(Check, frozen=True):
    def components(self) -> tuple[str, ...]:
        raise NotImplementedError

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        return Score(0.0, attempt.detail, dict.fromkeys(self.components(), 0.0))

    def unanswered(self, reason: str) -> Score:
        return replace(Score.unanswered(reason), parts=dict.fromkeys(self.components(), 0.0))


class Coded(_ScoredByComponent, frozen=True):
    tests: str
    findings: tuple[Finding, ...] = ()
    forbidden: tuple[tuple[str, str], ...] = ()  # what the prompt rules out, and a pattern that finds it

    def components(self) -> tuple[str, ...]:
        return (CORRECTNESS, INSTRUCTIONS, *([REASONING] if self.findings else []), EXECUTABILITY, TYPE_SAFETY)

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not (code := extract_solution(reply := attempt.answer, self.tests)):
            return self.unanswered("the reply holds no code")
        result = compile_and_test(code, self.tests, reference=case.reference.reply if case.reference else "")
        points = [
            *_execution_points(result),
            *self._instruction_points(result, reply, code),
            *(finding.point(REASONING, finding.stated_in(reply)) for finding in self.findings),
        ]
        progress = any(test.passed and not test.name.startswith(GUARD_PREFIX) for test in result.tests)
        return combine_points(points, has_substance=progress, marks=result.marks)

    def _instruction_points(self, result: TypescriptResult, reply: str, code: str) -> Iterator[Point]:
        compiled = result.compiled
        if not compiled.js:
            yield Point(INSTRUCTIONS, False, "")
            return
        errors = [lint for lint in compiled.lint if lint.error]
        yield Point(INSTRUCTIONS, not errors, f"ESLint, {errors[0]}" if errors else "")
        missing = [name for name in imported_names(self.tests) if name not in compiled.exported]
        yield Point(INSTRUCTIONS, not missing, f"it has no named export {', '.join(missing)}")
        for name, pattern in self.forbidden:
            yield Point(INSTRUCTIONS, not re.search(pattern, compiled.js), f"it uses {name}")
        yield from label_points(self.findings, reply)
        words = Words().count(re.sub(r"```.*?(?:```|\Z)", "", reply, flags=re.DOTALL).replace(code, ""))
        reason = f"{words} words outside the code, not at most {MAX_WORDS}"
        yield Point(INSTRUCTIONS, words <= MAX_WORDS, reason, "oververbose_output")


def _execution_points(result: TypescriptResult) -> Iterator[Point]:
    failure, evidence = result.diagnosis or ("other", "")
    compiled = result.compiled
    crashed = any(test.message.startswith(("ReferenceError", "TypeError")) for test in result.tests)
    mistyped = str(compiled.types[0]) if compiled.types else ""
    yield Point(CORRECTNESS, result.passed, evidence, failure)
    yield Point(EXECUTABILITY, result.ended and not crashed, evidence, failure)
    reason = evidence if mistyped in evidence else mistyped
    yield Point(TYPE_SAFETY, bool(compiled.js) and not mistyped, reason, failure)


class Worked(_ScoredByComponent, frozen=True):
    quick: ClassVar[bool] = True

    findings: tuple[Finding, ...]  # the intermediate steps, then the answer

    def components(self) -> tuple[str, ...]:
        return CORRECTNESS, INSTRUCTIONS, REASONING

    def score(self, case: Case, attempt: Attempt) -> Score:
        *steps, answer = self.findings
        reply = attempt.answer
        stated = answer.stated_in(reply)
        if stated is None and not isinstance(answer.expected, str) and answer.matches(reply):
            stated = reply  # right, but not on its line
        if stated is None and not any(step.stated_in(reply) for step in steps):
            return self.unanswered("the reply has none of the lines asked for")
        content = [answer.point(CORRECTNESS, stated), *(step.point(REASONING, step.stated_in(reply)) for step in steps)]
        points = [*content, *label_points(self.findings, reply)]
        return combine_points(points, has_substance=any(point.met for point in content))


class Formatted(_ScoredByComponent, frozen=True):
    content: tuple[Part, ...]  # all must hold
    rules: tuple[Part, ...]

    def components(self) -> tuple[str, ...]:
        return CORRECTNESS, INSTRUCTIONS

    def validate(self, case: Case) -> None:
        Composite((*self.content, *self.rules)).validate(case)

    def score(self, case: Case, attempt: Attempt) -> Score:
        if not attempt.answer:
            return self.unanswered("the reply is empty")
        content = [_part_point(CORRECTNESS, part, case, attempt) for part in self.content]
        correctness = next((point for point in content if not point.met), content[0])
        rules = [_part_point(INSTRUCTIONS, part, case, attempt) for part in self.rules]
        return combine_points([correctness, *rules], has_substance=correctness.met)


def _part_point(component: str, part: Part, case: Case, attempt: Attempt) -> Point:
    score = Composite((part,)).score(case, attempt)  # this adds the failure type, and puts "NAME: " before the reason
    reason = score.reason if part.name else score.reason.partition(": ")[2]
    return Point(component, score.value == 1, reason, score.failure or "other")
