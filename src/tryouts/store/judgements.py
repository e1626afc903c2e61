"""The grades that a judge or the user gave to replies, kept apart from the scores that follow from them."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..records import Score
from ..records.attempt import Opinion
from ..records.question import Question
from .database import Database, as_json, fetch_value, from_json, transaction
from .runs import AS_SENT, DAMAGED_ATTEMPT, MODEL_JUDGED, USER_REVIEWED, ScoreKey, decode_attempt, update_score
from .tasks import DAMAGED, decode_case

USER = ""  # in place of a judge's fingerprint, for the user's own review

# Parts of queries about the score `s` of the case `c`.
_GRADABLE = f"NOT c.retired AND s.status NOT IN ('error', 'skipped') AND s.grading IS NOT '{AS_SENT}'"
# No check has decided the score, or the user has overruled the check.
_UNDECIDED = "(s.value IS NULL OR s.opinion IS NOT NULL)"


class Judgement(NamedTuple):
    judge: str  # its fingerprint, or USER
    name: str
    grade: Opinion
    reason: str = ""


class StoredJudgement(msgspec.Struct, frozen=True, omit_defaults=True):
    basis: str  # a digest of the rubric and the expected answer that it was made against
    judgement: Judgement
    made_at: float
    is_random: bool = False  # a review whose reply was drawn at random. One that the user skipped is "unsure"


class StoredReply(NamedTuple):
    """The attempt that counts for one repeat of a case, and its score."""

    task: int
    key: ScoreKey
    grading: str
    question: Question
    score: Score


class Pair(NamedTuple):
    """What the judge and the user make of one result. None is no grade: any value from 0 to 1 may be the true one."""

    case_id: int
    repeat: int
    judge: float | None
    user: float | None


class ReviewedResults(NamedTuple):
    """All of a candidate's results on a task that no check could grade, in two parts."""

    sample: list[Pair]  # drawn from all at random, without replacement. `user` is None where the user skipped one
    rest: list[Pair]  # a `user` here was chosen, so it says nothing of the judge's bias


def open_replies(db: Database, task: int, cases: Collection[str] | None = None) -> list[StoredReply]:
    """Return the replies that no check could grade, to all of a task's cases or the named ones."""
    return [reply for reply in _read_replies(db, task, _UNDECIDED, cases) if reply.question.is_open]


def differing_replies(db: Database, task: int) -> list[StoredReply]:
    """Return the replies that a check found to differ from a logged one."""
    replies = _read_replies(db, task, "(s.value < 1 OR s.checked IS NOT NULL)", None, only_logged=True)
    return [reply for reply in replies if not (reply.question.is_open or reply.question.repeats_log)]


def _read_replies(
    db: Database, task: int, condition: str, cases: Collection[str] | None, *, only_logged: bool = False
) -> Iterator[StoredReply]:
    """Yield the undamaged replies that meet the condition, case by case. Only the user's own tasks have any."""
    if not Path(fetch_value(db, "SELECT source FROM tasks WHERE id = ?", task) or "").is_absolute():
        return
    # With no names the condition is always true, but it must still use the parameter.
    named = "?2 = 'null'" if cases is None else "s.case_name IN (SELECT value FROM json_each(?2))"
    query = f"""SELECT s.candidate, s.case_name, s.repeat, s.attempt, s.case_id, s.grading, s.record, s.checked
        FROM candidates k CROSS JOIN scores s ON s.task = ?1 AND s.candidate = k.id JOIN cases c ON c.id = s.case_id
        WHERE {_GRADABLE} AND {named} AND {condition} ORDER BY s.case_id, s.candidate, s.repeat"""
    rows = db.execute(query, (task, as_json(cases if cases is None else list(cases)))).fetchall()
    for case_id, of_case in groupby(rows, lambda row: row[4]):
        case = decode_case(db, case_id, fetch_value(db, "SELECT record FROM cases WHERE id = ?", case_id) or "")
        if case.prompt == DAMAGED or (only_logged and case.logged is None):
            continue
        for *columns, grading, record, checked in of_case:
            key, score = ScoreKey(*columns), from_json(record, Score)
            attempt_record = fetch_value(db, "SELECT record FROM attempts WHERE id = ?", key.attempt) or ""
            if score and (attempt := decode_attempt(db, key.attempt, attempt_record)) is not DAMAGED_ATTEMPT:
                own = Score(None, status=score.status) if {MODEL_JUDGED, USER_REVIEWED} & {*score.marks} else score
                question = Question(case, attempt, (checked and from_json(checked, Score)) or own)
                yield StoredReply(task, key, grading, question, score)


def judgements(db: Database, attempt: int, question: Question) -> list[Judgement]:
    """Return the judgements that bear on a question: the user's, then judges', the latest first."""
    return [judgement for _, judgement in _numbered_judgements(db, attempt, question)]


def _numbered_judgements(db: Database, attempt: int, question: Question) -> list[tuple[int, Judgement]]:
    # The user's grade of an open-ended reply still holds after the rubric is edited. A judge's does not.
    outlives_rubric = not (question.is_comparison or question.is_unsure)
    query = """SELECT rowid, judge, name, grade, reason FROM judgements
        WHERE attempt = ?1 AND (basis = ?2 OR judge = ?3 AND ?4) AND NOT (judge = ?3 AND grade = 'unsure')
        ORDER BY judge != ?3, rowid DESC"""
    rows = db.execute(query, (attempt, question.basis, USER, outlives_rubric))
    return [(number, Judgement(*columns)) for number, *columns in rows]


def is_judged(db: Database, attempt: int) -> bool:
    return bool(fetch_value(db, "SELECT 1 FROM judgements WHERE attempt = ?", attempt))


