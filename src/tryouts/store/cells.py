"""Read a store cell by cell, as the dashboard does. A cell is one candidate's results on one task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..records import Attempt, Case, Score, Status, digest
from .database import Database, as_json, from_json, open_store
from .results import RESULTS
from .runs import RunInfo, decode_attempt, decode_score
from .tasks import decode_case

_FAILURE = "iif(s.value < 1, ifnull(s.failure, 'other'), NULL)"


class ResultGroup(NamedTuple):
    """The results of a cell that agree in every field before `attempts`."""

    run: int
    retired: bool
    status: Status
    earned: bool  # whether they scored above 0
    failure: str | None
    max_tokens: int | None
    deadline_s: float | None
    agent_profile: str | None  # the one that was used, also where `auto` was asked for
    attempts: int  # how many there are
    ended_at: float  # of the latest


def case_stamps(db: Database) -> dict[int, str]:
    """Return a digest for each task that changes when one of its cases does."""
    query = """SELECT task, group_concat(id || retired || grading || weight || ifnull(group_name, '') || length(record)
        || ifnull(question, ''))
        FROM cases GROUP BY task"""
    return {task: digest(text) for task, text in db.execute(query)}


def cell_stamps(db: Database) -> dict[tuple[int, int], str]:
    """Return a digest for each (candidate, task) with results, which changes when one of its runs or scores does."""
    runs, scores = defaultdict(list), {}
    query = "SELECT candidate, task, has_figures, started_at, planned, CAST(record AS BLOB) FROM runs"
    for candidate, task, has_figures, *run in db.execute(query):
        runs[candidate, task].append(run)
        if has_figures:  # another tool's results may have figures but no scores
            scores[candidate, task] = ""
    query = "SELECT candidate, task, CAST(group_concat(attempt || record) AS BLOB) FROM scores GROUP BY task, candidate"
    scores |= {(candidate, task): text for candidate, task, text in db.execute(query)}
    return {key: digest(text, runs[key]) for key, text in scores.items()}


def read_result_groups(store: Path, cells: Iterable[tuple[int, int]]) -> dict[tuple[int, int], list[ResultGroup]]:
    """Return the results of each (candidate, task), grouped by run, status, failure and limits."""
    query = f"""SELECT a.run, c.retired, s.status, s.value > 0, {_FAILURE}, a.max_tokens, a.deadline_s, a.agent_profile,
        count(*), max(a.ended_at) {RESULTS} GROUP BY 1, 2, 3, 4, 5, 6, 7, 8"""
    with open_store(store) as db:
        return {(id, task): [ResultGroup(*row) for row in db.execute(query, (task, id))] for id, task in cells}


def read_case_pages(db: Database, candidate: int, task: int, page_cases: int) -> list[int]:
    """Return the pages that hold a cell's cases, where each page spans `page_cases` stored case ids."""
    query = "SELECT DISTINCT case_id / ? FROM scores WHERE task = ? AND candidate = ?"
    return [page for (page,) in db.execute(query, (page_cases, task, candidate))]


def run_notes(db: Database) -> dict[tuple[int, int], list[str]]:
    """Return the distinct notes of the runs of each (candidate, task)."""
    notes = defaultdict(list)
    for candidate, task, note in db.execute("SELECT DISTINCT candidate, task, note FROM runs WHERE note != ''"):
        notes[candidate, task].append(note)
    return notes


def read_result_records(db: Database, candidate: int, task: int) -> Iterator[tuple[Any, ...]]:
    """Return a cell's results by case: the columns of a table row, the attempt's id, and attempt and score as JSON."""
    query = f"""SELECT s.case_id, s.case_name, s.repeat, s.status, s.value, {_FAILURE}, c.retired,
        a.id, a.record, s.record {RESULTS} ORDER BY s.case_id, s.repeat"""
    for *columns, retired, id, attempt, score in db.execute(query, (task, candidate)):
        attempt = attempt if from_json(attempt, Attempt) else as_json(decode_attempt(db, id, attempt))
        if not (decoded := from_json(score, Score)):
            score = as_json(decoded := decode_score(db, id, score))
        yield *columns, decoded.picked, retired, id, attempt, score


def read_task_cases(db: Database, task: int) -> Iterator[tuple[int, Case]]:
    """Yield each stored case of a task with its id, including retired ones."""
    for id, record in db.execute("SELECT id, record FROM cases WHERE task = ? ORDER BY id", (task,)):
        yield id, decode_case(db, id, record)


def is_same_work(db: Database, older: int, newer: int) -> bool:
    """Return whether two versions of a task share cases, and ask and grade all of those in the same way."""
    query = "SELECT name, hash, grading, weight, group_name FROM cases WHERE task = ? AND NOT retired"
    was, now = ({row[0]: row for row in db.execute(query, (task,))} for task in (older, newer))
    return bool(shared := was.keys() & now.keys()) and all(was[name] == now[name] for name in shared)


def read_case_tags(db: Database, task: int) -> dict[int, list[str]]:
    """Return the tags of each stored case of a task that has any."""
    rows = db.execute("SELECT id, record FROM cases WHERE task = ? AND has_tags", (task,))
    return {id: list(decode_case(db, id, record, whole=False).tags) for id, record in rows}


def work_asked_since(db: Database, time: float) -> dict[tuple[int, int], int]:
    """Return the attempts that were planned for each (candidate, task) by commands that began at this time or later."""
    query = "SELECT candidate, task, planned, record FROM runs WHERE planned AND NOT has_condition ORDER BY id"
    return {
        (candidate, task): planned
        for candidate, task, planned, record in db.execute(query)
        if (info := from_json(record, RunInfo)) and info.asks and info.asks[-1].at >= time
    }


def timed_tasks(db: Database) -> set[int]:
    """Return the stored tasks that `tryouts speed` has timed."""
    return {task for (task,) in db.execute("SELECT task FROM runs WHERE has_condition")}
