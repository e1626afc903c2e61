"""Find what an attempt breaks in the rest of a repository's tests."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ...errors import Unavailable
from ...records import Workspace, digest
from ...sandbox.environments import tools_of
from ...sandbox.files import read_initial_file
from ..code.time_limit import Baseline, TimeLimit
from ..patching.changes import Changes
from .runners import TestRun, describe_failure

RunSuite = Callable[[Changes, TimeLimit], TestRun]

# Both are keyed by hashes of the files that were tested, so the cases of one commit share their runs.
_passing: dict[tuple[str, int], set[str]] = {}  # the tests that a solution passes, in each of its two runs
_verdicts: dict[tuple[str, str], str | None] = {}  # what an attempt breaks, by the solution and the attempt


def find_regression(
    run: RunSuite, suite: object, seconds: float, workspace: Workspace, changes: Changes, solution: Changes
) -> str | None:
    """Describe a test that passes twice with the `solution`, and in neither of two runs with the `changes`.

    `suite` is all that decides which tests `run` runs.
    """
    right, tried = (digest(suite, digest_of_files(workspace, files)) for files in (solution, changes))
    if right == tried or (right, tried) in _verdicts:
        return _verdicts.get((right, tried))
    baseline = Baseline(lambda: not run(solution, TimeLimit(seconds)).finished.exceeded, right)
    lost: set[str] | None = None
    for turn in range(2):
        if (right, turn) not in _passing:
            if (solved := run(solution, TimeLimit(seconds))).finished.exceeded:
                raise Unavailable(f"With the solution, the suite passes the limit on {solved.finished.exceeded}.")
            _passing[right, turn] = solved.passed
        result = run(changes, TimeLimit(seconds, baseline))
        failing = {name for name in _passing[right, turn] - result.passed if not _is_rewritten(name, result, changes)}
        if not (lost := failing if lost is None else lost & failing):
            break
    reason = (
        f"it breaks {len(lost)} of the other tests; {min(lost)} {describe_failure(min(lost), result)}" if lost else None
    )
    return _verdicts.setdefault((right, tried), reason)


def digest_of_files(workspace: Workspace, changes: Changes) -> str:
    """Return a hash of the workspace as the changes leave it."""
    base = replace(workspace, files={})
    files = {
        name: text for name, text in {**workspace.files, **changes}.items() if text != read_initial_file(base, name)
    }
    return digest(workspace.base, workspace.base_digest, tools_of(workspace), sorted(files.items()))


def _is_rewritten(name: str, result: TestRun, changes: Changes) -> bool:
    """Return whether a test is gone since it was an example in the documentation of a file that changed."""
    is_gone = name not in result.results and not result.finished.exceeded
    return is_gone and re.split("::| - ", name)[0] in changes
