"""Find tasks and suites by name or path."""

import importlib.util
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from ..checks.kinds import CheckKinds
from ..config import PATH, read_config
from ..errors import UsageError, unknown
from ..progress import notify
from ..records import Suite, Task
from ..records.task import TIMED_IN_NAME, is_chance, without_measure, without_timing
from ..util.plugins import plugins
from ..util.text import PathLike, key_values, listed, split_parameters, user_path, with_parameters
from . import folder
from .benchpack import BENCHPACK, is_benchpack, load_benchpack
from .folder import MANIFEST, Manifest, built_in_folders, read_manifest
from .rows.cases import RowDefaults
from .rows.columns import sought, table_cases
from .sampling import needs_build, runnable_cases
from .tables.table import SUFFIXES, read_table, split_suffix
from .task_code import LIBRARY, is_new_code

if TYPE_CHECKING:
    from .promptfoo.configuration import Configuration

T = TypeVar("T")
_PROMPTFOO = re.compile(r"(?i)\.ya?ml$|promptfoo[^/\\]*\.json$")


class Listing(msgspec.Struct, frozen=True):
    id: str
    kind: Literal["task", "suite"]
    title: str


class Catalog:
    """The tasks and suites that are built in, in `tasks_dir`, in `tryouts.toml`, in other packages, or at a path.

    A built-in name always means what is built in. Any other name that means two things is refused.
    """

    def __init__(self, tasks_dir: PathLike | None = None) -> None:
        self._config, self._named_dir, self._said = read_config(), bool(tasks_dir), set[str]()
        self._tasks_dir = user_path(own).resolve() if (own := tasks_dir or self._config.tasks_dir) else None
        if self._tasks_dir and not self._tasks_dir.is_dir():
            raise UsageError(f"The folder of tasks {own} does not exist. Check the path.")

    def list(self) -> list[Listing]:
        for name in filter(is_built_in, [*self._tasks_in_dir, *self._config.suites]):
            self._check_name(name)
        tasks = [Listing(name, "task", manifest.title) for name, manifest in self._manifests.items()]
        return tasks + [Listing(name, "suite", suite.title) for name, suite in sorted(self._suites.items())]

    def load(self, name: PathLike, seed: int = 0, *, named: bool = True) -> Task:
        """Load a task by its id, its folder or its table. `NAME:key=value,...` sets a generator's parameters.

        Unless the user has `named` it, a task whose code has never run for this user is refused.
        """
        if how := TIMED_IN_NAME.search(os.fspath(name)):
            from .timed import for_timing

            return for_timing(self.load(without_timing(how.string), seed, named=named), how[2], int(how[3] or 1))
        if is_chance(os.fspath(name)):
            from .chances import by_chance

            return by_chance(self.load(without_measure(os.fspath(name)), seed, named=named))
        base, parameters = _split_name(name)
        given = _as_dict(parameters)
        if configuration := promptfoo_configuration(base):
            return configuration.task(given)
        path, plugin_name = self._locate(base)
        if not named and is_new_code(path.resolve()):
            raise UsageError(f"Its task.py has not run here before. To run it, give --tasks {os.fspath(name)}")
        if (path / MANIFEST).exists():
            return folder.load_folder(path.resolve(), seed, key_values(_pairs(parameters)), plugin_name)
        if path.is_dir():
            if parameters:
                raise UsageError(f"{path} has no parameters, since it is no generator. Leave them out.")
            return load_benchpack(path.resolve())
        if parameters in ("", "variables=true") and split_suffix(path.name)[1] in (".jsonl", ".ndjson", ".json"):
            from .logs import load_log

            if log := load_log(path):
                return log
        return _load_table(path, given)

    def for_tables(self, names: Sequence[str], parameters: Mapping[str, str]) -> dict[str, str]:
        """Return what to load for each of these tasks, so that the tables among them get these parameters."""
        tables = [name for name in names if parameters and not self._folder_of(name)]
        if not tables and parameters.keys() & {"expected", "labels"}:
            raise UsageError(
                "--expected and --labels are for a table, such as a CSV file. Give one with --tasks. "
                f"A task folder takes them in its {MANIFEST}."
            )
        loaded = {name: with_parameters(name, parameters) if name in tables else name for name in names}
        for name in filter(self._holds_a_table, names if "variables" in parameters else ()):
            loaded[name] = with_parameters(name, {"variables": "true"})
        return loaded

    def prompts(self, *names: PathLike) -> dict[str, str] | Sequence[str]:
        """Return the templates, by name, that these tasks bring for the candidates that have none."""
        first, *others = map(self._prompts_of, self.members(*names))
        if any(other != first for other in others):
            raise UsageError("These tasks bring different prompts. Run them one at a time, or give --prompt.")
        return first

    def prepare(self, name: PathLike, source: PathLike | None = None, *, build: bool = True) -> tuple[int, int]:
        """Download what the task needs, or take it from the local copy `source`. Return how many of its cases are
        ready to run here, and how many it has. Without `build`, cases that need a build of their own are left out."""
        path, _ = self._locate(_split_name(name)[0])
        folder.prepare_folder(path.resolve(), Path(source) if source else None)
        cases = self.load(name).cases
        return sum(1 for _ in runnable_cases([case for case in cases if build or not needs_build(case)])), len(cases)

    def members(self, *names: PathLike) -> Iterable[str]:
        """Return the named tasks, with each suite replaced by its tasks. With no names, return every task."""
        groups = (suite.tasks if (suite := self.suite(name)) else [name] for name in listed(names))
        return dict.fromkeys(member for group in groups for member in group) or self._unrestricted_tasks

    def limits(self, *names: PathLike) -> dict[str, int]:
        """Return the largest sample of each task that these names ask for. A task that is wanted whole is left out."""
        asked: dict[str, list[int]] = {}
        for name in listed(names):
            suite = self.suite(name) or Suite(tasks={name: 1})
            for task in suite.tasks:
                asked.setdefault(task, []).append(suite.limits.get(task, 0))
        return {task: max(limits) for task, limits in asked.items() if all(limits)}

    def suite(self, name: str, inside: tuple[str, ...] = ()) -> Suite | None:
        """Return the suite of this name, if any, with nested suites flattened and weights that add up to 1."""
        if _has_table_suffix(name) and name not in self._config.suites:
            return None
        if name not in self._suites and not _is_task_path(name):
            name = name if name in self._own_tasks else _canonical_name(name)
        if not (suite := self._suites.get(name)):
            return None
        self._check_name(name)
        if name in inside or not suite.tasks or min(suite.tasks.values()) <= 0:
            raise UsageError(f"The suite {name} needs tasks with weights above 0, and must not contain itself.")
        members = dict.fromkeys(self._unrestricted_tasks, 1.0) if "*" in suite.tasks else suite.tasks
        limits, weights = dict(suite.limits), dict[str, float]()
        for member, weight in members.items():
            nested = self.suite(member, (*inside, name)) or Suite(tasks={member: 1.0})
            for task, share in nested.tasks.items():
                weights[task] = weights.get(task, 0) + share * weight / sum(members.values())
            limits = nested.limits | limits
        if wrong := [task for task, limit in limits.items() if task not in weights or limit < 1]:
            raise UsageError(f"The suite {name} has a limit for {wrong[0]}. Limit only its own tasks, to 1 or more.")
        return Suite(id=name, title=suite.title, tasks=weights, limits=limits)

    def _prompts_of(self, name: str) -> dict[str, str] | Sequence[str]:
        if configuration := promptfoo_configuration(name):
            return configuration.prompts()
        return read_manifest(path).prompts if (path := self._folder_of(name)) and (path / MANIFEST).exists() else {}

    def _holds_a_table(self, name: str) -> bool:
        path = self._folder_of(name)
        return bool(path and (path / MANIFEST).exists() and isinstance(read_manifest(path).cases, str))

    def _folder_of(self, name: str) -> Path | None:
        """Return a task's folder, or None for a file."""
        base = split_parameters(name)[0]
        path = None if name.startswith("hf:") or _PROMPTFOO.search(base) else self._locate(base)[0]
        return path if path and path.is_dir() else None

    def _locate(self, name: str) -> tuple[Path, str | None]:
        """Return the task's folder or table, and the name of its entry point if another package provides it."""
        path, is_table = user_path(name), _has_table_suffix(name)
        if known := self._own_tasks.get(name) or (None if is_table else built_in_folders().get(name)):
            self._check_name(name)
            return known, None
        try:
            exists = path.exists()
        except OSError as error:  # the name is too long, or leads through a folder that is closed to the user
            raise UsageError(f"Cannot read {name:.200}: {error.strerror}. Check the path.") from None
        if path.name in (MANIFEST, BENCHPACK) and path.is_file():
            return path.parent, None
        if ((path / MANIFEST).exists() or is_benchpack(path)) if path.is_dir() else is_table:
            if not is_table and (is_built_in(name) or (path.name == name and name in plugins("tasks"))):
                self._say_once(f"{name} is the folder here, not the task of that name that is installed.")
            return path, None
        if name in plugins("tasks") and not is_built_in(name):
            return _plugin_folder(name), name
        if path.is_dir():
            raise UsageError(f"{name} has no {MANIFEST}. Make a task folder with `tryouts tasks new`.")
        if exists:
            raise UsageError(f"{name} is not a table that tryouts reads. Save it as CSV, TSV, JSONL, Parquet or XLSX.")
        names = {*self._own_tasks, *built_in_folders(), *plugins("tasks")}
        if _canonical_name(name) in names - {name}:
            return self._locate(_canonical_name(name))
        if "," in name:
            raise UsageError(f"There is no task named {name!r}. To name several, give each a --tasks of its own.")
        tables = (file.name for file in Path().iterdir() if _has_table_suffix(file.name))
        raise unknown("task, suite or file", name, [*names, *self._suites, *tables])

    def _check_name(self, name: str) -> None:
        """Say what a built-in name hides, and raise UsageError for another name that means two things."""
        meanings = [f"the suite in {PATH}"] if name in self._config.suites else []
        paths = [self._tasks_in_dir.get(name), user_path(name) if _is_task_path(name) else None]
        meanings += dict.fromkeys(str(path.resolve()) for path in paths if path)
        if is_built_in(name):
            for hidden in meanings:
                self._say_once(f"{name} is built in, so it does not mean {hidden}. Rename that, or give a path.")
        elif len(found := [*meanings, *(["an installed package's task"] if name in plugins("tasks") else [])]) > 1:
            raise UsageError(f"{name} is both {found[0]} and {found[1]}. Rename one of them.")

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            notify(text)

    def _without_built_in_names(self, named: dict[str, T], where: object) -> dict[str, T]:
        """Leave out the user's tasks or suites that have a built-in name.

        Another spelling of one, such as MMLU_Pro, is reported here, and the exact name by `_check_name`.
        """
        for name in named:
            if is_built_in(name) and name not in _built_in_names():
                self._say_once(f"{name} of {where} is left out, since that name is built in. Rename it.")
        return {name: value for name, value in named.items() if not is_built_in(name)}

    @cached_property
    def _own_tasks(self) -> dict[str, Path]:
        return self._without_built_in_names(self._tasks_in_dir, self._tasks_dir)

    @cached_property
    def _tasks_in_dir(self) -> dict[str, Path]:
        """Return the folders and tables in `tasks_dir`, by id."""
        own: dict[str, Path] = {}
        for path in sorted(self._tasks_dir.iterdir()) if self._tasks_dir else ():
            if (name := _task_id(path)) and own.setdefault(name, path) != path:
                raise UsageError(f"{own[name]} and {path} are both the task {name}. Rename or move one.")
        return own

    @cached_property
    def _manifests(self) -> dict[str, Manifest]:
        """Return the manifest of every task that has a name. A table or a benchpack gets an empty one."""
        paths, manifests = built_in_folders() | self._own_tasks, {}
        for name in sorted({*paths, *(name for name in plugins("tasks") if not is_built_in(name))}):
            try:
                path = paths.get(name) or _plugin_folder(name)
            except UsageError as error:  # a broken package must not hide the other tasks
                notify(str(error))
            else:
                manifests[name] = read_manifest(path) if (path / MANIFEST).exists() else Manifest()
        return manifests

    @property
    def _unrestricted_tasks(self) -> tuple[str, ...]:
        """Return the id of every task that runs unnamed: it needs no `--allow`, and brings no code of its own.

        The suite `likelihood` is left out, since many servers cannot run it.
        """
        apart = self._suites["likelihood"].tasks
        names = [name for name, manifest in self._manifests.items() if not manifest.needs and name not in apart]
        if with_code := [name for name in names if self._brings_code(name)]:
            self._say_once(f"Left out, since their code runs only where they are named: {', '.join(with_code)}.")
        return tuple(name for name in names if name not in with_code)

    def _brings_code(self, name: str) -> bool:
        if is_built_in(name) or (self._named_dir and name in self._own_tasks):
            return False
        path = self._own_tasks.get(name) or _plugin_folder(name)
        return path.is_dir() and ((path / "task.py").exists() or not (path / MANIFEST).exists())

    @cached_property
    def _suites(self) -> dict[str, Suite]:
        paths = LIBRARY.glob("suites/*.toml")
        ours = {path.stem: msgspec.toml.decode(path.read_bytes(), type=Suite) for path in paths}
        return ours | self._without_built_in_names(self._config.suites, PATH)


