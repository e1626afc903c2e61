"""Race candidates on the same cases, and stop as soon as the answer is known."""

from collections.abc import Sequence
from typing import Unpack

import msgspec
from msgspec.structs import replace

from ...analysis.chances import chance_suggestion
from ...analysis.gate import Gate
from ...analysis.gating import Bar
from ...analysis.quants import QuantSearch
from ...analysis.summary import Summary
from ...errors import UsageError
from ...models.candidates import Candidates
from ...models.files.spares import keep_files
from ...models.llama.command import left_to_requests
from ...records import Settings
from ...stats.race import Race
from ...store.database import open_store
from ...tasks.tables.frames import Tasks
from ...util.display import result_as_html
from ...util.event_loop import run_sync
from ...util.text import Names
from ...util.units import DEFAULT_MARGIN, as_bar, as_share
from ..candidate_run import CandidateRun, candidate_runs, check_all_stored
from ..job import Job, Options, check_running_servers, open_job
from ..judge import Judge
from ..plan import select_cases
from ..rounds import trial_round
from ..run import RunResult, conclude
from ..saving import save_candidate
from ..scheduler import take_round
from .bar import race_to_bar, yardstick_of
from .requirements import Preference, Requirements, Terms, measure_costs
from .schedule import Ending, Outcome, RaceSchedule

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
    shots: int | None = None  # and how many examples it is shown
    command: list[str] | None = None  # the llama-server line of the choice, if it is a GGUF model
    left_to_requests: list[str] = []  # its settings for which that line has no flag
    saved_as: str | None = None  # the name by which `run`, `serve` and `setup` take it, if tryouts loads it
    ending: Ending
    margin: float
    prefer: Preference | None
    shortfall: float | None  # with no choice: the most that the first contender can be behind the best
    fail_under: float | None = None  # as a share
    gate: Gate | None = None  # with that, or where a log's own model races: who is good enough, and for which uses
    quants: QuantSearch | None = None  # with `quants`: how each stands, and the files that can go
    advice: str = ""  # with no choice: another way to one
    dropped: dict[str, str]  # why each of the others is out
    attempts: int  # how many the verdict is based on
    full_run_attempts: int
    summaries: list[Summary]
    failures: dict[str, str]

    _repr_html_ = result_as_html

    @property
    def ok(self) -> bool:
        """False if errors are left, which the same call would try again, or if none passed `fail_under`."""
        return RunResult(self.summaries, self.failures, self.calls).ok and not (self.fail_under and not self.choice)


def pick(
    candidates: Candidates,
    tasks: Tasks = (),
    *,
    quants: Names | None = None,
    margin: float = DEFAULT_MARGIN,
    fail_under: float | None = None,
    prefer: Preference | None = None,
    max_memory_bytes: int | None = None,
    min_speed_tps: float | None = None,
    max_calls: int | None = None,
    **options: Unpack[Options],
) -> PickResult:
    """Race candidates, and stop as soon as the best is known.

    `margin` is in points out of 100. The risk of a choice that trails the best by more is at most 5%. The choice is
    the smallest that is good enough, and not the best, with `fail_under` in percent, or if a candidate wrote the log.
    With `quants`, which is "all" or their names, it is the smallest quant of one model that is no worse.
    """
    score = None if fail_under is None else as_bar(fail_under)
    with open_job(candidates, tasks, options) as job:
        terms = Terms(as_share(margin), score, Requirements(prefer, max_memory_bytes, min_speed_tps), max_calls)
        if quants is None and len(job.sources) < 2 and score is None:
            raise UsageError(
                "A race needs two or more candidates, or --fail-under, or --quants. To score one, use `tryouts run`."
            )
        if not any(job.judges(task) or any(case.check for case in task.cases) for task in job.tasks):
            raise UsageError(
                "A race needs cases that a check can grade. For open-ended ones of your own, give --judge."
            )
        return run_sync(_run_race(job, terms) if quants is None else _search_quants(job, terms, quants))


async def _run_race(job: Job, terms: Terms) -> PickResult:
    margin, score, requirements, max_calls = terms
    by_speed = requirements.prefer == "speed"
    await check_running_servers(job)
    with open_store(job.store, create=True) as db:
        selections, runs = select_cases(db, job), candidate_runs(db, job)
        await check_all_stored(job, runs, max_calls)
        yardstick = await yardstick_of(db, runs, selections) if score is None else None
        costs = await measure_costs(db, job, [run for run in runs if run is not yardstick], requirements)
        schedule = RaceSchedule(db, job, selections, Judge(db, job, job.judge) if job.judge else None)
        ruled_out = {run: why for run, cost in costs.items() if (why := requirements.unmet_by(cost))}
        racers = [run for run in runs if run not in ruled_out]
        if max_calls is None:
            trial = trial_round(job, selections, _MAX_SAMPLES_AFTER_TRIAL)
            await take_round(job, racers, trial)
        # Candidates that turn out to have the same fingerprint race as one.
        racers = list({run.id or -index: run for index, run in enumerate(racers, 1) if not run.failures}.values())
        schedule.report_outlook(racers)
        if not racers or (yardstick and (yardstick not in racers or len(racers) < 2)):
            outcome = Outcome("none_qualifies")
        elif yardstick or score is not None:
            bar = Bar(score, racers.index(yardstick) if yardstick else None, margin, by_speed)
            outcome = await race_to_bar(schedule, racers, runs, max_calls, bar)
        else:
            prices = [costs[run].price(by_speed=by_speed) for run in racers] if requirements.prefer else None
            race = Race(len(racers), margin, prices, schedule.alpha)
            outcome = await _race_for_the_best(schedule, racers, runs, max_calls, race)
        result = _result(schedule, terms, runs, racers, outcome)
    return replace(result, dropped={run.name: why for run, why in ruled_out.items()} | result.dropped)


