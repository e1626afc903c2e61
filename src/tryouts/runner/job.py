"""What the user asked for, with everything loaded and checked before the first Call."""

import os
import time
from collections.abc import Sequence
from typing import TypedDict, Unpack

import msgspec

from ..config import parse_settings
from ..errors import Unavailable, UsageError
from ..records import Settings, Suite, Task
from ..runtimes.candidates import CandidateLike, resolve
from ..runtimes.source import Source
from ..sandbox.unconfined import refusal
from ..solvers.solver import solver_for
from ..store.database import DEFAULT_STORE, StorePath
from ..tasks.catalog import Catalog, PathLike
from .progress import Progress
from .site import Site

Candidates = CandidateLike | Sequence[CandidateLike]
Tasks = PathLike | Sequence[PathLike]

DEFAULT_SUITE = "quick"


class Options(TypedDict, total=False):
    settings: Settings  # win over those of tryouts.toml and of the Task
    limit: int | None  # Cases of each Task, as a seeded sample
    repeats: int | None
    concurrency: int | None  # by default, the server's slots
    seed: int  # chooses Cases
    store: StorePath
    tasks_dir: PathLike | None
    script_dir: PathLike | None
    keep_raw: bool
    budget_s: float | None  # stop after so long, with paired results
    note: str  # the user's own, kept with the run
    judge: CandidateLike | None  # grades open-ended Cases after the others have run, with its own settings
    cluster: str | None  # the address of a scheduler, whose workers then do the work
    machines: Sequence[str]  # only the workers of these names
    progress: Progress


class Job(msgspec.Struct, frozen=True, kw_only=True):
    sources: list[Source]
    tasks: list[Task]
    suites: list[Suite]  # with weights by Task source
    limit: int | None = None
    repeats: int | None = None
    concurrency: int | None = None
    seed: int = 0
    store: StorePath = DEFAULT_STORE
    keep_raw: bool = False
    budget_s: float | None = None
    began: float = msgspec.field(default_factory=time.monotonic)
    note: str = ""
    judge: Source | None = None
    progress: Progress = Progress()
    site: Site = Site()  # enter it before the work
    limits: dict[str, int] = {}  # the Suites' own, by Task source

    def seconds_left(self) -> float:
        return float("inf") if self.budget_s is None else self.began + self.budget_s - time.monotonic()

    def limit_for(self, task: Task) -> int | None:
        return self.limit or self.limits.get(task.source)


def make_job(candidates: Candidates, tasks: Tasks, **options: Unpack[Options]) -> Job:
    for name, value in options.items():
        if (
            name in ("limit", "repeats", "concurrency")
            and value is not None
            and not (isinstance(value, int) and value > 0)
        ):
            raise UsageError(f"{name} must be a whole number above 0, not {value!r}.")
    settings = parse_settings(options.pop("settings", Settings()).given(), "settings")
    named = options.pop("judge", None)
    judge = resolve([named], script_dir=options.get("script_dir"))[0] if named else None
    site = _site(options.pop("cluster", None), options.pop("machines", ()), options.get("progress", Progress()))
    sources = resolve(
        candidates if isinstance(candidates, Sequence) and not isinstance(candidates, str) else [candidates],
        settings,
        options.pop("script_dir", None),
        site.source_kind,
    )
    catalog, seed = Catalog(options.pop("tasks_dir", None)), options.get("seed", 0)
    names = [tasks] if isinstance(tasks, str | os.PathLike) else list(tasks) or [DEFAULT_SUITE]
    loaded, skipped = {}, {}
    for member in catalog.members(*names):
        try:
            loaded[member] = catalog.load(member, seed)
        except Unavailable as error:
            if member in names:
                raise
            skipped[member] = f"{member} is skipped, so its Suite has no mean. {error}"
    for task in loaded.values():
        solver_for(task)
        for source in sources:
            source.check(task)
        if reason := refusal(task.id, task.needs):
            raise UsageError(reason)
    for note in skipped.values():
        options.get("progress", Progress()).note(note)
    sources_by_name = {name: task.source for name, task in loaded.items()}
    suites = [
        msgspec.structs.replace(
            suite, tasks={sources_by_name.get(name, name): share for name, share in suite.tasks.items()}
        )
        for suite in filter(None, (catalog.suite(os.fspath(name)) for name in names))
    ]
    kept = [*{task.source: task for task in loaded.values()}.values()]
    limits = {loaded[name].source: limit for name, limit in catalog.limits(*names).items() if name in loaded}
    return Job(sources=sources, tasks=kept, suites=suites, limits=limits, judge=judge, site=site, **options)  # type: ignore[misc, arg-type]


def _site(cluster: str | None, machines: Sequence[str], progress: Progress) -> Site:
    if not cluster:
        if machines:
            raise UsageError("--machine chooses among the workers of a cluster. Give --cluster too.")
        return Site()
    from ..cluster.site import Cluster

    return Cluster(cluster, [machines] if isinstance(machines, str) else machines, progress)
