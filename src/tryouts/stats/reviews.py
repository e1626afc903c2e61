"""Correct a judge's scores by the user's reviews of a random sample: stratified prediction-powered inference.

One candidate's replies that got one grade from the judge are a stratum. Each is predicted to score as the reviewed ones
did on average, and a reviewed one adds its residual once for every reply that it stands for. These values estimate the
user's scores, and go through the same tests as any others, but they can lie outside 0 to 1.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .betting import ALPHA, Evidence, Floats, highest_line
from .descriptive import Estimate
from .paired import Ints, Mean, Reviews, TaskScores, mean_scores, pool_shared


class _Correction(NamedTuple):
    """What to add to the mean of each case's repeats."""

    low: Floats  # where all that the sample leaves open scores 0
    middle: Floats  # where it scores what the judge gave it
    high: Floats
    filled: Floats  # the share of the repeats that had no score, and now have a prediction
    reach: Floats  # how far outside 0 to 1 its reviews could have taken it


def _correction(reviews: Reviews, case_ids: Ints, weights: Floats, attempts: Floats) -> _Correction:
    # A review that was not drawn is that reply's true score, and says nothing of any other.
    kept = np.isin(reviews.case_ids, case_ids) & (reviews.is_drawn | np.isnan(reviews.user))
    judge, user, is_drawn = reviews.judge[kept], reviews.user[kept], reviews.is_drawn[kept]
    order = np.argsort(case_ids)
    columns = order[np.searchsorted(case_ids, reviews.case_ids[kept], sorter=order)]
    share = 1 / attempts[columns]
    weight, strata = weights[columns] * share, np.unique(judge, return_inverse=True)[1]
    drawn_weight = np.bincount(strata, weight * is_drawn)[strata]
    stands_for = is_drawn * np.bincount(strata, weight)[strata] / drawn_weight.clip(min=1e-300)
    stored = np.where(np.isnan(user), judge, user)

    def predict(unknown: Floats | float) -> tuple[Floats, Floats]:
        """Return each reply's prediction, and its corrected value."""
        known = np.where(np.isnan(user), unknown, user)
        sums = np.bincount(strata, weight * is_drawn * known)[strata]
        predicted = np.where(drawn_weight > 0, sums / drawn_weight.clip(min=1e-300), unknown)
        return predicted, predicted + stands_for * (known - predicted)

    def by_case(values: Floats) -> Floats:
        return np.bincount(columns, share * values, len(case_ids)).astype(float)

    predicted, middle = predict(np.nan_to_num(judge, nan=0.5))
    return _Correction(
        low=by_case(predict(0)[1] - np.nan_to_num(stored, nan=0)),
        middle=by_case(middle - np.nan_to_num(stored, nan=0)),
        high=by_case(predict(1)[1] - np.nan_to_num(stored, nan=1)),
        filled=by_case(1.0 * np.isnan(stored)),
        reach=by_case(is_drawn * (stands_for - 1) * np.maximum(predicted, 1 - predicted)),
    )


def _correct(task: TaskScores) -> tuple[TaskScores, Floats]:
    """Return the corrected scores, and the reach of each."""
    added = np.zeros((len(_Correction._fields), *task.low.shape))
    for row, candidate in enumerate(task.candidates):
        if reviews := task.reviews.get(candidate):
            added[:, row] = _correction(reviews, task.case_ids, task.weights, 1.0 * task.attempts[row])
    low, middle, high, filled, reach = added
    known = (1 - task.high + task.low + filled).round(9)
    scores = task._replace(
        reviews={},
        low=task.low + low,
        high=task.high + high,
        means=(task.low + middle) / known.clip(min=1e-300),
        scored=known > 0,
        failed=(task.failed > 0) * (1 - known),
    )
    return scores, reach


def is_corrected(tasks: Sequence[TaskScores], *rows: int) -> bool:
    return any(task.candidates[row] in task.reviews for task in tasks for row in rows)


class Corrected:
    """The scores of one candidate, or of two on the cases that both ran, corrected by the reviews of those alone."""

    def __init__(self, tasks: Sequence[TaskScores], shares: Sequence[float] | None, *rows: int) -> None:
        own = (task.of_candidates([task.candidates[row] for row in rows]) for task in tasks)
        shared = (task.of_cases(task.shared_with(0)[1]) if len(rows) > 1 else task for task in own)
        self.tasks: Sequence[TaskScores]
        self.tasks, self._reaches = zip(*map(_correct, shared), strict=True)
        self._shares = shares

    def scores(self) -> Evidence:
        return self._evidence([task.low for task in self.tasks], floor=0)

    def losses(self) -> Evidence:
        return self._evidence([1 - task.high for task in self.tasks], floor=0)

    def leads(self) -> Evidence:
        return self._evidence([task.low[0] - task.high for task in self.tasks], floor=-1)

    def _evidence(self, values: Sequence[Floats], floor: float) -> Evidence:
        """The worst sample is taken to be at `floor` with one review as bad as can be, unless a worse one is seen."""
        pooled, weights = (table[-1] for table in pool_shared(self.tasks, self._shares, 0, values))
        by_question = [task._replace(samples=task.questions) for task in self.tasks]
        reach, own_weights = pool_shared(by_question, self._shares, 0, self._reaches)
        beyond = max((reach * own_weights[-1]).max(initial=0), ((floor - pooled) * weights).max(initial=0))
        return Evidence(pooled, weights, floor - beyond / weights.max(initial=1e-300))


def corrected_means(tasks: Sequence[TaskScores], shares: Sequence[float] | None) -> Iterator[Mean]:
    """Yield each candidate's mean as `mean_scores` does, but corrected where there are reviews to do it."""
    for row, mean in enumerate(mean_scores(tasks, shares)):
        yield _corrected_mean(tasks, shares, row) if is_corrected(tasks, row) else mean


def _corrected_mean(tasks: Sequence[TaskScores], shares: Sequence[float] | None, row: int) -> Mean:
    found = ((task.reviews.get(task.candidates[row]), task.case_ids) for task in tasks)
    drawn = sum(int(np.isin(reviews.case_ids[reviews.is_drawn], ids).sum()) for reviews, ids in found if reviews)
    own = Corrected(tasks, shares, row)
    rough, bounds, _ = next(mean_scores(list(map(_levelled, own.tasks)), shares))
    low, high = _lower_end(own.scores()), 1 - _lower_end(own.losses())
    return Mean(rough and Estimate(rough.mean, min(low, rough.mean), max(high, rough.mean)), bounds, drawn)


def _levelled(task: TaskScores) -> TaskScores:
    """Give each case the task's mean. Unlike the corrected values, that is from 0 to 1, as `mean_scores` needs."""
    weights = task.weights * task.scored
    mean = np.clip((task.means * weights).sum() / max(weights.sum(), 1e-300), 0, 1)
    return task._replace(means=np.full(task.means.shape, mean))


def _lower_end(evidence: Evidence) -> float:
    return highest_line(lambda line: evidence.planned_p(line) <= ALPHA / 2, 0)
