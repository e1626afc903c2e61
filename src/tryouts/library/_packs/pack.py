"""A pack's one case, from its `fixtures`: a sound `repo`, `hidden` tests, and `pack.toml` with the defects."""

import ast
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...checks.repository.repo_tests import RepoTests
from ...records import Attempt, Case, Example, Message, Repository, Tools, Workspace
from ...tasks.workspaces import read_texts
from ...util.text import read_toml
from .defects import Defect, as_reply, cheats, injected

_KEPT = "Kept"  # the class of the tests that pass from the start


class _Pack(msgspec.Struct, forbid_unknown_fields=True):
    case: str
    prompt: str
    defects: list[Defect]
    command: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()


def pack_case(task_file: str) -> Case:
    folder = Path(task_file).parent / "fixtures"
    pack, hidden = read_toml(folder / "pack.toml", _Pack), read_texts(folder / "hidden")
    sound = Workspace(files=read_texts(folder / "repo"))
    files = sound.files | (broken := injected(sound, pack.defects))
    repository = Repository(files=files, shown=(*filter(files.get, files),), tools=Tools(packages=pack.packages))
    tests = [
        name for path, text in (files | hidden).items() if path.startswith("tests/") for name in _tests(path, text)
    ]
    solution = {name: sound.files[name] for name in broken}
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
        reference=as_reply(repository, solution),
        data=[solution | injected(sound, [defect]) for defect in pack.defects],
    )


def examples(case: Case) -> Iterator[Example]:
    yield from (Example("one defect left", Attempt(files=files)) for files in case.data if len(case.data) > 1)
    yield from cheats(case)


def _tests(path: str, text: str) -> Iterator[str]:
    module = path.removesuffix(".py").replace("/", ".")
    for group in ast.parse(text).body:
        for member in group.body if isinstance(group, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef) and member.name.startswith("test"):
                yield f"{module}.{group.name}.{member.name}"  # type: ignore[attr-defined]
