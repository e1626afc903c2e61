"""Race candidates against a bar, and not each other: the smallest that is good enough wins."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ...analysis.gating import Bar, Gating, find_yardstick
from ...errors import TryoutsError
from ...stats.paired import Ints
from ...store.candidates import stored_candidates
from ...store.database import Database
from ...store.logged import LoggedCase, logged_cases
from ...store.tasks import stored_tasks
from ...util.units import DEFAULT_MARGIN, counted
from ..candidate_run import CandidateRun
from ..plan import Selection, narrow
from .schedule import Ending, Outcome, RaceSchedule

_MAX_SAMPLES_FOR_USES = 1000  # a race that is settled goes on to this many, while a use of its choice is undecided
_LEAST_GROWTH = 1.1  # of the samples in a round, since each round reads and tests all the scores


def bar_over(guessing: float) -> float:
    """Return the score that counts as better than guessing. A smaller lead would take for ever to disprove."""
    return min(0.999, math.ceil(100 * guessing + DEFAULT_MARGIN - 1e-9) / 100)


async def yardstick_of(
    db: Database, runs: Sequence[CandidateRun], selections: Sequence[Selection]
) -> CandidateRun | None:
    """Return the candidate that wrote the log, before any has been sent a case."""
    if not (logged := logged_cases(db, (part.task_id for part in selections))):
        return None
    candidates = []
    for run in runs:
        try:
            served = run.candidate.served or await run.source.preview()
        except TryoutsError:  # it fails again in its turn, and is reported then
            served = None
        candidates.append(replace(run.candidate, served=served))
    index = find_yardstick(candidates, logged.values())
    return None if index is None else runs[index]


async def race_to_bar(
    schedule: RaceSchedule,
    racers: list[CandidateRun],
    everyone: Sequence[CandidateRun],
    max_calls: int | None,
    bar: Bar,
    *,
    as_log: bool = True,
) -> Outcome:
    """Run each candidate until it is above or below the bar, or a smaller one is above it.

    One that the rest of the cases are very unlikely to show above the bar stops early, and stays undecided.
    Without `as_log`, a log is a task like any other: the yardstick did not write it, and its uses are not told apart.
    """
    if stop := schedule.unchecked(racers):
        return Outcome(stop, contenders=range(len(racers)))
    order, pace = schedule.order, schedule.start(racers)
    pace = pace._replace(growth=max(pace.growth, _LEAST_GROWTH))
    seen, running = np.zeros(len(racers), dtype=int), list(range(len(racers)))
    logged = logged_cases(schedule.db, (part.task_id for part in schedule.selections)) if as_log else {}
    given_up: set[int] = set()
    while True:
        start = int(seen[running].min())
        wanted = order[start : pace.round_end(start, len(order))]
        samples, stop = await schedule.run_round(
            racers, everyone, max_calls, [racers[row] for row in running], wanted, []
        )
        seen[running] = seen[running].clip(min=start + len(samples))
        if len({run.id for run in racers} - {None}) < len(racers):  # one was never loaded, or is another's copy
            return Outcome(stop or "error", contenders=range(len(racers)))
        gating = _read_gating(schedule, racers, logged, bar)
        if stop:
            break
        needed = [row for row in _needed(gating, seen) if seen[row] < len(order) and row not in given_up]
        given_up |= {row for row in needed if _gives_up(schedule, gating, racers, row, int(seen[row]))}
        if not (running := [row for row in needed if row not in given_up]):
            break
        running += [] if bar.yardstick is None else [bar.yardstick]
    tasks = stored_tasks(schedule.db)
    unjudged = (part for part in schedule.selections if not schedule.job.judges(part.task))
    left_out = sum(not stored.case.has_rules for part in unjudged for stored in part.cases)
    gate = gating.gate(", ".join(tasks[part.task_id].label for part in schedule.selections), left_out)
    contenders = [row for row in gating.order if gating.sides[row] != "below"]
    dropped = {row: "it is shown to fall short" for row in gating.order if row not in contenders}
    ending: Ending = "out_of_cases" if contenders else "none_qualifies"
    if gating.choice is not None and contenders[0] == gating.choice and stop != "error":
        ending = "winner"
    elif stop:
        ending = stop
    return Outcome(
        ending, gating.choice, contenders, dropped, np.maximum(seen, schedule.count_stored(racers)), gate=gate
    )


def _needed(gating: Gating, seen: Ints) -> list[int]:
    """Return the candidates whose further scores could change the answer."""
    order, choice = gating.order, gating.choice
    smaller = order if choice is None else order[: order.index(choice)]
    needed = [row for row in smaller if gating.sides[row] == "undecided"]
    if choice is not None and seen[choice] < _MAX_SAMPLES_FOR_USES and gating.has_open_use(choice):
        needed.append(choice)
    return needed


def _gives_up(schedule: RaceSchedule, gating: Gating, racers: Sequence[CandidateRun], row: int, seen: int) -> bool:
    """Return whether to stop an undecided racer after the first `seen` samples, and if so, tell the user.

    Only those samples count. Other stored scores may be no fair draw, or be of attempts that the race would make again.
    """
    drawn = {stored.id for part in narrow(schedule.selections, schedule.order[:seen]) for stored in part.cases}
    if gating.sides[row] != "undecided" or not gating.is_futile(row, drawn):
        return False
    [stored] = schedule.count_stored([racers[row]])
    if (left := len(schedule.order) - max(seen, int(stored))) > 0:
        schedule.job.progress.note(
            f"{racers[row].name} stops undecided: the {counted(left, 'case')} left would be very unlikely to show that "
            "it is good enough. `tryouts run` runs them all."
        )
    return True


def _read_gating(
    schedule: RaceSchedule, racers: Sequence[CandidateRun], logged: Mapping[int, LoggedCase], bar: Bar
) -> Gating:
    schedule.grade_stale()
    stored, (scores, shares) = stored_candidates(schedule.db), schedule.read(racers)
    judged = {part.task_id for part in schedule.selections if schedule.job.judges(part.task)}
    for task, part in scores.items():
        # A stored reply that is not judged yet may have any score. Left out, it would leave the verdict to the checks.
        is_waiting = (task in judged) & (part.attempts > 0) & ~part.graded
        scores[task] = part._replace(failed=np.where(is_waiting, 1.0, part.failed))
    return Gating(schedule.db, [stored[run.id or 0] for run in racers], scores, shares, logged, bar)
