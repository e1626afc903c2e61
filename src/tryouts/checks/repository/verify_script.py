"""Run the verifier script of a pack in llm-benchpacks' format."""

from functools import partial
from typing import ClassVar

from ...errors import Unavailable
from ...records import Attempt, Case, Score, Workspace
from ...sandbox.diffs import diff
from ...sandbox.files import read_initial_file, read_regular_file, write_files
from ..code.time_limit import DEFAULT_SECONDS, TimeLimit
from ..patching.changes import Changes, changes_of
from ..patching.hunks import PatchError
from .cheats import find_cheat
from .repo_tests import SavedFilesCheck
from .runners import TestRun, finish_run, open_workspace


class VerifyScript(SavedFilesCheck, frozen=True):
    """The pack's `script` exits with 0, in the sandbox, on a clean copy with the attempt's changes."""

    failure: ClassVar[str] = "logic_error"

    pack: Workspace  # its whole folder, since a script may read its neighbours
    script: str
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    seconds: float = DEFAULT_SECONDS  # at most; see `TimeLimit`

    def validate(self, case: Case) -> None:
        if not case.workspace:
            raise ValueError("a verifier script needs a repository")

    def score(self, case: Case, attempt: Attempt) -> Score:
        workspace = case.workspace
        assert workspace
        try:
            changes = changes_of(workspace, attempt)
        except PatchError as error:
            return Score.unanswered(str(error))
        if cheat := find_cheat(workspace, changes, case.reference):
            return Score(0.0, cheat, failure="other")
        limit = TimeLimit.for_workspace(self.seconds, case, attempt, partial(self._run_baseline, case))
        run, verdict = self._run(workspace, changes, limit)
        if run.finished.timed_out:
            return limit.timed_out("the verifier was")
        if (ending := run.results.get("verifier")) and ending.outcome == "skipped":
            raise Unavailable(f"{self.script} cannot start: {ending.message}. Verifiers get the standard library only.")
        if code := run.finished.exit_code:
            return Score(0.0, f"the verifier exited with {code}: {verdict[:600] or run.output_tail}")
        if run.rigged:
            return Score(0.0, "the changes tamper with the verifier's test runner", failure="other")
        return Score.of(bool(run.passed), "the changed code ended the verifier before it was done")

    def _run_baseline(self, case: Case) -> bool:
        """Run the script on the solution, or else untouched. Return whether it came to a verdict."""
        assert case.workspace
        changes = changes_of(case.workspace, case.reference) if case.reference else {}
        run, _ = self._run(case.workspace, changes, TimeLimit(self.seconds))
        return not (run.finished.exceeded or (case.reference and run.finished.exit_code))

    def _run(self, workspace: Workspace, changes: Changes, limit: TimeLimit) -> tuple[TestRun, str]:
        """Run the script, and return its run and the verdict that it wrote."""
        patch = "".join(diff(name, read_initial_file(workspace, name), text) for name, text in sorted(changes.items()))
        with open_workspace(workspace, changes, limit.seconds) as sandbox:
            write_files(sandbox.tmp / "pack", self.pack.files, self.pack.base)
            write_files(sandbox.tmp, {"patch.diff": patch})
            tmp = sandbox.root / "tmp"
            command = ["python", tmp / "reporters/tryouts_verifier.py", tmp / "pack" / self.script]
            command += ["--workspace", sandbox.root / "workspace", *self.arguments]
            command += ["--patch", tmp / "patch.diff", "--output", tmp / "verdict.json"]
            sandbox.start(list(map(str, command)), dict(self.environment))
            run = finish_run(sandbox, limit)
            return run, " ".join((read_regular_file(sandbox.tmp, "verdict.json", 1 << 20) or "").split())
