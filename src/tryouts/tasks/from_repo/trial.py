"""Keep a case only if its tests fail before the fix and pass after it, in two runs, and no cheat passes."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from ...checks.code.time_limit import TimeLimit
from ...checks.patching.changes import Changes
from ...checks.repository.endings import success_pattern
from ...checks.repository.repo_tests import RepoTests
from ...checks.repository.runners import TestRun
from ...checks.repository.unseen import Unseen, observations
from ...errors import Unavailable
from ...records import Repository, Tools, digest
from ...records.task import split_shown
from ...sandbox.files import list_initial_files, read_initial_file
from ...util.syntax import grammar_of, text_of
from ..excerpts import excerpts
from .cheats import hard_coding, skipping
from .leaks import is_fix_leaked
from .project import Draft, Dropped, Project
from .roles import is_test
from .runners import arguments_for
from .saved import SavedCase
from .unseen import find_unseen
from .written_tests import WrittenTest, written_tests

NEVER_PASS = "no test passes even with the fix"
_QUICK_RUN_S = 15
_MAX_RUN_S = 120
_FILES_OF_SLOW_SUITE = 10
_TESTS_VARIED = 12
_TESTS_NAMED = 8
_TESTS_SHOWN = 2
_OUTPUT_SHOWN = 1500  # characters of each stream
_CALL, _DEFINITION = r"(\w+)!?\(", r"(?:\b(?:def|func|fn|function|const|macro_rules!) |\bexports\.)(\w+)"
_RULES = (
    "Change the source only: changes to tests are undone. Break nothing else. "
    "The code is also tried on inputs that you cannot see."
)

_Written = dict[tuple[str, str], list[WrittenTest]]  # by the path and the text of their file


class DraftValidator:
    def __init__(self, project: Project, tools: Tools, deadline: float) -> None:
        self._project, self._tools, self._deadline = project, tools, deadline
        self._fixed_runs: dict[str, tuple[TestRun, float]] = {}  # runs with the fix, which defect drafts share
        self.slow_suites = 0  # 1 once all tests have proved too slow to run, and 2 once the closest files have too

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
            afters.append(check.passed_in(after))
            if not afters[-1]:
                raise Dropped(NEVER_PASS, _first_failure_message(after))
            before = self._run_tests(check, workspace, {}, 10 + 5 * seconds)
            if before.finished.exceeded:
                raise Dropped("its tests do not end without the fix")
            befores.append(check.passed_in(before))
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
        written = _failing_tests(draft, check, workspace)
        files = {split_shown(part)[0] for part in draft.shown}
        tests = [part for part in _failing_excerpts(failing, written) if part not in draft.shown]
        tests = [part for part in tests if split_shown(part)[0] not in files or split_shown(part)[0] in draft.fix]
        prompt = f"{draft.prompt} {_describe_failures(check, failing, before)}\n\n{_RULES}"
        fields = {name: getattr(draft, name) for name in SavedCase.__struct_fields__}
        case = replace(SavedCase(**fields), prompt=prompt, shown=(*draft.shown, *tests), check=check)
        return self._proof_against_cheats(case, written, 10 + 20 * seconds)

    def _proof_against_cheats(self, case: SavedCase, written: _Written, seconds: float) -> SavedCase:
        """Return the case with unseen inputs and the rest of the suite in its check, so that no cheat passes."""
        check, project = case.check, self._project
        assert isinstance(check, RepoTests)
        workspace = case.workspace(project.folder, self._tools)

        def observe(changes: Changes, unseen: Unseen) -> set[str]:
            return observations(check.observe(workspace, changes, unseen, TimeLimit(self._time_for(seconds))).seen)

        unseen = None
        if not check.hidden:
            # The unseen inputs are those on which hard-coded answers are wrong, so that cheat needs no further test.
            arguments = project.check_for([file for file, _ in written]).arguments
            table = hard_coding(check, workspace, case.fix)
            tests: _Written = {helpers: [] for helpers in _helper_files(check, workspace, written)}
            tests |= written
            unseen = find_unseen(tests, arguments, observe, case.fix, table, is_open=case.kind != "defect")
        if check.allowed_changes(case.as_case(project.folder, self._tools, {}), skipping(check, workspace, case.fix)):
            raise Dropped("its tests could be skipped")
        suite = self._suite_for(case, check, workspace)
        return replace(case, check=replace(check, unseen=unseen, suite=suite, hidden={}))

    def _suite_for(self, case: SavedCase, check: RepoTests, workspace: Repository) -> tuple[str, ...] | None:
        """Return the arguments that run all tests, or if those are too slow, the files that are closest to the fix."""
        project = self._project
        if project.runs_all_tests:
            return None
        files = [file for file in list_initial_files(workspace) if is_test(file, project.suffixes)]
        near = {name for file in case.fix for name in project.related_tests(file, most=_FILES_OF_SLOW_SUITE)}
        choices = (
            arguments_for(check.runner, sorted(files), whole=True),
            arguments_for(check.runner, sorted(near & {*files})),
        )
        for arguments in choices[self.slow_suites :]:
            if arguments == check.arguments:
                break
            run = self._run_fixed(case, replace(project.runner, arguments=arguments), workspace, 0, _MAX_RUN_S)[0]
            if run.finished.exceeded:
                self.slow_suites += 1
            elif run.passed.isdisjoint(check.fail_to_pass):
                raise Dropped("its tests do not pass together with the others", _first_failure_message(run))
            else:
                return arguments
        return check.arguments

    def _time_for(self, seconds: float) -> float:
        """Return how long the next run may take. Raises `Dropped` if the budget has ended."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Dropped("the time was up")
        return min(seconds, max(left, 1))

    def _run_fixed(
        self, draft: SavedCase, check: RepoTests, workspace: Repository, turn: int, seconds: float
    ) -> tuple[TestRun, float]:
        """Run the tests with the fix, or reuse an earlier run. Return the result and the seconds that it took."""
        key = digest(draft.tree, check, turn, draft.fix if draft.kind == "history" else None)
        known = self._fixed_runs.get(key)
        if not known or (known[0].finished.timed_out and known[1] < seconds):
            began = time.monotonic()
            try:
                self._fixed_runs[key] = self._run_tests(check, workspace, draft.fix, seconds), time.monotonic() - began
            except Unavailable as error:
                if draft.kind != "history":
                    raise
                # An old commit's go.mod or Cargo.toml may name what is no longer to be had.
                raise Dropped("its dependencies cannot be installed", " ".join(str(error).split())) from None
        return self._fixed_runs[key]

    def _run_tests(self, check: RepoTests, workspace: Repository, changes: Changes, seconds: float) -> TestRun:
        """Run the tests with `changes` applied. Raises `Dropped` if the budget ends first."""
        left = self._deadline - time.monotonic()
        run = replace(check, seconds=max(0.1, min(seconds, left))).run(workspace, changes)
        if run.finished.timed_out and left < seconds:
            raise Dropped("the time was up")
        return run


