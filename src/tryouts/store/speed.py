"""Work out a candidate's speed and memory use from its runs."""

from collections.abc import Iterator, Sequence
from math import inf
from statistics import median

import msgspec

from ..records import Attempt
from .candidates import read_candidate
from .database import Database, from_json
from .results import RESULTS
from .runs import Condition, RunInfo, StoredRun, decode_attempt, read_runs
from .tasks import stored_tasks

_MAX_TIMINGS = 1000  # attempts that are read of each task


class Cost(msgspec.Struct, frozen=True, kw_only=True):
    """A candidate's speed and memory use. What was never measured is None."""

    decode_tps: float | None  # the median over attempts that ran alone
    timed_on: str | None  # the task that this speed comes from
    hardware: str | None = None  # on which it was timed
    peak_ram_bytes: int | None
    peak_vram_bytes: int | None
    vram_unknown: bool = False  # the machine has a GPU, but neither the driver nor the runtime reported its use
    handicap: str | None = None  # why its speed is withheld

    @property
    def peak_bytes(self) -> int | None:
        return None if self.vram_unknown else (self.peak_ram_bytes or 0) + (self.peak_vram_bytes or 0) or None

    def price(self, *, by_speed: bool) -> float:
        """Return a number that is least for the smallest, or else the fastest. It is infinite if it is not known."""
        return -(self.decode_tps or -inf) if by_speed else self.peak_bytes or inf


def cost_of(db: Database, candidate: int, timed_with: Sequence[int] = ()) -> Cost:
    """Return the speed and memory that `tryouts speed` measured with its defaults, or else the latest task's."""
    borrowed = (run for other in timed_with for run in read_timing_runs(db, other))
    tasks, runs = stored_tasks(db), {run.id: run for run in (*read_runs(db, candidate), *borrowed)}
    best_first = sorted(runs.values(), key=lambda run: (_is_default_speed_run(run.info), run.id), reverse=True)
    owners = {run.task: run.candidate for run in reversed(best_first)}
    rates: dict[str, list[float]] = {}  # these four are by task name
    metered_runs: dict[str, set[int]] = {}
    machines: dict[str, str | None] = {}
    hardware: dict[str, str | None] = {}
    query = f"SELECT a.run, iif(a.concurrency = 1, a.decode_tps, NULL), a.machine {RESULTS} LIMIT {_MAX_TIMINGS}"
    for task in dict.fromkeys(tasks[run.task] for run in best_first):
        for run_id, rate, machine in db.execute(query, (task.id, owners[task.id])):
            if run_id in runs and runs[run_id].info.footprint.ram:
                metered_runs.setdefault(task.name, set()).add(run_id)
            if rate and machines.setdefault(task.name, machine) == machine:  # never pooled across machines
                rates.setdefault(task.name, []).append(rate)
                if task.name not in hardware and run_id in runs:
                    hardware[task.name] = runs[run_id].info.hardware_of(machine)
    infos = [runs[id].info for id in next(iter(metered_runs.values()), ())]
    handicap = read_candidate(db, candidate).handicap
    timed_on = None if handicap else next(iter(rates), None)
    return Cost(
        decode_tps=median(rates[timed_on]) if timed_on else None,
        timed_on=timed_on,
        hardware=hardware.get(timed_on or ""),
        peak_ram_bytes=max((info.footprint.ram.peak_bytes for info in infos if info.footprint.ram), default=None),
        peak_vram_bytes=max((info.footprint.vram.peak_bytes for info in infos if info.footprint.vram), default=None),
        vram_unknown=any(info.machine and info.machine.gpus and not info.footprint.vram for info in infos),
        handicap=handicap,
    )


def read_timing_runs(db: Database, candidate: int) -> list[StoredRun]:
    query = "SELECT DISTINCT task FROM runs WHERE candidate = ? AND has_condition"
    runs = (run for (task,) in db.execute(query, (candidate,)) for run in read_runs(db, candidate, task))
    return [run for run in runs if run.info.condition]


def tasks_run_for_speed(db: Database) -> set[int]:
    """Return the stored tasks that have an ordinary run whose results are timings too."""
    runs = db.execute("SELECT task, record FROM runs")
    return {task for task, record in runs if (info := from_json(record, RunInfo)) and info.is_timed}


def read_case_attempts(db: Database, candidate: int, task: int) -> Iterator[tuple[str, int, Attempt]]:
    """Yield the case's name, the run and the attempt of each of a candidate's results on a task, case by case."""
    query = f"SELECT s.case_name, a.run, a.id, a.record {RESULTS} AND NOT c.retired ORDER BY s.case_name, s.repeat"
    for case, run, id, record in db.execute(query, (task, candidate)):
        yield case, run, decode_attempt(db, id, record)


def _is_default_speed_run(info: RunInfo) -> bool:
    """Return whether a run timed one stream with no history and no cache, which is the same work for all."""
    condition = info.condition
    return condition is not None and condition == Condition(
        prompt=condition.prompt, depth=0, cache="cold", concurrency=1
    )
