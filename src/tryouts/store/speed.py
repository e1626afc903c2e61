"""The circumstances of runs, and what they show of a candidate's speed and memory."""

from statistics import median

import msgspec

from .candidates import read_candidate
from .database import Database
from .runs import read_run_infos

SWEEP = "runtime-sweep"  # the task that `tryouts speed` runs
_ENOUGH_TIMINGS = 1000


class Cost(msgspec.Struct, frozen=True, kw_only=True):
    """What it takes to use a candidate. What was never measured is None."""

    decode_tps: float | None  # the median of single streams
    timed_on: str | None  # the task that this speed is from
    peak_ram_bytes: int | None
    peak_vram_bytes: int | None
    vram_unknown: bool = False  # it ran beside a GPU, and neither the driver nor the runtime told what it took of that
    handicap: str | None = None  # why its speed is withheld

    @property
    def peak_bytes(self) -> int | None:
        return None if self.vram_unknown else (self.peak_ram_bytes or 0) + (self.peak_vram_bytes or 0) or None


def cost_of(db: Database, candidate: int) -> Cost:
    """From `tryouts speed` with its defaults, which is the same work for all; else from the latest task that tells."""
    rates: dict[str, list[float]] = {}
    runs: dict[str, set[int]] = {}
    machines: dict[str, str | None] = {}
    for task_id, task in db.execute(
        """SELECT t.id, t.name FROM runs r JOIN tasks t ON t.id = r.task WHERE r.candidate = ?
        GROUP BY t.id ORDER BY t.name = ? DESC, max(r.id) DESC""",
        (candidate, SWEEP),
    ).fetchall():
        for run, rate, machine in db.execute(
            """SELECT a.run, CASE a.concurrency WHEN 1 THEN a.decode_tps END, json_extract(a.record, '$.machine')
            FROM scores s JOIN attempts a ON a.id = s.attempt WHERE s.task = ? AND s.candidate = ? LIMIT ?""",
            (task_id, candidate, _ENOUGH_TIMINGS),
        ):
            runs.setdefault(task, set()).add(run)
            if rate and machines.setdefault(task, machine) == machine:  # never pooled across hardware
                rates.setdefault(task, []).append(rate)
    known = read_run_infos(db, candidate)
    by_task = ([known[run] for run in each if run in known and known[run].footprint.ram] for each in runs.values())
    metered = next(filter(None, by_task), [])
    footprints = [each.footprint for each in metered]
    handicap = read_candidate(db, candidate).handicap
    timed_on = None if handicap else next(iter(rates), None)
    return Cost(
        decode_tps=median(rates[timed_on]) if timed_on else None,
        timed_on=timed_on,
        peak_ram_bytes=max((each.ram.peak_bytes for each in footprints if each.ram), default=None),
        peak_vram_bytes=max((each.vram.peak_bytes for each in footprints if each.vram), default=None),
        vram_unknown=any(each.machine and each.machine.gpus and not each.footprint.vram for each in metered),
        handicap=handicap,
    )
