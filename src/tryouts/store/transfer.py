"""Queries that move results between stores: reading them for a bundle, and writing imported ones."""

import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from ..records import Attempt, Case, Score
from .database import Database, as_json, fetch_value
from .judgements import Judgement, StoredJudgement
from .results import RESULTS
from .runs import (
    AS_SENT,
    DAMAGED_ATTEMPT,
    Run,
    RunInfo,
    add_attempt,
    decode_attempt,
    decode_score,
    run_info_columns,
    set_score,
)
from .tasks import StoredCase, decode_case


class StoredScore(NamedTuple):
    task: int
    ended_at: float  # of its attempt
    grading: str | None
    score: Score


def read_results(db: Database, candidate: int, task: int) -> Iterator[tuple[int, int, int, int, float, Attempt, Score]]:
    """Yield (case id, repeat, run, attempt id, end time, attempt, score) for each result on a task's current cases."""
    query = f"SELECT s.case_id, s.repeat, a.run, a.id, a.ended_at, a.record, s.record {RESULTS} AND NOT c.retired"
    for case, repeat, run, id, ended_at, record, score in db.execute(query, (task, candidate)):
        if (attempt := decode_attempt(db, id, record)) is not DAMAGED_ATTEMPT:  # its receiver would dispute its score
            yield case, repeat, run, id, ended_at, attempt, decode_score(db, id, score)


def read_case(db: Database, id: int, questions: Container[str]) -> tuple[Case, str, str, int | None, str | None]:
    """Return a stored case, its hash, its grading digest, its seed and, if among `questions`, its question's hash."""
    query = "SELECT record, hash, grading, seed, question FROM cases WHERE id = ?"
    [(record, hash, grading, seed, question)] = db.execute(query, (id,))
    return decode_case(db, id, record), hash, grading, seed, question if question in questions else None


def respelled_questions(db: Database) -> set[str]:
    """Return the hash of each question that has copies which the cases' own hashes would not reveal."""
    query = "SELECT question FROM cases WHERE question IS NOT NULL GROUP BY question HAVING min(hash) != max(hash)"
    return {question for (question,) in db.execute(query)}


def judgements_by_attempt(db: Database) -> dict[int, list[StoredJudgement]]:
    found = defaultdict(list)
    for attempt, basis, *judgement, made_at, is_random in db.execute("SELECT * FROM judgements ORDER BY rowid"):
        found[attempt].append(StoredJudgement(basis, Judgement(*judgement), made_at, bool(is_random)))
    return found


def count_rows(db: Database) -> list[int]:
    """Return how many scores, candidates and tasks the store has."""
    return [fetch_value(db, f"SELECT count(*) FROM {table}") or 0 for table in ("scores", "candidates", "tasks")]


def shared_attempt_bytes(db: Database) -> int:
    """Return the size of the attempts that several scores refer to, counting each once for every such score."""
    query = """WITH uses AS (SELECT attempt, count(*) AS times FROM scores GROUP BY attempt)
        SELECT total(times * length(record)) FROM uses JOIN attempts ON id = attempt WHERE times > 1"""
    return int(fetch_value(db, query) or 0)


def attempt_end_times(db: Database, candidate: int) -> set[float]:
    return {ended_at for (ended_at,) in db.execute("SELECT ended_at FROM attempts WHERE candidate = ?", (candidate,))}


def count_checked_scores(db: Database, candidate: int) -> tuple[int, int]:
    """Return how many of a candidate's scores were graded on this machine, and how many scores it has."""
    query = """SELECT total(s.grading IS NOT ?), count(*) FROM tasks t
        CROSS JOIN scores s ON s.task = t.id AND s.candidate = ? WHERE s.value IS NOT NULL"""
    checked, scores = db.execute(query, (AS_SENT, candidate)).fetchone()
    return int(checked), scores


def add_imported_task(db: Database, name: str, version: str, title: str) -> int:
    query = "INSERT INTO tasks (name, version, source, title, used_at) VALUES (?, ?, '', ?, ?) RETURNING id"
    return fetch_value(db, query, name, version, title, time.time()) or 0


def find_current_case(db: Database, task: int, name: str, hash: str, grading: str) -> int | None:
    query = "SELECT id FROM cases WHERE task = ? AND name = ? AND hash = ? AND grading = ? AND NOT retired"
    return fetch_value(db, query, task, name, hash, grading)


def import_run(db: Database, candidate: int, task: int, started_at: float, info: RunInfo) -> Run:
    """Add a finished run. If one with this start time is there already, only replace its info."""
    update = """UPDATE runs SET record = ?4, note = ?5, has_figures = ?6, has_condition = ?7
        WHERE candidate = ?1 AND task = ?2 AND started_at = ?3 RETURNING id"""
    insert = """INSERT INTO runs (candidate, task, started_at, finished_at, record, note, has_figures, has_condition)
        VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7) RETURNING id"""
    values = (candidate, task, started_at, *run_info_columns(info))
    return Run(fetch_value(db, update, *values) or fetch_value(db, insert, *values) or 0, candidate, task)


def import_attempt(
    db: Database, run: Run, case: StoredCase, repeat: int, attempt: Attempt, score: Score, ended_at: float
) -> int:
    """Make an attempt the one that counts, and return its id. An attempt that is there already is not added again."""
    query = """SELECT id FROM attempts
        WHERE candidate = ? AND case_name = ? AND case_hash = ? AND repeat = ? AND ended_at = ? AND record = ?"""
    if id := fetch_value(db, query, run.candidate, case.case.id, case.hash, repeat, ended_at, as_json(attempt)):
        set_score(db, run, case, repeat, id, score)
    return id or add_attempt(db, run, case, repeat, attempt, score, ended_at=ended_at)


def find_score(db: Database, tasks: Sequence[int | None], candidate: int, case: str, repeat: int) -> StoredScore | None:
    """Return the candidate's score for a case and repeat, in whichever of two tasks has one."""
    query = """SELECT s.task, a.ended_at, s.grading, a.id, s.record FROM scores s JOIN attempts a ON a.id = s.attempt
        WHERE s.task IN (?, ?) AND s.candidate = ? AND s.case_name = ? AND s.repeat = ?"""
    row = db.execute(query, (*tasks, candidate, case, repeat)).fetchone()
    return StoredScore(row[0], row[1], row[2], decode_score(db, row[3], row[4])) if row else None


def delete_score(db: Database, task: int, candidate: int, case: str, repeat: int) -> None:
    query = "DELETE FROM scores WHERE task = ? AND candidate = ? AND case_name = ? AND repeat = ?"
    db.execute(query, (task, candidate, case, repeat))
