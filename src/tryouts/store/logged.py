"""Read what the cases of an app's log say of themselves, and how long a candidate took over cases."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from .database import Database
from .results import RESULTS
from .tasks import is_log

_IS_LOGGED = "iif(json_valid(record), json_type(record, '$.logged') = 'object', 0)"


class LoggedCase(NamedTuple):
    model: str | None
    use: str | None


class Wait(NamedTuple):
    wall_s: float | None
    first_token_s: float | None
    concurrency: int | None


def logged_cases(db: Database, tasks: Iterable[int]) -> dict[int, LoggedCase]:
    """Return the model and the use of each current case. A task whose first case was not logged is not read."""
    logs = (task for task in tasks if is_log(db, task))
    query = f"""SELECT id, json_extract(record, '$.logged.model'), json_extract(record, '$.tags[0]')
        FROM cases WHERE task = ? AND NOT retired AND {_IS_LOGGED}"""
    return {id: LoggedCase(*columns) for task in logs for id, *columns in db.execute(query, (task,))}


def read_waits(db: Database, candidate: int, task: int, case_ids: Container[int]) -> list[Wait]:
    query = f"""SELECT s.case_id, a.wall_s, a.ttft_s, a.concurrency {RESULTS}
        AND a.status NOT IN ('error', 'skipped', 'context_overflow')"""
    return [Wait(*columns) for id, *columns in db.execute(query, (task, candidate)) if id in case_ids]
