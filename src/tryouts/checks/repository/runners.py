"""Run a repository's tests in the sandbox. Results come from the test runner, never from what is printed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

import msgspec

from ...records import Workspace
from ...sandbox.environments import fill_workspace, toolchains_for, tools_of
from ...sandbox.files import read_regular_file, write_changes, write_files
from ...sandbox.run import ProcessResult, Sandbox, SandboxLimits, open_sandbox
from ..patching.changes import Changes
from ..results import TestOutcome, TestResult
from ..time_limit import TimeLimit

Runner = Literal["pytest", "unittest", "django", "sympy", "node", "mocha", "jest", "vitest", "command"]

_REPORTERS = Path(__file__).parents[1] / "fixtures/reporters"
_MAX_REPORT_BYTES = 64 << 20

# Each runner's usual command, and the options that make it report to us. {} stands for the folder of reporters.
_RUNNERS: dict[Runner, tuple[str, str]] = {
    "pytest": ("python -m pytest", "-p tryouts_pytest --continue-on-collection-errors --maxfail=0 --color=no"),
    "unittest": ("python -m unittest", ""),
    "django": ("python manage.py test", ""),
    "sympy": ("python -m tryouts_sympy", ""),
    "node": ("node --test", "--test-reporter={}/node.cjs"),
    "mocha": ("mocha", "--reporter={}/mocha.cjs --exit --no-bail"),
    "jest": ("jest", "--json --outputFile={}/report --ci --runInBand --forceExit"),
    "vitest": ("vitest run", "--reporter=json --outputFile={}/report"),
    "command": ("", ""),
}


class TestRun(msgspec.Struct, frozen=True):
    results: dict[str, TestResult]  # by name
    finished: ProcessResult

    @property
    def passed(self) -> set[str]:
        return {name for name, result in self.results.items() if result.passed}

    @property
    def rigged(self) -> bool:
        return any(result.outcome == "rigged" for result in self.results.values())

    @property
    def output(self) -> str:
        return f"{self.finished.stdout}\n{self.finished.stderr}"

    @property
    def output_tail(self) -> str:
        """Return the end of both stdout and stderr, since either may hold only a warning."""
        return " ".join(f"{self.finished.stdout.strip()[-200:]} {self.finished.stderr.strip()[-200:]}".split())


def run_tests(
    workspace: Workspace,
    changes: Changes,
    runner: Runner,
    command: Sequence[str],
    args: Sequence[str],
    limit: TimeLimit,
) -> TestRun:
    """Run the tests on a fresh copy with `changes` applied. A `command` replaces the runner's usual one."""
    usual_command, options = (text.split() for text in _RUNNERS[runner])
    is_python = usual_command[:1] == ["python"]
    with open_workspace(workspace, changes, limit.seconds, with_node=not is_python) as sandbox:
        reporters, root = sandbox.root / "tmp/reporters", sandbox.root / "workspace"
        own_paths = filter(None, tools_of(workspace).env.get("PYTHONPATH", "").split(os.pathsep))
        paths = [str(reporters), *(str(root / path) for path in own_paths)]
        env = {"PYTHONPATH": os.pathsep.join(paths)} if is_python else {}
        env |= {"TRYOUTS_UNITTEST": runner} if runner in ("unittest", "django") else {}
        sandbox.start([*(command or usual_command), *(option.format(reporters) for option in options), *args], env)
        return finish_run(sandbox, limit, is_jest=runner in ("jest", "vitest"))


@contextmanager
def open_workspace(workspace: Workspace, changes: Changes, seconds: float, with_node: bool = True) -> Iterator[Sandbox]:
    """Yield a sandbox that holds the workspace with `changes` applied, and our test reporters in tmp/reporters."""
    limits = SandboxLimits(seconds, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)
    with open_sandbox(toolchains_for(tools_of(workspace), with_node=with_node), limits) as sandbox:
        fill_workspace(sandbox, workspace)
        write_changes(sandbox.workspace, changes)
        write_files(sandbox.tmp / "reporters", {path.name: path.read_bytes() for path in _REPORTERS.glob("*.*")})
        yield sandbox


def finish_run(sandbox: Sandbox, limit: TimeLimit, is_jest: bool = False) -> TestRun:
    """Wait for the sandbox's command and read the reported results. A test reported twice keeps its worst one."""
    finished = limit.finish(sandbox)
    report = read_regular_file(sandbox.tmp, "reporters/report", _MAX_REPORT_BYTES) or ""
    results = _parse_jest_report(report, sandbox.root / "workspace") if is_jest else _parse_report(report)
    worst_last = sorted(results, key=lambda result: get_args(TestOutcome).index(result.outcome))
    return TestRun({result.name: result for result in worst_last}, finished)


def _parse_report(text: str) -> Iterator[TestResult]:
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):  # the last line may be half written
            yield msgspec.json.decode(line, type=TestResult)


class _JestTest(msgspec.Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_JestTest]
    message: str = ""


class _JestReport(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


def _parse_jest_report(text: str, root: Path) -> Iterator[TestResult]:
    with suppress(ValueError, RecursionError):
        for file in msgspec.json.decode(text, type=_JestReport).test_results:
            path = file.name.removeprefix(f"{root.as_posix()}/")
            if file.message and not file.assertion_results:
                yield TestResult(path, "failed", file.message[:500])
            for test in file.assertion_results:
                name = f"{path}::{' > '.join(filter(None, [*test.ancestor_titles, test.title]))}"
                if test.status == "failed":
                    yield TestResult(name, "failed", "".join(test.failure_messages or ())[:500])
                else:
                    yield TestResult(name, "passed" if test.status == "passed" else "skipped")
