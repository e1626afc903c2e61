"""The circumstances of runs, and what they show of a candidate's speed and memory."""

from statistics import median
from typing import Literal

import msgspec

from ..machine.hardware import Machine
from ..machine.memory import Footprint
from ..records import Attempt, Figure
from .candidates import read_candidate
from .database import Database, as_json

SWEEP = "runtime-sweep"  # the task that `tryouts speed` runs
_ENOUGH_TIMINGS = 1000

Cache = Literal["cold", "warm"]


class Condition(msgspec.Struct, frozen=True, kw_only=True):
    """What one run of `tryouts speed` times."""

    prompt: str  # a case of the sweep: short, medium or long
    depth: int  # tokens of conversation before it
    cache: Cache
    concurrency: int

    def __str__(self) -> str:
        depth, warm = f" @{self.depth}" * bool(self.depth), " warm" * (self.cache == "warm")
        return f"{self.prompt}{depth}{warm}" + f" ×{self.concurrency}" * (self.concurrency > 1)


class Circumstances(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The record of a run."""

    note: str = ""  # the user's own
    machine: Machine | None = None  # where tryouts ran; None for a run that made no call
    workers: dict[str, Machine] = {}  # by the name that their attempts record
    footprint: Footprint = Footprint()
    condition: Condition | None = None  # None for an ordinary run
    reported: tuple[Figure, ...] = ()  # of an imported run: what its own tool made of it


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


def add_circumstances(db: Database, run: int, circumstances: Circumstances) -> None:
    """Those that are given take the place of earlier ones."""
    db.execute("UPDATE runs SET record = json_patch(record, ?) WHERE id = ?", (as_json(circumstances), run))


def circumstances_of(db: Database, candidate: int) -> dict[int, Circumstances]:
    """By run, the latest first."""
    rows = db.execute("SELECT id, record FROM runs WHERE candidate = ? ORDER BY id DESC", (candidate,))
    return {run: msgspec.json.decode(record, type=Circumstances) for run, record in rows}


def reported_figures(db: Database, candidate: int, task: int) -> tuple[Figure, ...]:
    """The latest of each name."""
    rows = db.execute("SELECT record FROM runs WHERE candidate = ? AND task = ? ORDER BY started_at", (candidate, task))
    runs = (msgspec.json.decode(record, type=Circumstances) for (record,) in rows)
    return tuple({figure.name: figure for run in runs for figure in run.reported}.values())


def attempts_of(db: Database, candidate: int, run: int) -> dict[int, Attempt]:
    """By repeat, for a run of one case. Warmups are left out."""
    query = "SELECT repeat, record FROM attempts WHERE candidate = ? AND run = ? AND repeat >= 0 ORDER BY repeat"
    return {repeat: msgspec.json.decode(record, type=Attempt) for repeat, record in db.execute(query, (candidate, run))}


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
    known = circumstances_of(db, candidate)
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