def save_judgement(db: Database, attempt: int, stored: StoredJudgement) -> None:
    """Store a judgement as the latest. If it replaces one that was drawn at random, it is one too."""
    query = """INSERT OR REPLACE INTO judgements VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7,
        ?8 OR EXISTS (SELECT 1 FROM judgements WHERE attempt = ?1 AND judge = ?3 AND is_random))"""
    db.execute(query, (attempt, stored.basis, *stored.judgement, stored.made_at, stored.is_random))


def add_judgement(db: Database, reply: StoredReply, judgement: Judgement) -> None:
    """Store a judgement, and update the scores that depend on it."""
    with transaction(db):
        save_judgement(db, reply.key.attempt, StoredJudgement(reply.question.basis, judgement, time.time()))
        apply_judgements(db, reply.task, [reply.key.case_name])


def mark_drawn(db: Database, reply: StoredReply) -> None:
    """Add a reply to the random sample, whether or not the user has graded it."""
    query = """INSERT INTO judgements VALUES (?, ?, ?, '', 'unsure', '', ?, 1)
        ON CONFLICT DO UPDATE SET is_random = 1"""
    db.execute(query, (reply.key.attempt, reply.question.basis, USER, time.time()))


def drawn_attempts(db: Database) -> set[int]:
    return {attempt for (attempt,) in db.execute("SELECT attempt FROM judgements WHERE is_random")}


def apply_judgements(db: Database, task: int, cases: Collection[str]) -> None:
    """Give every reply to the named cases the score that follows from its check, its judges and the user."""
    replies = _read_replies(db, task, "1", cases) if cases else ()
    for _, of_case in groupby(replies, lambda reply: reply.key.case_id):
        for reply, opinion in _opinions(db, list(of_case)):
            checked = reply.question.checked
            if (opinion or checked) != reply.score:
                update_score(db, task, reply.key, reply.grading, opinion or checked, opinion and checked)


def apply_reviews(db: Database, task: int, cases: Collection[str] | None = None) -> None:
    """Carry the user's reviews, of all cases or the named, over to the replies that were made since."""
    query = """SELECT s.case_name FROM judgements j CROSS JOIN attempts a ON a.id = j.attempt
        CROSS JOIN scores s ON s.task = ? AND s.candidate = a.candidate AND s.case_name = a.case_name
        WHERE j.judge = ?"""
    if reviewed := {name for (name,) in db.execute(query, (task, USER))}:
        with transaction(db):
            apply_judgements(db, task, reviewed if cases is None else reviewed.intersection(cases))


def _opinions(db: Database, replies: Sequence[StoredReply]) -> Iterator[tuple[StoredReply, Score | None]]:
    """Yield each reply to one case with the score that replaces its check's, if any does. The user outranks a judge.

    A review beside a log also holds for every reply with the same answer. The latest says whether the log is wrong.
    """
    found = [_numbered_judgements(db, reply.key.attempt, reply.question) for reply in replies]
    compared = sorted(
        (number, reply.question.answer, judgement)
        for reply, own in zip(replies, found, strict=True)
        for number, judgement in own
        if judgement.judge == USER and reply.question.is_comparison and not reply.question.obvious
    )
    by_answer = {answer: judgement for _, answer, judgement in compared}
    is_log_wrong = bool(compared) and compared[-1][2].grade in ("better", "neither")
    for reply, own in zip(replies, found, strict=True):
        question = reply.question
        latest = own[0][1] if own and question.is_open else None
        if not question.obvious and question.answer in by_answer:
            latest = by_answer[question.answer]
        elif is_log_wrong and (question.repeats_log or (latest and latest.grade == "good")):
            latest = Judgement(USER, "", "neither")
        yield reply, latest and _score(question, latest)


def _score(question: Question, judgement: Judgement) -> Score:
    mark = USER_REVIEWED if judgement.judge == USER else MODEL_JUDGED
    return question.score(judgement.grade, mark, judgement.name, judgement.reason)


def read_reviews(db: Database, candidate: int, task: int) -> ReviewedResults:
    """Return the judge's and the user's values, for correcting the judge's bias."""
    query = f"""SELECT s.case_id, s.repeat, s.attempt, s.value, iif(s.opinion = '{USER_REVIEWED}', s.case_name, NULL)
        FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task = ? AND s.candidate = ? AND {_GRADABLE} AND {_UNDECIDED}"""
    drawn, reviews = drawn_attempts(db), ReviewedResults([], [])
    rows = db.execute(query, (task, candidate)).fetchall()
    reviewed = _read_replies(db, task, f"s.candidate = {candidate:d}", {row[-1] for row in rows} - {None})
    questions = {reply.key.attempt: reply.question for reply in reviewed}
    for case_id, repeat, attempt, value, reviewed_case in rows:
        if reviewed_case is None:
            pair = Pair(case_id, repeat, value, None)
        elif (question := questions.get(attempt)) and question.is_open:
            judge = next((each for each in judgements(db, attempt, question) if each.judge != USER), None)
            pair = Pair(case_id, repeat, _score(question, judge).value if judge else None, value)
        else:
            continue
        (reviews.sample if attempt in drawn else reviews.rest).append(pair)
    return reviews


def opinion_counts(db: Database, candidate: int, tasks: Sequence[int]) -> dict[str, int]:
    """Count the candidate's model-judged and user-reviewed scores on these tasks."""
    query = f"""SELECT s.opinion, count(*) FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task IN ({", ".join("?" for _ in tasks)}) AND s.candidate = ? AND s.opinion IS NOT NULL
            AND NOT c.retired GROUP BY s.opinion"""
    return dict(db.execute(query, (*tasks, candidate)))
