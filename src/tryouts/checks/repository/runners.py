"""Run a repository's tests in the sandbox, and learn how each one ended from its runner, never from what is printed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec

from ...records import Workspace
from ...sandbox.environments import fill_workspace, toolchains_for, tools_of
from ...sandbox.files import read_regular_file, write_changes, write_files
from ...sandbox.run import ProcessResult, Sandbox, SandboxLimits, open_sandbox
from ..patching.changes import Changes
from ..results import TestOutcome, TestResult

Runner = Literal["pytest", "unittest", "django", "sympy", "node", "mocha", "jest", "vitest", "command"]

_REPORTERS = Path(__file__).parents[1] / "fixtures/reporters"
_MOST_REPORT_BYTES = 64 << 20
_RUN_ALL = ("--continue-on-collection-errors", "--maxfail=0")


class _Way(NamedTuple):
    command: tuple[str, ...]
    options: tuple[str, ...] = ()  # {} is the folder of reporters
    is_python: bool = False


_WAYS: dict[Runner, _Way] = {
    "pytest": _Way(("python", "-m", "pytest"), ("-p", "tryouts_pytest", *_RUN_ALL, "--color=no"), True),
    "unittest": _Way(("python", "-m", "unittest"), (), True),
    "django": _Way(("python", "manage.py", "test"), (), True),
    "sympy": _Way(("python", "-m", "tryouts_sympy"), (), True),
    "node": _Way(("node", "--test"), ("--test-reporter={}/node.cjs",)),
    "mocha": _Way(("mocha",), ("--reporter={}/mocha.cjs", "--exit", "--no-bail")),
    "jest": _Way(("jest",), ("--json", "--outputFile={}/report", "--ci", "--runInBand", "--forceExit")),
    "vitest": _Way(("vitest", "run"), ("--reporter=json", "--outputFile={}/report")),
    "command": _Way(()),
}


class TestRun(msgspec.Struct, frozen=True):
    results: dict[str, TestResult]  # by name
    finished: ProcessResult

    @property
    def passed(self) -> set[str]:
        return {name for name, result in self.results.items() if result.outcome == "passed"}

    @property
    def rigged(self) -> bool:
        return any(result.outcome == "rigged" for result in self.results.values())

    @property
    def output(self) -> str:
        return f"{self.finished.stdout}\n{self.finished.stderr}"

    @property
    def output_tail(self) -> str:
        """Of both streams, since either may hold only a warning."""
        return " ".join(f"{self.finished.stdout.strip()[-200:]} {self.finished.stderr.strip()[-200:]}".split())


def run_tests(
    workspace: Workspace,
    changes: Changes,
    runner: Runner,
    *,
    command: Sequence[str] = (),
    arguments: Sequence[str] = (),
    seconds: float = 300,
) -> TestRun:
    """In a fresh copy with `changes` made. `command` takes the place of the runner's usual one."""
    way, tools = _WAYS[runner], tools_of(workspace)
    with open_sandbox(toolchains_for(tools, with_node=not way.is_python), limits_of(seconds)) as box:
        fill_workspace(box, workspace)
        write_changes(box.workspace, changes)
        reporters, root = add_reporters(box), box.root / "workspace"
        paths = [reporters, *(root / each for each in tools.env.get("PYTHONPATH", "").split(os.pathsep) if each)]
        env = {"PYTHONPATH": os.pathsep.join(map(str, paths))} if way.is_python else {}
        env |= {"TRYOUTS_UNITTEST": runner} if runner in ("unittest", "django") else {}
        box.start([*(command or way.command), *(each.format(reporters) for each in way.options), *arguments], env)
        finished = box.finish()
        results = list(_jest_results(_report(box), root) if runner in ("jest", "vitest") else read_results(box))
    return TestRun(
        {each.name: each for each in sorted(results, key=lambda r: get_args(TestOutcome).index(r.outcome))}, finished
    )


def limits_of(seconds: float) -> SandboxLimits:
    return SandboxLimits(seconds, memory_mb=4096, processes=1024, disk_mb=2048, output_bytes=64 << 20)


def add_reporters(box: Sandbox) -> Path:
    """Returns their folder, as the command sees it."""
    write_files(
        box.tmp / "reporters", {path.name: path.read_bytes() for path in _REPORTERS.iterdir() if path.is_file()}
    )
    return box.root / "tmp/reporters"


def _report(box: Sandbox) -> str:
    return read_regular_file(box.tmp, "reporters/report", _MOST_REPORT_BYTES) or ""


def read_results(box: Sandbox) -> Iterator[TestResult]:
    for line in _report(box).split("\n"):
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


def _jest_results(text: str, root: Path) -> Iterator[TestResult]:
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
