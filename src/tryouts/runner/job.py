"""What the user asked for, with everything loaded and checked before the first call."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..config import parse_settings
from ..errors import TryoutsError, Unavailable, UsageError, unknown
from ..executor import Hosts
from ..models.candidates import CandidateLike, CandidateOrFunction, Candidates, as_list, resolve
from ..models.source import Source
from ..progress import Progress, reporting_to
from ..records import Candidate, Settings, Suite, Task
from ..records.task import CHANCE, is_chance, without_measure
from ..sandbox.unconfined import missing_permission
from ..solvers.solver import solver_for
from ..store.database import DEFAULT_STORE, StorePath
from ..tasks.catalog import Catalog, promptfoo_configuration, require_one_measure
from ..tasks.tables.frames import Tasks
from ..util.text import Names, PathLike, listed, with_parameters
from .prompts import PromptOptions, parameters_for, with_prompts_checked
from .task_names import task_names

DEFAULT_SUITE = "quick"
_MAX_COUNTS = {"limit": 10**9, "repeats": 1000, "concurrency": 4096}


class Options(PromptOptions, total=False):
    settings: Settings  # win over those of tryouts.toml and of the task
    limit: int | None  # how many cases of each task, drawn by the seed
    repeats: int | None
    concurrency: int | None  # by default, the server's slots
    seed: int  # chooses cases
    store: StorePath
    tasks_dir: PathLike | None
    script_dir: PathLike | None
    keep_raw: bool
    fresh: bool  # ask everything again, and keep what is stored apart
    budget_s: float | None  # stop after so long, with paired results
    note: str  # the user's own, kept with the run
    chance: bool  # where the answer is a label, score the chance of the right one, and not a reply
    judge: CandidateLike | None  # grades open-ended and unsure replies, with its own settings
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
    fresh: bool = False
    is_dry: bool = False  # nothing may be started or downloaded
    budget_s: float | None = None
    asked_at: float = msgspec.field(default_factory=time.time)
    began: float = msgspec.field(default_factory=time.monotonic)
    note: str = ""
    judge: Source | None = None
    progress: Progress = Progress()
    hosts: Hosts = Hosts()
    limits: dict[str, int] = {}  # the sample sizes that the suites set, by task source

    @property
    def due(self) -> float:
        """When the budget ends, by the monotonic clock."""
        return float("inf") if self.budget_s is None else self.began + self.budget_s

    @property
    def has_images(self) -> bool:
        return any(task.has_images for task in self.tasks)

    def seconds_left(self) -> float:
        return self.due - time.monotonic()

    def judges(self, task: Task) -> bool:
        """Return whether a judge grades what the task's checks cannot. A built-in task is never judged."""
        return self.judge is not None and Path(task.source).is_absolute()

    def limit_for(self, task: Task) -> int | None:
        return self.limit or self.limits.get(task.source)


@contextmanager
def open_job(candidates: Candidates, tasks: Tasks, options: Options, *, is_dry: bool = False) -> Iterator[Job]:
    """Check and load all that was asked for, and stay connected to its hosts for the block."""
    _check_options(options)
    store = None if is_dry else options.get("store", DEFAULT_STORE)
    with reporting_to(options.get("progress")), task_names(tasks, store, options.get("expected")) as names:
        job = _make_job(candidates, names or [DEFAULT_SUITE], options)
        with job.hosts:
            yield msgspec.structs.replace(job, is_dry=is_dry)


def _make_job(candidates: Candidates, names: list[str], options: Options) -> Job:
    """Make the job. Each step takes its own out of `options`, and those that are left are fields of the job."""
    progress, seed = options.get("progress", Progress()), options.get("seed", 0)
    hosts = _make_hosts(options.pop("cluster", None), options.pop("machines", ()), progress)
    catalog = Catalog(options.pop("tasks_dir", None))
    measure = CHANCE if options.pop("chance", False) or all(map(is_chance, names)) else {}
    names = [*map(without_measure, names)] if measure else names
    sources, judge = _resolve_sources(candidates, names, catalog, hosts, options)
    # One that is given whole cases needs no template, even where they hold no finished prompt.
    wordings = [
        each.candidate.settings for each in sources if each.candidate.settings.rewords_cases or not each.takes_cases
    ]
    loaded = _load_tasks(catalog, names, seed, _table_parameters(sources, wordings, options), measure, progress)
    for task in loaded.values():
        _validate_task(task, sources)
    suites = [_by_source(suite, loaded, measure) for suite in filter(None, map(catalog.suite, names))]
    require_one_measure([each.id for each in loaded.values()] + [suite.id for suite in suites])
    limits = {loaded[name].source: limit for name, limit in catalog.limits(*names).items() if name in loaded}
    tasks = list({task.source: task for task in loaded.values()}.values())
    if any(wording.rewords_cases for wording in wordings) or any(task.needs_prompt for task in tasks):
        tasks = [with_prompts_checked(t, wordings, seed, options.get("limit") or limits.get(t.source)) for t in tasks]
    return Job(sources=sources, tasks=tasks, suites=suites, limits=limits, judge=judge, hosts=hosts, **options)  # type: ignore[misc, arg-type]


