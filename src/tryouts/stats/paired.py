"""Candidates' scores as arrays: each one's mean, and each pair's differences on the cases that both ran."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .betting import Floats
from .descriptive import Estimate, allow_for_failures, estimate_from_sums, mean_bounds

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class Plan(NamedTuple):
    """What a candidate was asked to run of a task, and how far it has come."""

    asks: Sequence[tuple[float, int, int]] = ()  # of each command: its time, the table's size, and the cases it drew
    repeats: int = 1  # that the first of them asked for
    finished: int = 0  # how many of its first cases have all those repeats
    tried: float = math.inf  # how many cases it has tried; infinite if it has made more repeats since

    def sizes_at(self, time: float) -> tuple[int, int]:
        """Return the largest table, and the most cases, that it had been asked to run by then."""
        _, tables, cases = zip(*(ask for ask in self.asks if ask[0] <= time), strict=True)
        return max(tables), max(cases)


class Reviews(NamedTuple):
    """What the judge and the user make of each of a candidate's replies that no check could grade. NaN is no grade."""

    case_ids: Ints
    judge: Floats
    user: Floats
    is_drawn: Bools  # into the random sample. One that the user skipped may have any score


class TaskScores(NamedTuple):
    """Several candidates' scores on the cases of one task."""

    candidates: list[int]
    plans: list[Plan]  # one for each candidate
    reviews: Mapping[int, Reviews]  # by candidate, where the user's reviews are to correct its scores
    # One item for each case:
    case_ids: Ints
    samples: Ints  # cases that are not independent share a number, also across tasks, and in a task are adjacent
    questions: Ints  # so do the copies of one question, within its sample
    weights: Floats
    # A row for each candidate, and a column for each case:
    low: Floats  # the mean of its repeats, where an attempt without a score counts 0
    high: Floats  # the same, where such an attempt counts 1
    means: Floats  # the mean of the repeats that have a score
    attempts: NDArray[np.int32]
    scored: Bools
    failed: Floats  # the share of its repeats that are errors or unsure, or were skipped though another was graded
    unsure: NDArray[np.int32]  # how many of them the rules could not tell to be right or wrong
    turns: Floats  # how many cases the candidate had tried before this one; infinite if it has not tried it
    first_low: Floats  # `low` and `high` of just the repeats that it was first asked for
    first_high: Floats
    is_prose: Bools  # it replied in text where a log did, and neither judge nor user has graded a reply to the case

    @property
    def graded(self) -> Bools:
        """Whether it has a score, or would have but for a failure. An open-ended attempt has neither."""
        return self.scored | (self.failed > 0)

    @property
    def answered(self) -> Bools:
        """Whether it gave a reply that was graded, if only as unsure."""
        return self.scored | (self.unsure > 0)

    @property
    def presumed(self) -> Bools:
        """Whether its prose is ungraded where another's reply has a score, as a tool call in place of prose has."""
        presumed: Bools = self.is_prose & (self.attempts > 0) & ~self.graded & self.scored.any(axis=0)
        return presumed

    def presuming(self, *, exactly: bool = False) -> "TaskScores":
        """Return the scores with each presumed one within the interval of its candidate's mean, or `exactly` at that.

        A mean leaves such replies out, so this makes a pair's lead that of their means. Were they allowed any score,
        no number of cases could tell a candidate that never replies in text from a perfect one.
        """
        if not (presumed := self.presumed).any():
            return self
        means = (mean.estimate for mean in mean_scores([self], None))
        ends = [(0, 1) if not own else (own.mean, own.mean) if exactly else (own.low, own.high) for own in means]
        low, high = np.array(ends).T[..., None]
        low, high = np.where(presumed, low, self.low), np.where(presumed, high, self.high)
        return self._replace(low=low, high=high, is_prose=np.zeros_like(presumed))

    def of_candidates(self, candidates: Sequence[int]) -> "TaskScores":
        rows = [self.candidates.index(candidate) for candidate in candidates]
        plans = [self.plans[row] for row in rows]
        return TaskScores(list(candidates), plans, *self[2:7], *(table[rows] for table in self[7:]))  # type: ignore[arg-type]

    def of_cases(self, kept: Bools) -> "TaskScores":
        if kept.all():
            return self
        return TaskScores(*self[:3], *(array[..., kept] for array in self[3:]))  # type: ignore[arg-type]

    def among(self, case_ids: Container[int]) -> "TaskScores":
        return self.of_cases(np.array([id in case_ids for id in self.case_ids.tolist()], dtype=bool))

    def having_run(self, only: Mapping[int, Sequence[int]]) -> "TaskScores":
        """Return the scores as if each of these candidates had run `only` these cases."""
        kept, reviews = np.ones(self.low.shape, dtype=bool), dict(self.reviews)
        for candidate in only.keys() & {*self.candidates}:
            row = self.candidates.index(candidate)
            kept[row] = np.isin(self.case_ids, only[candidate]) | (self.attempts[row] == 0)
            if own := reviews.get(candidate):
                reviews[candidate] = Reviews._make(array[np.isin(own.case_ids, only[candidate])] for array in own)
        plans = [plan if own.all() else plan._replace(finished=0) for plan, own in zip(self.plans, kept, strict=True)]
        counts = {name: getattr(self, name) * kept for name in ("attempts", "scored", "failed", "unsure", "low")}
        return self._replace(plans=plans, reviews=reviews, high=np.where(kept, self.high, 1), **counts)

    def shared_with(self, row: int) -> Bools:
        """Mark, for each candidate, the cases that both it and the one in `row` ran, and that either is graded on.

        One that only failed was stopped for it, and counts as having failed on the rest too.
        """
        graded = self.graded
        ran = (self.attempts > 0) | graded.any(axis=1, keepdims=True) & ~self.answered.any(axis=1, keepdims=True)
        shared: Bools = ran & ran[row] & (graded | graded[row])
        return shared


