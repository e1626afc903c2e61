"""What the user asked for, with everything loaded and checked before the first call."""

import time
from collections.abc import Sequence
from typing import TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from ..config import parse_settings
from ..errors import Unavailable, UsageError, unknown
from ..models.candidates import CandidateLike, Candidates, resolve, several
from ..models.source import Source
from ..progress import Progress
from ..records import Candidate, Settings, Suite, Task
from ..records.names import Names, PathLike, listed
from ..sandbox.unconfined import missing_permission
from ..solvers.solver import solver_for
from ..store.database import DEFAULT_STORE, StorePath
from ..tasks.catalog import Catalog
from .hosts import Hosts

DEFAULT_SUITE = "quick"
_COUNTS = {"limit": 10**9, "repeats": 1000, "concurrency": 4096}  # the most of each


class Options(TypedDict, total=False):
    settings: Settings  # win over those of tryouts.toml and of the task
    limit: int | None  # cases of each task, as a seeded sample
    repeats: int | None
    concurrency: int | None  # by default, the server's slots
    seed: int  # chooses cases
    store: StorePath
    tasks_dir: PathLike | None
    script_dir: PathLike | None
    keep_raw: bool
    budget_s: float | None  # stop after so long, with paired results
    note: str  # the user's own, kept with the run
    judge: CandidateLike | None  # grades open-ended cases after the others have run, with its own settings
    cluster: str | None  # the address of a scheduler, whose workers then do the work
    machines: Names  # only the workers of these names
    progress: Progress


class Job(msgspec.Struct, frozen=True, kw_only=True):
    sources: list[Source]
    tasks: list[Task]
    suites: list[Suite]  # with weights by task source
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
    grounds: Hosts = Hosts()  # enter it before the work
    limits: dict[str, int] = {}  # the suites' own, by task source

    def seconds_left(self) -> float:
        return float("inf") if self.budget_s is None else self.began + self.budget_s - time.monotonic()

    def limit_for(self, task: Task) -> int | None:
        return self.limit or self.limits.get(task.source)


def make_job(candidates: Candidates, tasks: Names, **options: Unpack[Options]) -> Job:
    _check(options)
    progress, script_dir = options.get("progress", Progress()), options.pop("script_dir", None)
    grounds = _grounds(options.pop("cluster", None), options.pop("machines", ()), progress)
    settings = parse_settings(options.pop("settings", Settings()).given(), "settings")
    sources = resolve([*map(_checked, several(candidates))], settings, script_dir, grounds.source_kind)
    judge = resolve([_checked(given)], script_dir=script_dir)[0] if (given := options.pop("judge", None)) else None

    catalog, names = Catalog(options.pop("tasks_dir", None)), listed(tasks) or [DEFAULT_SUITE]
    loaded = _load(catalog, names, options.get("seed", 0), progress)
    for task in loaded.values():
        solver_for(task)
        for source in sources:
            source.check(task)
        if reason := missing_permission(task.id, task.needs):
            raise UsageError(reason)
    suites = [
        replace(suite, tasks={loaded[name].source if name in loaded else name: n for name, n in suite.tasks.items()})
        for suite in filter(None, map(catalog.suite, names))
    ]
    kept = [*{task.source: task for task in loaded.values()}.values()]
    limits = {loaded[name].source: limit for name, limit in catalog.limits(*names).items() if name in loaded}
    return Job(sources=sources, tasks=kept, suites=suites, limits=limits, judge=judge, grounds=grounds, **options)  # type: ignore[misc, arg-type]


def _check(options: Options) -> None:
    for name, value in options.items():
        if name not in Options.__annotations__:
            hint = f" Give it as settings=Settings({name}=...)." * (name in Settings.__struct_fields__)
            raise UsageError(f"{unknown('option', name, Options.__annotations__)}{hint}")
        if name == "budget_s" and value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"The budget must be a length of time above 0, not {value!r}.")
        if name in _COUNTS and value is not None and not (isinstance(value, int) and 0 < value <= _COUNTS[name]):
            raise UsageError(f"{name} must be a whole number from 1 to {_COUNTS[name]:,}, not {value!r}.")


def _checked(candidate: CandidateLike) -> CandidateLike:
    """A caller's temperature of 0 must have the fingerprint of the command line's 0.0."""
    if not isinstance(candidate, Candidate):
        return candidate
    return replace(candidate, settings=parse_settings(candidate.settings.given(), candidate.name or "settings"))


def _load(catalog: Catalog, names: Sequence[str], seed: int, progress: Progress) -> dict[str, Task]:
    loaded = {}
    for member in catalog.members(*names):
        try:
            loaded[member] = catalog.load(member, seed)
        except Unavailable as error:
            if member in names:
                raise
            progress.note(f"{member} is skipped, so its suite has no mean. {error}")
    return loaded


def _grounds(cluster: str | None, machines: Names, progress: Progress) -> Hosts:
    if not cluster:
        if machines:
            raise UsageError("--machine chooses among the workers of a cluster. Give --cluster too.")
        return Hosts()
    from ..cluster.hosts import Cluster

    return Cluster(cluster, listed(machines), progress)
