"""Run a repository's tests in the sandbox. Results come from the test runner, never from what is printed."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from ...records import Repository, Workspace
from ...sandbox.environments import fill_workspace, toolchains_of, tools_of
from ...sandbox.files import read_regular_file, write_changes, write_files
from ...sandbox.run import ProcessResult, Sandbox, SandboxLimits, open_sandbox
from ...util.escaping import quoted
from ..code.results import TestOutcome, TestResult
from ..code.time_limit import TimeLimit
from ..common import shorten
from ..patching.changes import Changes
from .reports import Report, cargo_results, go_log, go_results, jest_results, junit_log, junit_results, our_results

Runner = Literal[
    "pytest", "unittest", "django", "sympy", "node", "mocha", "jest", "vitest", "cargo", "go", "junit-xml", "command"
]

_REPORTERS = Path(__file__).parents[1] / "fixtures/reporters"
_MAX_REPORT_BYTES = 64 << 20
_TIME_TAKEN = re.compile(r"(?m)(?: in | \(|\t|^Time: {1,9})\d{1,9}(?:\.\d{1,9})? ?m?s\)?(?=$| =)")


class _Runner(NamedTuple):
    command: str  # the usual one
    options: str = ""  # that make it report to us; {} stands for the folder of reporters
    results: Callable[[Report], Iterator[TestResult]] = our_results
    language: str | None = None  # of `LANGUAGES`, if it needs one
    log: Callable[[Report], str] = lambda report: report.stdout  # what a person would read of the run


_RUNNERS: dict[Runner, _Runner] = {
    "pytest": _Runner("python -m pytest", "-p tryouts_pytest --continue-on-collection-errors --maxfail=0 --color=no"),
    "unittest": _Runner("python -m unittest"),
    "django": _Runner("python manage.py test"),
    "sympy": _Runner("python -m tryouts_sympy"),
    "node": _Runner("node --test", "--test-reporter={}/node.cjs"),
    "mocha": _Runner("mocha", "--reporter={}/mocha.cjs --exit --no-bail"),
    "jest": _Runner("jest", "--json --outputFile={}/report --ci --runInBand --forceExit", jest_results),
    "vitest": _Runner("vitest run", "--reporter=json --outputFile={}/report", jest_results),
    "cargo": _Runner("cargo test", "--no-fail-fast --color=never", cargo_results, "rust"),
    "go": _Runner("go test", "-json", go_results, "go", go_log),
    "junit-xml": _Runner("", "{}/report", junit_results, log=junit_log),
    "command": _Runner(""),
}


class TestRun(msgspec.Struct, frozen=True):
    """One run of a repository's tests, with the result of each."""

    results: dict[str, TestResult]  # by name
    finished: ProcessResult
    log: str = ""  # without times, so that one failure always reads the same
    seen: str = ""  # what variants of the tests logged: see unseen.py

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
    known = _RUNNERS[runner]
    is_python = known.command.startswith("python")
    with_node = not (is_python or known.language)
    with open_workspace(with_language(workspace, runner), changes, limit.seconds, with_node) as sandbox:
        reporters, root = sandbox.root / "tmp/reporters", sandbox.root / "workspace"
        own_paths = filter(None, tools_of(workspace).env.get("PYTHONPATH", "").split(os.pathsep))
        paths = [str(reporters), *(str(root / path) for path in own_paths)]
        env = {"PYTHONPATH": os.pathsep.join(paths)} if is_python else {}
        env |= {"TRYOUTS_UNITTEST": runner} if runner in ("unittest", "django") else {}
        words, options = [*(command or known.command.split())], [o.format(reporters) for o in known.options.split()]
        at = words.index("--") if runner == "cargo" and "--" in words else len(words)
        words = [*words[:at], *options, *words[at:], *args]
        # Cargo names each file on one stream, and its tests on the other.
        sandbox.start(["sh", "-c", 'exec "$@" 2>&1', "sh", *words] if runner == "cargo" else words, env)
        return finish_run(sandbox, limit, runner)


def with_language(workspace: Workspace, runner: Runner) -> Workspace:
    """Return the workspace with the runner's language among its tools."""
    language = _RUNNERS[runner].language
    if not (language and isinstance(workspace, Repository)) or language in workspace.tools.languages:
        return workspace
    return replace(workspace, tools=replace(workspace.tools, languages=(*workspace.tools.languages, language)))


@contextmanager
def open_workspace(workspace: Workspace, changes: Changes, seconds: float, with_node: bool = True) -> Iterator[Sandbox]:
    """Yield a sandbox that holds the workspace with `changes` applied, and our test reporters in tmp/reporters."""
    limits = SandboxLimits(seconds, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)
    with open_sandbox(toolchains_of(workspace, with_node=with_node), limits) as sandbox:
        fill_workspace(sandbox, workspace)
        write_changes(sandbox.workspace, changes)
        write_files(sandbox.tmp / "reporters", {path.name: path.read_bytes() for path in _REPORTERS.glob("*.*")})
        yield sandbox


def finish_run(sandbox: Sandbox, limit: TimeLimit, runner: Runner = "command") -> TestRun:
    """Wait for the sandbox's command and read the reported results. A test reported twice keeps its worst one."""
    finished = limit.finish(sandbox)
    file = read_regular_file(sandbox.tmp, "reporters/report", _MAX_REPORT_BYTES) or ""
    known, report = _RUNNERS[runner], Report(file, finished.stdout, sandbox.root / "workspace")
    worst_last = sorted(known.results(report), key=lambda result: get_args(TestOutcome).index(result.outcome))
    log = _TIME_TAKEN.sub("", f"{known.log(report)}\n{finished.stderr}").replace(f"{report.root}/", "").strip()
    seen = read_regular_file(sandbox.tmp, "reporters/seen", _MAX_REPORT_BYTES) or ""
    return TestRun({result.name: result for result in worst_last}, finished, log, seen)


def describe_failure(name: str, run: TestRun) -> str:
    if result := run.results.get(name):
        return f"failed: {shorten(result.message, 200)}" if result.outcome == "failed" else "was skipped"
    errors = (test.message for test in run.results.values() if test.outcome == "failed")
    return f"did not run: {quoted(next(errors, run.output_tail)[-300:])}"
