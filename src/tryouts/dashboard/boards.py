"""Choose the leaderboards of a store, and have `analysis.ranking` fill them."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from ..analysis.ranking import Leaderboard, Placing, find_lead, make_leaderboard
from ..records import Suite
from ..store.tasks import stored_suites
from ..tasks.catalog import Catalog
from ..tasks.folder import LIBRARY, built_in_folders
from ..util.text import read_toml
from .cells import Cells
from .records import Board, BoardKind, Profile

if TYPE_CHECKING:
    from ..stats.paired import TaskScores

_OVERALL = "*"
_BUILT_IN_SOURCE = re.compile(r"[\w-]+")  # other tasks have a path as their source


def featured_suites() -> dict[str, list[str]]:
    """Return the built-in suites that get a leaderboard without having been run, and those that get an image."""
    return read_toml(LIBRARY / "dashboard.toml", dict[str, list[str]])


class Boards:
    def __init__(self, cells: Cells, candidates: Mapping[int, Profile]) -> None:
        self.cells, self.names = cells, {id: profile.name for id, profile in candidates.items()}
        self.foreign = {id for id, profile in candidates.items() if profile.tool}  # of other tools, so never ranked
        self._scores = cache(self._read_scores)

    def all(self) -> list[Board]:
        """Return every board. The first is the one that ranks the most candidates on the most tasks."""
        cells, boards, current = self.cells, [], []
        tasks, built_in = {task.label: task for task in cells.tasks.values()}, built_in_folders()
        for label, found in cells.by_task.items():
            task = tasks[label]
            ran_here = any(not cells.candidates[id].candidate.provenance for id in found)
            withdrawn = ran_here and _BUILT_IN_SOURCE.fullmatch(task.source) and task.source not in built_in
            all_cases_retired = task.source and not any(cell.repeats for cell in found.values())
            earlier = label != task.name or withdrawn or all_cases_retired
            boards.append(self._board(label, task.title, "earlier" if earlier else "task", [label], {label: 1}))
            if not earlier and any(id not in self.foreign for id in found):
                current.append(label)
        boards += self._suite_boards(current, runnable={label for label in current if tasks[label].source})

        def prominence(board: Board) -> tuple[bool, int, int]:
            ranked = len(board.leaderboard.ranked)
            return board.kind in ("task", "suite"), min(2, ranked), ranked * len(board.shares)

        return sorted(boards, key=prominence, reverse=True)

    def _suite_boards(self, current: list[str], runnable: Container[str]) -> Iterator[Board]:
        """Yield a board for each suite with a `current` task, and one for the tasks that all its candidates ran."""
        own = {
            task: [cell for id, cell in self.cells.by_task[task].items() if id not in self.foreign] for task in current
        }
        scored = {task: {cell.candidate for cell in found if cell.weight} for task, found in own.items()}
        # A task with nothing to grade, such as a speed test, has no share in a mean.
        ungraded = {task for task, found in own.items() if all(cell.ungraded == cell.attempts for cell in found)}
        ungraded |= {self.cells.tasks[id].name for id in self.cells.timed_tasks}
        catalog = Catalog()
        suites = {name: suite for name in featured_suites()["leaderboards"] if (suite := catalog.suite(name))}
        suites |= stored_suites(self.cells.db)
        sizes = {task: max(cell.weight for cell in own[task]) for task in current if scored[task] and task in runnable}
        if len(sizes) > 1:
            suites[_OVERALL] = Suite(title="Every task counts by its number of cases", tasks=sizes)
        for name, suite in suites.items():
            if tasks := [task for task in suite.tasks if task in own]:
                shares = {task: share for task, share in suite.tasks.items() if task not in ungraded}
                yield self._board(f"suite:{name}", suite.title, "suite", tasks, shares)
                entered = set[int]().union(*(scored[task] for task in tasks))
                shared = {task: share for task, share in shares.items() if scored.get(task) == entered}
                if 1 < len(shared) < len(shares):
                    yield self._board(f"shared:{name}", suite.title, "shared", list(shared), shared)

    def _board(self, id: str, title: str, kind: BoardKind, tasks: list[str], shares: Mapping[str, float]) -> Board:
        """Make the board of the candidates that ran any of `tasks`, ranking those with a score on all of `shares`."""
        by_task, name, where = self.cells.by_task, id, f"on {id}"
        entered = sorted({candidate for task in tasks for candidate in by_task[task]})
        if kind in ("suite", "shared"):
            name = id.partition(":")[2]
            where, entered = f"on {name}", [candidate for candidate in entered if candidate not in self.foreign]
        if is_overall := name == _OVERALL:
            name = where = "overall"
        scored = [{c for c, cell in by_task[task].items() if cell.weight} if task in tasks else () for task in shares]
        complete = [candidate for candidate in entered if scored and all(candidate in ids for ids in scored)]

        def compute() -> Leaderboard:
            from ..stats.paired import join_samples

            samples = self.cells.samples(
                tuple(sorted({cell.task_id for task in shares for cell in by_task[task].values()}))
            )
            scores = [
                join_samples(self._scores(task).of_candidates(complete), samples.firsts, samples.originals)
                for task in shares
            ]
            return make_leaderboard(scores, None if is_overall else list(shares.values()), self.foreign)

        basis = shares, [by_task[task][candidate].shard for task in shares for candidate in complete]
        found = self.cells.cache.get(f"{kind} {id}", basis, Leaderboard, compute) if complete else Leaderboard([])
        placings = [*found.placings, *(Placing(candidate) for candidate in entered if candidate not in complete)]
        return Board(
            id=id,
            name=name,
            where=where,
            title=title,
            kind=kind,
            tasks=tasks,
            shares=list(shares.items()),
            leaderboard=Leaderboard(placings, found.uneven),
            lead=find_lead(found, self.names, where),
        )

    def _read_scores(self, task: str) -> "TaskScores":
        from ..store.scores import read_scores

        versions = {id: cell.task_id for id, cell in self.cells.by_task[task].items()}
        return read_scores(self.cells.db, versions, self.cells.samples(tuple(sorted({*versions.values()}))))
