"""Time candidates one at a time, in waves of requests that start together."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, TypedDict, Unpack

import msgspec

from ..analysis.measurement import Measurement
from ..analysis.timings import read_measurements
from ..checks.grading import grade
from ..errors import TryoutsError, UsageError, unknown
from ..models.candidates import Candidates
from ..models.llama.limits import BETTER_BUILD
from ..models.source import Source
from ..progress import Progress
from ..records import Attempt, Settings
from ..records.names import PathLike
from ..store.candidates import stored_candidates
from ..store.database import StorePath, open_store
from ..store.runs import (
    WARMUP,
    CacheState,
    Condition,
    Run,
    RunInfo,
    add_attempt,
    finish_runs,
    open_run,
    unfinished_run,
    update_run_info,
)
from ..store.tasks import StoredCase
from ..util.event_loop import run_sync
from .candidate_run import CandidateRun, entrants_of, take_turns
from .executor import Executor, Work
from .job import Job, make_job
from .plan import Selection
from .run import check_running_servers, select_all
from .scheduler import metered

SWEEP = "runtime-sweep"  # the task that `tryouts speed` runs
PROMPTS = ("short", "medium", "long")
_AXES = ("prompts", "depth", "cache", "concurrency")


class SpeedOptions(TypedDict, total=False):
    """Those options of `run` that bear on a timing."""

    settings: Settings
    repeats: int | None  # timed requests of each stream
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
    prompts: str | Sequence[str] = PROMPTS,
    depth: int | Sequence[int] = 0,
    cache: CacheState | Sequence[CacheState] = "cold",
    concurrency: int | Sequence[int] = 1,
    **options: Unpack[SpeedOptions],
) -> SpeedResult:
    """Time candidates, and measure their memory.

    Each of `prompts`, `depth`, `cache` and `concurrency` is one value or a list. Every combination is timed afresh.
    """
    if others := options.keys() - SpeedOptions.__optional_keys__:
        raise unknown("option of speed", min(others), [*SpeedOptions.__optional_keys__, *_AXES])
    prompts, depths, caches, levels = _listed(prompts), _listed(depth), _listed(cache), _listed(concurrency)
    if not (prompts and depths and caches and levels):
        raise UsageError(f"Give at least one value for each of: {', '.join(_AXES)}.")
    for prompt in set(prompts) - set(PROMPTS):
        raise unknown("prompt", prompt, PROMPTS)
    tasks = [f"{SWEEP}:concurrency={n},depth={d},cache={c}" for n, d, c in product(levels, depths, caches)]
    job = make_job(candidates, tasks, **options)
    if any(source.candidate.settings.exact for source in job.sources) and (levels != [1] or "warm" in caches):
        raise UsageError("--exact means one stream and no cache. Leave it out to time concurrency or a warm cache.")
    with job.grounds:
        return run_sync(_speed(job, [each for each in PROMPTS if each in prompts]))


def _listed(values: object) -> list[Any]:
    return [*values] if isinstance(values, Iterable) and not isinstance(values, str) else [values]


async def _speed(job: Job, prompts: Sequence[str]) -> SpeedResult:
    await check_running_servers(job)
    job = msgspec.structs.replace(job, sources=[each for source in job.sources for each in job.grounds.apart(source)])
    with open_store(job.store, create=True) as db:
        selections, entrants, runs = select_all(db, job), entrants_of(db, job), set[int]()
        if len(entrants) > 1:  # a candidate that cannot load must not wait for the timings before it
            await take_turns(job, entrants, _try_out)
        await take_turns(
            job, entrants, lambda each, shown: Sweep(each, shown, runs).run(each.source, selections, prompts)
        )
        stored = stored_candidates(db)
        candidates = [stored[id] for id in dict.fromkeys(entrant.id for entrant in entrants) if id]
        failures = {entrant.name: " ".join(entrant.failures) for entrant in entrants if entrant.failures}
        return SpeedResult(read_measurements(db, candidates, runs), failures)


async def _try_out(entrant: CandidateRun, _: Progress) -> None:
    async with entrant.timed_station(entrant.source, 1) as station:
        _refuse_handicapped(station)


def _refuse_handicapped(station: Executor) -> None:
    """Such a build slows some quants far more than others, so even the order of its timings is wrong."""
    if handicap := station.identity.handicap:
        raise TryoutsError(f"It is not timed, since {handicap}. {BETTER_BUILD}")


class Sweep:
    """One candidate's turn. Each condition is a run of its own, with its own memory figures."""

    def __init__(self, entrant: CandidateRun, progress: Progress, runs: set[int], *, memory_only: bool = False) -> None:
        self.entrant, self.progress, self.db, self.runs = entrant, progress, entrant.db, runs
        self._memory_only = memory_only
        self._warmed_up: set[int] = set()  # the levels of concurrency

    async def run(self, source: Source, selections: Sequence[Selection], prompts: Sequence[str]) -> None:
        streams = max(each.task.parameters["concurrency"] for each in selections)
        async with self.entrant.timed_station(source, streams) as station:
            if not self._memory_only:
                _refuse_handicapped(station)
            for selection, prompt in product(selections, prompts):
                condition = Condition(prompt=prompt, **selection.task.parameters)
                run = self._new_run(selection, condition)
                try:
                    await self._time(station, run, selection, condition)
                finally:
                    finish_runs(self.db, [run])

    def _new_run(self, selection: Selection, condition: Condition) -> Run:
        assert self.entrant.id is not None
        if killed := unfinished_run(self.db, self.entrant.id, selection.task_id):
            finish_runs(self.db, [killed])
        run = open_run(self.db, self.entrant.id, selection.task_id)
        update_run_info(self.db, run.id, RunInfo(note=self.entrant.job.note, condition=condition))
        self.runs.add(run.id)
        return run

    async def _time(self, station: Executor, run: Run, selection: Selection, condition: Condition) -> None:
        progress, streams = self.progress, condition.concurrency
        case = next(each for each in selection.cases if each.case.id == condition.prompt)
        if skip_reason := await station.begin(selection.task, [case.case]):
            raise TryoutsError(f"{selection.task.id} was not run: {skip_reason}")
        progress.begin(f"{self.entrant.name}, {condition}", selection.repeats)
        if condition.cache == "warm" or streams not in self._warmed_up:
            self._warmed_up.add(streams)
            for attempt in await self._wave(station, case, streams):
                if self.entrant.job.keep_raw:
                    add_attempt(self.db, run, case, WARMUP, attempt)
        async with metered(self.db, run, station):
            for wave in range(selection.repeats):
                attempts = await self._wave(station, case, streams)
                for repeat, attempt in enumerate(attempts, wave * streams):  # only now that nothing is in flight
                    add_attempt(self.db, run, case, repeat, attempt, grade(case.case, attempt))
                progress.advance()
                if all(each.status == "skipped" for each in attempts):
                    break

    async def _wave(self, station: Executor, case: StoredCase, streams: int) -> list[Attempt]:
        attempts = await station.wave(Work(case, 0), streams)
        self.entrant.calls += sum(len(each.calls) for each in attempts)
        if any(map(_may_linger, attempts)):
            await station.probe()  # it waits its turn behind them, and raises if the server is gone
        return attempts


def _may_linger(attempt: Attempt) -> bool:
    """Whether we may have dropped a request that the server is still at work on. A retry has waited already."""
    overran = any(call.chunks > (attempt.max_tokens or 0) + 1 for call in attempt.calls)
    return overran or attempt.status in ("error", "timeout")
