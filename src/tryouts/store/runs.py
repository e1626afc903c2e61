"""Write attempts, which are facts and never change, and scores, which are derived and do."""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from ..records import Attempt, Figure, Score, Status
from ..records.machine import Footprint, Machine
from .database import Database, as_json, transaction
from .tasks import StoredCase

UNGRADED = Score(None, "not graded yet: run the same command again", status="error")
WARMUP = -1  # the repeat of an attempt that is kept but never scored
AS_SENT = "as sent"  # the grading of an imported score that could not be checked, and is never graded again


class Run(NamedTuple):
    """One candidate's go at one task, which may take several starts to finish."""

    id: int
    candidate: int
    task: int


class RunOptions(NamedTuple):
    """What a run was asked for. It may have ended sooner."""

    seed: int
    limit: int | None
    repeats: int | None  # None for the task's own
    planned: int  # attempts


CacheState = Literal["cold", "warm"]


class Condition(msgspec.Struct, frozen=True, kw_only=True):
    """What one run of `tryouts speed` times."""

    prompt: str  # a case of the sweep: short, medium or long
    depth: int  # tokens of conversation before it
    cache: CacheState
    concurrency: int

    def __str__(self) -> str:
        depth, warm = f" @{self.depth}" * bool(self.depth), " warm" * (self.cache == "warm")
        return f"{self.prompt}{depth}{warm}" + f" ×{self.concurrency}" * (self.concurrency > 1)


