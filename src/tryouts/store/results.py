"""Read results: the attempt that counts for each case and repeat, with its score."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ..records import Attempt, Case, Json, Row, Score, Status
from ..records.names import Names
from .candidates import select_candidates
from .database import DEFAULT_STORE, Database, StorePath, open_store
from .tasks import StoredTask, select_tasks


class Outcome(NamedTuple):
    """The figures of one result, without its text."""

    case_id: int
    repeat: int
    run: int
    sample: str  # results that share it are not independent: the case's group, or else its id
    weight: float
    status: Status
    value: float | None
    decode_tps: float | None
    concurrency: int | None
    reply_crc: int
    opinion: str | None = None  # "model-judged" or "user-reviewed", where no check gave the score
    machine: str | None = None


def outcomes(db: Database, candidate: int, task: int) -> Iterator[Outcome]:
    found = db.execute(
        """SELECT s.case_id, s.repeat, a.run, coalesce(c.group_name, c.name), c.weight, s.status, s.value,
            a.decode_tps, a.concurrency, a.reply_crc,
            CASE WHEN instr(s.record, '"marks":["model-judged"') THEN 'model-judged'
                WHEN instr(s.record, '"marks":["user-reviewed"') THEN 'user-reviewed' END,
            CASE WHEN instr(a.record, '"machine":') THEN json_extract(a.record, '$.machine') END
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND s.candidate = ? AND NOT c.retired ORDER BY s.case_name, s.repeat""",
        (task, candidate),
    )
    return map(Outcome._make, found)


def has_scores(db: Database, candidate: int, task: int) -> bool:
    query = "SELECT EXISTS (SELECT 1 FROM scores WHERE task = ? AND candidate = ? AND value IS NOT NULL)"
    return bool(db.execute(query, (task, candidate)).fetchone()[0])


def planned_attempts(db: Database, candidate: int, task: int) -> int | None:
    """The most that any of its runs asked for, less cases that the task has lost since."""
    planned: int | None = db.execute(
        """SELECT min(max(planned), (SELECT count(*) FROM cases WHERE task = ?1 AND NOT retired)
            * (SELECT max(repeat) + 1 FROM scores WHERE task = ?1 AND candidate = ?2))
        FROM runs WHERE task = ?1 AND candidate = ?2""",
        (task, candidate),
    ).fetchone()[0]
    return planned


def seconds_per_attempt(db: Database, candidate: int, task: int) -> float | None:
    """Of the server's time, which attempts that ran side by side shared."""
    seconds: float | None = db.execute(
        """SELECT avg(seconds) FROM (SELECT a.wall_s / a.concurrency AS seconds
        FROM scores s JOIN attempts a ON a.id = s.attempt WHERE s.task = ? AND s.candidate = ? LIMIT 1000)""",
        (task, candidate),
    ).fetchone()[0]
    return seconds


def has_tags_or_parts(db: Database, candidate: int, task: int) -> bool:
    """Records leave out what is empty, and a quote inside their text is escaped, so a search for the key is enough."""
    query = """SELECT EXISTS (SELECT 1 FROM cases WHERE task = ?1 AND instr(record, '"tags":'))
        OR EXISTS (SELECT 1 FROM scores WHERE task = ?1 AND candidate = ?2 AND instr(record, '"parts":'))"""
    return bool(db.execute(query, (task, candidate)).fetchone()[0])


def scored_rows(db: Database, candidate: int, task: StoredTask) -> Iterator[tuple[tuple[int, int], Row]]:
    """The rows that count towards a mean, each after its stored case's id and its repeat."""
    for case_id, repeat, case, attempt, score in db.execute(
        """SELECT s.case_id, s.repeat, c.record, a.record, s.record
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND s.candidate = ? AND NOT c.retired AND s.value IS NOT NULL""",
        (task.id, candidate),
    ):
        yield (case_id, repeat), _row(None, task, repeat, case, attempt, score)


def _row(candidate: str | None, task: StoredTask, repeat: int, case: str, attempt: str, score: str) -> Row:
    decode = msgspec.json.decode
    return Row.of(
        candidate, task.label, decode(case, type=Case), repeat, decode(attempt, type=Attempt), decode(score, type=Score)
    )


def rows(
    store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = (), failed: bool = False
) -> Iterator[Row]:
    """One row for each case and repeat: its latest attempt. With `failed`, only those short of full marks."""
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
                    row = _row(candidate.label, task, repeat, case, attempt, score)
                    yield msgspec.structs.replace(
                        row,
                        fingerprint=candidate.fingerprint,
                        task_version=task.version,
                        retired=bool(retired),
                        provenance=candidate.candidate.provenance,
                    )


def attempts(store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = ()) -> Iterator[Json]:
    """Every attempt whole, with its calls and artifacts. Superseded ones and warmups (repeat -1) are among them."""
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