def promptfoo_configuration(*names: str) -> "Configuration | None":
    """Return the configuration of promptfoo that the first of these names is, if it is one."""
    if not (names and _PROMPTFOO.search(path := split_parameters(names[0])[0])) or path.startswith("hf:"):
        return None
    from .promptfoo.configuration import Configuration

    return Configuration(user_path(path).resolve())


def require_one_measure(tasks: Collection[str]) -> None:
    if 0 < len(by_chance := [*filter(is_chance, tasks)]) < len(tasks):
        raise UsageError(
            f"{by_chance[0]} is scored by the chance of the right answer, which is never mixed with other scores. "
            "Name it alone, or give --chance for all the tasks."
        )


def is_built_in(name: str) -> bool:
    """Return whether a name is that of a built-in task or suite, in any spelling and with any parameters."""
    return _canonical_name(re.split("[:@]", name)[0]) in _built_in_names()


@cache
def _built_in_names() -> set[str]:
    return {*built_in_folders(), *(path.stem for path in LIBRARY.glob("suites/*.toml"))}


def _split_name(name: PathLike) -> tuple[str, str]:
    """Split a task's name from its parameters. A data set on the Hub is downloaded, and then is a table."""
    base, parameters = split_parameters(os.fspath(name))
    if not base.startswith("hf:"):
        return base, parameters
    from .tables.hub import hub_table

    given = _as_dict(parameters)
    path = hub_table(base.removeprefix("hf:"), given.get("config"), given.get("split"))
    return str(path), ",".join(pair for pair in _pairs(parameters) if not pair.startswith(("config=", "split=")))


