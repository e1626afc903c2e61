"""Grade a CommonJS project by the values that its functions give.

Only expressions enter the sandbox and only JSON leaves it, so the code can neither see nor fake the expected values.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import UNSET, Meta
from msgspec.structs import replace

from ...records import Attempt, Case, Check, Score, Workspace, digest
from ..grading import classify_error
from ..json import json_equal
from .results import TestResult, timeout_marks

_DRIVER = "evaluate.cjs"
_known_results: dict[str, list[TestResult]] = {}  # of untouched workspaces and solutions, which every attempt needs


class Behaviour(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An expression for the `javascript` check, and the value that it must give."""

    name: str
    code: str  # an expression, which may use `await`, `require('./path')` and what the check's `setup` declares
    expected: Any = UNSET  # by default, what the check's `solution` gives
    area: str = ""  # the part of the score that it counts in


class Javascript(Check, frozen=True):
    """The share of broken `behaviours` that the attempt repairs, less any that it breaks."""

    expected_is_reply: ClassVar[bool] = False

    behaviours: tuple[Behaviour, ...] = ()
    setup: str = ""  # statements that run before each behaviour
    solution: dict[str, str] = msgspec.field(default_factory=dict)  # the right text of the editable files
    deadline_scored: bool = False  # whether files saved by the deadline or the output cap count
    seconds: Annotated[float, Meta(gt=0, le=600)] = 5.0  # for each behaviour

    def validate(self, case: Case) -> None:
        if not (case.workspace and case.workspace.editable and self.behaviours):
            raise ValueError("a javascript check needs behaviours, and a workspace with editable files")
        if not self.solution and (unset := [test.name for test in self.behaviours if test.expected is UNSET]):
            raise ValueError(f"the behaviour {unset[0]!r} needs an expected value, or its check a solution")

    def score(self, case: Case, attempt: Attempt) -> Score:
        expected = self._expected_values(case)
        if not (to_repair := sum(map(bool, map(_describe_fault, self._run(case, {}), expected)))):
            raise ValueError("the untouched workspace already has every behaviour")
        results = self._run(case, dict.fromkeys(attempt.removed) | attempt.files)
        graded = list(zip(self.behaviours, map(_describe_fault, results, expected), strict=True))
        areas = dict.fromkeys(behaviour.area for behaviour in self.behaviours if behaviour.area)
        parts = {area: fmean(not fault for behaviour, fault in graded if behaviour.area == area) for area in areas}
        if not (lost := [f"{behaviour.name}: {fault}" for behaviour, fault in graded if fault]):
            return Score(1.0, parts=parts)
        reason = "\n".join([f"{len(lost)} of {len(graded)} behaviours are wrong; {to_repair} were at the start", *lost])
        value = max(0.0, 1 - len(lost) / to_repair)
        return Score(value, reason, parts, marks=timeout_marks(results), failure=classify_error(lost[0]))

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        saved = self.score(case, attempt)
        if not self.deadline_scored:
            return Score(0.0, attempt.detail, {"saved_files": saved.value or 0.0})
        # The cap counts like the deadline, or a machine too slow to reach it would score better than a fast one.
        return replace(saved, marks=(*saved.marks, "deadline_scored")) if attempt.status == "timeout" else saved

    def _expected_values(self, case: Case) -> list[Any]:
        values = [behaviour.expected for behaviour in self.behaviours]
        for index, result in enumerate(self._run(case, self.solution) if UNSET in values else ()):
            if values[index] is UNSET:
                if result.message:
                    raise ValueError(f"in {self.behaviours[index].name!r}, the solution {result.message}")
                values[index] = result.value
        return values

    def _run(self, case: Case, changes: Mapping[str, str | None]) -> list[TestResult]:
        """Evaluate each behaviour on a clean copy of the workspace, with only the changes to editable or new files."""
        workspace = case.workspace
        assert workspace
        kept = {path: text for path, text in changes.items() if workspace.is_editable(path) or _is_new(path, workspace)}
        files, expressions = workspace.files | kept, [behaviour.code for behaviour in self.behaviours]
        arguments = (files, expressions, self.setup, workspace.base, self.seconds)
        if files not in (workspace.files, workspace.files | self.solution):
            return evaluate(*arguments)
        if (key := digest(arguments, workspace.base_digest)) not in _known_results:
            _known_results[key] = evaluate(*arguments)
        return _known_results[key]


def evaluate(
    files: Mapping[str, str | None], code: Sequence[str], setup: str = "", base: str | None = None, seconds: float = 5
) -> list[TestResult]:
    """Evaluate each JavaScript expression of `code` in the sandbox, among `files`. A crash fails only that one."""
    from ...sandbox.files import write_changes, write_files
    from ...sandbox.run import SandboxLimits, open_sandbox
    from ...sandbox.toolchains import node

    driver = (Path(__file__).parents[1] / "fixtures" / _DRIVER).read_bytes()
    results: list[TestResult] = []
    while remaining := code[len(results) :]:
        request = json.dumps({"setup": setup, "expressions": remaining, "timeoutMs": seconds * 1000})
        limits = SandboxLimits(seconds=60 + 2 * seconds * len(remaining), output_bytes=(len(remaining) + 1) << 18)
        with open_sandbox([node()], limits) as sandbox:
            write_files(sandbox.workspace, {}, base)
            write_changes(sandbox.workspace, files)
            write_files(sandbox.tmp, {_DRIVER: driver})
            sandbox.start(["node", str(sandbox.root / "tmp" / _DRIVER)])
            finished = sandbox.finish(request.encode())
        ready, *lines = finished.stdout.split("\n")
        if ready != "ready":  # printed before any of the project's code runs
            raise RuntimeError(f"Node did not start: {finished.stderr[-300:]}")
        results += map(_parse_result, lines[:-1][: len(remaining)])
        if len(results) < len(code):  # the sandbox ended in the middle of this one
            limit = finished.exceeded
            results.append(TestResult(message=f"passed the limit on {limit}" if limit else "ended the process"))
    return results


def _is_new(name: str, workspace: Workspace) -> bool:
    """Return whether a file can be added without displacing a file or folder of the workspace."""
    path, base = Path(name), workspace.base
    if base and (Path(base, path).exists() or any(Path(base, parent).is_file() for parent in path.parents)):
        return False
    given = map(Path, workspace.files)
    return not any(path.is_relative_to(other) or other.is_relative_to(path) for other in given)


def _parse_result(line: str) -> TestResult:
    try:
        return msgspec.json.decode(line, type=TestResult)
    except (ValueError, RecursionError):
        return TestResult(message="gave a value that is not JSON")


def _describe_fault(result: TestResult, expected: Any) -> str:
    """Return what is wrong with a behaviour's result, or "" if it is the expected value."""
    if result.message or json_equal(result.value, expected):
        return result.message
    texts = (msgspec.json.encode(value).decode() for value in (result.value, expected))
    got, wanted = (text if len(text) <= 160 else f"{text[:160]}…" for text in texts)
    return f"gave {got}, not {wanted}"
