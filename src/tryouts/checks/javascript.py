"""Grade a CommonJS project by the values that its functions give.

Only expressions go into the sandbox and only JSON comes out. The expected values stay here, so nothing that the code
prints, patches or pretends to equal can pass for them.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import UNSET, Meta
from msgspec.structs import replace

from ..records import Attempt, Case, Check, Score, Workspace
from .grading import classify_error
from .json import json_equal
from .results import TestResult

SECONDS = 5.0
_DRIVER = "evaluate.cjs"


class Behaviour(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    code: str  # an expression, which may use `await`, `require('./path')` and what the check's `setup` declares
    expected: Any = UNSET  # by default, what the check's `solution` gives
    area: str = ""  # the part of the score that it counts in


class Javascript(Check, frozen=True):
    """Of the `behaviours` that the untouched workspace gets wrong, the share repaired, less any that were broken."""

    expected_is_reply: ClassVar[bool] = False

    behaviours: tuple[Behaviour, ...] = ()
    setup: str = ""  # statements that run before each behaviour
    solution: dict[str, str] = msgspec.field(default_factory=dict)  # the right text of the editable files
    deadline_scored: bool = False  # whether files saved by the deadline or the output cap count
    seconds: Annotated[float, Meta(gt=0, le=600)] = SECONDS  # for each behaviour

    def validate(self, case: Case) -> None:
        if not (case.workspace and case.workspace.editable and self.behaviours):
            raise ValueError("a javascript check needs behaviours, and a workspace with editable files")
        if not self.solution and (open_ := [each.name for each in self.behaviours if each.expected is UNSET]):
            raise ValueError(f"the behaviour {open_[0]!r} needs an expected value, or its check a solution")

    def score(self, case: Case, attempt: Attempt) -> Score:
        key = self._key(case)
        if not (to_repair := sum(map(bool, _faults(self._outcomes(case, {}), key)))):
            raise ValueError("the untouched workspace already has every behaviour")
        outcomes = self._outcomes(case, dict.fromkeys(attempt.removed) | attempt.files)
        graded = list(zip(self.behaviours, _faults(outcomes, key), strict=True))
        lost = [f"{behaviour.name}: {fault}" for behaviour, fault in graded if fault]
        areas = dict.fromkeys(behaviour.area for behaviour in self.behaviours if behaviour.area)
        return Score(
            max(0.0, 1 - len(lost) / to_repair),
            "\n".join([f"{len(lost)} of {len(key)} behaviours are wrong; {to_repair} were at the start", *lost])
            if lost
            else "",
            {area: fmean(not fault for each, fault in graded if each.area == area) for area in areas},
            marks=("tests_timed_out",) if any(outcome.outcome == "timed_out" for outcome in outcomes) else (),
            failure=classify_error(lost[0]) if lost else None,
        )

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        saved = self.score(case, attempt)
        if not self.deadline_scored:
            return Score(0.0, attempt.detail, {"saved_files": saved.value or 0.0})
        # The cap counts like the deadline, or a machine too slow to reach it would score better than a fast one.
        return replace(saved, marks=(*saved.marks, "deadline_scored")) if attempt.status == "timeout" else saved

    def _key(self, case: Case) -> list[Any]:
        key = [behaviour.expected for behaviour in self.behaviours]
        for index, outcome in enumerate(self._outcomes(case, self.solution) if UNSET in key else ()):
            if key[index] is UNSET:
                if outcome.message:
                    raise ValueError(f"in {self.behaviours[index].name!r}, the solution {outcome.message}")
                key[index] = outcome.value
        return key

    def _outcomes(self, case: Case, changes: Mapping[str, str | None]) -> Sequence[TestResult]:
        """On a clean copy, where the given files that are not editable are as they were."""
        workspace = case.workspace
        assert workspace
        files = workspace.files | {
            path: text for path, text in changes.items() if workspace.is_editable(path) or _is_new(path, workspace)
        }
        expressions = tuple(behaviour.code for behaviour in self.behaviours)
        is_ours = files in (workspace.files, workspace.files | self.solution)
        run = _remembered if is_ours else _remembered.__wrapped__
        return run(tuple(files.items()), expressions, self.setup, workspace.base, workspace.base_digest, self.seconds)


def evaluate(
    files: Mapping[str, str | None],
    expressions: Sequence[str],
    *,
    setup: str = "",
    base: str | None = None,
    seconds: float = SECONDS,
) -> list[TestResult]:
    """Each expression's value, with modules loaded afresh. One that throws, hangs or crashes costs only itself.
    None deletes a file."""
    from ..sandbox.files import write_changes, write_files
    from ..sandbox.run import SandboxLimits, open_sandbox
    from ..sandbox.toolchains import node

    driver = (Path(__file__).parent / "fixtures" / _DRIVER).read_bytes()
    outcomes: list[TestResult] = []
    while left := expressions[len(outcomes) :]:
        asked = json.dumps({"setup": setup, "expressions": left, "timeoutMs": seconds * 1000})
        limits = SandboxLimits(seconds=60 + 2 * seconds * len(left), output_bytes=(len(left) + 1) << 18)
        with open_sandbox([node()], limits) as box:
            write_files(box.workspace, {}, base)
            write_changes(box.workspace, files)
            write_files(box.tmp, {_DRIVER: driver})
            box.start(["node", str(box.root / "tmp" / _DRIVER)])
            finished = box.finish(asked.encode())
        ready, *lines = finished.stdout.split("\n")
        if ready != "ready":  # which is printed before any of the project's code runs
            raise RuntimeError(f"Node did not start: {finished.stderr[-300:]}")
        outcomes += map(_outcome, lines[:-1][: len(left)])
        if len(outcomes) < len(expressions):  # the sandbox ended in the middle of this one
            limit = finished.exceeded
            outcomes.append(TestResult(message=f"passed the limit on {limit}" if limit else "ended the process"))
    return outcomes


@lru_cache(maxsize=64)
def _remembered(
    files: tuple[tuple[str, str | None], ...],
    expressions: tuple[str, ...],
    setup: str,
    base: str | None,
    _base_digest: str | None,
    seconds: float,
) -> Sequence[TestResult]:
    return evaluate(dict(files), expressions, setup=setup, base=base, seconds=seconds)


def _is_new(name: str, workspace: Workspace) -> bool:
    """Whether a file can be added without displacing a given file or folder."""
    path, base = Path(name), workspace.base
    if base and (Path(base, path).exists() or any(Path(base, parent).is_file() for parent in path.parents)):
        return False
    given = map(Path, workspace.files)
    return not any(path.is_relative_to(each) or each.is_relative_to(path) for each in given)


def _outcome(line: str) -> TestResult:
    try:
        return msgspec.json.decode(line, type=TestResult)
    except (ValueError, RecursionError):
        return TestResult(message="gave a value that is not JSON")


def _faults(outcomes: Sequence[TestResult], key: Sequence[Any]) -> list[str]:
    """Empty where the behaviour is right."""
    return [
        outcome.message
        or ("" if json_equal(outcome.value, value) else f"gave {_brief(outcome.value)}, not {_brief(value)}")
        for outcome, value in zip(outcomes, key, strict=True)
    ]


def _brief(value: Any, most: int = 160) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= most else f"{text[:most]}…"
