"""Read what the cases of an app's log say of themselves, and how long a candidate took over cases."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import msgspec

from ..records import Logged
from .database import Database, from_json
from .results import RESULTS
from .tasks import is_log


class _Marks(msgspec.Struct):
    """The part of a stored case that is decoded here, so that its history is not."""

    logged: Logged | None = None
    tags: tuple[str, ...] = ()


class LoggedCase(NamedTuple):
    model: str | None
    use: str | None  # its first tag


class Wait(NamedTuple):
    wall_s: float | None
    first_token_s: float | None
    concurrency: int | None


def logged_cases(db: Database, tasks: Iterable[int]) -> dict[int, LoggedCase]:
    """Return the model and the use of each current case. A task whose first case was not logged is not read."""
    found = {}
    for task in (task for task in tasks if is_log(db, task)):
        for id, record in db.execute("SELECT id, record FROM cases WHERE task = ? AND NOT retired", (task,)):
            if (marks := from_json(record, _Marks)) and marks.logged:  # damage is reported where a case is read whole
                found[id] = LoggedCase(marks.logged.model, next(iter(marks.tags), None))
    return found


def read_waits(db: Database, candidate: int, task: int, case_ids: Container[int]) -> list[Wait]:
    query = f"""SELECT s.case_id, a.wall_s, a.ttft_s, a.concurrency {RESULTS}
        AND a.status NOT IN ('error', 'skipped', 'context_overflow')"""
    return [Wait(*columns) for id, *columns in db.execute(query, (task, candidate)) if id in case_ids]