def _pairs(parameters: str) -> list[str]:
    """Split key=value,key=value into its pairs. A value may hold commas."""
    return [pair for pair in re.split(r",(?=\w+=)", parameters) if pair]


def _as_dict(parameters: str) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in _pairs(parameters))


def _load_table(path: Path, parameters: Mapping[str, str]) -> Task:
    given, defaults, needs_prompt = dict(parameters), RowDefaults(CheckKinds()), False
    if (solver := given.pop("solver", "chat")) not in ("chat", "likelihood"):
        raise unknown("solver of a table", solver, ("chat", "likelihood"))
    if given.keys() & {"expected", "labels", "variables"}:
        from .rows.variables import read_cases

        cases, notes, given, needs_prompt = read_cases(path, defaults, given)
    else:
        cases, notes = table_cases(read_table(path, sought(given)), defaults, given)
    source = with_parameters(str(path.resolve()), given)
    task = Task(id=split_suffix(path.name)[0], source=source, cases=cases, notes=notes, needs_prompt=needs_prompt)
    if solver == "likelihood":
        from .likelihood import by_likelihood

        source = with_parameters(source, {"solver": solver})
        return msgspec.structs.replace(by_likelihood(task), id=f"{task.id}:solver={solver}", source=source)
    return task


def _is_task_path(name: str) -> bool:
    """Return whether a table, a task folder or its manifest is at this path."""
    if not os.path.exists(path := user_path(split_parameters(name)[0])):  # noqa: PTH110 (it never raises)
        return False
    if path.is_dir():
        return (path / MANIFEST).exists() or is_benchpack(path)
    return _has_table_suffix(path.name) or path.name in (MANIFEST, BENCHPACK)


