"""Find tasks and suites by name or path."""

import heapq
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from ..checks.kinds import CheckKinds
from ..config import read_config
from ..errors import Unavailable, UsageError, unknown
from ..progress import notify
from ..records import Case, Check, Json, Suite, Task, digest
from ..records.names import PathLike, split_parameters
from ..util.text import key_values
from .benchpack import BENCHPACK, is_benchpack, load_benchpack
from .folder import (
    LIBRARY,
    MANIFEST,
    Figures,
    built_in_folders,
    folder_figures,
    load_folder,
    prepare_folder,
    read_manifest,
)
from .rows import Shared, table_cases
from .table import SUFFIXES


class Listing(msgspec.Struct, frozen=True):
    id: str
    kind: Literal["task", "suite"]
    title: str


class Catalog:
    """The built-in tasks and suites, those in `tasks_dir` and `tryouts.toml`, and any given by path."""

    def __init__(self, tasks_dir: PathLike | None = None) -> None:
        self._config = read_config()
        self._own = Path(own).expanduser().resolve() if (own := tasks_dir or self._config.tasks_dir) else None
        if self._own and not self._own.is_dir():
            raise UsageError(f"The folder of tasks {own} does not exist. Check the path.")

    def list(self) -> list[Listing]:
        paths = sorted(self._paths.items())
        titles = {name: read_manifest(path).title for name, path in paths if (path / MANIFEST).exists()}
        tasks = [Listing(name, "task", titles.get(name, "")) for name, _ in paths]
        return tasks + [Listing(name, "suite", suite.title) for name, suite in sorted(self._suites.items())]

    def load(self, name: PathLike, seed: int = 0) -> Task:
        """`name` is a task's id, a task folder or a table. `NAME:key=value,...` sets a generator's parameters."""
        path, parameters = self._locate(os.fspath(name))
        if path.is_dir() and not is_benchpack(path):
            return load_folder(path.resolve(), seed, parameters)
        if parameters:
            raise UsageError(f"{path} has no parameters, since it is no generator. Leave them out.")
        if is_benchpack(path):
            return load_benchpack(path.resolve())
        cases, notes = table_cases(path, Shared(CheckKinds()))
        return Task(id=path.stem, source=str(path.resolve()), cases=cases, notes=notes)

    def prepare(self, name: PathLike, source: PathLike | None = None, *, build: bool = True) -> tuple[int, int]:
        """Download what the task needs, or take it from the local copy `source`. Returns how many of its cases are
        ready to run here, and how many it has. Without `build`, cases that have each to be built are left."""
        prepare_folder(self._locate(os.fspath(name))[0].resolve(), Path(source) if source else None)
        cases = self.load(name).cases
        return sum(1 for _ in available([case for case in cases if build or not is_costly(case)])), len(cases)

    def figures(self, name: str, version: str) -> Figures | None:
        """The task's own way to make figures, which needs none of its cases. Results outlive a task that is gone."""
        try:
            path = self._locate(name)[0]
            return folder_figures(path.resolve(), version) if path.is_dir() else None
        except UsageError:
            return None

    def members(self, *names: PathLike) -> Iterable[str]:
        """The tasks that these tasks and suites stand for; all where none is named."""
        texts = [os.fspath(name) for name in names]
        groups = (suite.tasks if (suite := self.suite(name)) else [name] for name in texts)
        return dict.fromkeys(member for group in groups for member in group) or self._every

    def limits(self, *names: PathLike) -> dict[str, int]:
        """By task, the largest sample that these tasks and suites ask for. A task wanted whole is left out."""
        asked: dict[str, list[int]] = {}
        for name in [os.fspath(each) for each in names]:
            suite = self.suite(name) or Suite(tasks={name: 1})
            for task in suite.tasks:
                asked.setdefault(task, []).append(suite.limits.get(task, 0))
        return {task: max(limits) for task, limits in asked.items() if all(limits)}

    def suite(self, name: str, inside: tuple[str, ...] = ()) -> Suite | None:
        """The suite with the suites in it spread out, and weights that add up to 1."""
        if name not in self._suites and name not in self._paths and not os.path.lexists(name):
            name = _usual_spelling(name)
        if not (suite := self._suites.get(name)):
            return None
        if name in inside or not suite.tasks or min(suite.tasks.values()) <= 0:
            raise UsageError(f"The suite {name} needs tasks with weights above 0, and must not contain itself.")
        members = dict.fromkeys(self._every, 1.0) if "*" in suite.tasks else suite.tasks
        limits = dict(suite.limits)
        weights: Counter[str] = Counter()
        for member, weight in members.items():
            nested = self.suite(member, (*inside, name))
            for task, share in (nested.tasks if nested else {member: 1.0}).items():
                weights[task] += share * weight / sum(members.values())  # type: ignore[assignment]
            limits = (nested.limits if nested else {}) | limits
        if wrong := [task for task, limit in limits.items() if task not in weights or limit < 1]:
            raise UsageError(f"The suite {name} has a limit for {wrong[0]}. Limit only its own tasks, to 1 or more.")
        return Suite(id=name, title=suite.title, tasks=dict(weights), limits=limits)

    def _locate(self, name: str) -> tuple[Path, Json]:
        if name in self._paths:
            return self._paths[name], {}
        base, parameters = split_parameters(name)
        if parameters:
            return self._locate(base)[0], key_values(re.split(r",(?=\w+=)", parameters))
        path = Path(name).expanduser()
        if path.name in (MANIFEST, BENCHPACK):
            return path.parent, {}
        if (path / MANIFEST).exists() or is_benchpack(path):
            return path, {}
        if path.is_dir():
            raise UsageError(f"{name} has no {MANIFEST}. Make a task folder with `tryouts tasks new`.")
        if path.suffix.lower() in SUFFIXES:
            return path, {}
        if path.exists():
            raise UsageError(f"{name} is not a table that tryouts reads. Save it as CSV, TSV, JSONL or XLSX.")
        if (usual := _usual_spelling(name)) in self._paths:
            return self._paths[usual], {}
        raise unknown("Task, suite or file", name, [*self._paths, *self._suites])

    @cached_property
    def _paths(self) -> dict[str, Path]:
        own: dict[str, Path] = {}
        for path in sorted(self._own.iterdir()) if self._own else ():
            if (name := _id_of(path)) and own.setdefault(name, path) != path:
                raise UsageError(f"{own[name]} and {path} are both the task {name}. Rename or move one.")
        return dict(sorted((built_in_folders() | own).items()))

    @cached_property
    def _every(self) -> tuple[str, ...]:
        """Less the tasks that the user must allow, which run only by name."""
        paths = self._paths.items()
        return tuple(name for name, path in paths if not ((path / MANIFEST).exists() and read_manifest(path).needs))

    @cached_property
    def _suites(self) -> dict[str, Suite]:
        paths = LIBRARY.glob("suites/*.toml")
        return {path.stem: msgspec.toml.decode(path.read_bytes(), type=Suite) for path in paths} | self._config.suites


