"""Runs and what they write: attempts, which never change, and scores, which grading again can change."""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from ..records import Attempt, Figure, Message, Score, Status
from ..records.attempt import TRY_MARK
from ..records.machine import Footprint, Machine
from .database import Database, as_json, fetch_value, from_json, note_damage, transaction
from .tasks import DAMAGED, StoredCase

UNGRADED = Score(None, "not graded yet: run the same command again", status="error")
DAMAGED_ATTEMPT = Attempt(status="error", detail=DAMAGED)
WARMUP = -1  # the repeat number of an attempt that is kept but never scored
UNSURE_VALUE = 0.5  # the score of an unsure reply in a spot check, to which it is evidence like any other
AS_SENT = "as sent"  # the grading of an imported score that could not be checked, and is never graded again
MODEL_JUDGED, USER_REVIEWED = OPINIONS = "model-judged", "user-reviewed"  # the marks of a score that no check gave

CacheState = Literal["cold", "warm"]


class Run(NamedTuple):
    """One candidate's work on one task. An interrupted run is resumed under the same id."""

    id: int
    candidate: int
    task: int


class RunOptions(NamedTuple):
    """What a run was asked to do. It may have stopped early."""

    seed: int
    limit: int | None
    repeats: int | None  # None for the task's default
    planned: int  # attempts


class Ask(msgspec.Struct, frozen=True, array_like=True):
    """What one command asked a candidate to run of a task."""

    at: float  # the same for all the candidates and tasks of the command
    table: int  # how many cases it would have run without --limit
    cases: int
    repeats: int


