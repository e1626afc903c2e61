"""Classify a TypeScript failure. A lint finding counts only if a test failed too."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from ..code.results import TestResult
from ..grading import FailureType
from .compiler import Compiled, Diagnostic

_UNKNOWN_NAME = {2304, 2503, 2552, 2686}
_UNKNOWN_IMPORT = {2305, 2307, 2614, 2724}
_UNKNOWN_MEMBER = {2339, 2551}
_MISPLACED_AWAIT = {1103, 1308}
_PROMISE_AS_VALUE = re.compile(r"^(?:Argument of type|Type) 'Promise<|Operator .*'Promise<|since this 'Promise<")
_ASYNC_RULES = ("@typescript-eslint/no-floating-promises", "@typescript-eslint/no-misused-promises")
_INJECTION = re.compile(r"Nest can(?:'t|not) (?:resolve|create|export)|Nest could not find|circular dependency")
_UNDEFINED = re.compile(r"Cannot read properties of undefined \(reading '(\w+)'\)")
_FAILURE_TAG = re.compile(r"\[(stale_closure|race_condition|wrong_async_usage|incorrect_di)\]$")


class Diagnosis(NamedTuple):
    failure: FailureType
    evidence: str


def diagnose(compiled: Compiled, tests: list[TestResult]) -> Diagnosis | None:
    """Return the type of failure and its evidence, or None if the code passes its tests and the compiler."""
    if not (failed := [test for test in tests if not test.passed]):
        return next((_specific_diagnosis(item) or Diagnosis("type_error", str(item)) for item in compiled.types), None)
    failure, evidence = next(_possible_causes(compiled, failed))
    count = f"{len(failed)} of {len(tests)} tests failed: " if len(tests) > 1 else ""
    return Diagnosis(failure, count + (evidence if str(failed[0]) in evidence else f"{evidence}; {failed[0]}"))


def _specific_diagnosis(diagnostic: Diagnostic) -> Diagnosis | None:
    """Return the type of failure that a compiler error shows, or None if it is only a mismatch of types."""
    code, evidence = diagnostic.code, str(diagnostic)
    if diagnostic.provider:
        return Diagnosis("missing_import", f"{evidence} It is exported by {diagnostic.provider!r}.")
    if code in _MISPLACED_AWAIT or diagnostic.on_promise or _PROMISE_AS_VALUE.search(diagnostic.message):
        return Diagnosis("wrong_async_usage", evidence)
    if code in _UNKNOWN_IMPORT | _UNKNOWN_NAME or (code in _UNKNOWN_MEMBER and diagnostic.library_call):
        return Diagnosis("hallucinated_api", evidence)
    return None


def _possible_causes(compiled: Compiled, failed: list[TestResult]) -> Iterator[Diagnosis]:
    """Yield possible causes of the failed tests, with the most direct evidence first."""
    yield from filter(None, (_specific_diagnosis(error) for error in compiled.types if not error.in_type))
    for test in failed:
        if test.message.startswith("Error: Cannot find module"):
            yield Diagnosis("hallucinated_api", str(test))
        if test.message.startswith("SyntaxError") and not test.name:
            yield Diagnosis("syntax_error", str(test))
        if _INJECTION.search(test.message) or _calls_what_was_not_injected(compiled, test):
            yield Diagnosis("incorrect_di", str(test))
    first = failed[0]
    # A test that is tagged with a type isolates that fault, as long as the tests before it pass.
    if tag := _FAILURE_TAG.search(first.name):
        yield Diagnosis(cast(FailureType, tag[1]), str(first))
    for lint in compiled.lint:
        if lint.rule == "react-hooks/exhaustive-deps" and "missing dependenc" in lint.message:
            yield Diagnosis("stale_closure", str(lint))
        if lint.rule == "require-atomic-updates":
            yield Diagnosis("race_condition", str(lint))
        if lint.rule in _ASYNC_RULES:
            yield Diagnosis("wrong_async_usage", str(lint))
    if first.message.startswith(("Unhandled rejection", "Never settled")):
        yield Diagnosis("wrong_async_usage", str(first))
    mismatches = [error for error in compiled.types if error.code // 1000 != 7]  # the 7000s only ask for annotations
    if first.message.startswith("TypeError") and mismatches:
        yield Diagnosis("type_error", str(mismatches[0]))
    if first.message.startswith("TypeError") and re.search(r"solution_\d+\.\w+\)? is not a", first.message):
        yield Diagnosis("missed_constraint", f"a name that the tests need is not defined; {first}")
    yield Diagnosis("other" if first.message.startswith("The process ended") else "logic_error", str(first))


def _calls_what_was_not_injected(compiled: Compiled, test: TestResult) -> bool:
    """Return whether the test failed on a NestJS dependency that was left undefined."""
    if "@nestjs/" not in compiled.js + compiled.tests_js or not (method := _UNDEFINED.search(test.message)):
        return False
    return bool(re.search(rf"\bthis\.\w+\.{method[1]}\(", compiled.js))
