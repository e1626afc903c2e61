"""The grades that a judge or the user gave to open-ended attempts, kept apart from the scores that follow from them."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..records import Attempt, Case, Score, digest
from ..records.attempt import Grade
from .database import Database, transaction
from .runs import AS_SENT, DAMAGED_ATTEMPT, MODEL_JUDGED, USER_REVIEWED, ScoreKey, decode_attempt, update_score
from .tasks import DAMAGED, StoredTask, decode_case

GRADE_VALUES: dict[Grade, float] = {"good": 1.0, "partial": 0.5, "bad": 0.0}
USER = ""  # in place of a judge's fingerprint, for the user's own review


class Judgement(NamedTuple):
    judge: str  # its fingerprint, or USER
    name: str
    grade: Grade
    reason: str = ""


class StoredJudgement(msgspec.Struct, frozen=True):
    basis: str  # a digest of the rubric and the expected answer that it was made against
    judgement: Judgement
    made_at: float


class OpenEndedAttempt(NamedTuple):
    """The attempt that counts for one repeat of a case that has no check."""

    task: int
    key: ScoreKey
    grading: str
    case: Case
    attempt: Attempt


def open_ended_attempts(db: Database, task: StoredTask) -> Iterator[OpenEndedAttempt]:
    """Yield the attempts that no check grades. Only the user's own tasks have any."""
    rows = db.execute(
        """SELECT s.candidate, s.case_name, s.repeat, s.attempt, s.case_id, c.grading, c.record, a.record
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND NOT c.retired AND s.status NOT IN ('error', 'skipped') AND s.grading IS NOT ?
            AND (s.value IS NULL OR s.opinion IS NOT NULL)
        ORDER BY s.case_id, s.candidate, s.repeat""",
        (task.id, AS_SENT),
    )
    for *columns, grading, case_record, record in rows.fetchall() if Path(task.source).is_absolute() else ():
        key = ScoreKey(*columns)
        case, attempt = decode_case(db, key.case_id, case_record), decode_attempt(db, key.attempt, record)
        if case.prompt != DAMAGED and attempt is not DAMAGED_ATTEMPT:
            yield OpenEndedAttempt(task.id, key, grading, case, attempt)


def judgements(db: Database, attempt: int, case: Case) -> list[Judgement]:
    """Return an attempt's judgements: the user's, then judges' under the current rubric, the latest first."""
    query = """SELECT judge, name, grade, reason FROM judgements WHERE attempt = ?1 AND (judge = ?2 OR basis = ?3)
        ORDER BY judge != ?2, rowid DESC"""
    return [Judgement(*row) for row in db.execute(query, (attempt, USER, _rubric_digest(case)))]


def save_judgement(db: Database, attempt: int, stored: StoredJudgement) -> None:
    values = (attempt, stored.basis, *stored.judgement, stored.made_at)
    db.execute("INSERT OR REPLACE INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?)", values)


def add_judgement(db: Database, judged: OpenEndedAttempt, judgement: Judgement) -> None:
    """Store a judgement and update the attempt's score. A review by the user outranks any judge."""
    with transaction(db):
        save_judgement(db, judged.key.attempt, StoredJudgement(_rubric_digest(judged.case), judgement, time.time()))
        if score := judged_score(db, judged.key.attempt, judged.case, judged.attempt):
            update_score(db, judged.task, judged.key, judged.grading, score)


def judged_score(db: Database, attempt_id: int, case: Case, attempt: Attempt) -> Score | None:
    """Return the score that an attempt's judgements give it, or None if it has none or its case has a check."""
    if case.check or not (found := judgements(db, attempt_id, case)):
        return None
    judge, name, grade, reason = found[0]
    mark = USER_REVIEWED if judge == USER else MODEL_JUDGED
    verdict = f"{mark} as {grade}" if judge == USER else f"{mark} by {name} as {grade}"
    reason = f"{verdict}: {reason}" if reason else verdict
    failure = "oververbose_output" if attempt.status == "cut_off" else "other"
    return Score(GRADE_VALUES[grade], reason, {}, attempt.shown_status, (mark,), None if grade == "good" else failure)


def opinion_counts(db: Database, candidate: int, tasks: Sequence[int]) -> dict[str, int]:
    """Count the candidate's model-judged and user-reviewed scores on these tasks."""
    query = f"""SELECT s.opinion, count(*) FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task IN ({", ".join("?" for _ in tasks)}) AND s.candidate = ? AND s.opinion IS NOT NULL
            AND NOT c.retired GROUP BY s.opinion"""
    return dict(db.execute(query, (*tasks, candidate)))


def _rubric_digest(case: Case) -> str:
    return digest(case.rubric, case.expected)
