"""Each candidate's results on each task, read from the store only where they have changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import fmean, median

from msgspec.structs import replace

from ..analysis.figures import figures_of
from ..analysis.remedies import remedies
from ..analysis.summary import Tally
from ..errors import TryoutsError
from ..records import digest
from ..records.task import is_chance
from ..stats.descriptive import MAX_FAILED
from ..store.candidates import stored_candidates
from ..store.cells import case_stamps, cell_stamps, is_same_work, read_case_tags, read_result_groups, timed_tasks
from ..store.database import Database
from ..store.figures import read_figures
from ..store.results import Outcome, outcomes, planned_attempts, seconds_per_attempt
from ..store.runs import read_run_infos
from ..store.samples import read_samples
from ..store.tasks import stored_tasks
from .background import BackgroundJobs
from .cache import Cache
from .choices import standing_choices
from .figure_kinds import with_kinds
from .records import Cell, Needle, ShownFigure

CellKey = tuple[int, int]  # a stored candidate and a stored task

_MAX_FIGURES = 100  # a table may give each case a tag of its own
_NEEDLE_TAG = re.compile(r"(length|position):([0-9]{1,9})%?")


class Cells:
    """The cells of a store. A stamp is a digest that changes whenever what it stands for does."""

    def __init__(self, store: Path, db: Database, cached: Cache, background: BackgroundJobs) -> None:
        self.db, self.cache, self.problems = db, cached, list[str]()
        self.candidates, self.tasks, self.timed_tasks = stored_candidates(db), stored_tasks(db), timed_tasks(db)
        of_cells, of_cases = cell_stamps(db), case_stamps(db)
        self.choices = standing_choices(store, of_cells, of_cases)
        self.task_stamps = {task: digest(cached.code_hash, task, of_cases.get(task)) for task in self.tasks}
        self.stamps = {key: digest(key, self.task_stamps[key[1]], own) for key, own in of_cells.items()}
        # Timings have a view of their own, and no cell.
        self.shown = {key: stamp for key, stamp in self.stamps.items() if key[1] not in self.timed_tasks}
        self._changed = [key for key, stamp in self.shown.items() if not cached.has(f"cell {key}", stamp)]
        self._result_groups = background.start(partial(read_result_groups, store, self._changed))
        self.run_infos = cache(partial(read_run_infos, db))
        self.samples = cache(partial(read_samples, db))
        self._outcomes = cache(lambda key: list(outcomes(db, key[0], key[1], self.samples(key[1:]))))
        tags = cache(partial(read_case_tags, db))
        self._all_tags = cache(lambda task: {tag for own in tags(task).values() for tag in own})
        self._places = cache(lambda task: _needle_places(tags(task)))

    @cached_property
    def by_task(self) -> dict[str, dict[int, Cell]]:
        """The cells by task label and candidate. An older version of a task counts as the latest if it is the same."""
        for key in self._changed:  # while the background job reads their result groups
            self._outcomes(key)
        latest = {task.name: task.id for task in self.tasks.values() if task.label == task.name}
        is_same = cache(partial(is_same_work, self.db))
        found: dict[str, dict[int, Cell]] = defaultdict(dict)
        for key in sorted(self.shown, key=lambda key: (key[1] != latest[self.tasks[key[1]].name], -key[1])):
            candidate, task = key[0], self.tasks[key[1]]
            may_stand_in = task.id != latest[task.name] and candidate not in found.get(task.name, ())
            label = task.name if may_stand_in and is_same(task.id, latest[task.name]) else task.label
            cell = self.cache.get(f"cell {key}", self.stamps[key], Cell, partial(self._make_cell, key))
            found[label][candidate] = replace(cell, task=label)
        for label, cells in found.items():
            try:
                cells |= {id: replace(cell, figures=self._figures(cell)) for id, cell in cells.items()}
            except TryoutsError as error:
                self.problems.append(f"The figures of {label} are left out: {error}")
        return dict(sorted(found.items()))

    def _figures(self, cell: Cell) -> tuple[ShownFigure, ...]:
        """Return a cell's figures. Stored ones are part of the cache's basis, since a task's code can change them."""
        if not cell.has_figures:
            return ()
        task = self.tasks[cell.task_id]
        return self.cache.get(
            f"figures {cell.candidate} {task.id}",
            (cell.shard, read_figures(self.db, cell.candidate, task.id)),
            tuple[ShownFigure, ...],
            lambda: with_kinds(figures_of(self.db, cell.candidate, task)[:_MAX_FIGURES], self._all_tags(task.id)),
        )

    def _make_cell(self, key: CellKey) -> Cell:
        results, groups, task = self._outcomes(key), self._result_groups()[key], self.tasks[key[1]]
        tally = Tally(results)
        current = [group for group in groups if not group.retired]
        runs = [self.run_infos(key[0]).get(run) for run in dict.fromkeys(group.run for group in groups)]
        failures: Counter[str] = Counter()
        for group in current:
            if group.failure:
                failures[group.failure] += group.attempts
        candidate = self.candidates[key[0]].candidate
        shows_speed = not candidate.handicap
        has_one_speed = shows_speed and tally.rates and len(tally.machines) == 1
        return Cell(
            candidate=key[0],
            task_id=task.id,
            version=task.version,
            shard=self.stamps[key],
            case_shard=self.task_stamps[task.id],
            weight=sum(tally.weights),
            graded_weight=tally.graded_weight,
            has_figures=tally.has_figures,
            statuses=tally.statuses,
            ungraded=tally.ungraded,
            planned=planned_attempts(self.db, *key),
            opinions=list(tally.opinions),
            seconds=seconds_per_attempt(self.db, *key) if shows_speed else None,
            best=_mean_of_best_repeats(results) if tally.failed <= MAX_FAILED else None,
            repeats=max(Counter(outcome.case_id for outcome in results).values(), default=0),
            failures=failures,
            remedies=[] if candidate.provenance else [*remedies(tally.statuses, is_chance=is_chance(task.name))],
            caps=sorted({group.max_tokens for group in current if group.max_tokens and group.status == "cut_off"}),
            machines=list(dict.fromkeys(run.machine.hardware for run in runs if run and run.machine)),
            ended_at=max((group.ended_at for group in groups), default=0),
            needles=_needles(results, self._places(task.id)),
            columns={
                "task_decode_tps": median(tally.rates) if has_one_speed else None,
                "deadline_scored": sum(g.attempts for g in current if g.status == "timeout" and g.earned),
                "max_tokens": _join_distinct(group.max_tokens for group in current),
                "deadline_s": _join_distinct(group.deadline_s for group in current),
                "agent_profile": _join_distinct(group.agent_profile for group in current),
                "version": task.version,
            },
        )


