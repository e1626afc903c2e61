"""Decide whether a candidate clears a bar: a score that the user sets, or a rival's score less the margin."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from .betting import ALPHA, Evidence, highest_line
from .paired import TaskScores, count_cases
from .reviews import Corrected, is_corrected
from .verdicts import MAX_COPIES, PairTest

Side = Literal["above", "below", "undecided"]

_FEWEST_SEEN = 50  # samples before giving up, since fewer tell too little of their spread
_FEWEST_SAVED = 100  # samples that giving up must save, since a finished table gives a much tighter bound
_LUCK = 2.58  # standard deviations of the final mean, which chance exceeds 1 time in 200


class _MeanTest:
    """The test of whether one mean exceeds a line, with the methods of `PairTest`.

    Once all that was asked for is in, it passes where the 95% interval lies above the line. That risks 2.5%, and the
    test that may be made at any time risks as much again.
    """

    def __init__(self, evidence: Evidence, is_whole: bool) -> None:
        self.evidence, self._is_whole = evidence, is_whole

    def p_value(self, line: float) -> float:
        p = self.evidence.anytime_p(line)
        return min(p, self.evidence.planned_p(line)) if self._is_whole else p

    def later_p(self, line: float, copies: float) -> float:
        return self.evidence.planned_p(line, copies)

    def final_p(self, line: float, copies: float) -> float:
        return min(self.evidence.anytime_p(line, copies), self.evidence.planned_p(line, copies))


class BarTest:
    """Whether the candidate in `row` scores over `line`, or with a `rival` leads it by over `line`.

    The risk is shared among so many `tries`, since whichever candidate passes may be chosen.
    """

    def __init__(
        self,
        tasks: Sequence[TaskScores],
        shares: Sequence[float] | None,
        row: int,
        rival: int | None,
        line: float,
        tries: int = 1,
    ) -> None:
        self._tasks, self._row, self._rival = tasks, row, rival
        self._line, self._risk = line, ALPHA / 2 / tries
        self._under_line = 1 - line if rival is None else -line  # the same line, for its losses or the rival's lead
        self._floor = 0 if rival is None else -1  # the least that a score, or a lead, can be
        self._is_corrected = is_corrected(tasks, row, row if rival is None else rival)
        self._over: PairTest | _MeanTest
        self._under: PairTest | _MeanTest
        if rival is None:
            own = Corrected(tasks, shares, row)
            is_whole = all(task.attempts[row].all() for task in tasks) and not self._is_corrected
            self._over, self._under = _MeanTest(own.scores(), is_whole), _MeanTest(own.losses(), is_whole)
        else:
            self._over, self._under = PairTest(tasks, shares, row, rival), PairTest(tasks, shares, rival, row)

    @cached_property
    def side(self) -> Side:
        if self._over.p_value(self._line) <= self._risk:
            return "above"
        return "below" if self._under.p_value(self._under_line) <= self._risk else "undecided"

    def least(self) -> float:
        """Return the highest score, or lead, that it is shown to exceed."""
        return highest_line(lambda line: self._over.p_value(line) <= self._risk, self._floor)

    def is_futile(self, samples: int) -> bool:
        """Return whether going on to `samples` in all is very unlikely to put it above, and unlikely to put it below.

        It must fail to be above at the end even with the final mean at the top of its predictive interval.
        That is a forecast and no verdict. Stopping for it only leaves out later tests, so it adds no risk to either.
        """
        evidence = self._over.evidence
        # More reviews may move any corrected score, so there is no forecast of those.
        if self._is_corrected or not _FEWEST_SEEN <= evidence.count <= samples - _FEWEST_SAVED:
            return False
        copies = samples / evidence.count
        # To raise the mean by some amount is to lower the line by as much.
        line = self._line - _LUCK * evidence.standard_error() * math.sqrt(1 - 1 / copies)
        if line <= self._floor or self._over.final_p(line, copies) <= self._risk:
            return False
        return self._under.final_p(self._under_line, copies) > self._risk

    def more_cases(self) -> int | None:
        """Estimate how many more cases would put it above, if they went as these did. None if no number would."""
        marks = [task.shared_with(self._row)[self._row if self._rival is None else self._rival] for task in self._tasks]
        cases = int(count_cases(self._tasks, marks)[0])
        if self.side != "undecided" or self._is_corrected or not cases:
            return None
        sizes = range(cases + 1, int(cases * MAX_COPIES))
        place = bisect_left(sizes, True, key=lambda size: self._over.later_p(self._line, size / cases) <= self._risk)
        return sizes[place] - cases if place < len(sizes) else None
