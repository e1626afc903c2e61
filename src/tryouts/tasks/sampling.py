"""Choose which of a task's cases to run."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence

from ..errors import Unavailable
from ..progress import notify
from ..records import Case, Check, Task, digest


def sample(task: Task, seed: int, limit: int | None = None) -> list[Case]:
    """Return up to `limit` cases in a seeded random order. A larger limit only adds cases to a smaller one."""
    cases = [case for case in task.cases if case.id not in task.held_out] if task.held_out else task.cases
    return heapq.nsmallest(limit or len(cases), cases, key=lambda case: digest(seed, case.id))


def needs_build(case: Case) -> bool:
    """Return whether the case's check must first build an environment, which may take minutes."""
    return case.check is not None and type(case.check).prepared is not Check.prepared


def runnable_cases(cases: Sequence[Case]) -> Iterator[Case]:
    """Prepare each case, and yield those that can run on this machine. Raises `Unavailable` if none can."""
    reasons: Counter[str] = Counter()
    for case in cases:
        try:
            if case.check:
                case.check.prepared(case)
        except Unavailable as error:
            reasons[reason := str(error)] += 1
            if reasons.total() == len(cases):
                raise
            if reasons[reason] == 1:
                notify(reason)
        else:
            yield case
