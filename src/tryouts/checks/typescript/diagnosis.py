"""Name the type of a failure from what the compiler, the linter and the tests found.

A diagnostic or a lint rule explains a failure only if a test failed too, so code that works is never accused of one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from ..grading import FailureType
from ..results import TestResult
from .compiler import Compiled, Diagnostic

_UNKNOWN_NAME = {2304, 2503, 2552, 2686}
_UNKNOWN_IMPORT = {2305, 2307, 2614, 2724}
_UNKNOWN_MEMBER = {2339, 2551}
_MISPLACED_AWAIT = {1103, 1308}
_PROMISE_AS_VALUE = re.compile(r"^(?:Argument of type|Type) 'Promise<|Operator .*'Promise<|since this 'Promise<")
_ASYNC_RULES = ("@typescript-eslint/no-floating-promises", "@typescript-eslint/no-misused-promises")
_INJECTION = re.compile(r"Nest can(?:'t|not) (?:resolve|create|export)|Nest could not find|circular dependency")
_UNDEFINED = re.compile(r"Cannot read properties of undefined \(reading '(\w+)'\)")
_TAG = re.compile(r"\[(stale_closure|race_condition|wrong_async_usage|incorrect_di)\]$")


class Diagnosis(NamedTuple):
    failure: FailureType
    evidence: str


def diagnose(compiled: Compiled, tests: list[TestResult]) -> Diagnosis | None:
    """None where the code passes its tests and the compiler."""
    if not (failed := [test for test in tests if not test.passed]):
        return next((_named(each) or Diagnosis("type_error", str(each)) for each in compiled.types), None)
    failure, evidence = next(_causes(compiled, failed))
    count = f"{len(failed)} of {len(tests)} tests failed: " if len(tests) > 1 else ""
    return Diagnosis(failure, count + (evidence if str(failed[0]) in evidence else f"{evidence}; {failed[0]}"))


def _named(diagnostic: Diagnostic) -> Diagnosis | None:
    """The diagnostics that tell of more than a mismatch of types."""
    code, evidence = diagnostic.code, str(diagnostic)
    if diagnostic.provider:
        return Diagnosis("missing_import", f"{evidence} It is exported by {diagnostic.provider!r}.")
    if code in _MISPLACED_AWAIT or diagnostic.on_promise or _PROMISE_AS_VALUE.search(diagnostic.message):
        return Diagnosis("wrong_async_usage", evidence)
    if code in _UNKNOWN_IMPORT | _UNKNOWN_NAME or (code in _UNKNOWN_MEMBER and diagnostic.library_call):
        return Diagnosis("hallucinated_api", evidence)
    return None


def _causes(compiled: Compiled, failed: list[TestResult]) -> Iterator[Diagnosis]:
    """The most direct evidence first."""
    yield from filter(None, (_named(each) for each in compiled.types if not each.in_type))
    for test in failed:
        if test.message.startswith("Error: Cannot find module"):
            yield Diagnosis("hallucinated_api", str(test))
        if test.message.startswith("SyntaxError") and not test.name:
            yield Diagnosis("syntax_error", str(test))
        if _INJECTION.search(test.message) or _calls_what_was_not_injected(compiled, test):
            yield Diagnosis("incorrect_di", str(test))
    first = failed[0]
    # A test that is tagged with a type isolates that fault, as long as the tests before it pass.
    if tag := _TAG.search(first.name):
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
    if first.message.startswith("TypeError") and (
        mismatches := [each for each in compiled.types if each.code // 1000 != 7]
    ):
        yield Diagnosis("type_error", str(mismatches[0]))  # the 7000s only ask for annotations
    if first.message.startswith("TypeError") and re.search(r"solution_\d+\.\w+\)? is not a", first.message):
        yield Diagnosis("missed_constraint", f"a name that the tests need is not defined; {first}")
    yield Diagnosis("other" if first.message.startswith("The process ended") else "logic_error", str(first))


def _calls_what_was_not_injected(compiled: Compiled, test: TestResult) -> bool:
    """Nest leaves a dependency undefined if its class has no decorator, or its constructor does not ask for it."""
    if "@nestjs/" not in compiled.js + compiled.tests_js or not (method := _UNDEFINED.search(test.message)):
        return False
    return bool(re.search(rf"\bthis\.\w+\.{method[1]}\(", compiled.js))
