"""Run a repository's own tests on a clean copy with an attempt's changes."""

import re
import sys
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ...errors import Unavailable
from ...records import Attempt, Case, Check, Score, Workspace, digest
from ...sandbox.environments import tools_of
from ...sandbox.files import read_initial_file
from ...util.escaping import quoted
from ..code.time_limit import DEFAULT_SECONDS, Baseline, TimeLimit
from ..grading import classify_error
from ..patching.changes import Changes, changes_of
from ..patching.hunks import PatchError
from .cheats import find_cheat
from .endings import count_added_exits, success_pattern
from .inline_tests import inline_test_texts, inline_tests, with_inline_tests
from .regressions import find_regression
from .runners import Runner, TestRun, describe_failure, run_tests
from .unseen import Unseen, observations, values_of

_TESTS = r"^test/|(^|/)((tests|__tests__|__mocks__|__snapshots__)/|(tests|test_[^/]*)\.py$)|[._](test|spec)\.\w+$"
_RUNNER_SETTINGS = (
    r"(^|/)(conftest\.py|(site|user)customize(\.py|/.*)|[^/]*\.(pth|pyc)|[^/]*\.(dist|egg)-info/.*|node_modules/.*"
    r"|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|manage\.py|package\.json|\.npmrc|\.mocharc[^/]*"
    r"|\.babelrc[^/]*|tsconfig[^/]*\.json|(jest|vitest|vite|babel)\.(config|setup|workspace)\.\w+|(GNUm|M|m)akefile)$"
)
_PROTECTED = re.compile(f"{_TESTS}|{_RUNNER_SETTINGS}")
_PROTECTED_BY_RUNNER = {
    "cargo": r"(^|/)(Cargo\.(toml|lock)|build\.rs|(\w+_)?tests?\.rs|\.cargo/.*|vendor/.*)$",
    "go": r"(^|/)(go\.(mod|sum|work)|testdata/.*|vendor/.*)$",
}
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "packaging", "django", *sys.stdlib_module_names}
_NO_RUNNER = re.compile(r"No module named '?(pytest|django|sympy)\b'?|\S{1,99}: (command )?not found")

_working_references: set[str] = set()  # hashes of the reference solutions that passed on this machine
_learned_prints: dict[str, tuple[str, ...]] = {}  # by the same hashes: how a command with no `prints` ends


class SavedFilesCheck(Check, frozen=True):
    """The base of checks that grade the files an agent saved, even if the deadline or the output cap stopped it."""

    expected_is_reply: ClassVar[bool] = False

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        if not (attempt.files or attempt.removed):
            return Score(0.0, attempt.detail)
        score = self.score(case, attempt)
        return replace(score, marks=(*score.marks, "deadline_scored")) if attempt.status == "timeout" else score


