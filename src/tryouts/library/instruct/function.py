"""The check of a small Python function."""

import ast
import re
import warnings

from msgspec.structs import replace

from ...checks.extraction.answers import mark_ran_on, require_expected
from ...checks.extraction.code import PYTHON, extract_code
from ...checks.python_tests import PythonTests
from ...errors import Unavailable
from ...records import Attempt, Case, Check, Score

RAN, PARSED = "code_ran", "code_parsed"
_LONGEST = 20_000  # characters


class Function(Check, frozen=True):
    """The reply's function `name` returns for each of `inputs` what the one in `expected` does.

    Where there is no sandbox to run it in, its code must match each of `patterns` instead. A mark says which.
    """

    name: str
    inputs: tuple[str, ...]  # as Python text
    patterns: tuple[str, ...]

    def score(self, case: Case, attempt: Attempt) -> Score:
        try:
            score = PythonTests(self._tests(case)).score(case, attempt)
        except Unavailable:
            return self.match(extract_code(attempt.answer, PYTHON, [self.name]))
        return score if score.status else replace(score, marks=(*score.marks, RAN))

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """A finished block of code counts, though the explanation after it ran on into the cap."""
        finished = "".join(re.findall(r"(?s)```.*?```\n", attempt.answer[:_LONGEST]))
        if finished and attempt.status == "cut_off" and (score := self.score(case, Attempt(reply=finished))).value:
            return mark_ran_on(score)
        return Score(0.0, attempt.detail)

    def _tests(self, case: Case) -> str:
        reference = require_expected(case).replace(self.name, "reference", 1)
        return "\n".join([reference, *(f"assert {self.name}({each}) == reference({each})" for each in self.inputs)])

    def match(self, code: str) -> Score:
        """Grade without running. Comments, docstrings and examples of use count for nothing."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code[:_LONGEST])
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return Score(0.0, "the code is not valid Python", status="invalid_answer", marks=(PARSED,))
        functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
        if not (own := functions.get(self.name)):
            return Score(0.0, f"the code does not define {self.name}", marks=(PARSED,))
        if not any(isinstance(each, ast.Return) and each.value for each in ast.walk(own)):
            return Score(0.0, f"{self.name} returns nothing", marks=(PARSED,))
        bodies = (each.body[ast.get_docstring(each) is not None :] for each in functions.values())
        text = "\n".join(ast.unparse(statement) for body in bodies for statement in body)
        missing = [pattern for pattern in self.patterns if not re.search(pattern, text)]
        return Score(float(not missing), f"nothing matches {missing[0]!r}" if missing else "", marks=(PARSED,))
