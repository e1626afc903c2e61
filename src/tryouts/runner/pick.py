"""Race candidates on the same cases, and stop as soon as the answer is known."""

from typing import Unpack

import msgspec
import numpy as np

from ..analysis.margin import DEFAULT_MARGIN, as_share
from ..analysis.summary import Summary
from ..errors import UsageError
from ..models.candidates import Candidates
from ..records.names import Names
from ..stats.race import Race
from ..store.database import open_store
from ..util.event_loop import run_sync
from .candidate_run import entrants_of
from .job import Job, Options, make_job
from .race_schedule import Ending, RaceSchedule
from .requirements import Preference, Requirements, measure_costs
from .rounds import survey
from .run import RunResult, check_running_servers, conclude, select_all


class PickResult(msgspec.Struct, frozen=True, kw_only=True):
    """How a race ended."""

    winner: str | None  # all others are beaten; with a preference, it is the cheapest that is good enough
    contenders: list[str]  # those that are not beaten, best first
    calls: int  # made now, as opposed to found in the store
    choice: str | None  # the one to use: the winner, or one that is shown to be within the margin of the best
    ending: Ending
    margin: float
    prefer: Preference | None
    dropped: dict[str, str]  # why each of the others is out
    attempts: int  # that the verdict rests on
    full_run_attempts: int
    summaries: list[Summary]
    failures: dict[str, str]

    @property
    def ok(self) -> bool:
        """False if errors are left, which the same call would try again."""
        return RunResult(self.summaries, self.failures, self.calls).ok


def pick(
    candidates: Candidates,
    tasks: Names = (),
    *,
    margin: float = DEFAULT_MARGIN,
    prefer: Preference | None = None,
    max_memory_bytes: int | None = None,
    min_speed_tps: float | None = None,
    max_calls: int | None = None,
    **options: Unpack[Options],
) -> PickResult:
    """Race candidates, and stop as soon as the best is known.

    `margin` is in points out of 100. The risk of a choice that trails the best by more is at most 5%.
    """
    job, share = make_job(candidates, tasks, **options), as_share(margin)
    if len(job.sources) < 2:
        raise UsageError("A race needs two or more candidates. To score one, use `tryouts run`.")
    if job.judge or not any(case.check for task in job.tasks for case in task.cases):
        raise UsageError(
            "A race needs cases that a check can grade. For open-ended ones, use `run --judge` and `compare`."
        )
    with job.grounds:
        return run_sync(_pick(job, share, Requirements(prefer, max_memory_bytes, min_speed_tps), max_calls))


async def _pick(job: Job, margin: float, limits: Requirements, max_calls: int | None) -> PickResult:
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, entrants = select_all(db, job), entrants_of(db, job)
        costs = await measure_costs(db, job, entrants, limits)
        course = RaceSchedule(db, job, selections)
        ruled_out = {entrant: why for entrant, cost in costs.items() if (why := limits.rules_out(cost))}
        field = [each for each in entrants if each not in ruled_out]
        if max_calls is None:
            await survey(job, field, selections)
        field = list({each.id or -index: each for index, each in enumerate(field, 1) if not each.failures}.values())
        prices = [limits.price(costs[each]) for each in field] if limits.prefer else None
        race = Race(len(field), margin, prices) if field else None
        ending = await course.run(race, field, entrants, max_calls) if race else "none_qualifies"
        if len(field) == 1 and any(each.failures for each in entrants):
            ending = "error"  # to be left alone by a failure is no evidence
        result = conclude(db, job, entrants, selections, finished=ending not in ("time_budget", "call_budget"))
        if not result.ok and ending in ("out_of_cases", "none_qualifies"):
            ending = "error"  # more cases or other limits would not help
    dropped = {each.name: why for each, why in ruled_out.items()} | dict.fromkeys(result.failures, "it failed")
    contenders, choice = [], None
    if race:
        contenders = [field[index].name for index in race.ranked() if not field[index].failures]
        choice = None if race.choice is None or (race.size, ending) == (1, "error") else field[race.choice].name
        choice = None if choice in result.failures else choice
        for index in np.flatnonzero(~race.unbeaten):
            dropped[field[index].name] = f"beaten after {race.samples[index]:,} cases"
    if choice and limits.prefer:
        contenders = [choice, *(name for name in contenders if name != choice)]
        dropped.pop(choice, None)
    return PickResult(
        winner=choice if ending == "winner" else None,
        contenders=contenders,
        calls=result.calls,
        choice=choice,
        ending=ending,
        margin=margin,
        prefer=limits.prefer,
        dropped=dropped,
        attempts=sum(course.attempts(course.order[:seen]) for seen in race.samples) if race else 0,
        full_run_attempts=len(entrants) * sum(each.planned for each in selections),
        summaries=result.summaries,
        failures=result.failures,
    )