def _resolve_sources(
    candidates: Candidates, names: Sequence[str], catalog: Catalog, hosts: Hosts, options: Options
) -> tuple[list[Source], Source | None]:
    """Return the sources of the candidates and of the judge. Where none is named, a promptfoo file may name them."""
    script_dir, promptfoo = options.pop("script_dir", None), promptfoo_configuration(*names)
    settings = parse_settings(options.pop("settings", Settings()).given(), "settings")
    prompts = options.pop("prompts", ()), partial(catalog.prompts, *names)
    candidates = as_list(candidates) or (promptfoo.candidates() if promptfoo else ())
    sources = resolve(list(map(_normalise, candidates)), settings, script_dir, hosts.source_kind, *prompts)
    given = options.pop("judge", None) or (promptfoo and promptfoo.judge([source.candidate for source in sources]))
    judge = resolve([_normalise(given)], script_dir=script_dir)[0] if given else None
    if judge and judge.is_function:
        raise UsageError("A function cannot be the judge. Make it the check, with tryouts.Cases(..., check=FUNCTION).")
    if hosts.side_by_side and any(source.is_function for source in sources):
        raise UsageError("A function runs only on this machine. Leave out --cluster.")
    return sources, judge


def _table_parameters(sources: Sequence[Source], wordings: Sequence[Settings], options: Options) -> Mapping[str, str]:
    """Return how tables are to be read: nothing, unless the job names columns or words the cases itself."""
    expected, labels = options.pop("expected", None), options.pop("labels", None)
    takes_cases = any(source.takes_cases for source in sources)
    is_plain = not (expected or labels or takes_cases or any(wording.rewords_cases for wording in wordings))
    return {} if is_plain else parameters_for(wordings, expected, labels, variables=takes_cases)


def _validate_task(task: Task, sources: Sequence[Source]) -> None:
    solver_for(task)
    for source in sources:
        source.validate_task(task)
    if task.needs and (reason := missing_permission(task.id, task.needs)):
        raise UsageError(reason)


def _by_source(suite: Suite, loaded: Mapping[str, Task], measure: Mapping[str, str]) -> Suite:
    """Return the suite with its weights by task source, and named for its measure."""
    weights = {
        loaded[name].source if name in loaded else with_parameters(name, measure): weight
        for name, weight in suite.tasks.items()
    }
    return replace(suite, id=with_parameters(suite.id, measure), tasks=weights)


async def check_running_servers(job: Job) -> None:
    """Ask each server that is already running, so that a mistyped model or key shows before any candidate runs."""
    first = job.sources[0] if len(job.sources[0].replicas()) > 1 else None  # replicas must agree before any call
    for source in filter(None, [first, *job.sources[1:], job.judge]):
        try:
            await source.preview()
        except UsageError:
            raise
        except TryoutsError as error:
            job.progress.note(f"{error} It will be tried again in its turn.")


def check_seed(seed: int) -> None:
    """Refuse a seed that the store cannot hold."""
    if not -(2**63) <= seed < 2**63:
        raise UsageError(f"The seed must fit in 64 bits, and {seed} does not. Give a smaller number.")


def _check_options(options: Options) -> None:
    check_seed(options.get("seed", 0))
    for name, value in options.items():
        if name not in Options.__annotations__:
            hint = f" Give it as settings=Settings({name}=...)." if name in Settings.__struct_fields__ else ""
            raise UsageError(f"{unknown('option', name, Options.__annotations__)}{hint}")
        if name == "budget_s" and value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"The budget must be a length of time above 0, not {value!r}.")
        if (
            name in _MAX_COUNTS
            and value is not None
            and not (isinstance(value, int) and 0 < value <= _MAX_COUNTS[name])
        ):
            raise UsageError(f"{name} must be a whole number from 1 to {_MAX_COUNTS[name]:,}, not {value!r}.")


def _normalise(candidate: CandidateOrFunction) -> CandidateOrFunction:
    """Read a candidate's settings as the command line would, so that 0 and 0.0 have one fingerprint."""
    if not isinstance(candidate, Candidate):
        return candidate
    return replace(candidate, settings=parse_settings(candidate.settings.given(), candidate.name or "settings"))


def _load_tasks(
    catalog: Catalog,
    names: Sequence[str],
    seed: int,
    table: Mapping[str, str],
    measure: Mapping[str, str],
    progress: Progress,
) -> dict[str, Task]:
    loaded = {}
    for member, name in catalog.for_tables([*catalog.members(*names)], table).items():
        try:
            loaded[member] = catalog.load(with_parameters(name, measure), seed)
        except Unavailable as error:
            if member in names:
                raise
            progress.note(f"{member} is skipped, so its suite has no mean. {error}")
    return loaded


def _make_hosts(cluster: str | None, machines: Names, progress: Progress) -> Hosts:
    if not cluster:
        if machines:
            raise UsageError("--machine chooses among the workers of a cluster. Give --cluster too.")
        return Hosts()
    from ..cluster.hosts import Cluster

    return Cluster(cluster, listed(machines), progress)
