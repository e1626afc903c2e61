"""Split a long job into rounds that every candidate finishes, so that stopping at any time leaves paired results."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from ..records import digest
from ..stats.descriptive import smallest_difference
from ..store.results import seconds_per_attempt
from ..store.tasks import StoredCase
from ..util.units import duration
from .candidate_run import CandidateRun
from .job import Job
from .plan import Round, Sample, Selection, narrow

_TRIAL_SAMPLES, _TRIAL_S = 8, 30
_SHORTEST_ROUND_S = 300  # long compared with loading a model
_GUESSED_ATTEMPT_S = 60


def samples_by_task(selections: Sequence[Selection], seed: int) -> list[list[Sample]]:
    """Group each task's cases into samples, in seeded random order. `interleave` joins those that tasks share."""

    def place(cases: list[StoredCase]) -> str:
        return digest(seed, min(stored.case.group or stored.case.id for stored in cases))

    by_task = []
    for index, selection in enumerate(selections):
        groups: dict[int, list[StoredCase]] = defaultdict(list)
        for stored in selection.cases:
            groups[selection.samples.of(stored.id)].append(stored)
        by_task.append([{index: cases} for cases in sorted(groups.values(), key=place)])
    return by_task


def interleave(selections: Sequence[Selection], by_task: Sequence[Sequence[Sample]], seed: int) -> list[Sample]:
    """Merge the tasks' samples, so that every stretch of the result is a fair draw from all the tasks.

    A sample that several tasks hold comes once, at its turn in the first of them, with the cases of all.
    """
    joined: dict[int, Sample] = {}
    turns: list[Iterator[Sample]] = []
    for index, samples in enumerate(by_task):
        own = []
        for sample in samples:
            if (first := joined.setdefault(selections[index].samples.of(sample[index][0].id), sample)) is sample:
                own.append(sample)
            else:
                first.update(sample)
        turns += [iter(own)] * len(own)
    random.Random(seed).shuffle(turns)
    return [next(queue) for queue in turns]


def trial_round(job: Job, selections: Sequence[Selection], later_each: int | None = None) -> Round:
    """Return a short first round, which shows a mistake in the first minutes and tells how fast each candidate is.

    `later_each` limits how many more samples of each task may be run while a slow reply holds the round up.
    """
    by_task = zip(selections, samples_by_task(selections, job.seed), strict=True)
    quick = [samples for selection, samples in by_task if not selection.deadline_s]
    first = [sample for samples in quick for sample in samples[:_TRIAL_SAMPLES]]
    later = [sample for samples in quick for sample in samples[_TRIAL_SAMPLES:][:later_each]]
    return Round(narrow(selections, first), later, _TRIAL_S)


def report_outlook(job: Job, samples: int, seconds: float | None, *, at_most: bool = False) -> None:
    """Tell the user how long the work should take, and how small a difference it can show."""
    length = f"{'At most' if at_most else 'About'} {duration(seconds)} of work is left. " if seconds else ""
    smallest = smallest_difference(samples)
    outlook = f"With {samples:,} cases, a difference of about {100 * smallest:.1f} points or more can be shown."
    job.progress.note(length + (outlook if smallest < 1 else "That is too few cases to show any difference."))


class Rounds:
    """Yields a run's rounds. Each is sized by the time that those before it took, so run each before the next."""

    def __init__(self, job: Job, runs: Sequence[CandidateRun], selections: Sequence[Selection]) -> None:
        self._job, self._runs, self._selections = job, runs, selections
        self.finished = selections  # afterwards, the part that all have done: the whole, unless the budget ran out

    def __iter__(self) -> Iterator[Round]:
        job, runs, selections = self._job, self._runs, self._selections
        order, began = interleave(selections, samples_by_task(selections, job.seed), job.seed), time.monotonic()
        if job.budget_s is None and len(runs) == len(selections) == 1:
            report_outlook(job, len(order), None)  # its progress bar tells the time left
            yield Round(selections)
            return
        yield trial_round(job, selections)
        seconds, done = estimate_seconds(runs, selections, order), 0
        affordable = sum(total <= job.seconds_left() for total in accumulate(seconds))
        report_outlook(job, max(1, affordable), min(sum(seconds), job.seconds_left()))
        while done < len(order) and seconds[done] <= job.seconds_left():
            # Each round takes twice as long as all before it, so that models are seldom loaded again.
            round_s = max(_SHORTEST_ROUND_S, 2 * (time.monotonic() - began))
            if len(runs) == 1 or sum(seconds[done:]) < 2 * round_s:
                round_s = math.inf
            round_s = min(round_s, job.seconds_left() * 0.7)
            end = done + max(1, sum(total <= round_s for total in accumulate(seconds[done:])))
            yield Round(narrow(selections, order[done:end]), order[end:])
            if job.seconds_left() <= 0:
                break
            done = end
            seconds[done:] = estimate_seconds(runs, selections, order[done:])
        left = estimate_seconds(runs, selections, order[done:]) if done < len(order) else []
        done += sum(1 for _ in takewhile(lambda seconds: not seconds, left))  # all may be past the last whole round
        if done < len(order):
            job.progress.note("The budget is spent. The same command goes on from here.")
        self.finished = narrow(selections, order[:done])


def estimate_seconds(
    runs: Sequence[CandidateRun], selections: Sequence[Selection], samples: Sequence[Sample]
) -> list[float]:
    """Return how long the missing work of each sample should take, for all candidates together."""
    by_case: dict[tuple[int, str], float] = defaultdict(float)
    for run in runs:
        if run.id is not None and not run.is_out:
            paces = [seconds_per_attempt(run.db, run.id, selection.task_id) for selection in selections]
            hosts = len(run.hosts.names(run.source)) or 1
            slowest_s = max(filter(None, paces), default=_GUESSED_ATTEMPT_S)
            for index, selection in enumerate(narrow(selections, samples)):
                attempt_s = (paces[index] or selection.deadline_s / 2 or slowest_s) / hosts
                for work in run.missing_work(selection):
                    by_case[index, work.case.id] += attempt_s
    return [
        sum(by_case.get((index, stored.case.id), 0) for index in sample for stored in sample[index])
        for sample in samples
    ]
