"""Verify a one-shot build, on a fresh clone with the diff that its agent left."""

import re
from pathlib import Path

import msgspec

from ...errors import Unavailable
from ...records import Attempt, Case, Score
from ...sandbox.clones import DIFF, MAX_DIFF_BYTES, Clone, cloned
from ...sandbox.unconfined import open_unconfined
from ...util.escaping import quoted
from ...util.secret import without_secret_values
from .repo_tests import SavedFilesCheck

_OFFLINE = re.compile(r"\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ETIMEDOUT|ECONNRESET)\b|Could not resolve host|dns error")


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One command of `BuildSteps`, which must exit with 0."""

    name: str
    command: tuple[str, ...]
    prints: tuple[str, ...] = ()  # patterns that its output must hold
    seconds: float = 600
    downloads: bool = False  # if so, a network failure is an error and not a lost point


class BuildSteps(SavedFilesCheck, frozen=True):
    """Each of `steps` exits with 0, in order, and prints what it must. They run outside the sandbox."""

    steps: tuple[Step, ...] = ()

    def validate(self, case: Case) -> None:
        if not (self.steps and isinstance(case.workspace, Clone)):
            raise ValueError("this check needs steps, and a Clone as the workspace")
        for pattern in (pattern for step in self.steps for pattern in step.prints):
            re.compile(pattern)

    def score(self, case: Case, attempt: Attempt) -> Score:
        assert isinstance(case.workspace, Clone)
        parts = dict.fromkeys((step.name for step in self.steps), 0.0)
        if (diff := attempt.files.get(DIFF)) is None:
            return Score(0.0, "the agent changed nothing", parts)
        if not diff:
            return Score(0.0, f"the agent left over {MAX_DIFF_BYTES >> 20} MB of files that Git does not ignore", parts)
        with cloned(case.workspace, diff) as root:
            for step in self.steps:
                if fault := _run_step(step, root):
                    return Score(0.0, f"{step.name} {without_secret_values(fault)}", parts)
                parts[step.name] = 1.0
        return Score(1.0, parts=parts)


def _run_step(step: Step, root: Path) -> str | None:
    """Run one build step, and return why it failed, or None if it passed."""
    with open_unconfined(root, step.seconds, keys=False) as sandbox:
        try:
            sandbox.start(step.command)
        except Unavailable:
            if step.command[0].startswith("./"):  # the agent should have written this script
                return f"cannot run {step.command[0]}"
            raise Unavailable(f"The step {step.name} needs {step.command[0]}. Put it on your PATH.") from None
        finished = sandbox.finish()
    output = f"{finished.stdout}\n{finished.stderr}"
    if finished.exceeded:
        return f"passed its limit on {finished.exceeded}"
    if finished.exit_code and step.downloads and (offline := _OFFLINE.search(output)):
        raise ConnectionError(f"{step.name} could not reach the network ({offline[0]})")
    if finished.exit_code:
        return f"exited with {finished.exit_code}: {quoted(output.strip()[-300:])}"
    return next((f"printed nothing like {quoted(text)}" for text in step.prints if not re.search(text, output)), None)
