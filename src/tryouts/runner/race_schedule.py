"""Take the candidates of a race through its cases, round by round."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from ..records.candidate import UNKNOWN
from ..stats.betting import Floats
from ..stats.race import GROWTH, GROWTH_WITH_RELOADS, Race, round_ends
from ..store.database import Database
from ..store.scores import SampleCases, read_sample_bounds
from .candidate_run import CandidateRun
from .grading import grade_stale
from .job import Job
from .plan import Selection
from .rounds import Sample, interleaved, play_round, portion, samples_of, seconds_of, tell_outlook

Ending = Literal["winner", "safe_choice", "time_budget", "call_budget", "out_of_cases", "error", "none_qualifies"]

_MOST_UNEQUAL = 4  # the weight of a case of a suite's smallest task, over that of its largest


class RaceSchedule:
    """The samples of a race, in the order that every candidate meets them."""

    def __init__(self, db: Database, job: Job, selections: Sequence[Selection]) -> None:
        self.db, self.job, self.selections = db, job, selections
        graded = [msgspec.structs.replace(each, cases=[c for c in each.cases if c.case.check]) for each in selections]
        by_task = samples_of(graded, job.seed)
        self._scales = [1.0] * len(selections)
        if len(job.suites) == 1 and all(task.source in job.suites[0].tasks for task in job.tasks):
            by_task = self._weigh(by_task, [job.suites[0].tasks[task.source] for task in job.tasks])
        self.order = interleaved(by_task, job.seed)
        self._heaviest = max(map(self._weight, self.order), default=1)

    def _weigh(self, by_task: list[list[Sample]], shares: list[float]) -> list[list[Sample]]:
        """More cases of a large task cannot make up for a small one, so it brings only as many as are of use."""
        scarcest = min(len(samples) / share for samples, share in zip(by_task, shares, strict=True) if samples)
        kept = [
            samples[: round(_MOST_UNEQUAL * scarcest * share)] for samples, share in zip(by_task, shares, strict=True)
        ]
        self._scales = [
            share / (sum(map(self._weight, samples)) or 1) for samples, share in zip(kept, shares, strict=True)
        ]
        return kept

    def _weight(self, sample: Sample) -> float:
        return self._scales[sample.selection] * sum(each.case.weight for each in sample.cases)

    def attempts(self, samples: Sequence[Sample]) -> int:
        return sum(len(sample.cases) * self.selections[sample.selection].repeats for sample in samples)

    async def run(
        self, race: Race, field: list[CandidateRun], everyone: Sequence[CandidateRun], max_calls: int | None
    ) -> Ending:
        job, seen = self.job, 0
        if len(field) > 1:
            tell_outlook(job, len(self.order), sum(seconds_of(job, field, self.selections, self.order)), at_most=True)
        self._grade_stale()
        reloads = any(not entrant.source.origin() for entrant in field)
        at_once = job.concurrency or max(_slots(job, entrant) for entrant in field)
        for end in round_ends(len(self.order), GROWTH_WITH_RELOADS if reloads else GROWTH, at_once):
            if race.settled:
                break
            running, samples = [field[index] for index in race.running], self.order[seen:end]
            if max_calls is not None:
                samples = self._affordable(samples, running, max_calls - sum(each.calls for each in everyone))
            if not await play_round(job, running, portion(self.selections, samples)):
                return "time_budget"
            if any(entrant.failures for entrant in running):
                return "error"
            race.feed(*self._scores(running, samples))
            for index, entrant in enumerate(field):
                if entrant in running and index not in race.running and not race.settled:
                    job.progress.note(f"{entrant.name} stops after {race.samples[index]} cases.")
            if (seen := seen + len(samples)) < end and not race.settled:
                return "call_budget"
        if not race.settled:
            return "out_of_cases"
        return "winner" if race.costs is not None or len(race.ranked()) == 1 else "safe_choice"

    def _affordable(self, samples: list[Sample], running: Sequence[CandidateRun], calls: int) -> list[Sample]:
        for count, sample in enumerate(samples):
            part = portion(self.selections, [sample])[sample.selection]
            for entrant in running:
                cases = [work.case for work in entrant.missing(part)] if entrant.id else [*part.cases] * part.repeats
                calls -= sum(1 + len(each.case.follow_ups) for each in cases)
            if calls < 0:
                return samples[:count]
        return samples

    def _scores(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> tuple[Floats, Floats]:
        """Read in the race's order, never in the order that attempts finished."""
        scores = self._read(running, samples)
        if (scores[0] != scores[1]).any():  # a grader failed, or an attempt was taken over from another task
            self._grade_stale()
            scores = self._read(running, samples)
        nobody_scored = (scores[0] == 0).all(axis=0) & (scores[1] == 1).all(axis=0)
        return scores, np.array([self._weight(sample) / self._heaviest for sample in samples]) * ~nobody_scored

    def _grade_stale(self) -> None:
        for selection in self.selections:
            grade_stale(self.db, selection.task_id, selection.task)

    def _read(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> Floats:
        """Return the least and the most that each candidate may score on each sample, as 2 × candidates × samples."""
        wanted = []
        for sample in samples:
            selection = self.selections[sample.selection]
            wanted.append(SampleCases(selection.task_id, [case.id for case in sample.cases], selection.repeats))
        return read_sample_bounds(self.db, [entrant.id or 0 for entrant in running], wanted)


def _slots(job: Job, entrant: CandidateRun) -> int:
    return ((entrant.candidate.served or UNKNOWN).slots or 1) * len(job.grounds.places(entrant.source))
