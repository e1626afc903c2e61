"""The planned look at a pair of candidates: which samples it takes, and how much of the risk.

All of that follows from what the two were first asked to run, and never from their scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .descriptive import MOST_PLANNED_SHARE, planned_share
from .paired import TaskScores


class Look(NamedTuple):
    """A test that is made once, when both candidates have run the first cases that they were asked to."""

    share: float  # of the risk
    sizes: dict[int, tuple[int, int]]  # by the index of a task: how many cases each of the two was asked to run
    missing: int  # how many cases it still waits for
    is_everything: bool  # whether the two have run nothing else

    def scores(self, tasks: Sequence[TaskScores], row: int, rival: int) -> list[TaskScores]:
        """Return the scores that it tests, with the two candidates in rows 0 and 1."""
        parts = []
        for index, sizes in self.sizes.items():
            task = tasks[index].of_candidates([tasks[index].candidates[row], tasks[index].candidates[rival]])
            task = task._replace(low=task.first_low, high=task.first_high)
            parts.append(task.of_cases((task.turns[0] < sizes[0]) & (task.turns[1] < sizes[1])))
        return parts


def look_shares(table: int, cases: int) -> tuple[float, float]:
    """Return the shares of the risk for a look at a whole table, and for one at the `cases` that --limit drew from it.

    The whole table comes first. The sample gets what that leaves, which is all of it where the table is large.
    """
    whole = planned_share(table)
    return whole, min(planned_share(cases), MOST_PLANNED_SHARE - whole) if cases < table else 0.0


def planned_looks(tasks: Sequence[TaskScores], row: int, rival: int) -> list[Look]:
    """Return the looks at the work that two candidates were first both asked to do. Tasks added later have none."""
    plans = {index: (task.plans[row], task.plans[rival]) for index, task in enumerate(tasks)}
    met_at = {index: max(a.asks[0][0], b.asks[0][0]) for index, (a, b) in plans.items() if a.asks and b.asks}
    first = min(met_at.values(), default=0)
    tables, cases = {}, {}
    for index in (index for index, at in met_at.items() if at == first):
        a, b = plans[index]
        tables[index], cases[index] = zip(a.sizes_at(first), b.sizes_at(first), strict=True)
    shares = look_shares(sum(map(min, tables.values())), sum(map(min, cases.values())))
    looks = []
    for share, sizes in zip(shares, (tables, cases), strict=True):
        if share:
            lacking = (max(0, a - plans[n][0].finished, b - plans[n][1].finished) for n, (a, b) in sizes.items())
            within = (plans[n][0].tried <= a and plans[n][1].tried <= b for n, (a, b) in sizes.items())
            looks.append(Look(share, sizes, sum(lacking), len(sizes) == len(tasks) and all(within)))
    return looks
