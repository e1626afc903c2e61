"""The check of a small Python function."""

import ast
import re
import warnings

from msgspec.structs import replace

from tryouts import Attempt, Case, Check, PythonTests, Score, Unavailable
from tryouts.kit.answers import extract_python, mark_ran_on

RAN, PARSED = "code_ran", "code_parsed"
_MAX_CHARACTERS = 20_000


class PythonFunction(Check, frozen=True, tag="function"):
    """Passes if the reply's function `name` agrees on all `inputs` with the function in `expected`.

    Without a sandbox to run it in, its code must match all `patterns` instead. The score's mark says which was done.
    """

    name: str
    inputs: tuple[str, ...]  # as Python text
    patterns: tuple[str, ...]

    def score(self, case: Case, attempt: Attempt) -> Score:
        try:
            score = PythonTests(self._assertions_source(case)).score(case, attempt)
        except Unavailable:
            return self.match(extract_python(attempt.answer, self.name))
        return score if score.status else replace(score, marks=(*score.marks, RAN))

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade the finished code blocks of a reply whose explanation was cut off by `max_tokens`."""
        finished = "".join(re.findall(r"(?s)```.*?```\n", attempt.answer[:_MAX_CHARACTERS]))
        if finished and attempt.status == "cut_off" and (score := self.score(case, Attempt(reply=finished))).value:
            return mark_ran_on(score)
        return Score(0.0, attempt.detail)

    def _assertions_source(self, case: Case) -> str:
        reference = str(case.expected).replace(self.name, "reference", 1)
        return "\n".join([reference, *(f"assert {self.name}({value}) == reference({value})" for value in self.inputs)])

    def match(self, code: str) -> Score:
        """Grade code against `patterns` without running it, ignoring comments, docstrings and top-level statements."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code[:_MAX_CHARACTERS])
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return Score(0.0, "the code is not valid Python", status="invalid_answer", marks=(PARSED,))
        functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
        if not (function := functions.get(self.name)):
            return Score(0.0, f"the code does not define {self.name}", marks=(PARSED,))
        if not any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
            return Score(0.0, f"{self.name} returns nothing", marks=(PARSED,))
        bodies = (node.body[1:] if ast.get_docstring(node) is not None else node.body for node in functions.values())
        text = "\n".join(ast.unparse(statement) for body in bodies for statement in body)
        missing = [pattern for pattern in self.patterns if not re.search(pattern, text)]
        return Score(float(not missing), f"nothing matches {missing[0]!r}" if missing else "", marks=(PARSED,))
