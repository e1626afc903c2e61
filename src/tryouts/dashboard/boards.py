"""The leaderboards: means as `tryouts results` has them, and ties by the test of `tryouts compare`."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cache, partial
from statistics import fmean
from typing import Literal

from msgspec.structs import replace

from ..analysis.summary import Tally, _summary
from ..exchange.built_in import built_in_folder
from ..records import Suite
from ..store.tasks import stored_suites
from ..tasks.catalog import Catalog
from .cells import Cells, Key, is_sweep
from .records import Board, Cell, Entry

EVERYTHING = "*"
_BUILT_IN = re.compile(r"[\w-]+")  # as a source, where others have a path
_ALWAYS = ("core", "prose", "coding")  # shown when one of their tasks has results, however it was run


class Boards:
    def __init__(self, cells: Cells, ours: Container[int]) -> None:
        """Only the candidates that are `ours` are ranked."""
        self.cells, self.ours, self.catalog = cells, ours, Catalog()
        self.current: dict[str, dict[Key, Cell]] = {}
        self._keys: dict[str, dict[int, dict[str, Key]]] = {}  # by Board, candidate and task

    def all(self) -> list[Board]:
        """The one that ranks the most candidates on the most tasks comes first. None is `tested` yet."""
        boards, labels = [], {task.label: task for task in self.cells.tasks.values()}
        for name, found in self.cells.by_board.items():
            task, own = labels[name], {key: cell for key, cell in found.items() if key[0] in self.ours}
            ran_here = any(not self.cells.candidates[key[0]].candidate.provenance for key in found)
            withdrawn = ran_here and _BUILT_IN.fullmatch(task.source) and not built_in_folder(task.source)
            emptied = task.source and not any(cell.repeats for cell in found.values())  # all its cases are retired
            earlier = name != task.name or withdrawn or emptied
            boards.append(self._board(name, task.title, "earlier" if earlier else "task", {name: 1}, {name: found}))
            if not earlier and own:
                self.current[name] = own
        boards += self._suites()
        return sorted(
            boards,
            key=lambda b: (b.kind in ("earlier", "shared"), -min(2, len(b.beats)), -len(b.beats) * len(b.shares)),
        )

    def tested(self, board: Board) -> Board:
        """With who is shown to beat whom."""
        cells, keys, ranked = self.cells, self._keys[board.id], [*board.beats]

        def matchups() -> dict[int, list[int]]:
            from ..stats.matchups import beaten

            scores = [[cells.scores(keys[each][task]) for each in ranked] for task, _ in board.shares]
            weights = [None if board.id.endswith(f":{EVERYTHING}") else share for _, share in board.shares]
            return {a: [ranked[b] for b in bs] for a, bs in zip(ranked, beaten(scores, weights), strict=True)}

        if len(ranked) < 2:
            return board
        basis = board.shares, [[cells.stamps[key] for key in keys[each].values()] for each in ranked]
        return replace(board, beats=cells.memo.get(f"beats {board.id}", basis, dict[int, list[int]], matchups))

    def _suites(self) -> Iterator[Board]:
        suites = {name: suite for name in _ALWAYS if (suite := self.catalog.suite(name))}
        suites |= stored_suites(self.cells.db)
        weights = {name: max(cell.weight for cell in found.values()) for name, found in self.current.items()}
        sent = {task.label for task in self.cells.tasks.values() if not task.source}  # cannot be run here
        if len(graded := {name: weight for name, weight in weights.items() if weight and name not in sent}) > 1:
            suites[EVERYTHING] = Suite(title="Every task counts by its number of cases", tasks=graded)
        for name, suite in suites.items():
            if not (found := {task: self.current[task] for task in suite.tasks if task in self.current}):
                continue
            # A task with nothing to grade, such as a speed test, has no share in a mean.
            shares = {task: share for task, share in suite.tasks.items() if weights.get(task, not is_sweep(task))}
            yield (board := self._board(f"suite:{name}", suite.title, "suite", suite.tasks, found, shares))
            scored = {task: {cell.candidate for cell in cells.values() if cell.weight} for task, cells in found.items()}
            entered = set().union(*scored.values())
            shared = {task: share for task, share in shares.items() if scored.get(task) == entered}
            if 1 < len(shared) < len(board.shares):
                yield self._board(f"shared:{name}", suite.title, "shared", shared, {n: found[n] for n in shared})

    def _board(
        self,
        id: str,
        title: str,
        kind: Literal["suite", "task", "earlier", "shared"],
        tasks: Mapping[str, float],
        found: Mapping[str, Mapping[Key, Cell]],
        shares: Mapping[str, float] | None = None,
    ) -> Board:
        cells, shares = self.cells, tasks if shares is None else shares
        is_overall = id.endswith(f":{EVERYTHING}")
        keys = self._keys[id] = {}
        for task, by_key in found.items():
            for key in by_key:
                keys.setdefault(key[0], {})[task] = key
        stamps = {each: [(task, cells.stamps[key]) for task, key in own.items()] for each, own in keys.items()}

        def entry(candidate: int) -> Entry:
            """Its counts are kept apart from its mean, so that a task which it never ran costs it no reading."""
            work, slot = cache(partial(self._entry, tasks, keys[candidate])), f"{kind} {id} {candidate}"
            counts = cells.memo.get(f"entry {slot}", stamps[candidate], Entry, work)
            if tasks.keys() - keys[candidate].keys():
                return replace(counts, score=None)
            return cells.memo.get(f"mean {slot}", (tasks, stamps[candidate]), Entry, work)

        entries = [*map(entry, sorted(keys))]
        entries.sort(key=lambda entry: -(entry.score.mean if entry.score else -1))
        name = id if kind in ("task", "earlier") else id.partition(":")[2].replace(EVERYTHING, "overall")
        where = name if is_overall else f"on {name}"
        return Board(
            id=id,
            name=name,
            where=where,
            title=title,
            kind=kind,
            shares=list(shares.items()),
            entries=entries,
            beats={each.candidate: [] for each in entries if each.score and each.candidate in self.ours},
        )

    def _entry(self, tasks: Mapping[str, float], keys: Mapping[str, Key]) -> Entry:
        stored = self.cells.candidates[next(iter(keys.values()))[0]]
        tallies = {task: self.cells.tally(key) for task, key in keys.items()}
        summary = _summary(stored, "", "suite", [(tallies.get(t) or Tally(), share) for t, share in tasks.items()])
        timed = [
            (seconds, count)
            for task, key in keys.items()
            if (seconds := self.cells.by_board[task][key].seconds) and (count := tallies[task].statuses.total())
        ]
        return Entry(
            candidate=stored.id,
            score=summary.score,
            statuses=summary.statuses,
            ungraded=summary.ungraded,
            planned=summary.planned,
            opinions=summary.opinions,
            seconds=fmean(*zip(*timed, strict=True)) if timed else None,
        )
