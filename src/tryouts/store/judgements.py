"""What a judge or the user said of open-ended attempts. These are facts, kept apart from the scores they give."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..records import Attempt, Case, Score, digest
from ..records.attempt import Grade
from .database import Database, as_json, transaction
from .runs import AS_SENT, ScoreKey, update_score
from .tasks import StoredTask

GRADE_VALUES: dict[Grade, float] = {"good": 1.0, "partial": 0.5, "bad": 0.0}
MODEL_JUDGED, USER_REVIEWED = "model-judged", "user-reviewed"
USER = ""  # stands where a judge's fingerprint would


class Judgement(NamedTuple):
    judge: str  # its fingerprint, or USER
    name: str
    grade: Grade
    reason: str = ""


class OpenEndedAttempt(NamedTuple):
    """The attempt that counts for an open-ended case and repeat."""

    task: int
    key: ScoreKey
    grading: str
    case: Case
    attempt: Attempt


def open_ended_attempts(db: Database, task: StoredTask) -> Iterator[OpenEndedAttempt]:
    """Those with no check to grade them. A built-in task has none: its score never rests on an opinion."""
    rows = db.execute(
        """SELECT s.candidate, s.case_name, s.repeat, s.attempt, s.case_id, c.grading, c.record, a.record
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND NOT c.retired AND s.status NOT IN ('error', 'skipped') AND s.grading IS NOT ?
            AND (s.value IS NULL OR json_extract(s.record, '$.marks[0]') IN (?, ?))
        ORDER BY s.case_id, s.candidate, s.repeat""",
        (task.id, AS_SENT, MODEL_JUDGED, USER_REVIEWED),
    )
    for *key, grading, case, attempt in rows.fetchall() if Path(task.source).is_absolute() else ():
        decode = msgspec.json.decode
        yield OpenEndedAttempt(task.id, ScoreKey(*key), grading, decode(case, type=Case), decode(attempt, type=Attempt))


def judgements(db: Database, attempt: int, case: Case) -> list[Judgement]:
    """Those that hold, the user's first and then the latest. Only a judge's lapse when the rubric changes."""
    rows = db.execute(
        """SELECT judge, name, grade, reason FROM judgements WHERE attempt = ?1 AND (judge = ?2 OR basis = ?3)
        ORDER BY judge != ?2, rowid DESC""",
        (attempt, USER, _basis(case)),
    )
    return [Judgement(*row) for row in rows]


def add_judgement(db: Database, judged: OpenEndedAttempt, judgement: Judgement) -> None:
    """Keep it as the latest, and score the attempt by it unless the user has reviewed that."""
    with transaction(db):
        db.execute(
            "INSERT OR REPLACE INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?)",
            (judged.key.attempt, _basis(judged.case), *judgement, time.time()),
        )
        if score := judged_score(db, judged.key.attempt, judged.case, judged.attempt):
            update_score(db, judged.task, judged.key, judged.grading, score)


def judged_score(db: Database, attempt_id: int, case: Case, attempt: Attempt) -> Score | None:
    if case.check or not (found := judgements(db, attempt_id, case)):
        return None
    judge, name, grade, reason = found[0]
    mark = USER_REVIEWED if judge == USER else MODEL_JUDGED
    who = mark if judge == USER else f"{mark} by {name}"
    failure = None if grade == "good" else "oververbose_output" if attempt.status == "cut_off" else "other"
    return Score(
        GRADE_VALUES[grade], f"{who} as {grade}{reason and ': '}{reason}", {}, attempt.shown_status, (mark,), failure
    )


def opinion_counts(db: Database, candidate: int, tasks: Sequence[int]) -> dict[str, int]:
    """How many of its scores on these tasks are model-judged, and how many user-reviewed."""
    rows = db.execute(
        """SELECT json_extract(s.record, '$.marks[0]') AS mark, count(*) FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE EXISTS (SELECT 1 FROM judgements) AND s.task IN (SELECT value FROM json_each(?)) AND s.candidate = ?
            AND NOT c.retired AND mark IN (?, ?) GROUP BY mark""",
        (as_json(tasks), candidate, MODEL_JUDGED, USER_REVIEWED),
    )
    return dict(rows)


def _basis(case: Case) -> str:
    return digest(case.rubric, case.expected)
