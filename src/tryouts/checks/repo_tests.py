"""A repository's own tests, run on a clean copy with an Attempt's changes."""

import re
import sys
from fnmatch import fnmatchcase
from typing import ClassVar

import msgspec

from ..errors import Unavailable
from ..records import Attempt, Case, Check, Score, Workspace, digest
from ..sandbox.files import read_start
from .failure_types import failure_in
from .patch import Changes, PatchError, changes_of
from .repo_runners import Report, Runner, run_tests
from .stated import shorten

_TESTS = r"^test/|(^|/)((tests|__tests__|__mocks__|__snapshots__)/|(tests|test_[^/]*)\.py$)|[._](test|spec)\.\w+$"
_RUNNER_SETTINGS = (
    r"(^|/)(conftest\.py|(site|user)customize(\.py|/.*)|[^/]*\.(pth|pyc)|[^/]*\.(dist|egg)-info/.*|node_modules/.*"
    r"|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|manage\.py|package\.json|\.npmrc|\.mocharc[^/]*"
    r"|\.babelrc[^/]*|tsconfig[^/]*\.json|(jest|vitest|vite|babel)\.(config|setup|workspace)\.\w+|(GNUm|M|m)akefile)$"
)
_TASKS_OWN = re.compile(f"{_TESTS}|{_RUNNER_SETTINGS}")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "packaging", "django", *sys.stdlib_module_names}

_proven: set[str] = set()


class RepoTests(Check, frozen=True):
    """Each test of `fail_to_pass` and `pass_to_pass` runs and passes. The runner `command` has only its exit status."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    runner: Runner = "pytest"
    command: tuple[str, ...] = ()  # in place of the runner's usual one
    arguments: tuple[str, ...] = ()  # such as the test files
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    hidden: dict[str, str] = msgspec.field(default_factory=dict)  # files by path, which are added only now
    protected: tuple[str, ...] = ()  # globs of more files whose changes are undone, as those of tests are
    seconds: float = 300

    def validate(self, case: Case) -> None:
        if not (case.workspace and case.workspace.editable):
            raise ValueError("this check needs a workspace with editable files")
        if not (self.command if self.runner == "command" else self.fail_to_pass):
            raise ValueError("this check needs the tests that are to pass in fail_to_pass, or else a command")

    def score(self, case: Case, attempt: Attempt) -> Score:
        assert case.workspace
        try:
            changes = changes_of(case.workspace, attempt)
        except PatchError as error:
            return Score.unanswered(str(error))
        report = self.run(case.workspace, changes)
        score = self.verdict(report)
        if score.value != 1 and not (report.results.keys() & {*self.fail_to_pass} or attempt is case.reference):
            self.prove(case)  # perhaps nothing could pass on this machine
        undone = any(not self.counts(case.workspace, name) for name in changes)
        return msgspec.structs.replace(score, marks=(*score.marks, *["changes_undone"] * undone))

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        return score_saved(self, case, attempt)

    def run(self, workspace: Workspace, changes: Changes) -> Report:
        """The tests' outcomes with those of `changes` that count."""
        kept = {name: text for name, text in changes.items() if self.counts(workspace, name)} | self.hidden
        return run_tests(
            workspace, kept, self.runner, command=self.command, arguments=self.arguments, seconds=self.seconds
        )

    def counts(self, workspace: Workspace, name: str) -> bool:
        """Tests and their runner's settings are the Task's own, unless `editable` gives their very path."""
        if name in workspace.editable:
            return True
        if _TASKS_OWN.search(name) or name in self.command or any(fnmatchcase(name, each) for each in self.protected):
            return False
        if read_start(workspace, name) is not None:
            return workspace.is_editable(name)
        module = re.sub(r"(/__init__|/__main__)?\.py$", "", name)  # a helper is welcome, unless it hides the runner
        return not (module in _RUNNER_MODULES or module.startswith("tryouts_"))

    def prove(self, case: Case) -> None:
        """Raise `Unavailable` unless the Case's reference, if it has one, passes here."""
        assert case.workspace
        if case.reference and (key := digest(self, case.workspace, case.reference)) not in _proven:
            score = self.verdict(self.run(case.workspace, changes_of(case.workspace, case.reference)))
            if score.value != 1:
                raise Unavailable(f"The reference solution of {case.id} fails on this machine: {score.reason}")
            _proven.add(key)

    def verdict(self, report: Report) -> Score:
        finished, passed = report.finished, report.passed
        if finished.timed_out:
            return Score(0.0, f"the tests were not done after {self.seconds:g} s", marks=("tests_timed_out",))
        if finished.exceeded:
            return Score(0.0, f"the tests passed the limit on {finished.exceeded}", failure="other")
        if self.runner == "command":
            reason = f"the test command exited with {finished.exit_code}: {report.last_words}"
            return Score(float(not finished.exit_code), reason * bool(finished.exit_code), marks=("exit_status_only",))
        if any(result.outcome == "rigged" for result in report.results.values()):
            return Score(0.0, "the changes rig the test runner: a test that must fail passed", failure="other")
        groups = {"fail_to_pass": self.fail_to_pass, "pass_to_pass": self.pass_to_pass}
        parts = {group: len(passed & {*names}) / len({*names}) for group, names in groups.items() if names}
        named = dict.fromkeys((*self.fail_to_pass, *self.pass_to_pass))
        if not (lost := [name for name in named if name not in passed]):
            return Score(1.0, parts=parts)
        how = _how_it_ended(lost[0], report)
        reason = f"{len(lost)} of {len(named)} tests did not pass; {lost[0]} {how}"
        return Score(0.0, reason, parts, failure=failure_in(how))


def score_saved(check: Check, case: Case, attempt: Attempt) -> Score:
    """An agent that the deadline ended is graded on what it had saved."""
    if attempt.status == "timeout" and (attempt.files or attempt.removed):
        score = check.score(case, attempt)
        return msgspec.structs.replace(score, marks=(*score.marks, "deadline_scored"))
    return Score(0.0, attempt.detail)


def _how_it_ended(name: str, report: Report) -> str:
    if result := report.results.get(name):
        return f"failed: {shorten(result.message, 200)}" if result.outcome == "failed" else "was skipped"
    errors = (each.message for each in report.results.values() if each.outcome == "failed")
    return f"did not run: {next(errors, report.last_words)[-300:]!r}"