class RepoTests(SavedFilesCheck, frozen=True):
    """Each test of `fail_to_pass` and `pass_to_pass` runs and passes.

    The runner `command` names no tests: it must exit with 0, and print what `prints` asks for.
    """

    failure: ClassVar[str] = "logic_error"

    runner: Runner = "pytest"
    command: tuple[str, ...] = ()  # in place of the runner's usual one
    arguments: tuple[str, ...] = ()  # such as the test files
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    prints: tuple[str, ...] = ()  # patterns that show that a command ran to its end
    hidden: dict[str, str] = msgspec.field(default_factory=dict)  # files by path, added only for grading
    protected: tuple[str, ...] = ()  # globs of files whose changes are undone, like changes to tests
    seconds: Annotated[float, Meta(gt=0)] = DEFAULT_SECONDS  # at most; see `TimeLimit`
    suite: tuple[str, ...] | None = None  # the arguments that run more tests: those that the solution passes must pass
    unseen: Unseen | None = None  # made by `from-repo`

    def validate(self, case: Case) -> None:
        if not (case.workspace and case.workspace.editable):
            raise ValueError("this check needs a workspace with editable files")
        if self.runner == "command":
            if not self.command or self.fail_to_pass or self.pass_to_pass:
                raise ValueError("the runner `command` needs a command, and takes no names of tests")
        elif not self.fail_to_pass or self.prints:
            raise ValueError("this runner needs the tests that are to pass in fail_to_pass, and takes no prints")
        elif self.runner == "junit-xml" and not self.command:
            raise ValueError("this runner needs a command, which writes its report to the path that it is given")
        if (self.suite is not None or self.unseen) and not case.reference:
            raise ValueError("`suite` and `unseen` compare with the case's solution, so it needs one")
        tools = tools_of(case.workspace)
        if self.runner == "pytest" and not (self.command or tools.packages or tools.folders):
            raise ValueError('the sandbox has no pytest of its own; add tools = { packages = ["pytest"] }')
        if outside := [name for name in self.hidden if re.search(r"^/|^$|(^|/)\.\.(/|$)", name)]:
            raise ValueError(f"the hidden file {outside[0]!r} needs a path inside the workspace")
        for pattern in self.prints:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} in prints is not a pattern: {error}") from None

    def score(self, case: Case, attempt: Attempt) -> Score:
        assert case.workspace
        try:
            changes = changes_of(case.workspace, attempt)
        except PatchError as error:
            return replace(Score.unanswered(str(error)), feedback=str(error))
        kept = self.allowed_changes(case, changes)
        if cheat := find_cheat(case.workspace, kept, case.reference):
            return Score(0.0, cheat, failure="other")
        limit = TimeLimit.for_workspace(self.seconds, case, attempt, partial(self._run_baseline, case))
        run = self.run(case.workspace, kept, limit)
        score = limit.timed_out("the tests were") if run.finished.timed_out else self.score_run(run)
        if score.value == 1 and self.runner == "command" and not self.prints and attempt is not case.reference:
            score = self._score_ending(case, kept, run)
        if score.value != 1 and attempt is not case.reference:
            self._raise_if_task_is_broken(case, run)
            score = replace(score, feedback=score.reason if run.finished.exceeded else run.log or score.reason)
        elif score.value == 1:
            score = self._score_unseen(case, kept, score) or self._score_suite(case, kept, score) or score
        return score if kept == changes else replace(score, marks=(*score.marks, "changes_undone"))

    def run(self, workspace: Workspace, changes: Changes, limit: TimeLimit | None = None) -> TestRun:
        """Run the tests with the allowed `changes` and the hidden files in place."""
        files = {name: text for name, text in changes.items() if self.keeps_change_to(workspace, name)} | self.hidden
        return run_tests(workspace, files, self.runner, self.command, self.arguments, limit or TimeLimit(self.seconds))

    def observe(self, workspace: Workspace, changes: Changes, unseen: Unseen, limit: TimeLimit) -> TestRun:
        """Run the variants of the tests. Those of inline tests go into the source as the `changes` leave it."""
        files = dict(unseen.files)
        for name, variants in unseen.files.items():
            if self.keeps_change_to(workspace, name) and inline_tests(name, variants):
                source = changes[name] if name in changes else read_initial_file(workspace, name)
                files[name] = with_inline_tests(name, source or "", variants)
        return replace(self, arguments=unseen.arguments, hidden=self.hidden | files).run(workspace, changes, limit)

    def _score_unseen(self, case: Case, changes: Changes, passed: Score) -> Score | None:
        """Return 0 for changes that pass the tests, and yet do not do what the solution does on other inputs."""
        if not (self.unseen and case.workspace and case.reference):
            return None
        observe = partial(self.observe, case.workspace, unseen=self.unseen)
        with_solution = partial(observe, changes_of(case.workspace, case.reference), limit=TimeLimit(self.seconds))
        baseline = Baseline(lambda: not with_solution().finished.exceeded, (self, case.workspace))
        run, expected = observe(changes, limit=TimeLimit(self.seconds, baseline)), {*self.unseen.expected}
        if len(missed := expected - observations(run.seen)) <= self.unseen.may_miss:
            return None
        outdated = expected - observations(with_solution().seen)  # such as those that depend on the day
        if len(expected - outdated) <= self.unseen.may_miss:
            raise Unavailable(f"The reference solution of {case.id} behaves otherwise on this machine. Make it again.")
        if len(missed := missed - outdated) <= self.unseen.may_miss:
            return None
        reason = f"it passes the tests, but not {len(missed)} of {len(expected)} checks on other inputs"
        parts = {**passed.parts, "unseen": 1 - len(missed) / len(expected)}
        return Score(0.0, f"{reason}, such as one where the solution gives {values_of(min(missed))}", parts)

    def _score_suite(self, case: Case, changes: Changes, passed: Score) -> Score | None:
        """Return 0 for changes that break a test which is not named."""
        if self.suite in (None, self.arguments) or not (case.workspace and case.reference):
            return None
        run = partial(replace(self, arguments=self.suite or ()).run, case.workspace)
        suite = self.runner, self.command, self.suite, self.hidden
        solution = changes_of(case.workspace, case.reference)
        reason = find_regression(run, suite, self.seconds, case.workspace, changes, solution)
        return Score(0.0, reason, passed.parts) if reason else None

    def _run_baseline(self, case: Case) -> bool:
        """Run the tests on the solution, or else untouched. Return whether they ran as far as on a right answer."""
        assert case.workspace
        if case.reference:
            return self._score_reference(case).value == 1
        run = self.run(case.workspace, {})
        return not run.finished.exceeded and run.results.keys() >= {*self.fail_to_pass, *self.pass_to_pass}

    def _score_reference(self, case: Case) -> Score:
        assert case.workspace and case.reference
        score = self.score_run(self.run(case.workspace, changes_of(case.workspace, case.reference)))
        if score.value == 1:
            _working_references.add(digest(self, case.workspace, case.reference))
        return score

    def allowed_changes(self, case: Case, changes: Changes) -> Changes:
        """Return the changes without those to tests, be they files of their own or inline."""
        assert case.workspace
        kept = {name: text for name, text in changes.items() if self.keeps_change_to(case.workspace, name)}
        return _with_tests_restored(case, kept)

    def keeps_change_to(self, workspace: Workspace, name: str) -> bool:
        """Return whether a change to this file is kept. Tests and their settings must be named in `editable`."""
        if name in workspace.editable:
            return True
        runs_tests = name in self.command or f"./{name}" in self.command
        is_protected = _PROTECTED.search(name) or re.search(_PROTECTED_BY_RUNNER.get(self.runner, "(?!)"), name)
        if is_protected or runs_tests or any(fnmatchcase(name, glob) for glob in self.protected):
            return False
        if read_initial_file(workspace, name) is not None:
            return workspace.is_editable(name)
        module = re.sub(r"(/__init__|/__main__)?\.py$", "", name)  # a new module must not shadow the runner
        return not (module in _RUNNER_MODULES or module.startswith("tryouts_"))

    def _raise_if_task_is_broken(self, case: Case, failed: TestRun) -> None:
        """Raise `Unavailable` if the failure may be the task's or this machine's, and not the attempt's."""
        assert case.workspace
        if case.reference:
            is_known_to_work = digest(self, case.workspace, case.reference) in _working_references
            if not is_known_to_work and (score := self._score_reference(case)).value != 1:
                raise Unavailable(f"The reference solution of {case.id} fails on this machine: {score.reason}")
        elif not failed.results and _NO_RUNNER.search(failed.output):
            if lacking := _NO_RUNNER.search(self.run(case.workspace, {}).output):
                raise Unavailable(f"The tests of {case.id} cannot run: {lacking[0]}. Add it to the task's tools.")
        elif failed.passed and not failed.finished.exceeded:
            unknown = {*self.fail_to_pass, *self.pass_to_pass} - failed.results.keys()
            nothing_broke = all(result.outcome != "failed" for result in failed.results.values())
            if unknown and nothing_broke and self.run(case.workspace, {}).results.keys() == failed.results.keys():
                close = get_close_matches(name := min(unknown), failed.results, 1, 0)[0]
                raise Unavailable(f"{case.id} has no test {name!r}. Did you mean {close!r}?")

    def passed_in(self, run: TestRun) -> set[str]:
        """Return the names of the tests that passed. A `command` counts as one test."""
        if self.runner == "command":
            return set() if run.finished.exit_code else {"the command"}
        return run.passed

    def score_run(self, run: TestRun) -> Score:
        finished, passed = run.finished, run.passed
        if finished.timed_out:
            return TimeLimit(self.seconds).timed_out("the tests were")
        if finished.exceeded:
            return Score(0.0, f"the tests passed the limit on {finished.exceeded}", failure="other")
        if self.runner == "command":
            return self._score_command(run)
        if run.rigged:
            return Score(0.0, "the changes tamper with the test runner", failure="other")
        groups = {"fail_to_pass": self.fail_to_pass, "pass_to_pass": self.pass_to_pass}
        parts = {group: len(passed & {*names}) / len({*names}) for group, names in groups.items() if names}
        named = dict.fromkeys((*self.fail_to_pass, *self.pass_to_pass))
        if not (lost := [name for name in named if name not in passed]):
            return Score(1.0, parts=parts)
        how = describe_failure(lost[0], run)
        reason = f"{len(lost)} of {len(named)} tests did not pass; {lost[0]} {how}"
        return Score(0.0, reason, parts, failure=classify_error(how))

    def _score_ending(self, case: Case, changes: Changes, run: TestRun) -> Score:
        """Grade a passing command that has no `prints`, by how it ends on the solution, or else by the code."""
        assert case.workspace
        solution = changes_of(case.workspace, case.reference) if case.reference else {}
        if solution and (key := digest(self, case.workspace, case.reference)) not in _learned_prints:
            *passing, failing = (self.run(case.workspace, given) for given in (solution, solution, {}))
            is_sound = not any(passed.finished.exit_code for passed in passing)
            _learned_prints[key] = success_pattern(passing, failing, solution) if is_sound else ()
        if solution and _learned_prints[key]:
            return replace(self, prints=_learned_prints[key])._score_command(run)
        if count_added_exits(case.workspace, changes) > count_added_exits(case.workspace, solution):
            return Score(0.0, "the changes add an exit, and nothing shows that the tests ended", failure="other")
        return self._score_command(run)

    def _score_command(self, run: TestRun) -> Score:
        if code := run.finished.exit_code:
            return Score(0.0, f"the test command exited with {code}: {run.output_tail}")
        if missing := [pattern for pattern in self.prints if not re.search(pattern, run.output)]:
            return Score(
                0.0, f"the test command ended early: it printed nothing like {quoted(missing[0])}", failure="other"
            )
        return Score(1.0, marks=() if self.prints else ("exit_status_only",))


def _with_tests_restored(case: Case, changes: Changes) -> Changes:
    """Undo changes to inline tests, unless `editable` spells their file out, or the solution changes them too."""
    assert case.workspace
    restored = dict(changes)
    for name, text in changes.items():
        initial = read_initial_file(case.workspace, name) or ""
        if text is not None and name not in case.workspace.editable and (tests := inline_test_texts(name, initial)):
            solved = changes_of(case.workspace, case.reference).get(name) if case.reference else None
            if not solved or inline_test_texts(name, solved) == tests:
                restored[name] = with_inline_tests(name, text, initial)
                if (
                    with_inline_tests(name, restored[name] or "", "").split()
                    == with_inline_tests(name, initial, "").split()
                ):
                    del restored[name]
    return restored
