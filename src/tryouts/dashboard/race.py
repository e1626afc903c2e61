"""How the candidates of a command that is still running stand, by what it has stored so far."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from ..analysis.lead import Field, find_lead
from ..analysis.ranking import OVERALL, Leaderboard, Placing, make_leaderboard, overall_shares
from ..records import Candidate
from ..stats.paired import TaskScores
from ..store.candidates import stored_candidates
from ..store.cells import work_asked_since
from ..store.database import Database
from ..store.results import seconds_per_attempt
from ..store.samples import read_samples
from ..store.scores import read_scores
from ..store.tasks import is_sweep, stored_suites, stored_tasks


class Racer(NamedTuple):
    """How far one candidate has come."""

    name: str
    candidate: Candidate
    placing: Placing
    is_close: bool
    done: int  # attempts
    planned: int
    seconds_left: float  # these two are 0 until it has made an attempt
    seconds_whole: float


class Race(NamedTuple):
    candidates: Mapping[int, Racer] = {}
    answer: str = ""
    where: str = ""  # ends a phrase, as in "on core"
    board: str | None = None  # the page's board of just these tasks


def read_race(db: Database, since: float) -> Race:
    """Rank the candidates that were asked for work since this time, on the tasks of that work."""
    tasks, stored = stored_tasks(db), stored_candidates(db)
    labels = {id: one.label for id, one in stored.items()}
    planned = {key: count for key, count in work_asked_since(db, since).items() if not is_sweep(tasks[key[1]].name)}
    ids, task_ids = ([*dict.fromkeys(key[side] for key in planned)] for side in (0, 1))
    if not ids:
        return Race()
    samples = read_samples(db, task_ids)
    scores = {task: read_scores(db, dict.fromkeys(ids, task), samples) for task in task_ids}
    by_label = {tasks[task].label: part for task, part in scores.items()}
    board, name = _board_of(db, by_label)
    leaderboard, where = _leaderboard(db, by_label), f"on {name}"
    placings, candidates = {placing.candidate: placing for placing in leaderboard.placings}, {}
    wanted = {task: count for (_, task), count in planned.items()}
    total = sum(wanted.values())
    for row, id in enumerate(ids):
        left = {task: max(0, count - int(scores[task].attempts[row].sum())) for task, count in wanted.items()}
        paces = {task: pace for task in task_ids if (pace := seconds_per_attempt(db, id, task))}
        usual = fmean(paces.values() or [0])
        seconds = (sum(count * paces.get(task, usual) for task, count in part.items()) for part in (left, wanted))
        placing, is_close = placings.get(id, Placing(id)), id in leaderboard.close
        done = total - sum(left.values())
        candidates[id] = Racer(labels[id], stored[id].candidate, placing, is_close, done, total, *seconds)
    return Race(candidates, find_lead(leaderboard, Field(labels), where).answer, where, board)


def _board_of(db: Database, labels: Collection[str]) -> tuple[str, str]:
    """Return the id of the board that holds these tasks, and what to call them."""
    if len(labels) == 1:
        return (label := next(iter(labels))), label
    suite = next((name for name, suite in stored_suites(db).items() if suite.tasks.keys() == {*labels}), None)
    return f"suite:{suite or OVERALL}", suite or f"{len(labels)} tasks"


def _leaderboard(db: Database, tasks: Mapping[str, TaskScores]) -> Leaderboard:
    """Rank those that are graded on every task on which any is."""
    graded = {label: part for label, part in tasks.items() if part.graded.any()}
    parts: Sequence[TaskScores] = list(graded.values())
    complete = [
        id
        for row, id in enumerate(parts[0].candidates if parts else ())
        if all(part.graded[row].any() for part in parts) and any(part.answered[row].any() for part in parts)
    ]
    if not complete:
        return Leaderboard([])
    sizes = {label: float((part.weights * part.graded).sum(axis=1).max()) for label, part in graded.items()}
    shares = overall_shares(sizes, list(stored_suites(db).values()))
    return make_leaderboard([part.of_candidates(complete) for part in parts], [*shares.values()] if shares else None)
