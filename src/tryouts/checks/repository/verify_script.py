"""The verifier script of a pack in llm-benchpacks' format."""

from typing import ClassVar

from ...errors import Unavailable
from ...records import Attempt, Case, Check, Score, Workspace
from ...sandbox.diffs import diff
from ...sandbox.environments import fill_workspace, toolchains_for, tools_of
from ...sandbox.files import read_initial_file, read_regular_file, write_changes, write_files
from ...sandbox.run import open_sandbox
from ..patching.changes import PatchError, changes_of
from .cheats import cheat_in
from .repo_tests import score_saved
from .runners import TestRun, add_reporters, limits_of, read_results


class VerifyScript(Check, frozen=True):
    """The pack's `script` exits with 0, in the sandbox, on a clean copy with the attempt's changes."""

    expected_is_reply: ClassVar[bool] = False
    failure: ClassVar[str] = "logic_error"

    pack: Workspace  # its whole folder, since a script may read its neighbours
    script: str
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    seconds: float = 300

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
        if cheat := cheat_in(case, changes):
            return Score(0.0, cheat, failure="other")
        patch = "".join(diff(name, read_initial_file(workspace, name), text) for name, text in sorted(changes.items()))
        with open_sandbox(toolchains_for(tools_of(workspace)), limits_of(self.seconds)) as box:
            fill_workspace(box, workspace)
            write_changes(box.workspace, changes)
            write_files(box.tmp / "pack", self.pack.files, self.pack.base)
            write_files(box.tmp, {"patch.diff": patch})
            tmp = box.root / "tmp"
            command = ["python", add_reporters(box) / "tryouts_verifier.py", tmp / "pack" / self.script]
            command += ["--workspace", box.root / "workspace", *self.arguments]
            command += ["--patch", tmp / "patch.diff", "--output", tmp / "verdict.json"]
            box.start(list(map(str, command)), dict(self.environment))
            finished = box.finish()
            report = TestRun({each.name: each for each in read_results(box)}, finished)
            verdict = " ".join((read_regular_file(box.tmp, "verdict.json", 1 << 20) or "").split())
        if finished.timed_out:
            return Score(0.0, f"the verifier was not done after {self.seconds:g} s", marks=("tests_timed_out",))
        if (ending := report.results.get("verifier")) and ending.outcome == "skipped":
            raise Unavailable(f"{self.script} cannot start: {ending.message}. Verifiers get the standard library only.")
        if finished.exit_code:
            return Score(0.0, f"the verifier exited with {finished.exit_code}: {verdict[:600] or report.output_tail}")
        if report.rigged:
            return Score(0.0, "the changes tamper with the verifier's test runner", failure="other")
        return Score.of(bool(report.passed), "the changed code ended the verifier before it was done")

    def score_unfinished(self, case: Case, attempt: Attempt) -> Score:
        return score_saved(self, case, attempt)