class Mean(NamedTuple):
    """A candidate's mean score."""

    estimate: Estimate | None  # None if too many of its attempts failed
    bounds: tuple[float, float]  # what the mean would be if those had all scored 0, and if they had all scored 1
    reviews: int | None = None  # how many random reviews correct it; None if its scores are taken as they stand


def look_up(mapping: Mapping[int, int], keys: Ints, defaults: Ints) -> Ints:
    return np.fromiter(map(mapping.get, keys.tolist(), defaults.tolist()), np.int64) if mapping else defaults


def join_samples(task: TaskScores, firsts: Mapping[int, int], originals: Mapping[int, int]) -> TaskScores:
    """Number the cases by the `firsts` of their samples and the `originals` that they copy, and sort them by those."""
    if not firsts:
        return task
    ids = task.case_ids
    task = task._replace(samples=look_up(firsts, ids, ids), questions=look_up(originals, ids, ids))
    order = np.lexsort((task.questions, task.samples))
    return TaskScores(*task[:3], *(array[..., order] for array in task[3:]))  # type: ignore[arg-type]


def sample_means(values: Floats, weights: Floats, samples: Ints) -> tuple[Floats, Floats]:
    """Merge adjacent cases of the same sample along the last axis. Returns their weighted means and total weights."""
    if (is_first := samples[1:] != samples[:-1]).all():
        return values, weights
    starts = np.flatnonzero([True, *is_first.tolist()])
    totals = np.add.reduceat(weights, starts, axis=-1)
    return np.add.reduceat(values * weights, starts, axis=-1) / totals.clip(min=1e-300), totals


def pool(tasks: Sequence[TaskScores], parts: Sequence[tuple[Floats, Floats]], *, add: bool) -> tuple[Floats, Floats]:
    """Merge the values and weights of each task's cases into those of the samples, along the last axis.

    A question that several tasks hold weighs as much as in one of them. With `add`, as in a suite, its weights add up.
    """
    if len(tasks) == 1:
        return sample_means(*parts[0], tasks[0].samples)
    by_question = [sample_means(*part, task.questions) for task, part in zip(tasks, parts, strict=True)]
    values, weights = (np.hstack(arrays) for arrays in zip(*by_question, strict=True))
    samples, questions = np.hstack([np.stack([t.samples, t.questions])[:, _starts(t.questions)] for t in tasks])
    order = np.lexsort((questions, samples))
    weights, starts = weights[..., order], _starts(questions[order])
    values, totals = sample_means(values[..., order], weights, questions[order])
    return sample_means(
        values, totals if add else np.maximum.reduceat(weights, starts, axis=-1), samples[order][starts]
    )