async def _search_quants(job: Job, terms: Terms, quants: Names) -> PickResult:
    from .quants import LadderRace

    with open_store(job.store, create=True) as db:
        schedule = RaceSchedule(db, job, select_cases(db, job), Judge(db, job, job.judge) if job.judge else None)
        race = LadderRace(schedule, quants, terms)
        outcome, search = await race.run()
        result = _result(schedule, terms, race.runs, race.runs, outcome)
    full_run = len(search.quants) * sum(selection.planned for selection in schedule.selections)
    return replace(result, quants=search, full_run_attempts=full_run)


def _result(
    schedule: RaceSchedule,
    terms: Terms,
    runs: Sequence[CandidateRun],
    racers: Sequence[CandidateRun],
    outcome: Outcome,
) -> PickResult:
    """Grade what is left, save the choice, and say how the race ended."""
    db, job, selections, ending = schedule.db, schedule.job, schedule.selections, outcome.ending
    result = conclude(db, job, runs, selections, schedule.judge, finished=ending not in ("time_budget", "call_budget"))
    if not result.ok and ending in ("out_of_cases", "none_qualifies", "guessing"):
        ending = "error"  # more cases or other limits would not help
    advice = ""
    if outcome.choice is None and outcome.shortfall:
        advice = chance_suggestion(db, (part.task_id for part in selections), (run.candidate for run in racers))
    dropped = dict.fromkeys(result.failures, "it failed")
    dropped |= {racers[index].name: why for index, why in outcome.dropped.items()}
    contenders = [racers[index].name for index in outcome.contenders if not racers[index].failures]
    choice = None if outcome.choice is None or racers[outcome.choice].failures else racers[outcome.choice].name
    if choice and (terms.requirements.prefer or outcome.gate):
        contenders = [choice, *(name for name in contenders if name != choice)]
        dropped.pop(choice, None)
    chosen = next((run for run in runs if run.name == choice), None)
    settings = chosen.candidate.settings if chosen else Settings()
    # Only a model that tryouts loads on this machine is saved. The user already has a way to name any other.
    is_ours = chosen and not (chosen.source.origin() or chosen.source.is_function or job.hosts.side_by_side)
    command = chosen.candidate.command if chosen else None
    keep_files(command or ())
    return PickResult(
        winner=choice if ending == "winner" else None,
        contenders=contenders,
        calls=result.calls,
        reused=result.reused,
        new=result.new,
        choice=choice,
        prompt=settings.prompt,
        shots=settings.shots,
        command=list(command) if command else None,
        left_to_requests=left_to_requests(settings),
        saved_as=save_candidate(chosen.source.candidate, chosen.name) if chosen and is_ours else None,
        ending=ending,
        margin=terms.margin,
        prefer=terms.requirements.prefer,
        shortfall=outcome.shortfall,
        fail_under=terms.score,
        gate=outcome.gate,
        advice=advice,
        dropped=dropped,
        attempts=sum(schedule.count_attempts(schedule.order[:seen]) for seen in outcome.samples),
        full_run_attempts=len(runs) * sum(selection.planned for selection in selections),
        summaries=result.summaries,
        failures=result.failures,
    )


async def _race_for_the_best(
    schedule: RaceSchedule,
    racers: list[CandidateRun],
    everyone: Sequence[CandidateRun],
    max_calls: int | None,
    race: Race,
) -> Outcome:
    ending, finish = await schedule.run(race, racers, everyone, max_calls)
    shortfall = schedule.shortfall(racers, finish) if finish.choice is None and race.samples.any() else None
    beaten = (index for index in range(race.size) if index not in finish.contenders)
    dropped = {index: f"beaten after {race.samples[index]:,} cases" for index in beaten}
    outcome = Outcome(ending, finish.choice, finish.contenders, dropped, race.samples, shortfall)
    if race.size == 1 and any(run.failures for run in everyone):  # it has not won just because the others failed
        return outcome._replace(ending="error", choice=None)
    return outcome
