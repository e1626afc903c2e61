"""Each candidate's results on each task, read from the store only where they have changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..analysis.summary import Tally, figures_of
from ..records import Figure, Json, digest
from ..records.names import split_parameters
from ..stats.descriptive import samples
from ..store.candidates import stored_candidates
from ..store.cells import ResultGroup, case_stamps, cell_stamps, is_same_work, read_result_groups
from ..store.database import Database
from ..store.results import Outcome, outcomes, planned_attempts, seconds_per_attempt
from ..store.runs import read_run_infos
from ..store.speed import SWEEP
from ..store.tasks import stored_tasks
from ..tasks.catalog import Catalog
from .helper import Helper
from .memo import Cache
from .records import Cell

if TYPE_CHECKING:
    from ..stats.matchups import Scores

Key = tuple[int, int]  # a stored candidate and task

_MOST_FIGURES = 100  # a table may give each case a tag of its own
_NEEDLE = re.compile(r"s\d+-(\d+)-(\d+)-\d+")


class Cells:
    def __init__(self, store: Path, db: Database, memo: Cache, edition: str, helper: Helper) -> None:
        self.db, self.memo = db, memo
        self.candidates, self.tasks = stored_candidates(db), stored_tasks(db)
        of_cases = case_stamps(db)
        self.case_shards = {task: digest(edition, task, of_cases.get(task)) for task in self.tasks}
        self.stamps = {key: digest(key, self.case_shards[key[1]], own) for key, own in cell_stamps(db).items()}
        self.scored = {key: stamp for key, stamp in self.stamps.items() if not is_sweep(self.tasks[key[1]].name)}
        self._changed = [key for key, stamp in self.scored.items() if not memo.has(f"cell {key}", stamp)]
        self._kinds = helper.start(partial(read_result_groups, store, self._changed))
        self.circumstances = cache(partial(read_run_infos, db))
        self._find = cache(Catalog().figures)
        self._outcomes = cache(lambda key: list(outcomes(db, *key)))
        self.tally = cache(lambda key: Tally(self._outcomes(key), planned_attempts(db, *key)))

    @cached_property
    def by_board(self) -> dict[str, dict[Key, Cell]]:
        """An older version of a task has a Board of its own, unless it stands in for the same work on the latest."""
        for key in self._changed:  # while the helper reads their Kinds
            self.tally(key)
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
        from ..stats.matchups import Scores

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

    def figures(self, key: Key) -> tuple[Figure, ...]:
        """A task's own code makes them, and may have been edited since its last run."""
        task = self.tasks[key[1]]
        code = Path(split_parameters(task.source)[0], "task.py")
        basis = self.stamps[key], code.stat().st_mtime_ns if code.is_absolute() and code.is_file() else None
        return self.memo.get(
            f"figures {key}",
            basis,
            tuple[Figure, ...],
            lambda: figures_of(self.db, key[0], task, find=self._find)[:_MOST_FIGURES],
        )

    def _cell(self, key: Key) -> Cell:
        kinds, task, found = self._kinds()[key], self.tasks[key[1]], self._outcomes(key)
        current = [each for each in kinds if not each.retired]
        runs = [self.circumstances(key[0]).get(run) for run in {each.run: None for each in kinds}]
        failures: Counter[str] = Counter()
        for each in current:
            failures.update({each.failure: each.attempts} if each.failure else {})
        shows_speed = not self.candidates[key[0]].candidate.handicap
        return Cell(
            candidate=key[0],
            task="",
            version=task.version,
            shard=self.stamps[key],
            case_shard=self.case_shards[task.id],
            cases=digest(list({each.case_id: each.sample for each in found}.values())),
            weight=sum(self.tally(key).weights),
            seconds=seconds_per_attempt(self.db, *key) if shows_speed else None,
            best=_best(found),
            repeats=max(Counter(each.case_id for each in found).values(), default=0),
            failures=failures,
            caps=sorted({each.max_tokens for each in current if each.max_tokens and each.status == "cut_off"}),
            machines=list(dict.fromkeys(run.machine.hardware for run in runs if run and run.machine)),
            ended_at=max((each.ended_at for each in kinds), default=0),
            columns=_columns(current, self.tally(key), shows_speed) | {"version": task.version},
            needles=_needles(found) if task.name.partition(":")[0] == "needle" else [],
        )


def is_sweep(task: str) -> bool:
    """Its results are timings, and have a view of their own."""
    return task.partition(":")[0] == SWEEP


def _columns(kinds: Sequence[ResultGroup], tally: Tally, shows_speed: bool) -> Json:
    return {
        "task_decode_tps": median(tally.rates) if shows_speed and tally.rates and len(tally.machines) == 1 else None,
        "deadline_scored": sum(each.attempts for each in kinds if each.status == "timeout" and each.earned),
        "max_tokens": _listed(each.max_tokens for each in kinds),
        "deadline_s": _listed(each.deadline_s for each in kinds),
        "agent_profile": _listed(each.agent_profile for each in kinds),
    }


def _listed(values: Iterable[float | str | None]) -> str | None:
    """Attempts may have run under several."""
    known = sorted({each for each in values if each})
    return " ".join(f"{each:g}" if isinstance(each, float) else str(each) for each in known) or None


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