def _starts(numbers: Ints) -> Ints:
    return np.flatnonzero(np.diff(numbers, prepend=-1))


def count_cases(tasks: Sequence[TaskScores], marks: Sequence[ArrayLike]) -> tuple[Ints, Ints]:
    """Count the marked cases of the tasks along the last axis, and their samples. What tasks share counts once."""
    ones = [np.asarray(marked, float) for marked in marks]
    _, cases = pool(tasks, list(zip(ones, ones, strict=True)), add=False)
    return cases.sum(axis=-1).astype(np.int64), np.count_nonzero(cases, axis=-1)


def mean_scores(tasks: Sequence[TaskScores], shares: Sequence[float] | None) -> Iterator[Mean]:
    """Yield each candidate's mean over its own cases, with its interval, as its summary would give them.

    Without `shares`, a task counts for every candidate by the most cases that any of them is graded on.
    """
    parts = [(task.means, task.weights * task.scored) for task in tasks]
    totals = np.array([weights.sum(axis=1, keepdims=True) for _, weights in parts]).clip(min=1e-300)
    graded = np.array([(task.weights * task.graded).sum(axis=1) for task in tasks]).clip(min=1e-300)
    task_shares = shares or graded.max(axis=1) / graded.max(axis=1).sum()
    failed = np.array([(task.weights * task.failed).sum(axis=1) for task in tasks]) / graded
    means = np.array([(values * weights).sum(axis=1) for values, weights in parts]) / totals[..., 0]
    bounds = np.average(mean_bounds(means, failed), axis=1, weights=task_shares).T.tolist()
    scaled = zip(parts, task_shares, totals, strict=True)
    parts = [(values, share * weights / total) for (values, weights), share, total in scaled]
    pooled = map(np.ascontiguousarray, pool(tasks, parts, add=bool(shares)))
    for values, weights, (low, high) in zip(*pooled, bounds, strict=True):
        if not (total := math.fsum(weights.data)):
            yield Mean(None, (low, high))
            continue
        mean = min(1.0, math.fsum((values * weights).data) / total)  # exact sums, so that it rounds as a summary's does
        squares = [float((weights**2 * (values - mean) ** n).sum()) for n in range(3)]
        scored = estimate_from_sums(mean, int(np.count_nonzero(weights)), total, float(weights.max()), squares)
        yield Mean(allow_for_failures(scored, high - low), (low, high) if high > low else (mean, mean))


def leads(tasks: Sequence[TaskScores], shares: Sequence[float] | None, row: int) -> tuple[Floats, Floats]:
    """Return the least that the candidate in `row` leads each candidate by on each sample, and the samples' weights.

    Both are candidates × samples, and a sample that the two do not share has no weight. With `shares`, the tasks are
    weighted as in a suite, and a pair must share cases of every task. Without, each task counts by its cases.
    """
    return pool_shared(tasks, shares, row, [task.low[row] - task.high for task in map(TaskScores.presuming, tasks)])


def pool_shared(
    tasks: Sequence[TaskScores], shares: Sequence[float] | None, row: int, values: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Pool `values`, which have a row for each candidate, as `leads` does its differences."""
    weights = [task.weights * task.shared_with(row) for task in tasks]
    if shares:
        totals = np.array([part.sum(axis=1, keepdims=True) for part in weights])
        scales = np.array(shares)[:, None, None] * totals.all(axis=0) / totals.clip(min=1e-300)
        weights = [part * scale for part, scale in zip(weights, scales, strict=True)]
    return pool(tasks, list(zip(values, weights, strict=True)), add=bool(shares))