def _describe_failures(check: RepoTests, failing: Sequence[str], before: TestRun) -> str:
    """Write the part of the prompt that says which tests must pass and how they fail now."""
    if check.hidden:
        return f"Make `{shlex.join(check.command)}` pass. Its tests are withheld, so find the defect by reading."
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


def _first_failure_message(run: TestRun) -> str:
    message = next((test.message for test in run.results.values() if test.outcome == "failed"), "")
    return " ".join(message.split())[-300:] or run.output_tail


def _failing_tests(draft: Draft, check: RepoTests, workspace: Repository) -> _Written:
    """Return the first few tests that fail without the fix: only those that a commit changed, if there are any."""
    found = []
    for file in filter(grammar_of, draft.tests):
        text, own = read_initial_file(workspace, file) or "", [name for name in check.fail_to_pass if file in name]
        names = own if check.runner not in ("cargo", "go", "django", "unittest") else check.fail_to_pass
        found += [
            (file, text, test)
            for test in written_tests(file, text)
            if not check.fail_to_pass or (names and test.is_among(names))
        ]
    new = [
        (file, text, test)
        for file, text, test in found
        if any(span.start <= test.lines[-1] and test.lines[0] < span.stop for span in draft.new_lines.get(file, ()))
    ]
    written: _Written = {}
    for file, text, test in (new or found)[: _TESTS_VARIED if check.fail_to_pass else None]:
        written.setdefault((file, text), []).append(test)
    return written


def _helper_files(check: RepoTests, workspace: Repository, written: _Written) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each other test file that defines what the tests call: it may assert for them."""
    called = {name for tests in written.values() for test in tests for name in re.findall(_CALL, text_of(test.node))}
    for path in map(PurePosixPath, sorted(filter(grammar_of, list_initial_files(workspace)))):
        is_within_reach = any(path.stem in text or path.parent == PurePosixPath(file).parent for file, text in written)
        if is_within_reach and not check.keeps_change_to(workspace, str(path)):
            text = read_initial_file(workspace, str(path)) or ""
            if not called.isdisjoint(re.findall(_DEFINITION, text)):
                yield str(path), text


def _failing_excerpts(failing: Sequence[str], written: _Written) -> Iterator[str]:
    """Yield the excerpts of test files that hold the first few failing tests."""
    for (file, text), tests in written.items():
        spans = []
        for name in failing[:_TESTS_SHOWN]:
            for test in (test for test in tests if test.is_among([name])):
                at = len(text.encode()[: test.start].decode())
                for title in name.split(" > ")[1:]:  # each lies inside the one before
                    at = max(at, text.find(title, at))
                spans.append(range(line := text.count("\n", 0, at), line + 20))
        yield from excerpts(file, text, spans) if spans else ()
