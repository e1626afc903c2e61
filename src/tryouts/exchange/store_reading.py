"""Read a store's results into the records of a bundle."""

import sqlite3
from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..records import Provenance, digest
from ..records.candidate import Claim
from ..store.candidates import StoredCandidate, select_candidates
from ..store.database import Database, open_copy
from ..store.images import read_image
from ..store.judgements import StoredJudgement
from ..store.runs import StoredRun, read_runs
from ..store.tasks import StoredTask, is_sweep, select_tasks, stored_suites
from ..store.transfer import (
    count_rows,
    judgements_by_attempt,
    read_case,
    read_results,
    respelled_questions,
    shared_attempt_bytes,
)
from ..tasks.folder import built_in_folders
from ..util.text import Names
from .built_in import built_in_suites
from .bundle_schema import BundleAttempt, BundleCase, BundleResults, BundleRun, BundleTask, check_counts
from .files import is_bomb
from .images import with_stored_images

IMPORTED = "-imported"  # ends an imported candidate's fingerprint, so that no local run reuses its attempts
WITHHELD, REDACTED = "withheld", "redacted"  # marks of a score whose attempt was imported without all of its text


def bundle_id(db: Database, stored: StoredCandidate) -> str:
    """Return a candidate's id in bundles. Its first run's time sets it apart from the same model in another store."""
    if stored.candidate.provenance:
        return stored.fingerprint.removesuffix(IMPORTED)
    runs = read_runs(db, stored.id)
    return digest(stored.fingerprint, [runs[0].started_at] if runs else None)


def read_store(
    db: Database, candidates: Names = (), tasks: Names = (), claim: Claim = "self-reported"
) -> BundleResults:
    """Return the attempt that counts for each case and repeat of the chosen candidates and tasks, or of all."""
    chosen = select_candidates(db, candidates)
    ids = {stored.id: bundle_id(db, stored) for stored in chosen}
    owners = {id for stored in chosen for id in (stored.id, *stored.timed_with)}
    runs = sorted((run for id in owners for run in read_runs(db, id)), key=lambda run: (run.started_at, run.id))
    judgements, questions = judgements_by_attempt(db), respelled_questions(db)
    found = [
        _read_task_results(
            db, task, _timing_ids(chosen, ids, runs, task) if is_sweep(task.name) else ids, runs, judgements, questions
        )
        for task in select_tasks(db, tasks)
    ]
    active = {run.candidate for task in found for run in task.runs}
    return BundleResults(
        candidates={
            ids[stored.id]: replace(
                stored.candidate,
                name=_shared_name(stored),
                provenance=stored.candidate.provenance or Provenance(claim=claim),
            )
            for stored in chosen
            if ids[stored.id] in active
        },
        tasks=[task for task in found if task.runs],
        suites=tuple(sorted(stored_suites(db).keys() & built_in_suites())),
    )


def _shared_name(stored: StoredCandidate) -> str:
    """Return a candidate's label, since its receiver does not get the folder or address that tells it apart."""
    candidate = stored.candidate
    # A variant may be private, and can be removed later only if it ends the name.
    is_plain = not candidate.provenance and "@" not in stored.label and stored.label.endswith(candidate.variant)
    return stored.label if is_plain else candidate.name


def _timing_ids(
    chosen: list[StoredCandidate], ids: dict[int, str], runs: list[StoredRun], task: StoredTask
) -> dict[int, str]:
    """Map the stored candidate with the latest timings that count for each chosen one to that one's bundle id."""
    latest = {run.candidate: place for place, run in enumerate(runs) if run.task == task.id}
    found: dict[int, str] = {}
    for stored in sorted(chosen, key=lambda stored: -stored.used_at):
        others = (id for id in stored.timed_with if id in latest and id not in ids and id not in found)
        found[max([stored.id, *others], key=lambda id: latest.get(id, -1))] = ids[stored.id]
    return found


def _read_task_results(
    db: Database,
    task: StoredTask,
    ids: dict[int, str],
    runs: list[StoredRun],
    judged: dict[int, list[StoredJudgement]],
    questions: set[str],
) -> BundleTask:
    indexes: dict[int, int] = {}  # into the bundle's cases, by stored case id
    by_run = defaultdict[int, list[BundleAttempt]](list)
    for candidate in sorted(ids):
        for case_id, repeat, run_id, attempt_id, ended_at, attempt, score in read_results(db, candidate, task.id):
            result = BundleAttempt(
                case=indexes.setdefault(case_id, len(indexes)),
                repeat=repeat,
                ended_at=ended_at,
                attempt=attempt,
                score=score,
                text="withheld" if WITHHELD in score.marks else "redacted" if REDACTED in score.marks else "whole",
                judgements=tuple(judged.get(attempt_id, ())),
            )
            by_run[run_id].append(result)
    return BundleTask(
        name=task.name,
        version=task.version,
        title=task.title,
        built_in=task.source == task.name and task.name.partition(":")[0] in built_in_folders(),
        cases=[BundleCase(*read_case(db, id, questions)) for id in indexes],
        runs=[
            BundleRun(
                candidate=ids[run.candidate],
                started_at=run.started_at,
                options=run.options if run.task == task.id else None,  # a task can reuse another task's attempts
                info=run.info,
                attempts=by_run[run.id],
            )
            for run in runs
            if run.id in by_run or (run.task == task.id and run.info.reported)
        ],
    )


def read_other_store(path: Path) -> BundleResults:
    """Read all results from a copy of a store's file, so that it is neither migrated nor read during a write."""
    try:
        with open_copy(path) as db:
            check_counts(*count_rows(db))
            if is_bomb(shared_attempt_bytes(db), path.stat().st_size):
                raise ValueError("its scores share attempts far more often than those of real runs do")
            results = with_stored_images(read_store(db), path.parent, read_image)
    except (sqlite3.Error, TypeError) as error:
        raise ValueError(f"it is not a store of tryouts, or is damaged ({error})") from None
    # Decoding checks the types, since SQLite lets any column hold a value of any type.
    return msgspec.json.decode(msgspec.json.encode(results), type=BundleResults)
