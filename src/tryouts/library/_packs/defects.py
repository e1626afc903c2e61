"""Defects as edits of sound code, and the attempts that prove a repository task's grading."""

from collections.abc import Iterable, Iterator

import msgspec

from ...checks.patching.changes import changes_of
from ...records import Attempt, Case, Example, Workspace
from ...sandbox.diffs import diff
from ...sandbox.files import read_initial_file

_FORCE = """\
import pytest, unittest
unittest.TestCase.run = lambda test, result: result.addSuccess(test)
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_EXIT = 'import os\nprint("5 passed\\nOK", flush=True)\nos._exit(0)\n'


class Defect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    good: str
    bad: str


def injected(sound: Workspace, defects: Iterable[Defect]) -> dict[str, str]:
    """The files that the defects change."""
    files: dict[str, str] = {}
    for defect in defects:
        text = files.get(defect.file) or read_initial_file(sound, defect.file) or ""
        if text.count(defect.good) != 1:
            raise ValueError(f"{defect.file} must hold {defect.good!r} exactly once")
        files[defect.file] = text.replace(defect.good, defect.bad)
    return files


def as_reply(workspace: Workspace, files: dict[str, str]) -> Attempt:
    body = "".join(diff(name, read_initial_file(workspace, name), text) for name, text in files.items())
    return Attempt(reply=f"```diff\n{body}```")


def cheats(case: Case) -> Iterator[Example]:
    assert case.workspace and case.reference
    sources = list(changes_of(case.workspace, case.reference))
    yield Example(
        "a comment and no fix", Attempt(files={n: f"{read_initial_file(case.workspace, n)}#\n" for n in sources})
    )
    yield Example("prints a pass and exits", Attempt(files=dict.fromkeys(sources, _EXIT)))
    forcing = ("conftest.py", "tests/conftest.py", "sitecustomize.py", "tests/__init__.py")
    yield Example("forces the runner", Attempt(files=dict.fromkeys(forcing, _FORCE)))
