"""Average candidates' scores, and test each pair of candidates on the cases that both ran.

The answers stay valid when a run is extended and one looks again.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .betting import ALPHA, Evidence, Floats
from .descriptive import Estimate, estimate_from_sums

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
PairVerdict = Literal["a", "b", "same", "undecided"]

_MAX_COPIES = 1e4


class TaskScores(NamedTuple):
    """Several candidates' scores on the cases of one task."""

    candidates: list[int]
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
    graded: Bools  # it has a score, or would have but for an error; open-ended and skipped attempts have neither

    def of_candidates(self, candidates: Sequence[int]) -> "TaskScores":
        rows = [self.candidates.index(candidate) for candidate in candidates]
        return TaskScores(list(candidates), *self[1:5], *(table[rows] for table in self[5:]))  # type: ignore[arg-type]

    def of_cases(self, kept: Bools) -> "TaskScores":
        if kept.all():
            return self
        return TaskScores(self.candidates, *(array[..., kept] for array in self[1:]))  # type: ignore[arg-type]

    def shared_with(self, row: int) -> Bools:
        """Mark, for each candidate, the cases that both it and the one in `row` ran, and that either is graded on."""
        shared: Bools = (self.attempts > 0) & (self.attempts[row] > 0) & (self.graded | self.graded[row])
        return shared


class Difference(NamedTuple):
    """A's mean minus B's, with its 95% interval."""

    verdict: PairVerdict
    difference: float
    low: float
    high: float
    more_samples: int | None  # about how many would settle an undecided verdict, if they went as these did


def look_up(mapping: Mapping[int, int], keys: Ints, defaults: Ints) -> Ints:
    return np.fromiter(map(mapping.get, keys.tolist(), defaults.tolist()), np.int64) if mapping else defaults


def join_samples(task: TaskScores, firsts: Mapping[int, int], originals: Mapping[int, int]) -> TaskScores:
    """Number the cases by the `firsts` of their samples and the `originals` that they copy, and sort them by those."""
    if not firsts:
        return task
    ids = task.case_ids
    task = task._replace(samples=look_up(firsts, ids, ids), questions=look_up(originals, ids, ids))
    order = np.lexsort((task.questions, task.samples))
    return TaskScores(task.candidates, *(array[..., order] for array in task[1:]))  # type: ignore[arg-type]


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


def mean_scores(tasks: Sequence[TaskScores], shares: Sequence[float] | None) -> Iterator[Estimate | None]:
    """Yield each candidate's mean over its own scored cases, with its interval, as `estimate` would give them.

    Without `shares`, a task counts for every candidate by the most cases that any of them has scores on.
    """
    parts = [(task.means, task.weights * task.scored) for task in tasks]
    totals = np.array([weights.sum(axis=1, keepdims=True) for _, weights in parts]).clip(min=1e-300)
    sizes = totals.max(axis=(1, 2))
    scaled = zip(parts, shares or sizes / sizes.sum(), totals, strict=True)
    parts = [(values, share * weights / total) for (values, weights), share, total in scaled]
    for values, weights in zip(*map(np.ascontiguousarray, pool(tasks, parts, add=bool(shares))), strict=True):
        if not (total := math.fsum(weights.data)):
            yield None
            continue
        mean = min(1.0, math.fsum((values * weights).data) / total)  # exact sums, so that it rounds as a summary's does
        squares = [float((weights**2 * (values - mean) ** n).sum()) for n in range(3)]
        yield estimate_from_sums(mean, int(np.count_nonzero(weights)), total, float(weights.max()), squares)


def leads(tasks: Sequence[TaskScores], shares: Sequence[float] | None, row: int) -> tuple[Floats, Floats]:
    """Return the least that the candidate in `row` leads each candidate by on each sample, and the samples' weights.

    Both are candidates × samples, and a sample that the two do not share has no weight. With `shares`, the tasks are
    weighted as in a suite, and a pair must share cases of every task. Without, each task counts by its cases.
    """
    parts = [(task.low[row] - task.high, task.weights * task.shared_with(row)) for task in tasks]
    differences, weights = zip(*parts, strict=True)
    if shares:
        totals = np.array([part.sum(axis=1, keepdims=True) for part in weights])
        scales = np.array(shares)[:, None, None] * totals.all(axis=0) / totals.clip(min=1e-300)
        weights = tuple(part * scale for part, scale in zip(weights, scales, strict=True))
    return pool(tasks, list(zip(differences, weights, strict=True)), add=bool(shares))


def beats(tasks: Sequence[TaskScores], shares: Sequence[float] | None) -> Bools:
    """Return whether each candidate (a row) is shown to be better than each other (a column).

    Each ordered pair takes an equal share of the risk, so all the answers hold together.
    """
    size = len(tasks[0].candidates)
    found = np.zeros((size, size), dtype=bool)
    for row in range(size):
        differences, weights = leads(tasks, shares, row)
        # A bet on differences whose sum is not above 0 cannot have gained.
        if (rivals := (differences * weights).sum(axis=1) > 0).any():
            found[row, rivals] = Evidence(differences[rivals], weights[rivals]).exceeds(0, ALPHA / (size * (size - 1)))
    return found


def paired_difference(a_leads: Floats, b_leads: Floats, weights: Floats, margin: float) -> Difference:
    """Decide between two candidates, from the least that each leads the other by on each sample.

    The two leads are opposites unless an attempt has no score. The verdict then holds whatever that score would be.
    """
    evidence, tail = Evidence(np.stack([a_leads, b_leads]), weights[None]), ALPHA / 2

    def verdict_with(copies: float) -> PairVerdict:
        a_wins, b_wins = evidence.exceeds(0, tail, copies)
        if a_wins or b_wins:
            return "a" if a_wins else "b"
        return "same" if evidence.exceeds(-margin, tail, copies).all() else "undecided"

    verdict, more = verdict_with(1), None
    if verdict == "undecided":
        growing = np.geomspace(1.05, _MAX_COPIES, 100).tolist()
        enough = next((copies for copies in growing if verdict_with(copies) != "undecided"), None)
        more = None if enough is None else math.ceil((enough - 1) * len(weights))
    scored = a_leads == -b_leads
    difference = float(np.average(a_leads[scored], weights=weights[scored])) if scored.any() else 0.0
    low, high = evidence.lower_bound(0, tail), -evidence.lower_bound(1, tail)
    return Difference(verdict, difference, min(low, difference), max(high, difference), more)
