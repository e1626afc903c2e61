"""Read a store's results for sending: the attempt that counts for each case and repeat."""

import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.json import decode
from msgspec.structs import replace

from ..errors import TryoutsError, UsageError
from ..records import Attempt, Case, Provenance, Score, digest
from ..records.names import Names
from ..records.provenance import Claim
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import FILE, Database, open_store
from ..store.judgements import Judgement
from ..store.runs import RunInfo, RunOptions
from ..store.schema import MIGRATIONS
from ..store.tasks import StoredTask, select_tasks, stored_suites
from .built_in import built_in_folder, built_in_suites
from .bundle_schema import Sent, SentAttempt, SentCase, SentJudgement, SentRun, SentTask, check_counts
from .files import is_bomb

IMPORTED = "-imported"  # ends a fingerprint, so that no run here can take its attempts for its own
WITHHELD, REDACTED = "withheld", "redacted"  # marks of a score whose attempt came without all of its text


def sent_id(db: Database, stored: StoredCandidate) -> str:
    """The time of its first run tells one store's candidate from the same model in another, and names no machine."""
    if stored.candidate.provenance:
        return stored.fingerprint.removesuffix(IMPORTED)
    first = db.execute("SELECT started_at FROM runs WHERE candidate = ? ORDER BY id", (stored.id,)).fetchone()
    return digest(stored.fingerprint, first)


def read_store(db: Database, candidates: Names = (), tasks: Names = (), claim: Claim = "self-reported") -> Sent:
    chosen = select_candidates(db, candidates)
    ids = {each.id: sent_id(db, each) for each in chosen}
    judgements = defaultdict[int, list[SentJudgement]](list)
    for attempt, basis, *judgement, made_at in db.execute(
        "SELECT attempt, basis, judge, name, grade, reason, made_at FROM judgements ORDER BY rowid"
    ):
        judgements[attempt].append(SentJudgement(basis, Judgement(*judgement), made_at))
    found = [sent for task in select_tasks(db, tasks) if (sent := _task(db, task, ids, judgements)).runs]
    active = {run.candidate for task in found for run in task.runs}
    return Sent(
        candidates={
            ids[each.id]: replace(each.candidate, provenance=each.candidate.provenance or Provenance(claim=claim))
            for each in chosen
            if ids[each.id] in active
        },
        tasks=found,
        suites=tuple(sorted(stored_suites(db).keys() & built_in_suites())),
    )


def _task(db: Database, task: StoredTask, ids: dict[int, str], judgements: dict[int, list[SentJudgement]]) -> SentTask:
    places: dict[int, int] = {}
    by_run = defaultdict[int, list[SentAttempt]](list)
    for candidate, case, repeat, run, id, ended_at, attempt, record in db.execute(
        """SELECT s.candidate, s.case_id, s.repeat, a.run, a.id, a.ended_at, a.record, s.record
        FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND NOT c.retired""",
        (task.id,),
    ):
        if candidate in ids:
            score = decode(record, type=Score)
            by_run[run].append(
                SentAttempt(
                    case=places.setdefault(case, len(places)),
                    repeat=repeat,
                    ended_at=ended_at,
                    attempt=decode(attempt, type=Attempt),
                    score=score,
                    text="withheld" if WITHHELD in score.marks else "redacted" if REDACTED in score.marks else "whole",
                    judgements=tuple(judgements.get(id, ())),
                )
            )
    runs = []
    for id, candidate, of_task, started_at, record, *asked in db.execute(
        """SELECT id, candidate, task, started_at, record, seed, case_limit, repeats, planned FROM runs
        WHERE task = ? OR id IN (SELECT value FROM json_each(?)) ORDER BY started_at""",
        (task.id, str(list(by_run))),  # a task can adopt the attempts of another's run
    ):
        circumstances = decode(record, type=RunInfo)
        if candidate in ids and (id in by_run or circumstances.reported):
            runs.append(
                SentRun(
                    candidate=ids[candidate],
                    started_at=started_at,
                    asked=RunOptions(*asked) if asked[-1] and of_task == task.id else None,
                    circumstances=circumstances,
                    attempts=by_run[id],
                )
            )
    return SentTask(
        name=task.name,
        version=task.version,
        title=task.title,
        built_in=task.source == task.name and built_in_folder(task.name.partition(":")[0]) is not None,
        cases=[_case(db, id) for id in places],
        runs=runs,
    )


def _case(db: Database, id: int) -> SentCase:
    record, *facts = db.execute("SELECT record, hash, grading, seed FROM cases WHERE id = ?", (id,)).fetchone()
    return SentCase(decode(record, type=Case), *facts)


def read_other_store(path: Path) -> Sent:
    """From a copy, so that the other store is neither migrated nor read in the middle of a write."""
    # With no write-ahead log beside it, nothing has it open, and it may be on a disk that we cannot write to.
    address = f"{path.resolve().as_uri()}?{'mode=ro' if Path(f'{path}-wal').exists() else 'immutable=1'}"
    with tempfile.TemporaryDirectory() as folder:
        try:
            with closing(sqlite3.connect(address, uri=True)) as other:
                _check(other, path)
                with closing(sqlite3.connect(Path(folder, FILE))) as db:
                    other.backup(db)
        except sqlite3.Error as error:
            raise ValueError(f"it is not a store of tryouts, or is damaged ({error})") from None
        try:
            with open_store(folder) as db:
                sent = read_store(db)
        except (sqlite3.Error, TryoutsError, TypeError) as error:
            raise ValueError(f"it is damaged ({error.__context__ or error})") from None
    return decode(msgspec.json.encode(sent), type=Sent)  # SQLite holds a value of any type in any column


def _check(other: Database, path: Path) -> None:
    if other.execute("PRAGMA user_version").fetchone()[0] > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer tryouts. Upgrade tryouts to import it.")
    if other.execute("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger') OR rootpage = 0").fetchone():
        raise ValueError("it holds views or triggers, which tryouts never writes")
    counts = (other.execute(f"SELECT count(*) FROM {each}").fetchone()[0] for each in ("scores", "candidates", "tasks"))
    check_counts(*counts)
    expanded = other.execute(
        """WITH uses AS (SELECT attempt, count(*) AS times FROM scores GROUP BY attempt)
        SELECT total(times * length(record)) FROM uses JOIN attempts ON id = attempt WHERE times > 1"""
    ).fetchone()[0]
    if is_bomb(expanded, path.stat().st_size):
        raise ValueError("its scores share attempts as no run's do")
