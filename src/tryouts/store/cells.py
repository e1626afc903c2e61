"""Read a store cell by cell: one candidate's results on one task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..records import Case, Status, digest
from .database import Database, open_store

_CELL = """FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
    WHERE s.task = ? AND s.candidate = ?"""
_FAILURE = "iif(s.value < 1, json_extract(s.record, '$.failure'), NULL)"


class ResultGroup(NamedTuple):
    """Results of a cell that are alike in these ways, and how many there are."""

    run: int
    retired: bool
    status: Status
    earned: bool  # any points
    failure: str | None
    max_tokens: int | None
    deadline_s: float | None
    agent_profile: str | None  # the one that was used, where `auto` was asked for
    attempts: int
    ended_at: float  # the latest


def case_stamps(db: Database) -> dict[int, str]:
    """By task, a digest that changes when one of its cases does."""
    query = """SELECT task, group_concat(id || retired || grading || weight || ifnull(group_name, '') || length(record))
        FROM cases GROUP BY task"""
    return {task: digest(text) for task, text in db.execute(query)}


def cell_stamps(db: Database) -> dict[tuple[int, int], str]:
    """By candidate and task, a digest that changes when one of their runs or scores does."""
    runs, scores = defaultdict(list), {}
    for candidate, task, *run, record in db.execute("SELECT candidate, task, started_at, planned, record FROM runs"):
        runs[candidate, task].append((*run, record))
        if '"reported":' in record:  # another tool's results may be figures alone
            scores[candidate, task] = ""
    query = "SELECT candidate, task, group_concat(attempt || record) FROM scores GROUP BY task, candidate"
    scores |= {(candidate, task): text for candidate, task, text in db.execute(query)}
    return {key: digest(text, runs[key]) for key, text in scores.items()}


def read_result_groups(store: Path, cells: Iterable[tuple[int, int]]) -> dict[tuple[int, int], list[ResultGroup]]:
    with open_store(store) as db:
        return {key: _kinds_of(db, *key) for key in cells}


def _kinds_of(db: Database, candidate: int, task: int) -> list[ResultGroup]:
    rows = db.execute(
        f"""SELECT a.run, c.retired, s.status, s.value > 0, {_FAILURE}, a.max_tokens, a.deadline_s,
            iif(instr(a.record, '"profile":'), CAST(json_extract(a.record, '$.solver.profile') AS TEXT), NULL),
            count(*), max(a.ended_at) {_CELL} GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        (task, candidate),
    )
    return [*map(ResultGroup._make, rows)]


def read_case_pages(db: Database, candidate: int, task: int, page_cases: int) -> list[int]:
    query = "SELECT DISTINCT case_id / ? FROM scores WHERE task = ? AND candidate = ?"
    return [page for (page,) in db.execute(query, (page_cases, task, candidate))]


def run_notes(db: Database) -> dict[tuple[int, int], list[str]]:
    """By candidate and task."""
    notes = defaultdict(list)
    query = "SELECT DISTINCT candidate, task, json_extract(record, '$.note') AS note FROM runs WHERE length(note)"
    for candidate, task, note in db.execute(query):
        notes[candidate, task].append(note)
    return notes


def read_result_records(db: Database, candidate: int, task: int) -> Iterator[tuple[Any, ...]]:
    """Each result in the order of its case: a few columns, and then its attempt's id, attempt and score as JSON."""
    return db.execute(
        f"""SELECT s.case_id, s.case_name, s.repeat, s.status, s.value, {_FAILURE}, c.retired, a.id, a.record, s.record
        {_CELL} ORDER BY s.case_id, s.repeat""",
        (task, candidate),
    )


def read_task_cases(db: Database, task: int) -> Iterator[tuple[int, Case]]:
    for id, record in db.execute("SELECT id, record FROM cases WHERE task = ? ORDER BY id", (task,)):
        yield id, msgspec.json.decode(record, type=Case)


def is_same_work(db: Database, older: int, newer: int) -> bool:
    """Whether a version of a task asks and grades as a newer one does, as after a change of the deadline alone."""
    query = "SELECT name, hash, grading, weight, group_name FROM cases WHERE task = ? AND NOT retired"
    was, now = ({row[0]: row for row in db.execute(query, (task,))} for task in (older, newer))
    return bool(shared := was.keys() & now.keys()) and all(was[name] == now[name] for name in shared)


def read_case_tags(db: Database, task: int) -> dict[int, list[str]]:
    """Return the tags of each stored case of a task that has any."""
    query = "SELECT id, json_extract(record, '$.tags') AS tags FROM cases WHERE task = ? AND tags IS NOT NULL"
    return {id: msgspec.json.decode(tags) for id, tags in db.execute(query, (task,))}


def timed_tasks(db: Database) -> set[int]:
    """Return the stored tasks that `tryouts speed` has timed."""
    return {task for (task,) in db.execute("SELECT task FROM runs WHERE json_type(record, '$.condition') = 'object'")}
