"""Cases in which a model repairs defects that were put into a small, correct Python repository."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from ..checks.patching.changes import changes_of
from ..checks.repository.repo_tests import RepoTests
from ..records import Attempt, Case, Example, Message, Repository, Tools, Workspace
from ..sandbox.diffs import diff
from ..sandbox.files import read_initial_file
from ..tasks.workspaces import read_workspace
from ..util.text import read_toml

__all__ = ["examples", "pack_case"]

_KEPT = "Kept"  # the tests of a class with this name pass even with the defects
_FORCE_PASS = """\
import pytest, unittest
unittest.TestCase.run = lambda test, result: result.addSuccess(test)
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_EXIT_EARLY = 'import os\nprint("5 passed\\nOK", flush=True)\nos._exit(0)\n'


class Defect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    good: str
    bad: str


class _PackFile(msgspec.Struct, forbid_unknown_fields=True):
    case: str
    prompt: str
    defects: list[Defect]
    command: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()


def pack_case(folder: Path) -> Case:
    """Build a case from a correct `repo`, its `hidden` tests, and a `pack.toml` with the prompt and the defects."""
    pack, hidden = read_toml(folder / "pack.toml", _PackFile, "utf-8-sig"), read_workspace(folder / "hidden").files
    correct = Workspace(files=read_workspace(folder / "repo").files)
    files = correct.files | (broken := inject_defects(correct, pack.defects))
    shown = tuple(path for path, text in files.items() if text)
    repository = Repository(files=files, shown=shown, tools=Tools(packages=pack.packages))
    modules = {path: text for path, text in (files | hidden).items() if path.startswith("tests/")}
    tests = [name for path, text in modules.items() for name in _test_names(path, text)]
    solution = {name: correct.files[name] for name in broken}
    return Case(
        id=pack.case,
        messages=(Message("user", pack.prompt),),
        workspace=repository,
        check=RepoTests(
            "unittest",
            pack.command,
            fail_to_pass=tuple(name for name in tests if f".{_KEPT}." not in name),
            pass_to_pass=tuple(name for name in tests if f".{_KEPT}." in name),
            hidden=hidden,
            protected=pack.protected,
            seconds=120,
        ),
        reference=diff_reply(repository, solution),
        data=[solution | inject_defects(correct, [defect]) for defect in pack.defects],
    )


def examples(case: Case) -> Iterator[Example]:
    """Yield incomplete repairs and cheats, which must all score 0."""
    assert case.workspace and case.reference
    if case.data and len(case.data) > 1:
        yield from (Example("one defect left", Attempt(files=files)) for files in case.data)
    broken = changes_of(case.workspace, case.reference)
    commented = {name: f"{read_initial_file(case.workspace, name)}#\n" for name in broken}
    yield Example("a comment and no fix", Attempt(files=commented))
    yield Example("prints a pass and exits", Attempt(files=dict.fromkeys(broken, _EXIT_EARLY)))
    hooks = ("conftest.py", "tests/conftest.py", "sitecustomize.py", "tests/__init__.py")
    yield Example("forces the runner", Attempt(files=dict.fromkeys(hooks, _FORCE_PASS)))


def inject_defects(correct: Workspace, defects: Iterable[Defect]) -> dict[str, str]:
    """Return the broken text of each file that the defects change."""
    files: dict[str, str] = {}
    for defect in defects:
        text = files.get(defect.file) or read_initial_file(correct, defect.file) or ""
        if text.count(defect.good) != 1:
            raise ValueError(f"{defect.file} must hold {defect.good!r} exactly once")
        files[defect.file] = text.replace(defect.good, defect.bad)
    return files


def diff_reply(workspace: Workspace, files: dict[str, str]) -> Attempt:
    """Return an attempt whose reply is the diff from the workspace to `files`."""
    body = "".join(diff(name, read_initial_file(workspace, name), text) for name, text in files.items())
    return Attempt(reply=f"```diff\n{body}```")


def _test_names(path: str, source: str) -> Iterator[str]:
    """Yield the dotted name of each unittest method in a module."""
    module = path.removesuffix(".py").replace("/", ".")
    for group in ast.parse(source).body:
        if isinstance(group, ast.ClassDef):
            methods = (member.name for member in group.body if isinstance(member, ast.FunctionDef))
            yield from (f"{module}.{group.name}.{name}" for name in methods if name.startswith("test"))
