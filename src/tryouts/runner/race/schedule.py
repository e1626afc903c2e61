"""Take the candidates of a race through its cases, round by round."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain, product
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...analysis.compare import pair_tests
from ...analysis.gate import Gate
from ...errors import UsageError
from ...records.candidate import UNKNOWN
from ...stats.betting import ALPHA, Floats
from ...stats.looks import look_shares
from ...stats.paired import Ints, TaskScores, sample_means
from ...stats.race import PACE, PACE_WITH_RELOADS, Finish, Pace, Race
from ...stats.reviews import corrected_means
from ...stats.verdicts import PairTest, shortfall
from ...store.candidates import stored_candidates
from ...store.database import Database
from ...store.judgements import apply_reviews
from ...store.results import correcting_reviews
from ...store.scores import SampleCases, read_sample_bounds, read_scores_on
from ...store.tasks import stored_tasks
from ...tasks.guessing import guessing_score
from ..candidate_run import CandidateRun
from ..grading import grade_stale
from ..job import Job
from ..judge import Judge, calls_to_judge
from ..plan import Round, Sample, Selection, narrow
from ..rounds import estimate_seconds, interleave, report_outlook, samples_by_task
from ..scheduler import take_round

Ending = Literal[
    "winner", "safe_choice", "time_budget", "call_budget", "out_of_cases", "error", "none_qualifies", "guessing"
]

_LATER_FACTOR = 4  # while a slow reply holds up a round, a candidate may run on to this many times its samples
_PACE_WITH_JUDGE = Pace(1.5, 16)  # a judge that we start is large as a rule, so 1,000 samples load it only 11 times
_MAX_WEIGHT_RATIO = 4  # in a suite, no task's cases weigh more than this many times another's


class Outcome(NamedTuple):
    """How a race ended. Racers go by their index."""

    ending: Ending
    choice: int | None = None
    contenders: Sequence[int] = ()
    dropped: Mapping[int, str] = {}  # with the reason
    samples: Iterable[int] = ()  # that each has run
    shortfall: float | None = None
    gate: Gate | None = None


class RaceSchedule:
    """The samples of a race, in the order that every candidate meets them."""

    def __init__(self, db: Database, job: Job, selections: Sequence[Selection], judge: Judge | None = None) -> None:
        self.db, self.job, self.selections, self.judge = db, job, selections, judge
        graded = [
            part if job.judges(part.task) else replace(part, cases=[c for c in part.cases if c.case.has_rules])
            for part in selections
        ]
        self._graded = [part for part in graded if part.cases]
        if not self._graded:
            raise UsageError("None of the cases that were drawn has a check. Raise --limit, or give --judge.")
        by_task = samples_by_task(graded, job.seed)
        self._scales = [1.0] * len(selections)
        self._is_suite = len(job.suites) == 1 and all(task.source in job.suites[0].tasks for task in job.tasks)
        sizes = [selection.sizes(job) for selection in selections]
        planned_share = sum(look_shares(*map(sum, zip(*sizes, strict=True))))
        self.alpha = ALPHA * (1 - planned_share)  # the risk that is left for the race
        # A planned look needs every case, so a table that has one is raced whole.
        self._max_ratio = math.inf if planned_share else _MAX_WEIGHT_RATIO
        self.shares = {part.task_id: job.suites[0].tasks[part.task.source] for part in selections if self._is_suite}
        if self._is_suite:
            by_task = self._weigh_by_suite(by_task, [self.shares[part.task_id] for part in selections])
        self.order = interleave(selections, by_task, job.seed)
        self._is_corrected = any(correcting_reviews(db, part.task_id) for part in selections)
        self._ran = defaultdict[CandidateRun, set[int]](set)  # the cases of the rounds that each has finished
        self._heaviest = max(map(self._weight, self.order), default=1)

    def _weigh_by_suite(self, by_task: list[list[Sample]], shares: list[float]) -> list[list[Sample]]:
        """Give each task its weight, and drop the samples of a large task that would weigh too little."""
        scarcest = min(len(samples) / share for samples, share in zip(by_task, shares, strict=True) if samples)
        kept = []
        for index, (samples, share) in enumerate(zip(by_task, shares, strict=True)):
            kept.append(samples[: round(min(len(samples), self._max_ratio * scarcest * share))])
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

    def guessing_score(self) -> float:
        """Return the score that takes no reading of the questions, on the cases that can be graded."""
        scores = [guessing_score(part.task, [stored.case for stored in part.cases]) for part in self._graded]
        weights = [self.shares.get(part.task_id, len(part.cases)) for part in self._graded]
        return float(np.average(scores, weights=weights))

    def count_attempts(self, samples: Sequence[Sample]) -> int:
        return sum(len(sample[index]) * self.selections[index].repeats for sample in samples for index in sample)

    def count_stored(self, racers: Sequence[CandidateRun]) -> Ints:
        """Count the samples on which each racer has graded replies that it may reuse."""
        _, _, answered = self._read_score_bounds(racers, self.order)
        stored = (answered > 0.999).sum(axis=1)
        return np.where([run.reuses_finished_runs for run in racers], stored, 0)

    def read(self, racers: Sequence[CandidateRun]) -> tuple[dict[int, TaskScores], list[float] | None]:
        """Return the racers' stored scores on the race's cases, by task, and those tasks' shares in a suite."""
        parts = (part for part in narrow(self.selections, self.order) if part.cases)
        cases = {part.task_id: {stored.id for stored in part.cases} for part in parts}
        scores, only = read_scores_on(self.db, [run.id or 0 for run in racers], cases), self._own_cases(racers)
        shares = [self.shares[task] for task in scores] if self.shares else None
        return {task: part.having_run(only) for task, part in scores.items()}, shares

    def _own_cases(self, racers: Sequence[CandidateRun]) -> dict[int, list[int]]:
        """Return the cases that this race has put to each racer whose earlier results may be another model's."""
        return {run.id or 0: [*self._ran[run]] for run in racers if not run.reuses_finished_runs}

    def unchecked(self, racers: Sequence[CandidateRun]) -> Ending | None:
        """Return the budget that ended before a racer's spot check did. Its stored scores may be another model's."""
        if all(run.is_checked for run in racers):
            return None
        return "time_budget" if self.job.seconds_left() <= 0 else "call_budget"

    def report_outlook(self, racers: Sequence[CandidateRun]) -> None:
        """Say how long the race may take, at the pace that its trial round has shown."""
        if len(racers) > 1 and not self.unchecked(racers):
            seconds = sum(estimate_seconds(racers, self.selections, self.order))
            report_outlook(self.job, len(self.order), seconds, at_most=True)

    def start(self, racers: Sequence[CandidateRun]) -> Pace:
        """Bring the stored scores up to date, and choose the size of the rounds."""
        job = self.job
        self.grade_stale()
        reloads = any(not run.source.origin() for run in racers)
        slots = (((run.candidate.served or UNKNOWN).slots or 1) * len(job.hosts.names(run.source)) for run in racers)
        pace = PACE_WITH_RELOADS if reloads else PACE
        if job.judge and not job.judge.origin():
            pace = _PACE_WITH_JUDGE
        return pace._replace(shortest=max(pace.shortest, job.concurrency or max(slots)))  # a round fills the server

    async def run(
        self, race: Race, racers: list[CandidateRun], everyone: Sequence[CandidateRun], max_calls: int | None
    ) -> tuple[Ending, Finish]:
        """Run rounds until the race is settled or cannot go on, and return how it ended."""
        if ending := self.unchecked(racers):
            return ending, Finish(race.ranked(), None, False, [])
        job, pace = self.job, self.start(racers)
        run_round = partial(self.run_round, racers, everyone, max_calls)
        seen, stop = 0, None
        # The race's own gamblers would bet on uncorrected scores, so reviews leave all to `compare`'s tests.
        if self._is_corrected:
            race.samples = self.count_stored(racers)
        for end in () if self._is_corrected else pace.round_ends(len(self.order)):
            if race.settled or stop:
                break
            running = [racers[index] for index in race.running]
            # The race may end before later samples are needed, so few are offered. None are when calls are counted, or
            # when they might be left unjudged.
            later = self.order[end : _LATER_FACTOR * end] if max_calls is None and not self.judge else []
            samples, stop = await run_round(running, self.order[seen:end], later)
            if stop in ("time_budget", "error"):
                break
            race.feed(*self._scores_and_weights(running, samples))
            for index, run in enumerate(racers):
                if run in running and index not in race.running and not race.settled:
                    job.progress.note(f"{run.name} stops after {race.samples[index]} cases.")
            seen = end
        finish, caught_up = self._finish(race, racers), np.zeros(race.size, dtype=int)
        while not stop and (step := race.catch_up(finish, len(self.order), pace)):
            # One that rested may lack earlier samples too, so each starts from the first.
            who, end = step
            start = int(caught_up[who].min())
            samples, stop = await run_round([racers[index] for index in who], self.order[start:end], [])
            caught_up[who] = caught_up[who].clip(min=start + len(samples))
            race.samples = np.maximum(race.samples, caught_up)
            finish = self._finish(race, racers)
        if stop == "error" or not finish.is_settled:
            return stop or "out_of_cases", finish
        return "winner" if race.costs is not None or len(finish.contenders) == 1 else "safe_choice", finish

    async def run_round(
        self,
        racers: Sequence[CandidateRun],
        everyone: Sequence[CandidateRun],
        max_calls: int | None,
        running: list[CandidateRun],
        wanted: list[Sample],
        later: list[Sample],
    ) -> tuple[list[Sample], Ending | None]:
        """Run as many of the `wanted` samples as the budgets allow. Returns those, and why to stop, if it must."""
        judge = self.judge

        def calls_left() -> float:
            return math.inf if max_calls is None else max_calls - sum(one.calls for one in (*everyone, judge) if one)

        samples = wanted if max_calls is None else self._samples_within_calls(wanted, running, calls_left())
        parts = narrow(self.selections, samples)
        await take_round(self.job, running, Round(parts, later))
        for part in parts:
            apply_reviews(self.db, part.task_id, [stored.case.id for stored in part.cases])
        if judge and not any(run.failures for run in running):
            self.grade_stale()
            # Also what is stored of those that rest, since a reply that is unjudged beside a judged one blunts a test.
            await judge.run(parts, {run.id for run in racers}, max_calls=calls_left())
        if self.job.seconds_left() <= 0:
            return [], "time_budget"
        if any(run.failures for run in running) or (judge and judge.is_out):
            return [], "error"
        if judge and judge.waiting:
            return [], "call_budget"
        for run in running:
            self._ran[run].update(stored.id for part in parts for stored in part.cases)
        return samples, "call_budget" if len(samples) < len(wanted) else None

    def _finish(self, race: Race, racers: Sequence[CandidateRun]) -> Finish:
        self.grade_stale()
        test_of = self._pair_tests(racers)
        if self._is_corrected:
            scores, shares = self.read(racers)
            race.order_by([mean.bounds[0] for mean in corrected_means(list(scores.values()), shares)])

        @cache
        def shows(a: int, b: int, line: float) -> bool:
            return bool((test := test_of(a, b)) and test.shows(line))

        return race.finish(shows)

    def shortfall(self, racers: Sequence[CandidateRun], finish: Finish) -> float | None:
        """Return the most that the leader can be behind the best, if it has been compared with every contender."""
        test_of, (leader, *rivals) = self._pair_tests(racers), finish.contenders
        tests = [test for rival in rivals if (test := test_of(leader, rival))]
        return shortfall(tests) if len(tests) == len(rivals) else None

    def _pair_tests(self, racers: Sequence[CandidateRun]) -> Callable[[int, int], PairTest | None]:
        """Return a function that gives `compare`'s test of one racer leading another, on the store as it is now."""
        candidates, tasks = stored_candidates(self.db), stored_tasks(self.db)
        labels = [tasks[selection.task_id].label for selection in self.selections]
        suites, only = [suite.id for suite in self.job.suites], self._own_cases(racers)

        @cache
        def tests(a: int, b: int) -> tuple[PairTest, PairTest] | None:
            pair = [candidates[id] for id in (racers[a].id, racers[b].id) if id]
            # With a task of its suite missing, it is a race on the others.
            tests_on = partial(pair_tests, self.db, pair, only=only)
            return (self._is_suite and tests_on(suites)) or tests_on(suites + labels)

        return lambda a, b: both[a > b] if (both := tests(min(a, b), max(a, b))) else None

    def _samples_within_calls(
        self, samples: list[Sample], running: Sequence[CandidateRun], calls: float
    ) -> list[Sample]:
        for count, sample in enumerate(samples):
            parts = narrow(self.selections, [sample])
            for run, part in product(running, (parts[index] for index in sample)):
                missing = run.missing_work(part) if run.id else part.work()
                calls -= sum(part.task.most_calls(work.case, run.candidate.settings) for work in missing)
                calls -= sum(calls_to_judge(work.case) for work in missing) if self.job.judges(part.task) else 0
            if calls < 0:
                return samples[:count]
        return samples

    def _scores_and_weights(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> tuple[Floats, Floats]:
        """Return the candidates' score bounds and the samples' weights. A sample that none answered weighs 0."""
        scores = self._read_score_bounds(running, samples)
        if (scores[0] != scores[1]).any():  # a grader failed, or an attempt was taken over from another task
            self.grade_stale()
            scores = self._read_score_bounds(running, samples)
        weights = np.array([self._weight(sample) / self._heaviest for sample in samples])
        return scores[:2], weights * scores[2].any(axis=0)

    def grade_stale(self) -> None:
        for selection in self.selections:
            grade_stale(self.db, selection.task_id, selection.task, due=self.job.due)

    def _read_score_bounds(self, running: Sequence[CandidateRun], samples: Sequence[Sample]) -> Floats:
        """Return what `read_sample_bounds` does, for samples that may span several tasks."""
        wanted, weights, places = [], [], []
        for place, sample in enumerate(samples):
            for index, cases in sample.items():
                selection = self.selections[index]
                wanted.append(SampleCases(selection.task_id, [case.id for case in cases], selection.repeats))
                places.append(place)
            weights += self._weights_by_task(sample)
        unjudged = [part.task_id for part in self.selections if not self.job.judges(part.task)]
        ids = [run.id or 0 for run in running]
        bounds = read_sample_bounds(self.db, ids, wanted, self.selections[0].samples, unjudged)
        return sample_means(bounds, np.array(weights), np.array(places))[0]