def _join_distinct(values: Iterable[float | str | None]) -> str | None:
    """Join the distinct values with spaces, for a CSV column whose setting may differ between attempts."""
    known = sorted(set(filter(None, values)))
    return " ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in known) or None


def _mean_of_best_repeats(results: Sequence[Outcome]) -> float | None:
    best: dict[int, tuple[float, float]] = {}
    for outcome in results:
        if outcome.value is not None and outcome.value >= best.get(outcome.case_id, (0, 0))[0]:
            best[outcome.case_id] = outcome.value, outcome.weight
    return fmean(*zip(*best.values(), strict=True)) if best else None


def _needle_places(tags_by_case: Mapping[int, list[str]]) -> dict[int, tuple[int, int]]:
    """Return the length and the position of each case that is tagged with both, as in length:4096 and position:50%."""
    places = {}
    for case_id, tags in tags_by_case.items():
        if len(numbers := {tag[1]: int(tag[2]) for tag in map(_NEEDLE_TAG.fullmatch, tags) if tag}) == 2:
            places[case_id] = numbers["length"], numbers["position"]
    return places


def _needles(results: Sequence[Outcome], places: dict[int, tuple[int, int]]) -> list[Needle]:
    """Return the mean score at each length and position."""
    scored: dict[tuple[int, int], list[tuple[int, float]]] = {}
    for outcome in results:
        if place := places.get(outcome.case_id):
            scored.setdefault(place, []).extend([] if outcome.value is None else [(outcome.case_id, outcome.value)])
    return [
        Needle(*place, fmean(value for _, value in pairs) if pairs else None, sorted(dict(pairs)))
        for place, pairs in sorted(scored.items())
    ]
