"""Gather cases of each kind until there are enough or the time is up, and write their task folder."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from ...errors import TryoutsError, Unavailable, UsageError, unknown
from ...progress import Progress
from ...records import Tools
from ...records.names import Names, PathLike, listed
from ...sandbox.environments import toolchains_for
from ...sandbox.files import write_files
from ...sandbox.toolchains import NPM_FILES, npm
from ..scaffold import vacant_folder
from .defects import defect_drafts
from .git import Git
from .history import history_drafts
from .project import Draft, Dropped, Project
from .python_needs import python_needs, python_version
from .roles import PYTHON
from .runners import read_package, test_runner
from .saved import KINDS, TREES, Saved, SavedCase, save
from .search import search_cases
from .trial import NEVER_PASS, Trials

_PATIENCE = 20  # after so many tries, tests that have never passed lack something

Drafts = Iterator[SavedCase | Dropped | None]  # None while they read, so that the time can end them


class Harvest(msgspec.Struct):
    """What one kind of case came to."""

    kind: str
    kept: int = 0
    dropped: Counter[str] = msgspec.field(default_factory=Counter)  # by reason
    complaint: str = ""  # what the tests first said when they could not pass
    seconds: float = 0
    out_of_time: bool = False


class MadeTask(msgspec.Struct, frozen=True):
    folder: Path
    harvests: list[Harvest]


def from_repo(
    path: PathLike,
    out: PathLike | None = None,
    *,
    kinds: Names = (),
    limit: int = 20,
    budget_s: float = 300,
    seed: int = 0,
    test_command: str | None = None,
    python: str | None = None,
    packages: Names = (),
    folders: Names = (),
    env: Mapping[str, str] = {},
    progress: Progress = Progress(),
) -> MadeTask:
    """Make a private task from a Git repository.

    Up to `limit` cases of each kind, from what is committed. The budget begins once dependencies are installed, and
    Ctrl-C ends it early.
    """
    kinds, packages, folders = listed(kinds), listed(packages), listed(folders)
    if wrong := [kind for kind in kinds if kind not in KINDS]:
        raise unknown("kind of case", wrong[0], KINDS)
    if wrong := [name for name in env if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise UsageError(f"{wrong[0]!r} cannot name a variable. Use letters, digits and underscores.")
    repository, *shown = (_existing(each) for each in (path, *folders))
    folder = vacant_folder(out or _default_folder(repository)).resolve()
    harvests, cases = [Harvest(kind) for kind in KINDS if kind in (kinds or KINDS)], list[SavedCase]()
    given = Tools(python=python, packages=tuple(packages), folders=tuple(map(str, shown)), env=dict(env))
    try:
        with TemporaryDirectory(prefix=".objects-", dir=folder) as scratch:
            project = Project(Git(repository, Path(scratch)), folder)
            tools = Tools()
            if any(harvest.kind != "search" for harvest in harvests):
                project.runner, project.suffixes = test_runner(project.texts, test_command)
                project.runs_whole = bool(test_command) or project.runner.runner == "command"
                tools = _installed(project, given)
            try:
                for case in _gathered(project, tools, harvests, limit, budget_s, seed):
                    cases.append(case)
                    progress.note(f"Kept {case.id}")
            except KeyboardInterrupt:  # it ends the search, as the budget does
                if not cases:
                    raise
            if not cases:
                raise _nothing_made(path, harvests)
            _write(project, Saved(tools, sorted(cases, key=lambda case: KINDS.index(case.kind))))
    except BaseException:
        shutil.rmtree(folder)  # so that the command can be corrected and given again
        raise
    return MadeTask(folder, harvests)


def _nothing_made(path: PathLike, harvests: list[Harvest]) -> TryoutsError:
    reasons = "; ".join(f"{count} since {why}" for each in harvests for why, count in each.dropped.items())
    said = next((f" The tests said: {each.complaint}" for each in harvests if each.complaint), "")
    idle = "as the time was up" if any(each.out_of_time for each in harvests) else "as nothing was found to try"
    return TryoutsError(
        f"No case could be made from {path}. Dropped: {reasons or f'none, {idle}'}.{said}\n"
        "See `tryouts tasks from-repo --help` for ways to give the tests what they need."
    )


def _existing(path: PathLike) -> Path:
    if not (folder := Path(path).expanduser().resolve()).is_dir():
        raise UsageError(f"There is no folder {path}. Check the path.")
    return folder


def _default_folder(repository: Path) -> Path:
    """In the current folder, unless that lies in the checkout: then beside it."""
    checkout = next((each for each in (repository, *repository.parents) if (each / ".git").exists()), repository)
    name = re.sub(r"[^\w.-]+", "-", repository.name.removesuffix(".git")).strip(".-") or "repo"
    return (checkout.parent if Path.cwd().resolve().is_relative_to(checkout) else Path()) / f"{name}-tasks"


def _installed(project: Project, given: Tools) -> Tools:
    texts, tools = project.texts, given
    if project.runner.runner == "pytest" or any(name.endswith(PYTHON) for name in project.tests):
        needs = python_needs(texts, given.packages)
        lacks_pytest = project.runner.runner not in ("django", "unittest") and not any(
            re.match(r"pytest(?![\w-])", each) for each in needs
        )
        has_src = any(re.fullmatch(r"src/.+\.py", name) for name in texts) and "src/__init__.py" not in texts
        tools = msgspec.structs.replace(
            tools,
            python=given.python or python_version(texts),
            packages=(*needs, *["pytest"] * lacks_pytest),
            env={"PYTHONPATH": "src:." if has_src else "."} | given.env,
        )
    if project.suffixes != PYTHON and ((package := read_package(texts)).dependencies or package.dev_dependencies):
        tools = _with_npm(project, tools)
    toolchains_for(tools, with_node=project.suffixes != PYTHON)
    return tools


def _with_npm(project: Project, tools: Tools) -> Tools:
    try:
        with TemporaryDirectory() as scratch:
            write_files(Path(scratch), {name: project.texts[name] for name in NPM_FILES if name in project.texts})
            npm(Path(scratch), "install", "--package-lock-only")  # keeps the versions that a lock file gives
            locked = {name: Path(scratch, name).read_text(encoding="utf-8") for name in NPM_FILES}
        toolchains_for(with_npm := msgspec.structs.replace(tools, npm=locked))
    except Unavailable:  # workspaces, private registries and other package managers
        if not (own := project.git.folder / "node_modules").is_dir():
            raise
        return msgspec.structs.replace(tools, node_modules=str(own))
    return with_npm


def _gathered(
    project: Project, tools: Tools, harvests: list[Harvest], limit: int, budget_s: float, seed: int
) -> Iterator[SavedCase]:
    """Code search is quick, and comes first. Then the kind that has had the least time goes next."""
    deadline = time.monotonic() + budget_s
    trials, waiting = Trials(project, tools, deadline), list(harvests)
    drafts: dict[str, Drafts] = {
        "history": history_drafts(project),
        "defect": defect_drafts(project, seed),
        "search": search_cases(project, seed),
    }
    while waiting and (began := time.monotonic()) < deadline:
        harvest = min(waiting, key=lambda each: (each.kind != "search", each.seconds))
        try:
            if isinstance(draft := next(drafts[harvest.kind]), Dropped):
                raise draft
            if draft:
                yield trials.kept(draft) if isinstance(draft, Draft) else draft
                harvest.kept += 1
            if harvest.kept >= limit:
                waiting.remove(harvest)
        except StopIteration:
            waiting.remove(harvest)
        except Dropped as dropped:
            harvest.dropped[dropped.reason] += 1
            harvest.complaint = harvest.complaint or dropped.detail
            if not harvest.kept and harvest.dropped[NEVER_PASS] >= _PATIENCE:
                waiting.remove(harvest)
        harvest.seconds += time.monotonic() - began
    for harvest in waiting:
        harvest.out_of_time = True


def _write(project: Project, saved: Saved) -> None:
    used = {case.tree for case in saved.cases}
    for tree in project.folder.glob(f"{TREES}/*"):
        if tree.name not in used:
            shutil.rmtree(tree)
    name = project.git.folder.name
    description = (
        f"Made from {name} at commit {project.git.head[:10]}. It holds copies of that source: keep it as private."
    )
    save(project.folder, saved, f"Cases from the repository {name}", description)
