"""Take the candidates of a race through its cases, round by round."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from typing import Literal

import numpy as np
from msgspec.structs import replace

from ..records.candidate import UNKNOWN
from ..stats.betting import Floats
from ..stats.paired import sample_means
from ..stats.race import GROWTH, GROWTH_WITH_RELOADS, Race, round_ends
from ..store.database import Database
from ..store.scores import SampleCases, read_sample_bounds
from .candidate_run import CandidateRun
from .grading import grade_stale
from .job import Job
from .plan import Round, Sample, Selection, narrow
from .rounds import estimate_seconds, interleave, report_outlook, samples_by_task
from .scheduler import Scheduler, take_turns

Ending = Literal["winner", "safe_choice", "time_budget", "call_budget", "out_of_cases", "error", "none_qualifies"]

_LATER_FACTOR = 4  # while a slow reply holds up a round, a candidate may run on to this many times its samples
_MAX_WEIGHT_RATIO = 4  # in a suite, no task's cases weigh more than this many times another's


class RaceSchedule:
    """The samples of a race, in the order that every candidate meets them."""

    def __init__(self, db: Database, job: Job, selections: Sequence[Selection]) -> None:
        self.db, self.job, self.selections = db, job, selections
        graded = [replace(part, cases=[c for c in part.cases if c.case.check]) for part in selections]
        by_task = samples_by_task(graded, job.seed)
        self._scales = [1.0] * len(selections)
        self._is_suite = len(job.suites) == 1 and all(task.source in job.suites[0].tasks for task in job.tasks)
        if self._is_suite:
            by_task = self._weigh_by_suite(by_task, [job.suites[0].tasks[task.source] for task in job.tasks])
        self.order = interleave(selections, by_task, job.seed)
        self._heaviest = max(map(self._weight, self.order), default=1)

    def _weigh_by_suite(self, by_task: list[list[Sample]], shares: list[float]) -> list[list[Sample]]:
        """Give each task its weight, and drop the samples of a large task that would weigh too little."""
        scarcest = min(len(samples) / share for samples, share in zip(by_task, shares, strict=True) if samples)
        kept = []
        for index, (samples, share) in enumerate(zip(by_task, shares, strict=True)):
            kept.append(samples[: round(_MAX_WEIGHT_RATIO * scarcest * share)])
            self._scales[index] = share / (sum(map(self._weight, kept[-1])) or 1)
        return kept

    def _weight(self, sample: Sample) -> float:
        """Weigh a sample as `pool` does: by every task of a suite that holds it, or else by each question once."""
        if self._is_suite:
            return sum(self._weights_by_task(sample))
        originals, cases = self.selections[0].samples.originals, chain.from_iterable(sample.values())
        return sum({originals.get(stored.id, stored.id): stored.case.weight for stored in cases}.values())

    def _weights_by_task(self, sample: Sample) -> list[float]:
        weigh = self.selections[0].samples.weigh
        return [
            self._scales[index] * sum(weigh(stored.id, stored.case.weight) for stored in cases)
            for index, cases in sample.items()
        ]

    def count_attempts(self, samples: Sequence[Sample]) -> int:
        return sum(len(sample[index]) * self.selections[index].repeats for sample in samples for index in sample)

    async def run(
        self, race: Race, racers: list[CandidateRun], everyone: Sequence[CandidateRun], max_calls: int | None
    ) -> Ending:
        """Run rounds until the race is settled or cannot go on, and return how it ended."""
        job, seen = self.job, 0
        if not all(run.is_checked for run in racers):  # their stored scores may be another model's
            return "time_budget" if job.seconds_left() <= 0 else "call_budget"
        if len(racers) > 1:
            seconds = sum(estimate_seconds(racers, self.selections, self.order))
            report_outlook(job, len(self.order), seconds, at_most=True)
        self._grade_stale()
        reloads = any(not run.source.origin() for run in racers)
        slots = (((run.candidate.served or UNKNOWN).slots or 1) * len(job.hosts.names(run.source)) for run in racers)
        at_once = job.concurrency or max(slots)
        for end in round_ends(len(self.order), GROWTH_WITH_RELOADS if reloads else GROWTH, at_once):
            if race.settled:
                break
            running, samples = [racers[index] for index in race.running], self.order[seen:end]
            if max_calls is not None:
                samples = self._samples_within_calls(samples, running, max_calls - sum(run.calls for run in everyone))
            # The race may end before later samples are needed, so few are offered, and none when calls are counted.
            later = self.order[end : _LATER_FACTOR * end] if max_calls is None else []
            await take_turns(job, running, partial(Scheduler.run, round=Round(narrow(self.selections, samples), later)))
            if job.seconds_left() <= 0:
                return "time_budget"
            if any(run.failures for run in running):
                return "error"
            race.feed(*self._scores_and_weights(running, samples))
            for index, run in enumerate(racers):
                if run in running and index not in race.running and not race.settled:
                    job.progress.note(f"{run.name} stops after {race.samples[index]} cases.")
            if (seen := seen + len(samples)) < end and not race.settled:
                return "call_budget"
        if not race.settled:
            return "out_of_cases"
        return "winner" if race.costs is not None or len(race.ranked()) == 1 else "safe_choice"

    def _samples_within_calls(self, samples: list[Sample], running: Sequence[CandidateRun], calls: int) -> list[Sample]:
        for count, sample in enumerate(samples):
            parts = narrow(self.selections, [sample])
            for run, part in product(running, (parts[index] for index in sample)):
                missing = run.missing_work(part) if run.id else part.work()
                calls -= sum(1 + len(work.case.follow_ups) for work in missing)
            if calls < 0:
                return samples[:count]
        return samples

    def _scores_and_weights(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> tuple[Floats, Floats]:
        """Return the candidates' score bounds and the samples' weights. A sample that none has scored weighs 0."""
        scores = self._read_score_bounds(running, samples)
        if (scores[0] != scores[1]).any():  # a grader failed, or an attempt was taken over from another task
            self._grade_stale()
            scores = self._read_score_bounds(running, samples)
        nobody_scored = (scores[0] == 0).all(axis=0) & (scores[1] == 1).all(axis=0)
        return scores, np.array([self._weight(sample) / self._heaviest for sample in samples]) * ~nobody_scored

    def _grade_stale(self) -> None:
        for selection in self.selections:
            grade_stale(self.db, selection.task_id, selection.task, due=self.job.due)

    def _read_score_bounds(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> Floats:
        """Return each candidate's lowest and highest possible score on each sample, as 2 × candidates × samples."""
        wanted, weights, places = [], [], []
        for place, sample in enumerate(samples):
            for index, cases in sample.items():
                selection = self.selections[index]
                wanted.append(SampleCases(selection.task_id, [case.id for case in cases], selection.repeats))
                places.append(place)
            weights += self._weights_by_task(sample)
        bounds = read_sample_bounds(self.db, [run.id or 0 for run in running], wanted, self.selections[0].samples)
        return sample_means(bounds, np.array(weights), np.array(places))[0]
