"""Time Candidates one at a time, in waves of requests that start together."""

from collections.abc import Sequence
from itertools import product
from typing import Unpack

import msgspec

from ...checks.grading import grade
from ...errors import TryoutsError, UsageError, unknown
from ...records import Attempt
from ...solvers.solver import Solver, solver_for
from ...store.attempts import WARMUP, Run, add_attempt, finish_runs, open_run, unfinished_run
from ...store.candidates import stored_candidates
from ...store.database import open_store
from ...store.speed import SWEEP, Cache, Circumstances, Condition, add_circumstances
from ...store.tasks import StoredCase
from ..entrant import Entrant, entrants_of
from ..job import Candidates, Job, Options, make_job
from ..loop import complete, task_group
from ..metering import metered
from ..plan import Selection, Work
from ..run import check_running_servers, select_all
from ..session import Session
from .measurement import Measurement
from .results import read_measurements

PROMPTS = ("short", "medium", "long")


class SpeedResult(msgspec.Struct, frozen=True):
    measurements: list[Measurement]
    failures: dict[str, str]  # by Candidate: why it could not run, or was stopped

    @property
    def ok(self) -> bool:
        errors = any("error" in each.statuses for each in self.measurements)
        return not self.failures and not errors and any(each.timed for each in self.measurements)


def speed(
    candidates: Candidates,
    *,
    prompts: Sequence[str] = PROMPTS,
    depths: Sequence[int] = (0,),
    caches: Sequence[Cache] = ("cold",),
    streams: Sequence[int] = (1,),
    **options: Unpack[Options],
) -> SpeedResult:
    """Time every combination afresh. `streams` are the levels of concurrency, and `repeats` the waves at each."""
    if not (prompts and depths and caches and streams):
        raise UsageError("Give at least one prompt, depth, cache state and number of streams.")
    if options.get("limit") or options.get("concurrency"):
        raise UsageError("Choose the Cases of a speed run with `prompts`, and its concurrency with `streams`.")
    for prompt in set(prompts) - set(PROMPTS):
        raise unknown("prompt", prompt, PROMPTS)
    tasks = [f"{SWEEP}:streams={n},depth={d},cache={c}" for n, d, c in product(streams, sorted(depths), caches)]
    job = make_job(candidates, tasks, **options)
    if any(source.candidate.settings.exact for source in job.sources) and (max(streams) > 1 or "warm" in caches):
        raise UsageError("--exact means one stream and no cache. Leave it out to time concurrency or a warm cache.")
    return complete(_speed(job, [each for each in PROMPTS if each in prompts]))


async def _speed(job: Job, prompts: Sequence[str]) -> SpeedResult:
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, entrants, runs = select_all(db, job), entrants_of(db, job), set[int]()
        for entrant in entrants:
            try:
                async with entrant.session() as session:
                    await _Sweep(entrant, session, runs).run(selections, prompts)
            except TryoutsError as error:  # the other Candidates still run
                if isinstance(error, UsageError) and len(entrants) == 1:
                    raise
                entrant.failures.append(str(error))
        stored = stored_candidates(db)
        candidates = [stored[id] for id in dict.fromkeys(entrant.id for entrant in entrants) if id]
        failures = {entrant.name: " ".join(entrant.failures) for entrant in entrants if entrant.failures}
        return SpeedResult(read_measurements(db, candidates, runs), failures)


class _Sweep:
    """One Candidate's turn. Each Condition is a run of its own, with its own memory figures."""

    def __init__(self, entrant: Entrant, session: Session, runs: set[int]) -> None:
        self.entrant, self.session, self.db, self.runs = entrant, session, session.db, runs
        self._warmed_up: set[int] = set()  # the levels of concurrency

    async def run(self, selections: Sequence[Selection], prompts: Sequence[str]) -> None:
        await self.session.client.probe()
        for selection, prompt in product(selections, prompts):
            given = selection.task.parameters
            condition = Condition(
                prompt=prompt, depth=given["depth"], cache=given["cache"], concurrency=given["streams"]
            )
            run = self._new_run(selection, condition)
            try:
                await self._time(run, selection, condition)
            finally:
                finish_runs(self.db, [run])

    def _new_run(self, selection: Selection, condition: Condition) -> Run:
        assert self.entrant.id is not None
        if killed := unfinished_run(self.db, self.entrant.id, selection.task_id):
            finish_runs(self.db, [killed])
        run = open_run(self.db, self.entrant.id, selection.task_id, {})
        add_circumstances(self.db, run.id, Circumstances(note=self.entrant.job.note, condition=condition))
        self.runs.add(run.id)
        return run

    async def _time(self, run: Run, selection: Selection, condition: Condition) -> None:
        client, progress, streams = self.session.client, self.session.progress, condition.concurrency
        case = next(each for each in selection.cases if each.case.id == condition.prompt)
        solver = solver_for(selection.task)(client, selection.task)
        progress.begin(f"{self.entrant.name}, {condition}", selection.repeats)
        if condition.cache == "warm" or streams not in self._warmed_up:
            self._warmed_up.add(streams)
            for attempt in await self._wave(solver, case, streams):
                if client.keep_raw:
                    add_attempt(self.db, run, case, WARMUP, attempt)
        with metered(self.db, run, client.server):
            for wave in range(selection.repeats):
                attempts = await self._wave(solver, case, streams)
                for repeat, attempt in enumerate(attempts, wave * streams):  # only now that nothing is in flight
                    add_attempt(self.db, run, case, repeat, attempt, grade(case.case, attempt))
                progress.advance()
                if all(each.status == "skipped" for each in attempts):
                    break

    async def _wave(self, solver: Solver, case: StoredCase, streams: int) -> list[Attempt]:
        client = self.session.client
        client.concurrency = streams
        async with task_group() as group:
            tasks = [group.create_task(self.session.solve(solver, solver.task, Work(case, 0))) for _ in range(streams)]
        attempts = [task.result() for task in tasks]
        if any(map(_may_linger, attempts)):
            await client.probe()  # it waits its turn behind them, and raises if the server is gone
        return attempts


def _may_linger(attempt: Attempt) -> bool:
    """Whether we may have dropped a request that the server is still at work on."""
    overran = any(call.retries or call.chunks > (attempt.max_tokens or 0) + 1 for call in attempt.calls)
    return overran or attempt.status in ("error", "timeout")
