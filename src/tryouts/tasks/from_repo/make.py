"""Gather cases of each kind until there are enough or the time is up, and write their task folder."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from ...errors import TryoutsError, UsageError, unknown
from ...progress import Progress
from ...records import Repository, Tools
from ...sandbox.environments import toolchains_of
from ...util.text import Names, PathLike, listed, user_path
from ..scaffold import make_empty_folder
from .defects import defect_drafts
from .git import Git
from .history import history_drafts
from .npm_needs import with_npm
from .project import Draft, Dropped, Project
from .python_needs import python_needs, python_version
from .rewrites import rewrite_drafts
from .roles import CODE, GO, JAVASCRIPT, PYTHON, RUST
from .runners import detect_test_runner, languages_of, read_package_json
from .saved import KINDS, CasesFile, SavedCase, write_task_files
from .search import search_cases
from .trial import NEVER_PASS, DraftValidator

_USUAL_KINDS = ("history", "defect", "search")
_MAX_FAILED_DRAFTS = 20  # tests that pass for none of so many drafts lack a dependency

Drafts = Iterator[SavedCase | Dropped | None]  # None lets the caller check the time between slow steps


class Harvest(msgspec.Struct):
    """How many cases of one kind were kept and dropped."""

    kind: str
    kept: int = 0
    dropped: Counter[str] = msgspec.field(default_factory=Counter)  # by reason
    complaint: str = ""  # the first error of tests that could not pass
    seconds: float = 0
    out_of_time: bool = False
    slow_suite: bool = False  # all tests take too long, so its cases run only the closest


class MadeTask(msgspec.Struct, frozen=True):
    """The folder that `from_repo` wrote, and what it found of each kind of case."""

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

    It has up to `limit` cases of each kind, from what is committed. The budget begins once dependencies are
    installed, and Ctrl-C ends it early.
    """
    kinds, packages, folders = listed(kinds), listed(packages), listed(folders)
    if wrong := [kind for kind in kinds if kind not in KINDS]:
        raise unknown("kind of case", wrong[0], KINDS)
    if wrong := [name for name in env if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise UsageError(f"{wrong[0]!r} cannot name a variable. Use letters, digits and underscores.")
    repository, *shown = map(_resolve_existing_folder, (path, *folders))
    folder = make_empty_folder(out or _default_folder(repository)).resolve()
    harvests, cases = [Harvest(kind) for kind in KINDS if kind in (kinds or _USUAL_KINDS)], list[SavedCase]()
    given = Tools(python=python, packages=tuple(packages), folders=tuple(map(str, shown)), env=dict(env))
    try:
        with TemporaryDirectory(prefix=".objects-", dir=folder) as scratch:
            project = Project(Git(repository, Path(scratch)), folder)
            tools = Tools()
            if any(harvest.kind != "search" for harvest in harvests):
                project.runner, project.suffixes = detect_test_runner(project.texts, test_command)
                project.runs_all_tests = bool(test_command) or project.runner.runner == "command"
                tools = _install_dependencies(project, given)
            try:
                for case in _gather_cases(project, tools, harvests, limit, budget_s, seed):
                    cases.append(case)
                    progress.note(f"Kept {case.id}")
            except KeyboardInterrupt:  # it ends the search, as the budget does
                if not cases:
                    raise
            if not cases:
                raise _no_cases_error(path, harvests)
            cases.sort(key=lambda case: KINDS.index(case.kind))
            write_task_files(
                folder,
                CasesFile(tools, cases, project.withheld if project.runs_all_tests else {}),
                repository.name,
                project.git.head,
            )
    except BaseException:
        shutil.rmtree(folder)  # so that the command can be corrected and given again
        raise
    return MadeTask(folder, harvests)


def _no_cases_error(path: PathLike, harvests: list[Harvest]) -> TryoutsError:
    reasons = "; ".join(f"{count} since {why}" for kind in harvests for why, count in kind.dropped.items())
    said = next((f" The tests said: {kind.complaint}" for kind in harvests if kind.complaint), "")
    idle = "as the time was up" if any(kind.out_of_time for kind in harvests) else "as nothing was found to try"
    return TryoutsError(
        f"No case could be made from {path}. Dropped: {reasons or f'none, {idle}'}.{said}\n"
        "See `tryouts tasks from-repo --help` for ways to give the tests what they need."
    )


def _resolve_existing_folder(path: PathLike) -> Path:
    if not (folder := user_path(path).resolve()).is_dir():
        raise UsageError(f"There is no folder {path}. Check the path.")
    return folder


def _default_folder(repository: Path) -> Path:
    """Return NAME-tasks in the current folder, or beside the checkout if the current folder lies inside it."""
    checkout = next((path for path in (repository, *repository.parents) if (path / ".git").exists()), repository)
    name = re.sub(r"[^\w.-]+", "-", repository.name.removesuffix(".git")).strip(".-") or "repo"
    return (checkout.parent if Path.cwd().resolve().is_relative_to(checkout) else Path()) / f"{name}-tasks"


def _install_dependencies(project: Project, given: Tools) -> Tools:
    """Install what the project's tests need, and return `given` with those dependencies added."""
    texts, tools = project.texts, given
    if project.runner.runner == "pytest" or any(name.endswith(PYTHON) for name in project.tests):
        needs = python_needs(texts, given.packages, project.git.folder, project.git.manifests_around())
        packages, sources = needs.packages, needs.sources
        has_pytest = any(re.match(r"pytest(?![\w-])", need) for need in packages)
        if not has_pytest and project.runner.runner not in ("django", "unittest"):
            packages += ("pytest",)
            if sources.get("pytest") == ("provided",) or ("*" in sources and "pytest" not in sources):
                sources = sources | {"pytest": tuple(dict.fromkeys((*sources.get("*", ()), "default")))}
        version, env = given.python or python_version(texts), needs.env | given.env
        tools = msgspec.structs.replace(tools, python=version, packages=packages, sources=sources, env=env)
    if project.suffixes in (GO, RUST, CODE):
        tools = msgspec.structs.replace(tools, languages=languages_of(texts))
    needs_node = project.suffixes in (JAVASCRIPT, CODE)
    if needs_node and ((package := read_package_json(texts)).dependencies or package.dev_dependencies):
        tools = with_npm(project, tools)
    toolchains_of(Repository(files=texts, tools=tools), with_node=needs_node)
    return tools


def _gather_cases(
    project: Project, tools: Tools, harvests: list[Harvest], limit: int, budget_s: float, seed: int
) -> Iterator[SavedCase]:
    """Yield valid cases until the limit or the budget: search first, then whichever kind has had the least time."""
    deadline = time.monotonic() + budget_s
    validator, waiting = DraftValidator(project, tools, deadline), list(harvests)
    drafts: dict[str, Drafts] = {
        "history": history_drafts(project),
        "defect": defect_drafts(project, seed),
        "rewrite": rewrite_drafts(project, seed),
        "search": search_cases(project, seed),
    }
    while waiting and (began := time.monotonic()) < deadline:
        harvest = min(waiting, key=lambda harvest: (harvest.kind != "search", harvest.seconds))
        try:
            if isinstance(draft := next(drafts[harvest.kind]), Dropped):
                raise draft
            if draft:
                yield validator.validate(draft) if isinstance(draft, Draft) else draft
                harvest.kept += 1
            if harvest.kept >= limit:
                waiting.remove(harvest)
        except StopIteration:
            waiting.remove(harvest)
        except Dropped as dropped:
            harvest.dropped[dropped.reason] += 1
            harvest.complaint = harvest.complaint or dropped.detail
            if not harvest.kept and harvest.dropped[NEVER_PASS] >= _MAX_FAILED_DRAFTS:
                waiting.remove(harvest)
        harvest.seconds += time.monotonic() - began
        harvest.slow_suite = bool(validator.slow_suites)
    for harvest in waiting:
        harvest.out_of_time = True
