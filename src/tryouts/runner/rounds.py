"""Work through cases in rounds that every candidate finishes, so that stopping at any time leaves paired results."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from ..progress import Progress
from ..records import digest
from ..records.candidate import UNKNOWN
from ..stats.descriptive import smallest_difference
from ..store.results import seconds_per_attempt
from ..store.tasks import StoredCase
from ..util.units import duration
from .candidate_run import CandidateRun, take_turns
from .job import Job
from .plan import Selection

_SHORT_JOB = 100  # attempts of one candidate
_SURVEY_SAMPLES, _SURVEY_S = 8, 30
_SHORTEST_ROUND_S = 300  # long beside loading a model
_GUESSED_ATTEMPT_S = 60


class Sample(NamedTuple):
    """A case, or all the cases of a group: what is independent of the rest."""

    selection: int
    cases: list[StoredCase]


def samples_of(selections: Sequence[Selection], seed: int) -> list[list[Sample]]:
    """Of each task, in seeded random order."""
    found = []
    for index, selection in enumerate(selections):
        groups: dict[str, list[StoredCase]] = defaultdict(list)
        for each in selection.cases:
            groups[each.case.group or each.case.id].append(each)
        found.append([Sample(index, groups[name]) for name in sorted(groups, key=lambda name: digest(seed, name))])
    return found


def interleaved(by_task: Sequence[Sequence[Sample]], seed: int) -> list[Sample]:
    """Every stretch of the result is a fair draw from all the tasks."""
    turns = [queue for samples in by_task for queue in [iter(samples)] * len(samples)]
    random.Random(seed).shuffle(turns)
    return [next(queue) for queue in turns]


def portion(selections: Sequence[Selection], samples: Sequence[Sample]) -> list[Selection]:
    cases: list[list[StoredCase]] = [[] for _ in selections]
    for sample in samples:
        cases[sample.selection] += sample.cases
    return [replace(selection, cases=own) for selection, own in zip(selections, cases, strict=True)]


async def play_round(
    job: Job, entrants: Sequence[CandidateRun], selections: Sequence[Selection], each_for_s: float | None = None
) -> bool:
    """Give each candidate its turn. One that fails is out, and the others go on. Returns False if time ran out."""

    async def turn(entrant: CandidateRun, progress: Progress) -> None:
        if (left_s := job.seconds_left()) > 0:
            await entrant.run(selections, progress, min(left_s, each_for_s or left_s))

    await take_turns(job, entrants, turn)
    return job.seconds_left() > 0


async def survey(job: Job, entrants: Sequence[CandidateRun], selections: Sequence[Selection]) -> None:
    """Load each candidate and try it briefly, so that a mistake shows in the first minutes and the pace is known."""
    untimed = (each for each in samples_of(selections, job.seed) if not _deadline_s(job, selections[each[0].selection]))
    first = [sample for samples in untimed for sample in samples[:_SURVEY_SAMPLES]]
    await play_round(job, entrants, portion(selections, first), _SURVEY_S)


def tell_outlook(job: Job, samples: int, seconds: float | None, *, at_most: bool = False) -> None:
    length = f"{'At most' if at_most else 'About'} {duration(seconds)} of work is left. " if seconds else ""
    smallest = smallest_difference(samples)
    outlook = f"With {samples:,} cases, a difference of about {100 * smallest:.1f} points or more can be shown."
    job.progress.note(length + (outlook if smallest < 1 else "That is too few cases to show any difference."))


async def run_in_rounds(
    job: Job, entrants: Sequence[CandidateRun], selections: Sequence[Selection]
) -> Sequence[Selection]:
    """Returns the part of the work that all have done: the whole, unless the budget ran out."""
    is_timed = any(_deadline_s(job, each) for each in selections)
    is_short = sum(each.planned for each in selections) <= _SHORT_JOB and not is_timed
    if job.budget_s is None and (is_short or len(entrants) == len(selections) == 1):
        if not is_short:  # its progress bar tells the time left
            tell_outlook(job, len({each.case.group or each.id for each in selections[0].cases}), None)
        await play_round(job, entrants, selections)
        return selections
    order, began = interleaved(samples_of(selections, job.seed), job.seed), time.monotonic()
    await survey(job, entrants, selections)
    seconds, done = seconds_of(job, entrants, selections, order), 0
    affordable = sum(total <= job.seconds_left() for total in accumulate(seconds))
    tell_outlook(job, max(1, affordable), min(sum(seconds), job.seconds_left()))
    while done < len(order) and seconds[done] <= job.seconds_left():
        # Each round takes twice as long as all before it, so models are seldom reloaded. One alone needs no rounds.
        round_s = max(_SHORTEST_ROUND_S, 2 * (time.monotonic() - began))
        if len(entrants) == 1 or sum(seconds[done:]) < 2 * round_s:
            round_s = float("inf")
        size = max(1, sum(total <= min(round_s, job.seconds_left() * 0.7) for total in accumulate(seconds[done:])))
        if not await play_round(job, entrants, portion(selections, order[done : done + size])):
            break
        done += size
        seconds[done:] = seconds_of(job, entrants, selections, order[done:])
    left = seconds_of(job, entrants, selections, order[done:]) if done < len(order) else []
    done += sum(1 for _ in takewhile(lambda each: not each, left))  # all may have got further than the last round
    if done < len(order):
        job.progress.note("The budget is spent. The same command goes on from here.")
    return portion(selections, order[:done])


def seconds_of(
    job: Job, entrants: Sequence[CandidateRun], selections: Sequence[Selection], samples: Sequence[Sample]
) -> list[float]:
    """How long the missing work of each sample should take, for all candidates together."""
    by_case: dict[int, float] = defaultdict(float)
    for entrant in entrants:
        if entrant.id is not None and not entrant.is_out:
            paces = [seconds_per_attempt(entrant.db, entrant.id, each.task_id) for each in selections]
            places = len(job.grounds.places(entrant.source)) or 1
            usual_s = max(filter(None, paces), default=_GUESSED_ATTEMPT_S)
            for selection, pace_s in zip(portion(selections, samples), paces, strict=True):
                each_s = (pace_s or _deadline_s(job, selection) / 2 or usual_s) / places
                for work in entrant.missing(selection):
                    by_case[work.case.id] += each_s
    return [sum(by_case.get(case.id, 0) for case in sample.cases) for sample in samples]


def _deadline_s(job: Job, selection: Selection) -> float:
    """The longest that one of its attempts may take, or 0. A task's cases are alike in this, so the first tells."""
    cases, task = selection.task.cases[:1], selection.task
    settings = (task.settings_for(case, each.candidate.settings, UNKNOWN) for each in job.sources for case in cases)
    return max((each.deadline_s or 0 for each in settings), default=0)
