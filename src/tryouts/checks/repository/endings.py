"""Tell whether a test command ran to its end, where only its exit status and its output are known."""

import re
from collections.abc import Sequence

from ...records import Workspace
from ...sandbox.files import read_initial_file
from ..patching.changes import Changes
from .runners import TestRun

_LINES_TRIED = 20
_NUMBER = r"\d[\d.]*+(?: ?[mµn]?s\b)?"  # a time may change its unit
_EXIT = re.compile(
    r"(?m)^(?![ \t]*(?:#|//))[^\n]*?(?:\b(?:_?[Ee]xit|quit|halt|reallyExit|exitProcess|exec[lv]p?e?)!? *\((?! *[1-9])"
    r"|\bSystemExit\b(?!\([1-9])"
    r"|(?:^|[;&|{]|\b(?:then|do|else)\b)[ \t]*(?:exit!?(?: +0)? *(?:$|[;}#&|])|exec +\w|trap ))"
)


def success_pattern(passing: Sequence[TestRun], failing: TestRun, solution: Changes) -> tuple[str, ...]:
    """Return a pattern for the last line that the command prints only when it passes, to catch an early exit.

    A warning, or a line that the `solution` spells out, is not taken, since another right answer may not print it.
    """
    own = "\n".join(filter(None, solution.values()))
    for line in reversed(passing[0].output.split("\n")[-_LINES_TRIED:]):
        parts = re.split(_NUMBER, line.strip()[:200])
        pattern, words = _NUMBER.join(map(re.escape, parts)), re.search(r"[A-Za-z]{2}[A-Za-z ]*", line)
        if not words or "warn" in line.lower() or line.strip() in map(str.strip, own.splitlines()):
            continue
        is_own = re.search(rf"""(["'`]|echo ){re.escape(words[0].strip())}\b""", own)
        steady = all(re.search(pattern, run.output) for run in passing)
        if steady and not is_own and not re.search(pattern, failing.output):
            return (pattern,)
    return ()


def count_added_exits(workspace: Workspace, changes: Changes) -> int:
    """Count the statements that the changes add which end a process without an error."""
    return sum(
        max(0, len(_EXIT.findall(text or "")) - len(_EXIT.findall(read_initial_file(workspace, name) or "")))
        for name, text in changes.items()
    )
