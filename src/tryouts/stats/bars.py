"""Decide whether a candidate clears a bar: a score that the user sets, or a rival's score less the margin."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from .betting import ALPHA, Evidence, highest_line
from .paired import TaskScores, count_cases
from .reviews import Corrected, is_corrected
from .verdicts import MAX_COPIES, PairTest

Side = Literal["above", "below", "undecided"]


class _MeanTest:
    """The test of whether one mean exceeds a line, with the methods of `PairTest`.

    Once all that was asked for is in, it passes where the 95% interval lies above the line. That risks 2.5%, and the
    test that may be made at any time risks as much again.
    """

    def __init__(self, evidence: Evidence, is_whole: bool) -> None:
        self._evidence, self._is_whole = evidence, is_whole

    def p_value(self, line: float) -> float:
        p = self._evidence.anytime_p(line)
        return min(p, self._evidence.planned_p(line)) if self._is_whole else p

    def later_p(self, line: float, copies: float) -> float:
        return self._evidence.planned_p(line, copies)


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
        is_below = self._under.p_value((self._rival is None) - self._line) <= self._risk
        return "below" if is_below else "undecided"

    def least(self) -> float:
        """Return the highest score, or lead, that it is shown to exceed."""
        return highest_line(lambda line: self._over.p_value(line) <= self._risk, 0 if self._rival is None else -1)

    def more_cases(self) -> int | None:
        """Estimate how many more cases would put it above, if they went as these did. None if no number would."""
        marks = [task.shared_with(self._row)[self._row if self._rival is None else self._rival] for task in self._tasks]
        cases = int(count_cases(self._tasks, marks)[0])
        if self.side != "undecided" or self._is_corrected or not cases:
            return None
        sizes = range(cases + 1, int(cases * MAX_COPIES))
        place = bisect_left(sizes, True, key=lambda size: self._over.later_p(self._line, size / cases) <= self._risk)
        return sizes[place] - cases if place < len(sizes) else None