class RunInfo(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The record of a run."""

    note: str = ""  # the user's own
    machine: Machine | None = None  # where tryouts ran; None for a run that made no call
    workers: dict[str, Machine] = {}  # by the name that their attempts record
    footprint: Footprint = Footprint()
    condition: Condition | None = None  # None for an ordinary run
    reported: tuple[Figure, ...] = ()  # of an imported run: what its own tool made of it


class StoredAttempt(NamedTuple):
    """Enough of a stored attempt to decide whether it can stand."""

    id: int
    status: Status
    max_tokens: int | None
    longest_reply_tokens: int | None
    deadline_s: float | None
    wall_s: float | None
    scored: bool  # whether it is the one that this task's score is of


class ScoreKey(NamedTuple):
    candidate: int
    case_name: str
    repeat: int
    attempt: int
    case_id: int


def unfinished_run(db: Database, candidate: int, task: int) -> Run | None:
    query = "SELECT id FROM runs WHERE candidate = ? AND task = ? AND finished_at IS NULL ORDER BY id DESC"
    row = db.execute(query, (candidate, task)).fetchone()
    return Run(row[0], candidate, task) if row else None


def open_run(db: Database, candidate: int, task: int) -> Run:
    """The unfinished run if there is one, or else a new one."""
    with transaction(db):
        if run := unfinished_run(db, candidate, task):
            return run
        added = db.execute(
            "INSERT INTO runs (candidate, task, started_at, record) VALUES (?, ?, ?, '{}')",
            (candidate, task, time.time()),
        )
        return Run(added.lastrowid or 0, candidate, task)


def set_run_options(db: Database, run: Run, asked: RunOptions) -> None:
    db.execute("UPDATE runs SET seed = ?, case_limit = ?, repeats = ?, planned = ? WHERE id = ?", (*asked, run.id))


def read_run_options(db: Database, candidate: int, task: int) -> list[RunOptions]:
    query = "SELECT seed, case_limit, repeats, planned FROM runs WHERE candidate = ? AND task = ? AND planned"
    return [RunOptions(*row) for row in db.execute(query, (candidate, task))]


def finish_runs(db: Database, runs: Iterable[Run]) -> None:
    with transaction(db):
        db.executemany("UPDATE runs SET finished_at = ? WHERE id = ?", [(time.time(), run.id) for run in runs])


def update_run_info(db: Database, run: int, circumstances: RunInfo) -> None:
    """Those that are given take the place of earlier ones."""
    db.execute("UPDATE runs SET record = json_patch(record, ?) WHERE id = ?", (as_json(circumstances), run))


def read_run_infos(db: Database, candidate: int) -> dict[int, RunInfo]:
    """By run, the latest first."""
    rows = db.execute("SELECT id, record FROM runs WHERE candidate = ? ORDER BY id DESC", (candidate,))
    return {run: msgspec.json.decode(record, type=RunInfo) for run, record in rows}


def reported_figures(db: Database, candidate: int, task: int) -> tuple[Figure, ...]:
    """The latest of each name."""
    rows = db.execute("SELECT record FROM runs WHERE candidate = ? AND task = ? ORDER BY started_at", (candidate, task))
    runs = (msgspec.json.decode(record, type=RunInfo) for (record,) in rows)
    return tuple({figure.name: figure for run in runs for figure in run.reported}.values())


def read_run_attempts(db: Database, candidate: int, run: int) -> dict[int, Attempt]:
    """By repeat, for a run of one case. Warmups are left out."""
    query = "SELECT repeat, record FROM attempts WHERE candidate = ? AND run = ? AND repeat >= 0 ORDER BY repeat"
    return {repeat: msgspec.json.decode(record, type=Attempt) for repeat, record in db.execute(query, (candidate, run))}


def earlier_attempts(db: Database, run: Run, case: StoredCase, repeat: int, *, any_run: bool) -> list[StoredAttempt]:
    """The latest first."""
    rows = db.execute(
        """SELECT id, status, max_tokens, longest_reply_tokens, deadline_s, wall_s,
            id IS (SELECT attempt FROM scores WHERE task = ?1 AND candidate = ?2 AND case_name = ?3 AND repeat = ?5)
        FROM attempts WHERE candidate = ?2 AND case_name = ?3 AND case_hash = ?4 AND repeat = ?5 AND (?6 OR run = ?7)
        ORDER BY id DESC""",
        (run.task, run.candidate, case.case.id, case.hash, repeat, any_run, run.id),
    )
    return [StoredAttempt(*row) for row in rows]


def add_attempt(
    db: Database,
    run: Run,
    case: StoredCase,
    repeat: int,
    attempt: Attempt,
    score: Score = UNGRADED,
    *,
    ended_at: float | None = None,
) -> int:
    longest = max((call.output_tokens or call.chunks for call in attempt.calls), default=None)
    concurrency = max((call.concurrency for call in attempt.calls), default=None)
    ended_at = time.time() if ended_at is None else ended_at
    work = (run.candidate, case.case.id, case.hash, repeat, run.id, ended_at, attempt.shown_status)
    limits = (attempt.max_tokens, longest, attempt.deadline_s)
    speed = (attempt.wall_s, attempt.ttft_s, attempt.decode_tps, concurrency)
    reply_crc = zlib.crc32(as_json((attempt.reply, attempt.reasoning, attempt.files)).encode())
    with transaction(db):
        values = (*work, *limits, *speed, reply_crc, as_json(attempt))
        id = db.execute(f"INSERT INTO attempts VALUES (NULL{', ?' * len(values)})", values).lastrowid or 0
        if repeat != WARMUP:
            set_score(db, run, case, repeat, id, score)
    return id


def set_score(db: Database, run: Run, case: StoredCase, repeat: int, attempt: int, score: Score = UNGRADED) -> None:
    """Make `attempt` the one that counts for this case and repeat."""
    key = (run.candidate, run.task, case.case.id, repeat, case.id, attempt)
    db.execute(
        "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, *_graded(case.grading, score))
    )


def update_score(db: Database, task: int, stale: ScoreKey, grading: str, score: Score) -> None:
    """Does nothing if a later attempt has taken its place meanwhile."""
    db.execute(
        """UPDATE scores SET grading = ?, status = ?, value = ?, record = ?
        WHERE task = ? AND candidate = ? AND case_name = ? AND repeat = ? AND attempt = ?""",
        (*_graded(grading, score), task, *stale[:4]),
    )


def _graded(grading: str, score: Score) -> tuple[str | None, Status | None, float | None, str]:
    again = score.status in ("error", "skipped") and grading != AS_SENT
    return None if again else grading, score.status, score.value, as_json(score)


def stale_scores(db: Database, task: int, seed: int | None, *, everything: bool = False) -> Iterator[ScoreKey]:
    """Scores whose grader failed or has changed since."""
    rows = db.execute(
        """SELECT s.candidate, s.case_name, s.repeat, s.attempt, s.case_id
        FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task = ? AND c.seed IS ? AND NOT c.retired AND (? OR s.grading IS NOT c.grading)
            AND s.grading IS NOT ?""",
        (task, seed, everything, AS_SENT),
    )
    return map(ScoreKey._make, rows.fetchall())


def read_attempt(db: Database, id: int) -> Attempt:
    return msgspec.json.decode(
        db.execute("SELECT record FROM attempts WHERE id = ?", (id,)).fetchone()[0], type=Attempt
    )
