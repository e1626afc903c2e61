"""Each Candidate's results on each Task, read from the store only where they have changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from statistics import fmean
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...records import digest
from ...runner.summary import Tally
from ...stats.samples import samples
from ...store.candidates import stored_candidates
from ...store.cells import case_stamps, cell_stamps, is_same_work, kinds_of
from ...store.database import Database
from ...store.results import Outcome, outcomes, planned_attempts, seconds_an_attempt
from ...store.speed import SWEEP, circumstances_of
from ...store.tasks import stored_tasks
from .memo import Memo
from .records import Cell
from .shards import PAGE_CASES

if TYPE_CHECKING:
    from ...stats.matchups import Scores

Key = tuple[int, int]  # a stored Candidate and Task

_NEEDLE = re.compile(r"s\d+-(\d+)-(\d+)-\d+")


class Cells:
    def __init__(self, db: Database, memo: Memo, edition: str) -> None:
        self.db, self.memo = db, memo
        self.candidates, self.tasks = stored_candidates(db), stored_tasks(db)
        self._case_shards = {task: digest(edition, task, stamp) for task, stamp in case_stamps(db).items()}
        self.stamps = {key: digest(key, self._case_shards[key[1]], own) for key, own in cell_stamps(db).items()}
        self.circumstances = cache(partial(circumstances_of, db))
        self._outcomes = cache(lambda key: list(outcomes(db, *key)))
        self.tally = cache(lambda key: Tally(self._outcomes(key), planned_attempts(db, *key)))

    @cached_property
    def by_board(self) -> dict[str, dict[Key, Cell]]:
        """An older version of a Task has a Board of its own, unless it stands in for the same work on the latest."""
        latest = {task.name: task.id for task in self.tasks.values() if task.label == task.name}
        same = cache(partial(is_same_work, self.db))
        boards: dict[str, dict[Key, Cell]] = defaultdict(dict)
        for key in sorted(self.stamps, key=lambda key: (self.tasks[key[1]].label != self.tasks[key[1]].name, -key[1])):
            task = self.tasks[key[1]]
            if not is_sweep(task.name):
                taken = task.id == latest[task.name] or any(key[0] == each[0] for each in boards.get(task.name, ()))
                board = task.name if not taken and same(task.id, latest[task.name]) else task.label
                cell = self.memo.get(f"cell {key}", self.stamps[key], Cell, partial(self._cell, key))
                boards[board][key] = replace(cell, task=board)
        return dict(sorted(boards.items()))

    def scores(self, key: Key) -> "Scores":
        from ...stats.matchups import Scores

        def work() -> Scores:
            found = self._outcomes(key)
            graded = {each.sample for each in found if each.value is not None or each.status == "error"}
            if all(each.value is not None for each in found):
                low = high = self.tally(key).values
                weights = self.tally(key).weights
            else:
                (low, weights), (high, _) = (_samples(found, fill) for fill in (0, 1))
            return Scores([*low], [*low.values()], [*high.values()], weights, [name in graded for name in low])

        return self.memo.get(f"scores {key}", self.stamps[key], Scores, work)

    def _cell(self, key: Key) -> Cell:
        kinds, task, found = kinds_of(self.db, *key, PAGE_CASES), self.tasks[key[1]], self._outcomes(key)
        current = [each for each in kinds if not each.retired]
        runs = [self.circumstances(key[0]).get(run) for run in {each.run: None for each in kinds}]
        failures: Counter[str] = Counter()
        for each in current:
            failures.update({each.failure: each.attempts} if each.failure else {})
        return Cell(
            candidate=key[0],
            task="",
            version=task.version,
            shard=self.stamps[key],
            case_shard=self._case_shards[task.id],
            pages=sorted({each.page for each in kinds}),
            weight=sum(self.tally(key).weights),
            seconds=seconds_an_attempt(self.db, *key),
            best=_best(found),
            repeats=max(Counter(each.case_id for each in found).values(), default=0),
            failures=failures,
            caps=sorted({each.cap for each in current if each.cap}),
            machines=list(dict.fromkeys(run.machine.hardware for run in runs if run and run.machine)),
            notes=list(dict.fromkeys(run.note for run in runs if run and run.note)),
            ended_at=max(each.ended_at for each in kinds),
            needles=_needles(found) if task.name.partition(":")[0] == "needle" else [],
        )


def is_sweep(task: str) -> bool:
    """Its results are timings, and have a view of their own."""
    return task.partition(":")[0] == SWEEP


def _samples(found: Sequence[Outcome], fill: float) -> tuple[dict[str, float], list[float]]:
    return samples((o.case_id, o.sample, o.weight, fill if o.value is None else o.value) for o in found)


def _best(found: Sequence[Outcome]) -> float | None:
    best: dict[int, tuple[float, float]] = {}
    for each in found:
        if each.value is not None and each.value >= best.get(each.case_id, (0, 0))[0]:
            best[each.case_id] = each.value, each.weight
    return fmean(*zip(*best.values(), strict=True)) if best else None


def _needles(found: Sequence[Outcome]) -> list[tuple[int, int, float | None]]:
    values: dict[tuple[int, int], list[float]] = {}
    for each in found:
        if place := _NEEDLE.fullmatch(each.sample):
            known = values.setdefault((int(place[1]), int(place[2])), [])
            known += [] if each.value is None else [each.value]
    return [(*place, fmean(known) if known else None) for place, known in sorted(values.items())]
