"""Read results: the Attempt that counts for each Case and repeat, with its Score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from ..records import Attempt, Case, Json, Row, Score, Status
from .candidates import select_candidates
from .database import DEFAULT_STORE, Database, StorePath, open_store
from .tasks import select_tasks


class Outcome(NamedTuple):
    """The figures of one result, without its text."""

    case_id: int
    repeat: int
    run: int
    sample: str  # results that share it are not independent: the Case's group, or else its id
    weight: float
    status: Status
    value: float | None
    decode_tps: float | None
    concurrency: int | None


def outcomes(db: Database, candidate: int, task: int) -> Iterator[Outcome]:
    rows = db.execute(
        """SELECT s.case_id, s.repeat, a.run, coalesce(c.cluster, c.name), c.weight, s.status, s.value,
            a.decode_tps, a.concurrency
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND s.candidate = ? AND NOT c.retired""",
        (task, candidate),
    )
    return map(Outcome._make, rows)


def results(
    store: StorePath = DEFAULT_STORE, *, candidates: Sequence[str] = (), tasks: Sequence[str] = (), failed: bool = False
) -> Iterator[Row]:
    """One Row for each Case and repeat: its latest Attempt. With `failed`, only those short of full marks."""
    with open_store(store) as db:
        chosen = select_tasks(db, tasks)
        for candidate in select_candidates(db, candidates):
            for task in chosen:
                for repeat, retired, case, attempt, score in db.execute(
                    """SELECT s.repeat, c.retired, c.record, a.record, s.record
                    FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
                    WHERE s.task = ? AND s.candidate = ?
                        AND (NOT ? OR NOT c.retired AND coalesce(s.value < 1, s.status != 'completed'))
                    ORDER BY s.case_id, s.repeat""",
                    (task.id, candidate.id, failed),
                ):
                    row = Row.of(
                        candidate.label,
                        task.label,
                        msgspec.json.decode(case, type=Case),
                        repeat,
                        msgspec.json.decode(attempt, type=Attempt),
                        msgspec.json.decode(score, type=Score),
                    )
                    yield msgspec.structs.replace(
                        row, fingerprint=candidate.fingerprint, task_version=task.version, retired=bool(retired)
                    )


def all_attempts(
    store: StorePath = DEFAULT_STORE, *, candidates: Sequence[str] = (), tasks: Sequence[str] = ()
) -> Iterator[Json]:
    """Every Attempt whole, with its Calls and artifacts. Superseded ones and warmups (repeat -1) are among them."""
    with open_store(store) as db:
        names = {each.id: each.label for each in select_candidates(db, candidates)}
        labels = {each.id: each.label for each in select_tasks(db, tasks)}
        for candidate, task, case, repeat, ended_at, record in db.execute(
            """SELECT a.candidate, r.task, a.case_name, a.repeat, a.ended_at, a.record
            FROM attempts a JOIN runs r ON r.id = a.run ORDER BY a.id"""
        ):
            if candidate in names and task in labels:
                work = {"candidate": names[candidate], "task": labels[task], "case": case, "repeat": repeat}
                yield work | {"ended_at": ended_at} | msgspec.structs.asdict(msgspec.json.decode(record, type=Attempt))
