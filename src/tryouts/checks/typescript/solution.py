"""All the evidence on the code in one reply."""

import re
from typing import NamedTuple

from ..extraction.code import TYPESCRIPT, blocks, defined_names, extract_code
from ..results import TestResult
from .compiler import Compiled, Overwhelmed, compile_module
from .diagnosis import Diagnosis, diagnose
from .execution import execute

_LONGEST_CODE = 100_000
_IMPORTED = re.compile(r"""^import (?:type )?([\w\s,{}]+?) from ["']\./""", re.MULTILINE)


class TypescriptResult(NamedTuple):
    compiled: Compiled
    tests: list[TestResult]  # a single one with no name, if the code failed before the tests began
    ended: bool  # the code loaded, and neither hung nor ended the process
    diagnosis: Diagnosis | None

    @property
    def passed(self) -> bool:
        return all(test.passed for test in self.tests)

    @property
    def marks(self) -> tuple[str, ...]:
        return ("tests_timed_out",) if any(test.outcome == "timed_out" for test in self.tests) else ()


def imported_names(tests: str) -> list[str]:
    """What the tests import from the solution."""
    return [name.split()[0] for names in _IMPORTED.findall(tests) for name in re.findall(r"\w[\w ]*", names)]


def extract_solution(reply: str, tests: str) -> str:
    """Empty where the reply is only prose."""
    names = imported_names(tests) or set(re.findall(r"\w+", tests)) - defined_names(tests)
    code = extract_code(reply, TYPESCRIPT, names)
    return code if blocks(reply) or defined_names(code) else ""


def compile_and_test(code: str, tests: str, seconds: float = 60) -> TypescriptResult:
    """Raises `Unavailable` where the tools cannot be had, and ValueError if the tests are at fault."""
    if len(code) > _LONGEST_CODE:
        return _not_run(Compiled(), Diagnosis("oververbose_output", f"the code is over {_LONGEST_CODE:,} characters"))
    try:
        compiled = compile_module(code, tests)
    except Overwhelmed:
        return _not_run(Compiled(), Diagnosis("other", "the compiler ran out of time or memory on this code"))
    if compiled.tests_syntax:
        raise ValueError(f"the tests do not parse: {compiled.tests_syntax[0]}")
    if compiled.syntax:
        return _not_run(compiled, Diagnosis("syntax_error", str(compiled.syntax[0])))
    results, ended = execute(compiled, seconds)
    return TypescriptResult(compiled, results, ended, diagnose(compiled, results))


def _not_run(compiled: Compiled, diagnosis: Diagnosis) -> TypescriptResult:
    return TypescriptResult(compiled, [TestResult(message=diagnosis.evidence)], False, diagnosis)