def _usual_spelling(name: str) -> str:
    """MMLU-Pro and mmlu_pro are mmlu-pro."""
    return name.lower().replace("_", "-")


def _id_of(path: Path) -> str | None:
    """None for what else lies in a folder of tasks: notes, hidden files, and the lock of an open spreadsheet."""
    if path.name.startswith((".", "~$")):
        return None
    if (path / MANIFEST).exists():
        return read_manifest(path).id
    if is_benchpack(path):
        return path.name
    return path.stem if path.suffix.lower() in set(SUFFIXES) - {".txt"} else None


def sample(task: Task, seed: int, limit: int | None = None) -> list[Case]:
    """Cases in a seeded random order, in which a larger limit only adds to a smaller one."""
    return heapq.nsmallest(limit or len(task.cases), task.cases, key=lambda case: digest(seed, case.id))


def is_costly(case: Case) -> bool:
    """Whether it has to be built before it can be run, which may take minutes."""
    return case.check is not None and type(case.check).prepared is not Check.prepared


def available(cases: Sequence[Case]) -> Iterator[Case]:
    """Prepare each in turn, and yield those that a run would not skip. Raises `Unavailable` if it would skip all."""
    reasons: Counter[str] = Counter()
    for case in cases:
        try:
            if case.check:
                case.check.prepared(case)
        except Unavailable as error:
            reasons[reason := str(error)] += 1
            if reasons.total() == len(cases):
                raise
            if reasons[reason] == 1:
                notify(reason)
        else:
            yield case
