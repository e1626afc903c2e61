"""Keep a case only if its tests fail before the fix and pass after it, in two runs, and the fix cannot be copied."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...checks.patching.changes import Changes
from ...checks.repository.endings import success_pattern
from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import TestRun
from ...records import Repository, Tools, digest
from ...records.task import split_shown
from ...sandbox.files import read_initial_file
from ..excerpts import excerpts
from .leaks import is_fix_leaked
from .project import Draft, Dropped, Project
from .saved import SavedCase

NEVER_PASS = "no test passes even with the fix"
_QUICK_RUN_S = 15
_MAX_RUN_S = 120
_TESTS_NAMED = 8
_TESTS_SHOWN = 2
_OUTPUT_SHOWN = 1500  # characters of each stream
_RULES = "Change the source only: changes to tests are undone. Break nothing else."


class DraftValidator:
    def __init__(self, project: Project, tools: Tools, deadline: float) -> None:
        self._project, self._tools, self._deadline = project, tools, deadline
        self._fixed_runs: dict[str, tuple[TestRun, float]] = {}  # runs with the fix, which defect drafts share

    def validate(self, draft: Draft) -> SavedCase:
        """Run the draft's tests, and return it as a case that names them. Raises `Dropped` if it is unsuitable."""
        check = draft.check
        assert isinstance(check, RepoTests)
        workspace = draft.workspace(self._project.folder, self._tools)
        if draft.nearest_tests and self._run_fixed(draft, check, workspace, 0, _QUICK_RUN_S)[0].finished.timed_out:
            check = replace(check, arguments=draft.nearest_tests)
        befores, afters, fixed_runs = [], [], []
        for turn in range(2):
            after, seconds = self._run_fixed(draft, check, workspace, turn, _MAX_RUN_S)
            fixed_runs.append(after)
            if after.finished.exceeded:
                raise Dropped(f"its tests pass the limit on {after.finished.exceeded}")
            afters.append(_passed_test_names(after, check))
            if not afters[-1]:
                raise Dropped(NEVER_PASS, _first_failure_message(after))
            before = self._run_tests(check, workspace, {}, 10 + 5 * seconds)
            if before.finished.exceeded:
                raise Dropped("its tests do not end without the fix")
            befores.append(_passed_test_names(before, check))
            passing = set.intersection(*afters)
            if not (failing := sorted(passing.difference(*befores))):
                raise Dropped("its tests are flaky" if turn else "no test fails without the fix")
            if not turn and is_fix_leaked(workspace, draft.fix):
                raise Dropped("the answer can be read from the workspace")
        check = replace(check, seconds=max(check.seconds, round(20 * seconds)))
        if check.runner == "command":
            check = replace(check, prints=success_pattern(fixed_runs, before, draft.fix))
        else:
            steady = sorted(passing.intersection(*befores))
            check = replace(check, fail_to_pass=tuple(failing), pass_to_pass=tuple(steady))
        files = {split_shown(part)[0] for part in draft.shown}
        tests = [part for part in _failing_excerpts(failing, workspace) if split_shown(part)[0] not in files]
        prompt = f"{draft.prompt} {_describe_failures(check, failing, before)}\n\n{_RULES}"
        return replace(draft, prompt=prompt, shown=(*draft.shown, *tests), check=check, nearest_tests=())

    def _run_fixed(
        self, draft: Draft, check: RepoTests, workspace: Repository, turn: int, seconds: float
    ) -> tuple[TestRun, float]:
        """Run the tests with the fix, or reuse an earlier run. Return the result and the seconds that it took."""
        key = digest(draft.tree, check, turn, draft.fix if draft.kind == "history" else None)
        known = self._fixed_runs.get(key)
        if not known or (known[0].finished.timed_out and known[1] < seconds):
            began = time.monotonic()
            self._fixed_runs[key] = self._run_tests(check, workspace, draft.fix, seconds), time.monotonic() - began
        return self._fixed_runs[key]

    def _run_tests(self, check: RepoTests, workspace: Repository, changes: Changes, seconds: float) -> TestRun:
        """Run the tests with `changes` applied. Raises `Dropped` if the budget ends first."""
        left = self._deadline - time.monotonic()
        report = replace(check, seconds=max(0.1, min(seconds, left))).run(workspace, changes)
        if report.finished.timed_out and left < seconds:
            raise Dropped("the time was up")
        return report


def _describe_failures(check: RepoTests, failing: Sequence[str], before: TestRun) -> str:
    """Write the part of the prompt that says which tests must pass and how they fail now."""
    if check.runner == "command":
        ends = (text.strip()[-_OUTPUT_SHOWN:] for text in (before.finished.stdout, before.finished.stderr))
        output = "\n".join(filter(None, ends))
        return f"Make `{shlex.join(check.command)}` pass. Its output now ends with:\n\n{output}"
    lines = []
    for name in failing[:_TESTS_NAMED]:
        message = before.results[name].message.strip().partition("\n")[0][:200] if name in before.results else ""
        lines.append(f"- {name}: {message}" if message else f"- {name}")
    if len(failing) > _TESTS_NAMED:
        lines.append(f"- and {len(failing) - _TESTS_NAMED} more")
    if before.results.keys().isdisjoint(failing):
        lines.append(f"\nThey cannot be loaded: {_first_failure_message(before)}")
    return "\n".join(["Make these tests pass:\n", *lines])


def _passed_test_names(report: TestRun, check: RepoTests) -> set[str]:
    if check.runner == "command":
        return set() if report.finished.exit_code else {"the command"}
    return report.passed


def _first_failure_message(report: TestRun) -> str:
    message = next((test.message for test in report.results.values() if test.outcome == "failed"), "")
    return " ".join(message.split())[-300:] or report.output_tail


def _failing_excerpts(failing: Sequence[str], workspace: Repository) -> Iterator[str]:
    """Yield the excerpts of test files that hold the first few failing tests."""
    places: dict[str, list[range]] = {}
    for name in failing[:_TESTS_SHOWN]:
        if label := re.fullmatch(r"(\w+) \(([\w.]+)\.\w+\)", name):  # Django's
            name = f"{label[2].replace('.', '/')}.py::{label[1]}"
        file, _, titles = name.partition("::")
        if titles and (text := read_initial_file(workspace, file)):
            at = 0
            for title in re.split("::| > ", titles.partition("[")[0]):  # each lies inside the one before
                found = re.compile(rf"{re.escape(title)}(?!\w)").search(text, at)
                at = found.start() if found else at
            line = text.count("\n", 0, at)
            places.setdefault(file, []).append(range(line, line + 20))
    for file, spans in places.items():
        yield from excerpts(file, read_initial_file(workspace, file) or "", spans)
