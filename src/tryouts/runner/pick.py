"""Race candidates on the same cases, and stop as soon as the answer is known."""

from functools import partial
from typing import Unpack

import msgspec

from ..analysis.summary import Summary
from ..errors import UsageError
from ..models.candidates import Candidates
from ..stats.race import Race
from ..store.database import open_store
from ..util.event_loop import run_sync
from ..util.text import Names
from ..util.units import DEFAULT_MARGIN, as_share
from .candidate_run import candidate_runs, check_all_stored
from .job import Job, Options, check_running_servers, open_job
from .judge import Judge
from .plan import select_cases
from .race_schedule import Ending, RaceSchedule
from .requirements import Preference, Requirements, measure_costs
from .rounds import trial_round
from .run import RunResult, conclude
from .scheduler import Scheduler, take_turns

_MAX_SAMPLES_AFTER_TRIAL = 24  # of each task, for idle slots while a slow reply holds up the trial round


class PickResult(msgspec.Struct, frozen=True, kw_only=True):
    """How a race ended."""

    winner: str | None  # it has beaten all others; with `prefer`, it is the cheapest that is good enough
    contenders: list[str]  # those that are not beaten, best first
    calls: int  # made by this race, with those of the judge and of spot checks
    reused: int = 0  # attempts in the summaries that were found in the store
    new: int = 0  # attempts that this race made and stored
    choice: str | None  # the one to use: the winner, or one that is shown to be within the margin of the best
    prompt: str | None = None  # the template of the choice
    ending: Ending
    margin: float
    prefer: Preference | None
    shortfall: float | None  # with no choice: the most that the first contender can be behind the best
    dropped: dict[str, str]  # why each of the others is out
    attempts: int  # how many the verdict is based on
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
    with open_job(candidates, tasks, options) as job:
        requirements = Requirements(prefer, max_memory_bytes, min_speed_tps)
        return run_sync(_run_race(job, as_share(margin), requirements, max_calls))


async def _run_race(job: Job, margin: float, requirements: Requirements, max_calls: int | None) -> PickResult:
    if len(job.sources) < 2:
        raise UsageError("A race needs two or more candidates. To score one, use `tryouts run`.")
    if not any(job.judges(task) or any(case.check for case in task.cases) for task in job.tasks):
        raise UsageError("A race needs cases that a check can grade. For open-ended ones of your own, give --judge.")
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, runs = select_cases(db, job), candidate_runs(db, job)
        await check_all_stored(job, runs, max_calls)
        costs = await measure_costs(db, job, runs, requirements)
        judge = Judge(db, job, job.judge) if job.judge else None
        schedule = RaceSchedule(db, job, selections, judge)
        ruled_out = {run: why for run, cost in costs.items() if (why := requirements.unmet_by(cost))}
        racers = [run for run in runs if run not in ruled_out]
        if max_calls is None:
            trial = trial_round(job, selections, _MAX_SAMPLES_AFTER_TRIAL)
            await take_turns(job, racers, partial(Scheduler.run, round=trial))
        # Candidates that turn out to have the same fingerprint race as one.
        racers = list({run.id or -index: run for index, run in enumerate(racers, 1) if not run.failures}.values())
        prices = [requirements.price(costs[run]) for run in racers] if requirements.prefer else None
        race = Race(len(racers), margin, prices, schedule.alpha) if racers else None
        ending: Ending = "none_qualifies"
        finish = shortfall = None
        if race:
            ending, finish = await schedule.run(race, racers, runs, max_calls)
            if finish.choice is None and race.samples.any():
                shortfall = schedule.shortfall(racers, finish)
        if len(racers) == 1 and any(run.failures for run in runs):
            ending = "error"  # it has not won just because the others failed
        result = conclude(db, job, runs, selections, judge, finished=ending not in ("time_budget", "call_budget"))
        if not result.ok and ending in ("out_of_cases", "none_qualifies"):
            ending = "error"  # more cases or other limits would not help
    dropped = {run.name: why for run, why in ruled_out.items()} | dict.fromkeys(result.failures, "it failed")
    contenders, choice = [], None
    if race and finish:
        contenders = [racers[index].name for index in finish.contenders if not racers[index].failures]
        is_unopposed = (race.size, ending) == (1, "error")
        choice = None if finish.choice is None or is_unopposed else racers[finish.choice].name
        choice = None if choice in result.failures else choice
        for index, run in enumerate(racers):
            if index not in finish.contenders:
                dropped[run.name] = f"beaten after {race.samples[index]:,} cases"
    if choice and requirements.prefer:
        contenders = [choice, *(name for name in contenders if name != choice)]
        dropped.pop(choice, None)
    return PickResult(
        winner=choice if ending == "winner" else None,
        contenders=contenders,
        calls=result.calls,
        reused=result.reused,
        new=result.new,
        choice=choice,
        prompt=next((run.candidate.settings.prompt for run in runs if run.name == choice), None),
        ending=ending,
        margin=margin,
        prefer=requirements.prefer,
        shortfall=shortfall,
        dropped=dropped,
        attempts=sum(schedule.count_attempts(schedule.order[:seen]) for seen in race.samples) if race else 0,
        full_run_attempts=len(runs) * sum(selection.planned for selection in selections),
        summaries=result.summaries,
        failures=result.failures,
    )
