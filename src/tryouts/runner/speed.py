"""Time candidates, on the built-in prompts or on those of tasks, and measure their memory."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, TypedDict, Unpack, cast

import msgspec
from msgspec.structs import replace

from ..analysis.measurement import Measurement, read_measurements
from ..errors import UsageError, unknown
from ..models.candidates import Candidates
from ..models.source import Source
from ..progress import Progress
from ..records import Settings
from ..store.candidates import stored_candidates
from ..store.database import StorePath, open_store
from ..store.runs import CacheState
from ..store.tasks import SWEEP
from ..tasks.tables.frames import Tasks
from ..tasks.timed import for_timing
from ..util.event_loop import run_sync
from ..util.text import PathLike
from ..util.units import counted
from .candidate_run import candidate_runs
from .job import Job, Options, check_running_servers, open_job
from .plan import select_cases
from .scheduler import Scheduler, take_turns
from .sweep import Sweep, refuse_handicapped
from .task_names import are_given

PROMPTS = ("short", "medium", "long")
_AXES = ("prompts", "depth", "cache", "concurrency")
_CASES, _REPEATS = 10, 3  # of a task, unless the user or the task says otherwise


class SpeedOptions(TypedDict, total=False):
    """The options of `run` that bear on a timing."""

    settings: Settings
    repeats: int | None  # timed requests of each stream
    limit: int | None  # this, `seed` and `tasks_dir` are for `tasks`
    seed: int
    tasks_dir: PathLike | None
    store: StorePath
    script_dir: PathLike | None
    keep_raw: bool
    note: str
    cluster: str | None
    machines: Sequence[str]
    progress: Progress


class SpeedResult(msgspec.Struct, frozen=True):
    """What `speed` measured."""

    measurements: list[Measurement]
    failures: dict[str, str]  # by candidate: why it could not run, or was stopped

    @property
    def ok(self) -> bool:
        errors = any("error" in each.statuses for each in self.measurements)
        return not self.failures and not errors and any(each.timed for each in self.measurements)


def speed(
    candidates: Candidates,
    *,
    tasks: Tasks = (),
    prompts: str | Sequence[str] = PROMPTS,
    depth: int | Sequence[int] = 0,
    cache: CacheState | Sequence[CacheState] = "cold",
    concurrency: int | Sequence[int] = 1,
    **options: Unpack[SpeedOptions],
) -> SpeedResult:
    """Time candidates, and measure their memory.

    Each of `prompts`, `depth`, `cache` and `concurrency` is one value or a list. Every combination is timed afresh.
    With `tasks`, their own prompts are timed, each case by itself.
    """
    if others := options.keys() - SpeedOptions.__optional_keys__:
        raise unknown("option of speed", min(others), [*SpeedOptions.__optional_keys__, *_AXES])
    prompts, depths, caches, levels = _as_list(prompts), _as_list(depth), _as_list(cache), _as_list(concurrency)
    if not (prompts and depths and caches and levels):
        raise UsageError(f"Give at least one value for each of: {', '.join(_AXES)}.")
    for prompt in set(prompts) - set(PROMPTS):
        raise unknown("prompt", prompt, PROMPTS)
    is_own = are_given(tasks)
    if is_own and (prompts != [*PROMPTS] or depths != [0]):
        raise UsageError("--prompts and --depth shape the built-in prompts. Leave them out to time those of --tasks.")
    if not is_own and options.get("limit"):
        raise UsageError("--limit draws the cases of a task. Give --tasks too, or choose with --prompts.")
    sweeps = [f"{SWEEP}:concurrency={n},depth={d},cache={c}" for n, d, c in product(levels, depths, caches)]
    with open_job(candidates, tasks if is_own else sweeps, cast(Options, options)) as job:
        if any(source.candidate.settings.exact for source in job.sources) and (levels != [1] or "warm" in caches):
            raise UsageError("--exact means one stream and no cache. Leave it out to time concurrency or a warm cache.")
        if is_own:
            return run_sync(_speed(_with_timed_tasks(job, caches, levels), None))
        return run_sync(_speed(job, [prompt for prompt in PROMPTS if prompt in prompts]))


def _with_timed_tasks(job: Job, caches: Sequence[str], levels: Sequence[int]) -> Job:
    """Return the job with a sample of each of its tasks to time, under each condition."""
    for task in job.tasks:
        if not job.limit and len(task.cases) > _CASES:
            job.progress.note(f"{task.id}: {_CASES} of its {counted(len(task.cases), 'case')} are timed. See --limit.")
    tasks = [replace(task, repeats=task.repeats if task.repeats > 1 else _REPEATS) for task in job.tasks]
    timed = {(each := for_timing(task, cache, n)).source: each for n, cache, task in product(levels, caches, tasks)}
    return replace(job, tasks=[*timed.values()], suites=[], limit=job.limit or _CASES)


def _as_list(values: object) -> list[Any]:
    return [*values] if isinstance(values, Iterable) and not isinstance(values, str) else [values]


async def _speed(job: Job, prompts: Sequence[str] | None) -> SpeedResult:
    await check_running_servers(job)
    job = replace(
        job, sources=[_on_host(job, source, host) for source in job.sources for host in job.hosts.names(source)]
    )
    with open_store(job.store, create=True) as db:
        sweep, runs = Sweep(select_cases(db, job), prompts), candidate_runs(db, job)
        if len(runs) > 1:  # a candidate that cannot load must not wait for the timings before it
            await take_turns(job, runs, _load_once)
        await take_turns(job, runs, sweep.run)
        stored = stored_candidates(db)
        candidates = [stored[id] for id in dict.fromkeys(stored[run.id].joins or run.id for run in runs if run.id)]
        failures = {run.name: " ".join(run.failures) for run in runs if run.failures}
        return SpeedResult(read_measurements(db, candidates, sweep.run_ids), failures)


def _on_host(job: Job, source: Source, host: str) -> Source:
    """Return a separate candidate for one host, so that timings are never pooled across hardware."""
    pinned = job.hosts.pin(source, host)
    if host:
        given, suffix = pinned.candidate, f" on {host}"
        pinned.candidate = replace(given, name=given.name and given.name + suffix, variant=given.variant + suffix)
    return pinned


async def _load_once(scheduler: Scheduler) -> None:
    async with scheduler.timed_executor(1) as executor:
        refuse_handicapped(executor)
