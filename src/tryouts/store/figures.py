"""Keep the figures that the code of a user's task has made, with a digest of the results that they are of."""

import math
from collections.abc import Sequence

from ..records import Figure, digest
from .database import Database, as_json, fetch_value, from_json
from .results import RESULTS


def read_figures(db: Database, candidate: int, task: int, code: str | None = None) -> tuple[Figure, ...] | None:
    """Return the stored figures, or None if the results have changed since, or `code` is another digest."""
    query = "SELECT results, code, record FROM figures WHERE task = ? AND candidate = ?"
    for results, made_by, record in db.execute(query, (task, candidate)).fetchall():
        if code in (None, made_by) and results == _results_digest(db, candidate, task):
            return from_json(record, tuple[Figure, ...])
    return None


def save_figures(db: Database, candidate: int, task: int, code: str, figures: Sequence[Figure]) -> None:
    finite = [figure for figure in figures if math.isfinite(figure.value)]  # JSON has no other numbers
    values = task, candidate, _results_digest(db, candidate, task), code, as_json(finite)
    db.execute("INSERT OR REPLACE INTO figures VALUES (?, ?, ?, ?, ?)", values)


def scored_candidates(db: Database, task: int) -> list[int]:
    return [id for (id,) in db.execute("SELECT DISTINCT candidate FROM scores WHERE task = ?", (task,))]


def _results_digest(db: Database, candidate: int, task: int) -> str:
    query = f"SELECT CAST(group_concat(s.attempt || s.record || c.record) AS BLOB) {RESULTS} AND NOT c.retired"
    return digest(fetch_value(db, query, task, candidate))
