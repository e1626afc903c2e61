"""Decide which of two candidates is better, and which of many beat which. docs/statistics.md has the reasons.

Most of the risk goes to a planned look, and the rest to a test that stays valid however often one looks.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .betting import ALPHA, Evidence, Floats, highest_line
from .looks import Look, planned_looks
from .paired import Bools, TaskScores, leads
from .reviews import Corrected, is_corrected

PairVerdict = Literal["a", "b", "same", "undecided"]

_TAIL = ALPHA / 2
# A planned look's verdict stands while all the samples pass its test at this many times the risk: 10% on one side.
_SLACK = 4.5
MAX_COPIES = 1e4


class Difference(NamedTuple):
    """A's mean minus B's, with its 95% interval."""

    verdict: PairVerdict
    difference: float
    low: float
    high: float
    more_samples: int | None  # about how many would settle an undecided verdict, if they went as these did


class PairTest:
    """The test of whether the candidate in `row` leads the one in `rival`, whatever unscored attempts would score."""

    def __init__(
        self,
        tasks: Sequence[TaskScores],
        shares: Sequence[float] | None,
        row: int,
        rival: int,
        known: tuple[Floats, Floats] | None = None,
    ) -> None:
        """`known` is what `leads` returns for `row`, where the caller has it."""
        self._tasks, self._shares, self._pair = tasks, shares, (row, rival)
        if is_corrected(tasks, row, rival):
            pair = Corrected(tasks, shares, row, rival)
            self.leads, self.weights = (table[1] for table in leads(pair.tasks, shares, 0))
            self.looks = list[Look]()  # nobody plans how many replies they will review
            self.evidence = pair.leads()
            return
        self.leads, self.weights = (table[rival] for table in known or leads(tasks, shares, row))
        self.looks = planned_looks(tasks, row, rival)
        self.evidence = Evidence(self.leads, self.weights)

    @cached_property
    def _taken(self) -> list[tuple[Look, Evidence]]:
        """The planned looks whose samples are all in, with those samples."""
        taken = []
        for look in (look for look in self.looks if not look.missing):
            if look.is_everything:
                taken.append((look, self.evidence))
                continue
            shares = self._shares and [self._shares[index] for index in look.sizes]
            differences, weights = leads(look.scores(self._tasks, *self._pair), shares, 0)
            taken.append((look, Evidence(differences[1], weights[1])))
        return taken

    @property
    def least_mean(self) -> float:
        return float(np.average(self.leads, weights=self.weights))

    def anytime_p(self, line: float, copies: float = 1) -> float:
        """Return the p-value of the test that may be made at any time, with what the planned looks leave it."""
        return self.evidence.anytime_p(line, copies) / (1 - sum(look.share for look in self.looks))

    def p_value(self, line: float, enough: float = 0) -> float:
        """Return the least risk at which the lead is shown to exceed `line`, or any risk that is at most `enough`."""
        p = self.anytime_p(line)
        if p <= enough or all(look.missing for look in self.looks):
            return p
        if (p_of_all := self.evidence.planned_p(line)) > _SLACK * _TAIL:
            return p
        for look, evidence in self._taken:
            # Added rows are more of the same work. An added task is not, so it must bear the verdict out in full.
            slack = _SLACK if len(look.sizes) == len(self._tasks) else 1
            p_of_look = p_of_all if look.is_everything else evidence.planned_p(line)
            p = min(p, max(p_of_look, p_of_all / slack) / look.share)
        return p

    def shows(self, line: float) -> bool:
        """Return whether the lead is shown to exceed `line`."""
        return line <= -1 or self.p_value(line, _TAIL) <= _TAIL

    def would_show(self, line: float, copies: float, look: Look | None = None) -> bool:
        """Return whether `copies` times as many samples like these would show it, at a `look` or at any time."""
        if line <= -1:
            return True
        return (self.evidence.planned_p(line, copies) / look.share if look else self.anytime_p(line, copies)) <= _TAIL

    def later_p(self, line: float, copies: float) -> float:
        """Return the p-value of `copies` times as many samples like these, where no planned look is left."""
        return self.anytime_p(line, copies)

    def final_p(self, line: float, copies: float) -> float:
        """Return the least p-value that `copies` times as many samples like these could get, at any planned look."""
        planned = (self.evidence.planned_p(line, copies) / look.share for look in self.looks)
        return min([self.anytime_p(line, copies), *planned])

    def lower_bound(self) -> float:
        """Return the highest line that the lead is shown to exceed."""
        return highest_line(self.shows, -1)


def paired_difference(tasks: Sequence[TaskScores], shares: Sequence[float] | None, margin: float) -> Difference:
    """Decide between the candidates in rows 0 and 1."""
    a, b = PairTest(tasks, shares, 0, 1), PairTest(tasks, shares, 1, 0)
    verdict: PairVerdict = "undecided"
    if a.shows(0):
        verdict = "a"
    elif b.shows(0):
        verdict = "b"
    elif a.shows(-margin) and b.shows(-margin):
        verdict = "same"
    likely = (task.presuming(exactly=True) for task in tasks)
    known = [task.of_cases((task.low == task.high).all(axis=0)) for task in likely]
    if has_reviews := is_corrected(tasks, 0, 1):
        pair = (task.of_cases(task.scored[0] & task.scored[1]) for task in Corrected(tasks, shares, 0, 1).tasks)
        known = [task._replace(low=task.means, high=task.means) for task in pair]
    differences, weights = (table[1] for table in leads(known, shares, 0))
    difference = float(np.average(differences, weights=weights)) if weights.any() else 0.0
    if a.weights.any():  # the cases that have both scores may differ by more than all the cases can
        difference = min(max(difference, a.least_mean), -b.least_mean)
    more = None
    if verdict == "undecided" and not has_reviews:  # or else it takes more reviews, too
        more = _more_samples(a, b, margin, sum(len(task.case_ids) for task in tasks))
    return Difference(verdict, difference, min(a.lower_bound(), difference), max(-b.lower_bound(), difference), more)


def _more_samples(a: PairTest, b: PairTest, margin: float, cases: int) -> int | None:
    """Estimate how many more samples would give a verdict, by finishing a planned look or by going on regardless."""
    ways: list[tuple[float, Look | None]] = [(1 + look.missing / cases, look) for look in a.looks if look.missing]
    ways += [(copies, None) for copies in np.geomspace(1.05, MAX_COPIES, 100).tolist()]
    for copies, look in sorted(ways, key=lambda way: way[0]):
        has_winner = any(test.would_show(0, copies, look) for test in (a, b))
        if has_winner or all(test.would_show(-margin, copies, look) for test in (a, b)):
            return math.ceil(round((copies - 1) * len(a.weights), 6))
    return None


def beats(tasks: Sequence[TaskScores], shares: Sequence[float] | None) -> Bools:
    """Return whether each candidate (a row) is shown to be better than each other (a column).

    By Holm's method, all the answers hold together. One that beats every other, as `paired_difference` would say of
    each pair, needs no such correction: it has had to pass all of its tests, not just one.
    """
    size = len(tasks[0].candidates)
    pairs, p_values = size * (size - 1) // 2, np.ones((size, size))
    for row in range(size):
        differences, weights = known = leads(tasks, shares, row)
        # A lead within one standard deviation passes neither test, and most pairs of a long ranking are so close.
        weighted = differences * weights
        may_lead = (weighted.sum(axis=1) > np.linalg.norm(weighted, axis=1)) | any(task.reviews for task in tasks)
        for rival in np.flatnonzero(may_lead & (np.arange(size) != row)).tolist():
            p_values[row, rival] = PairTest(tasks, shares, row, rival, known).p_value(0, _TAIL / pairs)
    found = np.zeros((size, size), dtype=bool)
    for left, place in zip(range(pairs, 0, -1), np.argsort(p_values, axis=None), strict=False):
        if p_values.flat[place] > _TAIL / left:
            break
        found.flat[place] = True
    alone = p_values <= _TAIL
    found |= alone & (alone.sum(axis=1, keepdims=True) == size - 1)
    return found


def shortfall(tests: Sequence[PairTest]) -> float:
    """Return the most that a candidate can be behind the best of its rivals, from its tests against each."""
    bound = 0.0
    for test in tests:
        if not test.shows(bound):
            bound = test.lower_bound()
    return abs(bound)
