"""Choose the leaderboards of a store, and have `analysis.ranking` fill them."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ..analysis.chances import BY_CHANCE, chance_suggestion, of_one_measure
from ..analysis.gate import Gate
from ..analysis.lead import Field, find_lead
from ..analysis.ranking import (
    OVERALL,
    Contest,
    Leaderboard,
    Placing,
    main_contest,
    make_leaderboard,
    measure_name,
    overall_shares,
    suite_contests,
)
from ..records import Suite
from ..records.task import is_chance
from ..store.results import correcting_reviews
from ..store.tasks import is_log, stored_suites
from ..tasks.catalog import Catalog
from ..tasks.folder import built_in_folders
from ..tasks.task_code import LIBRARY
from ..util.text import read_toml
from ..util.units import DEFAULT_MARGIN, as_share
from .answers import answer_at_gate, answer_of, answer_with_choice
from .cells import Cells
from .choices import Choice
from .records import Board, BoardKind, BoardRow, Profile
from .tradeoffs import prices_of, tradeoff_of

if TYPE_CHECKING:
    from ..stats.paired import TaskScores

_BUILT_IN_SOURCE = re.compile(r"[\w-]+")  # other tasks have a path as their source


class _Verdict(NamedTuple):
    """The part of a board that takes statistics, and is cached."""

    leaderboard: Leaderboard
    gate: Gate | None = None
    advice: str = ""  # another way to settle a tie


_NO_VERDICT = _Verdict(Leaderboard([]))


def featured_suites() -> dict[str, list[str]]:
    """Return the built-in suites that get a leaderboard without having been run, and those that get an image."""
    return read_toml(LIBRARY / "dashboard.toml", dict[str, list[str]], "utf-8")


def _board_id(contest: Contest) -> str:
    if not contest.suite:
        return contest.tasks[0]
    return f"{'suite' if contest.is_whole else 'shared'}:{contest.suite}"


class Boards:
    """Makes the board of each task and suite from a store's cells."""

    def __init__(
        self, cells: Cells, candidates: Mapping[int, Profile], choices: list[Choice], *, own_words: bool
    ) -> None:
        """Without `own_words`, no board names the uses of a log, since those names come from its prompts."""
        self._choices = {frozenset(cells.tasks[task].label for task in choice.tasks): choice for choice in choices}
        self._profiles, self._own_words = candidates, own_words
        self.cells, self.names = cells, {id: profile.name for id, profile in candidates.items()}
        self.costs = {id: profile.cost for id, profile in candidates.items()}
        self._means = defaultdict[int, dict[str, float]](dict)  # by candidate and task, once the task has its board
        self.foreign = {id for id, profile in candidates.items() if profile.tool}  # of other tools, so never ranked
        self._scores, self._reviews = cache(self._read_scores), cache(partial(correcting_reviews, cells.db))

    def all(self) -> list[Board]:
        """Return every board. The first is the one that a plain `compare` shows."""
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
        suite_boards, main = self._suite_boards(current, runnable={label for label in current if tasks[label].source})

        def prominence(board: Board) -> tuple[bool, bool, int, int]:
            ranked = len(board.leaderboard.ranked)
            return board.id == main, board.kind in ("task", "suite"), min(2, ranked), ranked * len(board.shares)

        return sorted(boards + suite_boards, key=prominence, reverse=True)

    def _suite_boards(self, current: list[str], runnable: Container[str]) -> tuple[list[Board], str | None]:
        """Return a board for each suite with a `current` task, and one for the tasks that all its candidates ran.

        Also returns the id of the board that comes first, which may be that of a task.
        """
        own = {
            task: [cell for id, cell in self.cells.by_task[task].items() if id not in self.foreign] for task in current
        }
        scoring = {cell.candidate for found in own.values() for cell in found if cell.is_answered}
        entrants = {
            task: ids for task in own if (ids := {cell.candidate for cell in own[task] if cell.graded_weight} & scoring)
        }
        # A task with nothing to grade, such as a speed test, has no share in a mean.
        ungraded = {task for task, found in own.items() if not any(cell.graded_weight for cell in found)}
        ungraded |= {self.cells.tasks[id].name for id in self.cells.timed_tasks}
        catalog, stored = Catalog(), stored_suites(self.cells.db)
        suites = {name: suite for name in featured_suites()["leaderboards"] if (suite := catalog.suite(name))} | stored
        pooled = of_one_measure(entrants)
        sizes = {task: max(cell.graded_weight for cell in own[task]) for task in pooled if task in runnable}
        if len(sizes) > 1:
            suites[OVERALL] = Suite(title="Every task counts by its number of cases", tasks=sizes)
        gradable = {name: [task for task in suite.tasks if task not in ungraded] for name, suite in suites.items()}
        boards = []
        for name, suite in suites.items():
            if not (tasks := [task for task in suite.tasks if task in own]):
                continue
            for contest in suite_contests(name, gradable[name], entrants):
                title, shares = suite.title, {task: suite.tasks[task] for task in contest.tasks}
                if name == OVERALL and (weighted := overall_shares(shares, list(stored.values()))):
                    title, shares = f"{title}, or by its weight in a suite that was run", weighted
                kind: BoardKind = "suite" if contest.is_whole else "shared"
                by_cases = name == OVERALL and not weighted
                shown = tasks if contest.is_whole else contest.tasks
                boards.append(self._board(_board_id(contest), title, kind, shown, shares, by_cases=by_cases))
        main = main_contest(pooled, {name: gradable.get(name, []) for name in [*reversed(stored), OVERALL]})
        return boards, _board_id(main) if main else None

    def _board(
        self,
        id: str,
        title: str,
        kind: BoardKind,
        tasks: list[str],
        shares: Mapping[str, float],
        *,
        by_cases: bool = False,
    ) -> Board:
        """Make the board of the candidates that ran any of `tasks`, ranking those graded on all of `shares`.

        With `by_cases`, each task counts by its number of cases and not by its share.
        """
        by_task, name, where = self.cells.by_task, id, f"on {id}"
        entered = sorted({candidate for task in tasks for candidate in by_task[task]})
        if kind in ("suite", "shared"):
            name = id.partition(":")[2]
            where, entered = f"on {name}", [candidate for candidate in entered if candidate not in self.foreign]
        if name == OVERALL:
            name = where = "overall"
        complete = []
        for candidate in entered:
            cells = [by_task.get(task, {}).get(candidate) for task in shares]
            if all(cell and cell.graded_weight for cell in cells) and any(cell and cell.is_answered for cell in cells):
                complete.append(candidate)

        def scores() -> dict[str, "TaskScores"]:
            from ..stats.paired import join_samples

            versions = {cell.task_id for task in shares for cell in by_task[task].values()}
            samples = self.cells.samples(tuple(sorted(versions)))
            read = {task: self._scores(task).of_candidates(complete) for task in shares}
            return {task: join_samples(part, samples.firsts, samples.originals) for task, part in read.items()}

        def compute() -> _Verdict:
            return self._verdict(scores(), None if by_cases else list(shares.values()))

        own = [by_task[task][candidate] for task in shares for candidate in complete]
        is_agreement = all(is_log(self.cells.db, cell.task_id) for task in tasks for cell in by_task[task].values())
        for_gate = [(self._profiles[one].name, self.costs[one], self._own_words) for one in complete if is_agreement]
        basis = shares, [(cell.shard, self._reviews(cell.task_id)) for cell in own], for_gate
        found, gate, advice = (
            self.cells.cache.get(f"{kind} {id}", basis, _Verdict, compute) if complete else _NO_VERDICT
        )
        placings = [*found.placings, *(Placing(candidate) for candidate in entered if candidate not in complete)]
        for placing in found.placings:
            if placing.score and kind == "task":
                self._means[placing.candidate][id] = placing.score.mean
        ours = (candidate for candidate in entered if candidate not in self.foreign)
        means = {one: {task: mean for task, mean in self._means[one].items() if task in shares} for one in ours}
        lead = find_lead(found, Field(self.names, self.costs, means), where)
        by_chance = all(map(is_chance, tasks))
        measure = measure_name(is_agreement=is_agreement, is_chance=by_chance)
        prices = prices_of(rows := [self._row(placing, tasks) for placing in placings])
        answer = answer_of(found, lead, measure, prices["time"], advice if lead.advice else "")
        if gate:
            answer = answer_at_gate(gate, next((one for one in complete if self.names[one] == gate.choice), None))
        choice = self._choices.get(frozenset(shares))
        if choice and choice.candidate in complete and (self._own_words or not is_agreement):
            headline = f"{self.names[choice.candidate]} is the choice {where}"
            answer = answer_with_choice(answer, choice, found, headline, measure)
        return Board(
            id=id,
            name=name,
            where=where,
            title=title,
            kind=kind,
            tasks=tasks,
            shares=list(shares.items()),
            leaderboard=replace(found, placings=placings),
            lead=replace(lead, answer=f"{BY_CHANCE} {lead.answer}") if by_chance else lead,
            measure=measure,
            answer=answer,
            gate=gate,
            tradeoffs={axis: tradeoff_of(rows, by_id) for axis, by_id in prices.items()},
        )

    def _row(self, placing: Placing, tasks: list[str]) -> BoardRow:
        cells = [cell for task in tasks if (cell := self.cells.by_task[task].get(placing.candidate))]
        return BoardRow(self._profiles[placing.candidate], placing, cells)

    def _verdict(self, scores: Mapping[str, "TaskScores"], shares: list[float] | None) -> _Verdict:
        from ..analysis.gating import gate_of_log

        db, leaderboard = self.cells.db, make_leaderboard(list(scores.values()), shares, self.foreign)
        ids = sorted(placing.candidate for placing in leaderboard.ranked)
        stored = [replace(self.cells.candidates[id], label=self.names[id]) for id in ids]
        latest = {max(cell.task_id for cell in self.cells.by_task[task].values()): task for task in scores}
        by_id = {id: scores[task].of_candidates(ids) for id, task in latest.items()}
        gate = gate_of_log(
            db, stored, by_id, shares, ", ".join(scores), as_share(DEFAULT_MARGIN), by_use=self._own_words
        )
        may_help = leaderboard.shortfall is not None and not any(map(is_chance, scores))
        return _Verdict(
            leaderboard, gate, chance_suggestion(db, latest, (one.candidate for one in stored)) if may_help else ""
        )

    def _read_scores(self, task: str) -> "TaskScores":
        from ..store.scores import read_scores

        versions = {id: cell.task_id for id, cell in self.cells.by_task[task].items()}
        return read_scores(self.cells.db, versions, self.cells.samples(tuple(sorted({*versions.values()}))))