def _plugin_folder(name: str) -> Path:
    """Return the folder of the package that a `tryouts.tasks` entry point names, without importing it."""
    entry = plugins("tasks")[name]
    top, *inner = re.split("[.:]", entry.value.strip())
    spec = importlib.util.find_spec(top) if top else None
    for root in (spec and spec.submodule_search_locations) or ():
        if Path(root, *inner, MANIFEST).exists():
            return Path(root, *inner)
    raise UsageError(
        f"The package {entry.dist.name if entry.dist else top} could not load {name!r}: "
        f"{entry.value} is not a package with a {MANIFEST}. Repair or remove it."
    )


def _has_table_suffix(name: str) -> bool:
    return split_suffix(name)[1] in SUFFIXES


def _canonical_name(name: str) -> str:
    """Spell a name as ids are spelled: MMLU-Pro and mmlu_pro become mmlu-pro."""
    return name.lower().replace("_", "-")


def _task_id(path: Path) -> str | None:
    """Return the id of the task at `path`, or None for notes, hidden files and an open spreadsheet's lock."""
    if path.name.startswith((".", "~$")) or (path.is_file() and path.suffix.lower() == ".txt"):
        return None
    if (path / MANIFEST).exists():
        return read_manifest(path).id
    if path.is_dir():
        return path.name if is_benchpack(path) else None
    return split_suffix(path.name)[0] if _has_table_suffix(path.name) else None
