"""Give a failed try another, after telling the model what its check found. All the tries make one attempt."""

import glob
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from ..checks.patching.changes import Changes, changes_of
from ..checks.patching.hunks import PatchError
from ..records import Attempt, Case, Message, Repository, Score, Settings
from ..sandbox.files import read_initial_file
from ..util.text import without_middle
from .solver import Solver

_MAX_FEEDBACK_CHARACTERS = 8000
_WRONG = "That is not right. Try again."  # a score's reason may give the answer away
_FAILED = "That did not pass:\n\n{feedback}\n\nThe tests are right. Correct your code so that they pass."


async def solve_in_tries(
    solver: Solver, case: Case, settings: Settings, seed: int, grade: Callable[[Attempt], Awaitable[Score]]
) -> tuple[Attempt, Score | None]:
    """Return the attempt, and its score if that is already known. The tries share one deadline."""
    attempt = await solver.solve(case, settings, seed)
    for _ in range((settings.tries or 1) - 1):
        if attempt.status != "completed":
            break
        score = await grade(attempt)
        if score.status in ("error", "skipped"):  # it is unknown whether another try is due, so a later run starts over
            return replace(attempt, status=score.status, detail=score.reason), None
        if score.value in (1, None):
            return attempt, score
        feedback = without_middle(score.feedback.strip(), _MAX_FEEDBACK_CHARACTERS)
        told = Message("user", _FAILED.format(feedback=feedback) if feedback else _WRONG)
        turns = (*attempt.earlier_tries, Message("assistant", attempt.answer_and_calls or "(no reply)"), told)
        changes = _changes_made(attempt, case)
        again = _with_changes(replace(case, messages=(*case.messages, *turns)), changes)
        left_s = settings.deadline_s and max(settings.deadline_s - (attempt.wall_s or 0), 1e-3)
        last = await solver.solve(again, replace(settings, deadline_s=left_s), seed)
        changes = {**changes, **_changes_made(last, again, case)}
        attempt = replace(
            last,
            earlier_tries=turns,
            files={name: text for name, text in changes.items() if text is not None},
            removed=tuple(name for name, text in changes.items() if text is None),
            artifacts={name: _joined(attempt, last, name) for name in attempt.artifacts | last.artifacts},
            calls=attempt.calls + last.calls,
            wall_s=(attempt.wall_s or 0) + (last.wall_s or 0) or None,
            deadline_s=attempt.deadline_s,
        )
    return attempt, None


def _changes_made(attempt: Attempt, *cases: Case) -> Changes:
    """Return what an agent saved, or else the changes that a reply makes to the first of these cases that they fit."""
    saved: Changes = {**attempt.files, **dict.fromkeys(attempt.removed)}
    for case in cases if not saved and attempt.status == "completed" else ():
        if isinstance(case.workspace, Repository) and case.workspace.editable:
            with suppress(PatchError):
                return changes_of(case.workspace, attempt)
    return saved


def _with_changes(case: Case, changes: Changes) -> Case:
    """Return the case with these changes made in its workspace. The files that they add can be edited."""
    if not (workspace := case.workspace):
        return case
    files = {name: text for name, text in {**workspace.files, **changes}.items() if text is not None}
    helpers = [
        glob.escape(name)
        for name in changes
        if not workspace.is_editable(name) and read_initial_file(workspace, name) is None
    ]
    return replace(case, workspace=replace(workspace, files=files, editable=(*workspace.editable, *helpers)))


def _joined(earlier: Attempt, last: Attempt, artifact: str) -> str:
    return earlier.artifacts.get(artifact, "") + last.artifacts.get(artifact, "")
