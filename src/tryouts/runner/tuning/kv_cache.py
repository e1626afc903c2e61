"""Try a quantised KV cache. Unlike the other flags it can change answers, so it must also pass a race for quality."""

import time

from msgspec.structs import replace

from ...analysis.gating import Bar
from ...models.llama import knobs
from ...models.sources.gguf import GgufSource
from ...records.tuning import Flags
from ...stats.descriptive import fewest_samples
from ...stats.search import Found, search
from ...store.database import open_store
from ...util.event_loop import run_sync
from ..candidate_run import CandidateRun, candidate_runs
from ..job import Job
from ..plan import select_cases
from ..race.bar import bar_over, race_to_bar
from ..race.schedule import RaceSchedule
from ..run import conclude
from .trials import name_of, with_flags
from .tuner import Tuner


def with_kv_cache(
    job: Job, source: GgufSource, tuner: Tuner, build: knobs.Build, found: Found, margin: float
) -> tuple[Found, list[str]]:
    """Quantise the KV cache further while that is faster and is shown to answer as well. Also return any notes."""
    if not found.is_complete or not knobs.kv_cache_steps(build, knobs.KV_CACHE_TYPES[0]):
        return found, []
    graded = sum(case.has_rules for task in job.tasks for case in task.cases)
    if not margin or graded < fewest_samples(1 - margin):
        return found, [
            "A quantised KV cache was not tried. It can change answers, and the tasks have too few graded cases "
            f"({graded:,}) to show that it is within --margin."
        ]
    safe = found.flags
    for kind in knobs.KV_CACHE_TYPES:
        faster = search(knobs.kv_cache_steps(build, kind), tuner.time, safe)
        if not faster.is_complete or faster.flags == safe:
            return Found(found.flags, faster.is_complete), []
        if found.flags != safe and tuner.rough_speedup(faster.flags) <= tuner.rough_speedup(found.flags):
            break
        race = replace(job, began=time.monotonic(), budget_s=max(0, tuner.spare_s()), fresh=False)
        if doubt := run_sync(_race_for_quality(race, source, faster.flags, margin)):
            if (earlier := tuner.log.found) and "--cache-type-k" in earlier.flags:
                tuner.log.found = None  # it passed on answers that have been corrected since
            note = f"A KV cache of {kind} seems faster, but {doubt}, so it is not chosen."
            return Found(found.flags, is_complete=race.seconds_left() > 0), [note]
        found = faster
    return found, []


async def _race_for_quality(job: Job, source: GgufSource, flags: Flags, margin: float) -> str | None:
    """Hold the flags to the tests that `pick` holds a quant to. Return why they did not pass, or None if they did."""
    rival = with_flags(source, flags)
    rival.candidate = replace(rival.candidate, name=f"{name_of(source)}-tuned")
    job = replace(job, sources=[rival, source])
    with open_store(job.store, create=True) as db:
        selections, runs = select_cases(db, job), candidate_runs(db, job)
        schedule = RaceSchedule(db, job, selections)

        async def passes(racers: list[CandidateRun], bar: Bar) -> bool:
            return (await race_to_bar(schedule, racers, runs, None, bar, as_log=False)).ending == "winner"

        doubt = None
        if not await passes(runs, Bar(yardstick=1, margin=margin)):
            doubt = "it is not shown to answer as well"
        elif not await passes(runs[:1], Bar(bar_over(schedule.guessing_score()))):
            doubt = "the tasks cannot show that it answers as well, as the model is not shown to beat guessing"
        conclude(db, job, runs, selections, finished=job.seconds_left() > 0)
    return doubt
