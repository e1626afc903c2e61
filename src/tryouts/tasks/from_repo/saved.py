"""Write the task folder that `from-repo` makes, and load its cases again."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec
import tomli_w
from msgspec.structs import replace

from ...checks.json import JsonAnswer
from ...checks.patching.changes import as_attempt
from ...checks.repository.repo_tests import RepoTests
from ...errors import UsageError, unknown
from ...records import Attempt, Case, Message, Repository, Score, Tools
from ...sandbox.left_behind import TREES
from ...util.text import read_text
from ..folder import MANIFEST

Kind = Literal["history", "defect", "rewrite", "search"]
KINDS: tuple[Kind, ...] = ("history", "defect", "rewrite", "search")

_CASES = "cases.json"
_CODE = '''\
"""Made by `tryouts tasks from-repo`. To leave a case out, delete it from cases.json."""

from pathlib import Path

from tryouts import from_repo_cases


def cases(kind):
    return from_repo_cases(Path(__file__).parent, kind)
'''


class Locates(JsonAnswer, frozen=True, kw_only=True):
    """The reply names both the function and its file."""

    quick: ClassVar[bool] = True

    function: str
    file: str

    def score_value(self, case: Case, value: Any) -> Score:
        if not (isinstance(value, dict) and value.keys() & {"function", "file"}):
            return Score.unanswered('the reply is not an object with "function" and "file"')
        name = re.fullmatch(r"(?:[\w$]+(?:\.|::|#))*#?([\w$]+)(?:\(\))?", str(value.get("function")).strip())
        path = re.sub(r"^(\./|(.*/)?workspace/(?=" + re.escape(self.file) + "$))", "", str(value.get("file")).strip())
        parts = {"function": float(bool(name and name[1] == self.function)), "file": float(path == self.file)}
        if all(parts.values()):
            return Score(1.0, parts=parts)
        return Score(0.0, f"it is {self.function} in {self.file}", parts)


class SavedCase(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    kind: Kind
    prompt: str
    tree: str  # a folder in TREES, named for what it holds
    files: dict[str, str] = {}  # written over the tree
    shown: tuple[str, ...] = ()
    check: RepoTests | Locates
    fix: dict[str, str | None] = {}  # the solution's files, with None for one that it deletes
    group: str | None = None

    def workspace(self, folder: Path, tools: Tools) -> Repository:
        return Repository(
            base=str(folder / TREES / self.tree),
            base_digest=self.tree,
            files=self.files,
            shown=self.shown,
            editable=("*",) if self.fix else (),
            tools=tools if self.fix else Tools(),
        )

    def reference_attempt(self) -> Attempt:
        if isinstance(self.check, Locates):
            return Attempt(reply=json.dumps({"function": self.check.function, "file": self.check.file}))
        return as_attempt(self.fix)

    def as_case(self, folder: Path, tools: Tools, hidden: dict[str, str]) -> Case:
        return Case(
            id=self.id,
            messages=(Message("user", self.prompt),),
            workspace=self.workspace(folder, tools),
            check=replace(self.check, hidden=hidden) if hidden and self.fix else self.check,
            reference=self.reference_attempt(),
            tags=(self.kind,),
            group=self.group,
        )


class CasesFile(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    tools: Tools
    cases: list[SavedCase]
    hidden: dict[str, str] = {}  # the tests of all its cases, where no candidate may see them


def write_task_files(folder: Path, saved: CasesFile, repository: str, commit: str) -> None:
    """Write cases.json, task.py and task.toml, and delete the exported trees that no case uses."""
    for tree in {*folder.glob(f"{TREES}/*")} - {folder / TREES / case.tree for case in saved.cases}:
        shutil.rmtree(tree)
    about = f"Made from {repository} at commit {commit[:10]}. It holds copies of that source: keep it as private."
    manifest = {"title": f"Cases from the repository {repository}", "description": about, "parameters": {"kind": "all"}}
    (folder / _CASES).write_bytes(msgspec.json.format(msgspec.json.encode(saved)))
    (folder / "task.py").write_text(_CODE, encoding="utf-8")
    (folder / MANIFEST).write_text(tomli_w.dumps(manifest), encoding="utf-8")


def from_repo_cases(folder: Path, kind: str) -> Iterator[Case]:
    """Yield the cases of a folder that `from_repo` made. The folder's `task.py` calls this."""
    try:
        saved = msgspec.json.decode(read_text(folder / _CASES), type=CasesFile)
    except (ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"{folder / _CASES}: {error}. Correct it, or make the task again.") from None
    if not (chosen := [case for case in saved.cases if kind in ("all", case.kind)]):
        raise unknown("kind of case", kind, {"all", *(case.kind for case in saved.cases)})
    for case in chosen:
        if not (folder / TREES / case.tree).is_dir():
            raise UsageError(f"{folder / TREES / case.tree} is missing. Restore it, or make the task again.")
        yield case.as_case(folder, saved.tools, saved.hidden)
