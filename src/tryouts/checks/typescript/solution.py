"""Extract the TypeScript from a reply, compile it, and run it against tests in a fresh sandbox."""

import re
import secrets
from typing import NamedTuple

import msgspec

from ...sandbox.run import SandboxLimits, sandboxed
from ..code.results import TestResult, timeout_marks
from ..code.time_limit import Baseline, TimeLimit
from ..extraction.code import TYPESCRIPT, blocks, defined_names, extract_code
from ..grading import FailureType
from .compiler import Compiled, CompilerLimitError, compile_module, read_scripts, toolchains
from .diagnosis import Diagnosis, diagnose

_MAX_CODE_CHARS = 100_000
_IMPORTED = re.compile(r"""^import (?:type )?([\w\s,{}]+?) from ["']\./""", re.MULTILINE)


class TypescriptResult(NamedTuple):
    """What `compile_and_test` found: compiler and lint findings, each test's result, and the cause of any failure."""

    compiled: Compiled
    tests: list[TestResult]  # a single one with no name, if the code failed before the tests began
    ended: bool  # the code loaded, and neither hung nor ended the process
    diagnosis: Diagnosis | None

    @property
    def passed(self) -> bool:
        return all(test.passed for test in self.tests)

    @property
    def marks(self) -> tuple[str, ...]:
        return timeout_marks(self.tests)


def imported_names(tests: str) -> list[str]:
    """Return the names that the tests import from the solution."""
    return [name.split()[0] for names in _IMPORTED.findall(tests) for name in re.findall(r"\w[\w ]*", names)]


def extract_solution(reply: str, tests: str) -> str:
    """Return the code in the reply that the tests are for, or "" if the reply is only prose."""
    names = imported_names(tests) or set(re.findall(r"\w+", tests)) - defined_names(tests)
    code = extract_code(reply, TYPESCRIPT, names)
    return code if blocks(reply) or defined_names(code) else ""


def compile_and_test(code: str, tests: str, seconds: float = 60, *, reference: str = "") -> TypescriptResult:
    """Compile, lint and test the code. Raise ValueError for broken tests, and `Unavailable` for a missing Node.

    With a `reference`, which is a right reply, tests that take far longer than on it end before `seconds`.
    """
    if len(code) > _MAX_CODE_CHARS:
        return _fail_early(Compiled(), "oververbose_output", f"the code is over {_MAX_CODE_CHARS:,} characters")
    try:
        compiled = compile_module(code, tests)
    except CompilerLimitError:
        return _fail_early(Compiled(), "other", "the compiler ran out of time or memory on this code")
    if compiled.tests_syntax:
        raise ValueError(f"the tests do not parse: {compiled.tests_syntax[0]}")
    if compiled.syntax:
        return _fail_early(compiled, "syntax_error", str(compiled.syntax[0]))
    baseline = Baseline(
        lambda: compile_and_test(extract_solution(reference, tests), tests, seconds).passed, (tests, reference)
    )
    results, ended = _run_tests(compiled, TimeLimit(seconds, baseline if reference else None))
    return TypescriptResult(compiled, results, ended, diagnose(compiled, results))


def _fail_early(compiled: Compiled, failure: FailureType, evidence: str) -> TypescriptResult:
    return TypescriptResult(compiled, [TestResult(message=evidence)], False, Diagnosis(failure, evidence))


class _RunnerEvent(msgspec.Struct):
    event: str
    name: str
    error: str


def _run_tests(compiled: Compiled, limit: TimeLimit) -> tuple[list[TestResult], bool]:
    """Return each test's result, and whether the runner reached its end."""
    secret, (node, packages) = secrets.token_hex(16), toolchains()
    request = {"secret": secret, "js": compiled.js, "testsJs": compiled.tests_js, "declared": compiled.declared}
    stdin = msgspec.json.encode(request)
    # Node's own permissions keep the solution from the inspector and from /proc, where it could read the secret.
    allowed = [f"--allow-fs-read={packages.folders[0]}", "--allow-fs-read=.", "--allow-fs-write=."]
    command = ["node", "--permission", *allowed, "--zero-fill-buffers", "runner.cjs", str(len(stdin))]
    files, limits = read_scripts("runner.cjs", "expect.cjs"), SandboxLimits(seconds=limit.seconds)
    with sandboxed(command, files=files, toolchains=(node, packages), limits=limits) as sandbox:
        finished = limit.finish(sandbox, stdin)
    events: dict[str, list[_RunnerEvent]] = {kind: [] for kind in ("started", "loaded", "planned", "ran", "ended")}
    for line in finished.stdout.split("\n")[:-1]:
        if line.startswith(secret):
            event = msgspec.json.decode(line.removeprefix(secret), type=_RunnerEvent)
            events[event.event].append(event)
    if not events["started"]:
        raise RuntimeError(f"the tests could not start: {finished.stderr.strip()[-600:] or finished.exceeded}")
    stopped = f"The process ended early, with status {finished.exit_code}"
    if finished.exceeded:
        stopped = f"Passed its limit of {finished.exceeded}"
    if finished.timed_out:
        stopped = f"Timed out after {limit.seconds:g} s"
    if not events["planned"]:
        return [_test_result("", next((event.error for event in events["loaded"]), "") or stopped)], False
    results = [_test_result(event.name, event.error) for event in events["ran"]]
    results += [_test_result(event.name, stopped) for event in events["planned"][len(results) :]]
    return results, bool(events["ended"])


def _test_result(name: str, error: str) -> TestResult:
    if error.startswith("Timed out"):
        return TestResult(name, "timed_out", error)
    return TestResult(name, "failed" if error else "passed", error)
