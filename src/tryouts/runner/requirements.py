"""What a race asks of candidates beside quality: speed and memory."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..errors import UsageError, unknown
from ..models.llama.limits import BETTER_BUILD
from ..progress import Progress
from ..store.database import Database
from ..store.speed import Cost, cost_of
from ..tasks.catalog import Catalog
from ..util.units import gigabytes
from .candidate_run import CandidateRun, take_turns
from .job import Job
from .run import select_all
from .sweep import SWEEP, Sweep

Preference = Literal["speed", "memory"]

_VRAM_UNKNOWN = (
    "the GPU's driver does not tell what its server takes. Name the model as a GGUF file or as ollama:NAME, "
    "whose runtimes tell it themselves"
)


class Requirements(NamedTuple):
    prefer: Preference | None = None
    max_memory_bytes: int | None = None
    min_speed_tps: float | None = None

    def rules_out(self, cost: Cost) -> str | None:
        if self.max_memory_bytes and (cost.peak_bytes or 0) > self.max_memory_bytes:
            return f"it takes {gigabytes(cost.peak_bytes)} of memory"
        if self.min_speed_tps and (cost.decode_tps or 0) < self.min_speed_tps:
            return f"it writes {cost.decode_tps or 0:.1f} tokens/s"
        return None

    def price(self, cost: Cost) -> float:
        return -(cost.decode_tps or 0) if self.prefer == "speed" else cost.peak_bytes or 0


async def measure_costs(
    db: Database, job: Job, entrants: Sequence[CandidateRun], limits: Requirements
) -> dict[CandidateRun, Cost]:
    """Afresh, on one stream and the same prompt for all, if the limits need them."""
    if not any(limits):
        return {}
    if limits.prefer not in (None, "speed", "memory"):
        raise unknown("preference", limits.prefer, ("speed", "memory"))
    sweep = select_all(db, replace(job, tasks=[Catalog().load(SWEEP)], suites=[], limit=None, repeats=None))
    only = {each: each.source for each in entrants}
    if job.grounds.side_by_side:
        if not (common := set.intersection(*({*job.grounds.places(each.source)} for each in entrants))):
            raise UsageError("Speed and memory are compared on one machine, and no worker can run every candidate.")
        only = {each: job.grounds.only_at(each.source, min(common)) for each in entrants}
        job.progress.note(f"Speed and memory are measured on {min(common)}.")
    needs_speed = limits.prefer == "speed" or limits.min_speed_tps

    async def measure(entrant: CandidateRun, progress: Progress) -> None:
        await Sweep(entrant, progress, set(), memory_only=not needs_speed).run(only[entrant], sweep, ["short"])

    await take_turns(job, entrants, measure)
    # Leaving such a candidate out would make the choice among the others a choice by this build's speed.
    if needs_speed and (slowed := next((each for each in entrants if each.candidate.handicap), None)):
        raise UsageError(
            f"No choice by speed can be made: for {slowed.name}, {slowed.candidate.handicap}. {BETTER_BUILD}"
        )
    costs = {each: cost_of(db, each.id) for each in entrants if each.id and not each.is_out}
    for entrant, cost in costs.items():
        if needs_speed and not cost.decode_tps:
            raise UsageError(
                f"The speed of {entrant.name} cannot be measured: it must stream, and report token counts."
            )
        if (limits.prefer == "memory" or limits.max_memory_bytes) and not cost.peak_bytes:
            cause = _VRAM_UNKNOWN if cost.vram_unknown else "its server must run on this machine"
            raise UsageError(f"The memory of {entrant.name} cannot be measured: {cause}.")
    return costs
