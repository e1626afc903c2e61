"""Run the reply's Python against tests."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, ClassVar

from msgspec import Meta

from ...records import Attempt, Case, Check, Score
from ..common import mark_ran_on, require_expected
from ..extraction.answers import SECOND_THOUGHTS
from ..extraction.code import PYTHON, blocks, defined_names, extract_code
from ..grading import classify_error

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_MAX_CODE_CHARS = 200_000
_CODE_START = re.compile(r"^(?:import |from \S+ import |def |class |async def |@\w)", re.MULTILINE)
_PROSE = re.compile(r"^(?:[A-Z][a-z'’]*[,:]?(?: [\w`]|$)|\*\*|- |</)", re.MULTILINE)


class PythonTests(Check, frozen=True):
    """The reply's Python passes `tests` (by default `expected`): asserts, test functions or unittest classes.

    The tests use the reply's names as they are, or import them from `solution`. `given` is code that the prompt
    shows. It runs first, and a reply may be just the body of the function with which it ends.
    """

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    tests: str | None = None
    given: str = ""
    seconds: Annotated[float, Meta(gt=0)] = 20  # generous, so that a busy machine costs no points

    def validate(self, case: Case) -> None:
        _names_under_test(self.tests or require_expected(case), self.given)

    def score(self, case: Case, attempt: Attempt) -> Score:
        from ...sandbox.python.pair import PythonTestJob, run_tests

        tests = self.tests or require_expected(case)
        names = _names_under_test(tests, self.given)
        reply = attempt.reply if attempt.reply.strip() == attempt.answer else attempt.answer  # with its indentation
        if not (programs := _candidate_programs(reply, names, self.given)):
            return Score.unanswered("the reply holds no Python code")
        verdict = run_tests(PythonTestJob(_with_body(self.given), programs, tests, names), self.seconds)
        if verdict.exceeded == "time":
            return Score(0.0, f"the tests were not done after {self.seconds:g} s", marks=("tests_timed_out",))
        failure = verdict.failure
        return Score(0.0, failure, failure=classify_error(failure), feedback=failure) if failure else Score(1.0)

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        """Grade a cut-off reply if its code is complete and only the explanation after it was cut."""
        written, _, after = attempt.answer.rpartition("```")
        names = _names_under_test(self.tests or require_expected(case), self.given)
        finished = written.count("```") % 2 and defined_names(extract_code(written, PYTHON, names)).issuperset(names)
        if attempt.status != "cut_off" or not finished or SECOND_THOUGHTS.search(after):
            return Score(0.0, attempt.detail)
        return mark_ran_on(self.score(case, attempt))


def _candidate_programs(reply: str, names: list[str], given: str) -> list[str]:
    """Return the programs that the reply may mean, most likely first."""
    before_fence = reply.partition("```")[0]
    continues = given and before_fence.lstrip("\n").startswith(("  ", "\t")) and before_fence.strip()
    if len(code := extract_code(reply, PYTHON, names)) > _MAX_CODE_CHARS:
        return []
    if not (defines := defined_names(textwrap.dedent(code)).intersection(names)) and continues:
        code = before_fence
    if not code.strip():
        return []
    pieces = [code] if blocks(reply) and not continues else [code, _without_prose(code, whole=bool(defines))]
    if defines or not given:
        return [textwrap.dedent(piece) for piece in pieces]
    # The reply is a function body, which may have lost the indentation of every line or of the first.
    bodies = (body for piece in pieces for body in (piece, textwrap.indent(piece, "    "), f"    {piece}"))
    return [f"{given.rstrip()}\n{body}" for body in bodies]


def _without_prose(text: str, *, whole: bool) -> str:
    if whole and (start := _CODE_START.search(text)):
        text = text[start.start() :]
    return text[: prose.start()] if (prose := _PROSE.search(text, 1)) else text


def _with_body(given: str) -> str:
    """Add `pass` to code that ends in a colon, so that it parses."""
    return f"{given.rstrip()}\n    pass\n" if given.rstrip().endswith(":") else given


@lru_cache(maxsize=1024)
def _names_under_test(tests: str, given: str) -> list[str]:
    """Validate the tests and return the names that they need. A reply supplies no others, so it cannot fake `abs`."""
    try:
        tree, before = ast.parse(tests), ast.parse(_with_body(given)).body
    except SyntaxError as error:
        raise ValueError(f"the tests are not valid Python: {error.msg}, line {error.lineno}") from None
    nodes = list(_walk_names(tree))
    if before and isinstance(before[-1], ast.FunctionDef):
        before.pop()  # the reply completes it
    bound = {name for node in (*nodes, *before) for name in _names_bound_by(node)} | {*dir(builtins), "__file__"}
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    for node in nodes:
        match node:
            case ast.ImportFrom(module="solution"):
                names.update(alias.name for alias in node.names if alias.name != "*")
            case ast.Attribute(value=ast.Name(id="solution")):
                names.add(node.attr)
            case ast.Attribute(value=ast.Name(id=module)) if module in names and module in sys.stdlib_module_names:
                raise ValueError(f"the tests use {module} without importing it")
            case ast.Import(names=[ast.alias(name=module), *_]) | ast.ImportFrom(module=str(module)):
                if module.partition(".")[0] not in (*sys.stdlib_module_names, "solution"):
                    raise ValueError(f"the tests import {module}, but they have only the standard library")
    if idle := [node.name for node in tree.body if isinstance(node, _Definition) and _is_never_run(node, nodes)]:
        raise ValueError(f"nothing runs {idle[0]} in the tests; call it, or make it a test_ function with no arguments")
    if not names or not re.search(r"\bassert|\braise\b", tests):
        raise ValueError("the tests assert nothing about the reply's code; write them like `assert add(1, 2) == 3`")
    return sorted(names)


def _walk_names(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that can use or bind a name. Tests are mostly literals, so this beats `ast.walk`."""
    for child in ast.iter_child_nodes(node):
        if child._fields and not isinstance(child, ast.Constant):
            if not isinstance(child, ast.Assert | ast.Call | ast.Compare | ast.List | ast.Tuple):
                yield child
            yield from _walk_names(child)


def _is_never_run(node: _Definition, nodes: list[ast.AST]) -> bool:
    """Return whether a definition has asserts that nothing runs, which would let any reply pass."""
    if isinstance(node, ast.ClassDef) and node.bases:  # a unittest class
        return False
    if isinstance(node, ast.FunctionDef) and node.name.startswith("test") and not node.args.args:
        return False
    is_used = any(isinstance(other, ast.Name) and other.id == node.name for other in nodes)
    return not is_used and "assert" in ast.unparse(node)


def _names_bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return [name]
        case ast.Import() | ast.ImportFrom():
            return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
        case ast.Assign():
            return [name for target in node.targets for name in _names_bound_by(target)]
    return [own] if isinstance(own := getattr(node, "name", None), str) else []  # def, class, except, case
