"""What a race asks of candidates besides quality: speed and memory."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...errors import UsageError, unknown
from ...models.llama.limits import BETTER_BUILD
from ...store.database import Database
from ...store.speed import Cost, cost_of
from ...store.tasks import SWEEP
from ...tasks.catalog import Catalog
from ...util.units import gigabytes
from ..candidate_run import CandidateRun
from ..job import Job
from ..plan import select_cases
from ..scheduler import take_turns
from ..sweep import Sweep

Preference = Literal["speed", "memory"]

_VRAM_UNKNOWN = (
    "the GPU's driver does not tell what its server takes. Name the model as a GGUF file or as ollama:NAME, "
    "whose runtimes tell it themselves"
)


class Requirements(NamedTuple):
    prefer: Preference | None = None
    max_memory_bytes: int | None = None
    min_speed_tps: float | None = None

    @property
    def needs_speed(self) -> bool:
        return self.prefer == "speed" or bool(self.min_speed_tps)

    def unmet_by(self, cost: Cost) -> str | None:
        """Return why a candidate with this cost is ruled out, or None if it is not."""
        if self.max_memory_bytes and (cost.peak_bytes or 0) > self.max_memory_bytes:
            return f"it takes {gigabytes(cost.peak_bytes)} of memory"
        if self.min_speed_tps and (cost.decode_tps or 0) < self.min_speed_tps:
            return f"it writes {cost.decode_tps or 0:.1f} tokens/s"
        return None


class Terms(NamedTuple):
    """All that the user asks of a race."""

    margin: float
    score: float | None  # of `fail_under`
    requirements: Requirements
    max_calls: int | None


async def measure_costs(
    db: Database, job: Job, runs: Sequence[CandidateRun], requirements: Requirements
) -> dict[CandidateRun, Cost]:
    """Measure each candidate's speed and memory on one stream and one prompt, if the requirements need them."""
    if not any(requirements):
        return {}
    if requirements.prefer not in (None, "speed", "memory"):
        raise unknown("preference", requirements.prefer, ("speed", "memory"))
    needs_speed = requirements.needs_speed
    await time_once(db, job, runs, needs_speed=needs_speed)
    # Refuse rather than drop a candidate on a slow build, since the build would then decide the race.
    if needs_speed and (slowed := next((run for run in runs if run.candidate.handicap), None)):
        cause = f"for {slowed.name}, {slowed.candidate.handicap}"
        raise UsageError(f"No choice by speed can be made: {cause}. {BETTER_BUILD}")
    costs = {run: cost_of(db, run.id) for run in runs if run.id and not run.is_out}
    for run, cost in costs.items():
        if needs_speed and not cost.decode_tps:
            raise UsageError(f"The speed of {run.name} cannot be measured: it must stream, and report token counts.")
        if (requirements.prefer == "memory" or requirements.max_memory_bytes) and not cost.peak_bytes:
            cause = _VRAM_UNKNOWN if cost.vram_unknown else "its server must run on this machine"
            raise UsageError(f"The memory of {run.name} cannot be measured: {cause}.")
    return costs


async def time_once(db: Database, job: Job, runs: Sequence[CandidateRun], *, needs_speed: bool) -> None:
    """Time each candidate on one stream and one prompt, into the store. Unless it `needs_speed`, any build will do."""
    sweep = select_cases(db, replace(job, tasks=[Catalog().load(SWEEP)], suites=[], limit=None, repeats=None))
    host = None
    if job.hosts.side_by_side:
        if not (common := set.intersection(*(set(job.hosts.names(run.source)) for run in runs))):
            raise UsageError("Speed and memory are compared on one machine, and no worker can run every candidate.")
        host = min(common)
        job.progress.note(f"Speed and memory are measured on {host}.")
    await take_turns(job, runs, Sweep(sweep, ["short"], host=host, memory_only=not needs_speed).run)