class Condition(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The workload that one run of `tryouts speed` times."""

    prompt: str  # short, medium or long; or a case of `task`
    task: str = ""
    depth: int  # tokens of conversation before the prompt
    cache: CacheState
    concurrency: int

    def __str__(self) -> str:
        depth = f" @{self.depth}" if self.depth else ""
        warm = " warm" if self.cache == "warm" else ""
        streams = f" ×{self.concurrency}" if self.concurrency > 1 else ""
        return (self.task and f"{self.task}/") + self.prompt + depth + warm + streams


class RunInfo(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where and how a run took place."""

    note: str = ""  # from --note
    machine: Machine | None = None  # where tryouts ran; None for a run that made no call
    workers: dict[str, Machine] = {}  # by the name in `Attempt.machine`
    footprint: Footprint = Footprint()
    condition: Condition | None = None  # only for a run of `tryouts speed`
    is_timed: bool = False  # an ordinary run of a task whose purpose is speed, such as a pack with no scoring
    reported: tuple[Figure, ...] = ()  # only for a run imported from another tool: that tool's own figures
    asks: tuple[Ask, ...] = ()  # one for each command that began or resumed it

    def hardware_of(self, worker: str | None) -> str | None:
        """Describe the machine that made an attempt whose `machine` is `worker`."""
        machine = self.workers.get(worker or "", self.machine)
        return machine.hardware if machine else None


class StoredRun(NamedTuple):
    id: int
    candidate: int
    task: int
    started_at: float
    info: RunInfo
    options: RunOptions | None


class StoredAttempt(NamedTuple):
    """The columns of a stored attempt that decide whether it can be reused."""

    id: int
    status: Status
    max_tokens: int | None
    longest_reply_tokens: int | None
    deadline_s: float | None
    wall_s: float | None
    scored: bool  # whether the task's current score belongs to this attempt
    messages: tuple[Message, ...] = ()  # as in `Attempt`


class StoredResult(NamedTuple):
    """An attempt that counts in some task, and the score that a check gave it."""

    task: int
    case_name: str
    hash: str
    repeat: int
    grading: str | None
    value: float
    attempt: StoredAttempt


class ScoreKey(NamedTuple):
    candidate: int
    case_name: str
    repeat: int
    attempt: int
    case_id: int


def unfinished_run(db: Database, candidate: int, task: int) -> Run | None:
    query = "SELECT max(id) FROM runs WHERE candidate = ? AND task = ? AND finished_at IS NULL"
    return Run(found, candidate, task) if (found := fetch_value(db, query, candidate, task)) else None


def open_run(db: Database, candidate: int, task: int) -> Run:
    """Return the candidate's unfinished run of the task, or start a new one."""
    query = "INSERT INTO runs (candidate, task, started_at, record) VALUES (?, ?, ?, '{}') RETURNING id"
    with transaction(db):
        if run := unfinished_run(db, candidate, task):
            return run
        return Run(fetch_value(db, query, candidate, task, time.time()) or 0, candidate, task)


def set_run_options(db: Database, run: Run, options: RunOptions) -> None:
    db.execute("UPDATE runs SET seed = ?, case_limit = ?, repeats = ?, planned = ? WHERE id = ?", (*options, run.id))


def add_ask(db: Database, run: Run, ask: Ask) -> None:
    with transaction(db):
        [record] = db.execute("SELECT record FROM runs WHERE id = ?", (run.id,)).fetchone()
        update_run_info(db, run.id, RunInfo(asks=(*(from_json(record, RunInfo) or RunInfo()).asks, ask)))


def update_run_info(db: Database, run: int, info: RunInfo) -> None:
    """Store the fields that `info` sets, and keep the run's other fields."""
    query = """UPDATE runs SET record = json_patch(iif(json_valid(record), record, '{}'), ?), note = coalesce(?, note),
        has_figures = has_figures OR ?, has_condition = has_condition OR ? WHERE id = ?"""
    db.execute(query, (*run_info_columns(info), run))


def run_info_columns(info: RunInfo) -> tuple[str, str | None, bool, bool]:
    return as_json(info), info.note or None, bool(info.reported), info.condition is not None


def finish_runs(db: Database, runs: Iterable[Run]) -> None:
    with transaction(db):
        db.executemany("UPDATE runs SET finished_at = ? WHERE id = ?", [(time.time(), run.id) for run in runs])


def read_runs(db: Database, candidate: int, task: int | None = None) -> list[StoredRun]:
    """Return a candidate's runs of one task, or of all tasks, in the order in which they were stored."""
    query = """SELECT id, task, started_at, record, seed, case_limit, repeats, planned FROM runs
        WHERE candidate = ? AND task = coalesce(?, task) ORDER BY id"""
    runs = []
    for id, task_id, started_at, record, *columns in db.execute(query, (candidate, task)):
        if not (info := from_json(record, RunInfo)):
            note_damage(f"run {id}", "Its scores are kept, but not its machine, memory or note.")
        options = RunOptions(*columns)
        runs.append(
            StoredRun(id, candidate, task_id, started_at, info or RunInfo(), options if options.planned else None)
        )
    return runs


def read_run_infos(db: Database, candidate: int) -> dict[int, RunInfo]:
    """Return the info of each of a candidate's runs, by run id, the latest first."""
    return {run.id: run.info for run in reversed(read_runs(db, candidate))}


def reported_figures(db: Database, candidate: int, task: int) -> tuple[Figure, ...]:
    """Return the figures that another tool reported for imported runs: the latest figure of each name."""
    runs = sorted(read_runs(db, candidate, task), key=lambda run: run.started_at)
    return tuple({figure.name: figure for run in runs for figure in run.info.reported}.values())


def read_attempt(db: Database, id: int) -> Attempt:
    [record] = db.execute("SELECT record FROM attempts WHERE id = ?", (id,)).fetchone()
    return decode_attempt(db, id, record)


def decode_attempt(db: Database, id: int, record: str) -> Attempt:
    """Decode a stored attempt. A damaged one is named to the user, and is read as an error."""
    if attempt := from_json(record, Attempt):
        return attempt
    note_damage(_describe_attempt(db, id), "The next run asks that case again.")
    return DAMAGED_ATTEMPT


def decode_score(db: Database, attempt: int, record: str) -> Score:
    """Decode the stored score of an attempt. Of a damaged one, which is named to the user, the value is kept."""
    if score := from_json(record, Score):
        return score
    note_damage(f"the score of {_describe_attempt(db, attempt)}", "The next run grades it again.")
    value, status = db.execute("SELECT value, status FROM scores WHERE attempt = ?", (attempt,)).fetchone()
    return Score(value, DAMAGED, status=status)


def _describe_attempt(db: Database, id: int) -> str:
    query = """SELECT c.name, a.case_name, t.name FROM attempts a JOIN candidates c ON c.id = a.candidate
        JOIN runs r ON r.id = a.run JOIN tasks t ON t.id = r.task WHERE a.id = ?"""
    return "{}'s attempt at case {} of {}".format(*db.execute(query, (id,)).fetchone())


def read_run_attempts(db: Database, candidate: int, run: int) -> dict[int, Attempt]:
    """Return the attempts of a run that has one case, by repeat, without warmups."""
    query = "SELECT repeat, id, record FROM attempts WHERE candidate = ? AND run = ? AND repeat >= 0 ORDER BY repeat"
    return {repeat: decode_attempt(db, id, record) for repeat, id, record in db.execute(query, (candidate, run))}


def earlier_attempts(
    db: Database, run: Run, case_id: str, case_hash: str, repeat: int, *, any_run: bool
) -> list[StoredAttempt]:
    """Return the candidate's attempts at this case and repeat, the latest first: from this run, or from `any_run`."""
    rows = db.execute(
        """SELECT id, status, max_tokens, longest_reply_tokens, deadline_s, wall_s, record,
            (SELECT s.record FROM scores s
                WHERE task = ?1 AND s.candidate = ?2 AND s.case_name = ?3 AND s.repeat = ?5 AND attempt = attempts.id)
        FROM attempts WHERE candidate = ?2 AND case_name = ?3 AND case_hash = ?4 AND repeat = ?5 AND (?6 OR run = ?7)
        ORDER BY id DESC""",
        (run.task, run.candidate, case_id, case_hash, repeat, any_run, run.id),
    )
    return [
        StoredAttempt._make((id, *columns, score is not None and bool(from_json(score, Score)), attempt.messages))
        for id, *columns, record, score in rows
        if (attempt := decode_attempt(db, id, record)) is not DAMAGED_ATTEMPT
    ]


def has_attempts(db: Database, candidate: int | None = None) -> bool:
    """Return whether the candidate, or else any, has made an attempt that is not just a timing."""
    query = """SELECT EXISTS (SELECT 1 FROM runs r CROSS JOIN attempts a ON a.candidate = r.candidate AND a.run = r.id
        WHERE r.candidate = coalesce(?, r.candidate) AND NOT r.has_condition
            AND a.status NOT IN ('error', 'skipped'))"""
    return bool(fetch_value(db, query, candidate))


def stored_results(db: Database, candidate: int) -> list[StoredResult]:
    """Return the candidate's results on all tasks, without those that have no score or only an opinion for one."""
    query = f"""SELECT s.task, s.case_name, a.case_hash, s.repeat, s.grading, coalesce(s.value, {UNSURE_VALUE}),
            a.id, a.status, a.max_tokens, a.longest_reply_tokens, a.deadline_s, a.wall_s, 1
        FROM tasks t CROSS JOIN scores s ON s.task = t.id AND s.candidate = ? JOIN attempts a ON a.id = s.attempt
        WHERE (s.value IS NOT NULL OR s.status = 'unsure') AND s.opinion IS NULL"""
    return [StoredResult._make((*row[:6], StoredAttempt(*row[6:]))) for row in db.execute(query, (candidate,))]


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
    """Store an attempt and return its id. Unless it is a warmup, it becomes the one that counts, with `score`."""
    longest = max((call.output_tokens or call.chunks for call in attempt.calls), default=None)
    concurrency = max((call.concurrency for call in attempt.calls), default=None)
    ended_at = time.time() if ended_at is None else ended_at
    work = (run.candidate, case.case.id, case.hash, repeat, run.id, ended_at, attempt.shown_status)
    limits = (attempt.max_tokens, longest, attempt.deadline_s)
    speed = (attempt.wall_s, attempt.ttft_s, attempt.decode_tps, concurrency)
    reply_crc = zlib.crc32(msgspec.json.encode((attempt.reply, attempt.reasoning, attempt.files)))
    profile = profile if isinstance(profile := attempt.solver.get("profile"), str) else None
    values = (*work, *limits, *speed, reply_crc, as_json(attempt), attempt.machine, profile)  # in the table's order
    if case.case.images:
        from .images import keep_images

        keep_images(db, case.case)
    with transaction(db):
        id = db.execute(f"INSERT INTO attempts VALUES (NULL{', ?' * len(values)})", values).lastrowid or 0
        if repeat != WARMUP:
            set_score(db, run, case, repeat, id, score)
    return id


def set_score(db: Database, run: Run, case: StoredCase, repeat: int, attempt: int, score: Score = UNGRADED) -> None:
    """Make `attempt` the one that counts for this case and repeat."""
    values = (run.candidate, run.task, case.case.id, repeat, case.id, attempt, *_score_columns(case.grading, score))
    db.execute("INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", values)


def drop_scores(db: Database, run: Run) -> None:
    """Have none of the candidate's attempts at the task count. They stay in the store."""
    db.execute("DELETE FROM scores WHERE task = ? AND candidate = ?", (run.task, run.candidate))


def update_score(
    db: Database, task: int, stale: ScoreKey, grading: str, score: Score, checked: Score | None = None
) -> None:
    """Replace a score, unless a later attempt has taken the place of its attempt.

    If the score comes from a judge or the user, `checked` is the one that the check gave.
    """
    db.execute(
        """UPDATE scores SET grading = ?, status = ?, value = ?, record = ?, opinion = ?, failure = ?, has_parts = ?,
            checked = ?
        WHERE task = ? AND candidate = ? AND case_name = ? AND repeat = ? AND attempt = ?""",
        (*_score_columns(grading, score), checked and as_json(checked), task, *stale[:4]),
    )


def _score_columns(grading: str, score: Score) -> tuple[object, ...]:
    """Return the columns from `grading` on. A score that failed gets no grading, so that it is graded again."""
    graded_by = None if score.status in ("error", "skipped") and grading != AS_SENT else grading
    opinion = next((mark for mark in score.marks if mark in OPINIONS), None)
    return (
        graded_by,
        score.status,
        score.value,
        as_json(score),
        opinion,
        score.failure,
        bool(score.parts or score.picked or any(mark.startswith(TRY_MARK) for mark in score.marks)),
    )


def stale_scores(db: Database, task: int, seed: int | None, *, everything: bool = False) -> Iterator[ScoreKey]:
    """Return the scores whose check failed or has changed, or with `everything`, all that can be graded again."""
    rows = db.execute(
        """SELECT s.candidate, s.case_name, s.repeat, s.attempt, s.case_id
        FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task = ? AND c.seed IS ? AND NOT c.retired AND (? OR s.grading IS NOT c.grading)
            AND s.grading IS NOT ?""",
        (task, seed, everything, AS_SENT),
    )
    return map(ScoreKey._make, rows.fetchall())
