"""Read results. A result is the attempt that counts for one case and repeat, with its score."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from ..records import Json, Row, Status
from ..util.text import Names, user_path
from .candidates import select_candidates, with_timings
from .database import DEFAULT_STORE, Database, StorePath, fetch_value, open_store
from .runs import MODEL_JUDGED, decode_attempt, decode_score
from .samples import Samples, read_samples
from .tasks import StoredTask, decode_case, is_sweep, select_tasks

MIN_REVIEWS = 20  # random reviews of a task; with fewer, a corrected score would be too uncertain to use

# One candidate's results on one task, as part of a query. Its parameters are the task and the candidate.
RESULTS = """FROM scores s JOIN cases c ON c.id = s.case_id JOIN attempts a ON a.id = s.attempt
    WHERE s.task = ? AND s.candidate = ?"""
_RECORDS = "c.id, c.record, a.id, a.record, s.record"

# Whether the score `s` failed: it is an error or unsure, or was skipped on a case that another was graded on.
FAILED = """(s.status IN ('error', 'unsure') OR s.status = 'skipped' AND EXISTS (SELECT 1 FROM candidates other
    CROSS JOIN scores o ON o.task = s.task AND o.candidate = other.id AND o.case_name = s.case_name
    WHERE o.value IS NOT NULL OR o.status = 'unsure'))"""


class Outcome(NamedTuple):
    """The numbers of one result, without its text."""

    case_id: int
    repeat: int
    run: int
    sample: int  # results that share it are not independent
    weight: float  # copies of a case share its weight
    status: Status
    value: float | None
    decode_tps: float | None
    concurrency: int | None
    reply_crc: int
    opinion: str | None = None  # "model-judged" or "user-reviewed", where no check gave the score
    machine: str | None = None
    failed: bool = False  # it has no score, though its case can be graded


def outcomes(db: Database, candidate: int, task: int, samples: Samples) -> Iterator[Outcome]:
    """Yield the numbers of a candidate's results on a task's current cases."""
    query = f"""SELECT s.case_id, s.repeat, a.run, s.case_id, c.weight, s.status, s.value,
        a.decode_tps, a.concurrency, a.reply_crc, s.opinion, a.machine, s.value IS NULL AND {FAILED}
        {RESULTS} AND NOT c.retired ORDER BY s.case_name, s.repeat"""
    for outcome in map(Outcome._make, db.execute(query, (task, candidate))):
        if (id := outcome.case_id) in samples.firsts:
            outcome = outcome._replace(sample=samples.of(id), weight=samples.weigh(id, outcome.weight))
        yield outcome


def has_scores(db: Database, candidate: int, task: int) -> bool:
    """Return whether a check or a judge has graded any of the candidate's replies, if only to be unsure."""
    query = """SELECT EXISTS (SELECT 1 FROM scores WHERE task = ? AND candidate = ?
        AND (value IS NOT NULL OR status = 'unsure'))"""
    return bool(fetch_value(db, query, task, candidate))


def correcting_reviews(db: Database, task: int) -> int:
    """Count the task's random reviews, or return 0 if they are too few to correct anything, or nothing needs it."""
    query = """SELECT count(*) FROM judgements j CROSS JOIN attempts a ON a.id = j.attempt
        CROSS JOIN scores s ON (s.task, s.candidate, s.case_name, s.repeat) = (?, a.candidate, a.case_name, a.repeat)
        JOIN cases c ON c.id = s.case_id WHERE j.is_random AND s.attempt = a.id AND NOT c.retired"""
    needed = "SELECT 1 FROM scores WHERE task = ? AND (opinion = ? OR status = 'unsure')"
    drawn = fetch_value(db, query, task) or 0
    return drawn if drawn >= MIN_REVIEWS and fetch_value(db, needed, task, MODEL_JUDGED) else 0


def planned_attempts(db: Database, candidate: int, task: int) -> int | None:
    """Return the most attempts that any run of the task planned, less those of cases that were retired since."""
    query = """SELECT min(max(planned), (SELECT count(*) FROM cases WHERE task = ?1 AND NOT retired)
            * (SELECT max(repeat) + 1 FROM scores WHERE task = ?1 AND candidate = ?2))
        FROM runs WHERE task = ?1 AND candidate = ?2"""
    return fetch_value(db, query, task, candidate)


def seconds_per_attempt(db: Database, candidate: int, task: int) -> float | None:
    """Return the mean server time of an attempt. Attempts that ran side by side share their time."""
    query = f"SELECT avg(seconds) FROM (SELECT a.wall_s / a.concurrency AS seconds {RESULTS} LIMIT 1000)"
    return fetch_value(db, query, task, candidate)


def has_tags_or_parts(db: Database, candidate: int, task: int) -> bool:
    """Return whether any case of the task has tags, or any of the candidate's scores on it has parts or a label."""
    query = """SELECT EXISTS (SELECT 1 FROM cases WHERE task = ?1 AND has_tags)
        OR EXISTS (SELECT 1 FROM scores WHERE task = ?1 AND candidate = ?2 AND has_parts)"""
    return bool(fetch_value(db, query, task, candidate))


def scored_rows(db: Database, candidate: int, task: StoredTask) -> Iterator[tuple[tuple[int, int], Row]]:
    """Yield ((stored case id, repeat), row) for each result that counts towards the mean, or is unsure.

    The rows of one sample get one group, and copies share their weight, so that a figure counts them as the mean does.
    """
    samples, groups = read_samples(db, [task.id]), dict[int, str]()
    query = f"""SELECT c.id, s.repeat, {_RECORDS} {RESULTS} AND NOT c.retired
        AND (s.value IS NOT NULL OR s.status = 'unsure')"""
    for case_id, repeat, *records in db.execute(query, (task.id, candidate)):
        row = _decode_row(db, None, task, repeat, records)
        if case_id in samples.firsts:
            group = groups.setdefault(samples.of(case_id), row.group or row.case)
            row = replace(row, group=group, weight=samples.weigh(case_id, row.weight))
        yield (case_id, repeat), row


def _decode_row(
    db: Database, candidate: str | None, task: StoredTask, repeat: int, records: list[Any], store: StorePath = ""
) -> Row:
    case_id, record, id, attempt, score = records
    if (case := decode_case(db, case_id, record, whole=candidate is not None)).images:
        from .images import with_image_paths

        case = with_image_paths(case, user_path(store))
    return Row.of(candidate, task.label, case, repeat, decode_attempt(db, id, attempt), decode_score(db, id, score))


def rows(
    store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = (), failed: bool = False
) -> Iterator[Row]:
    """Yield a row for the latest attempt at each case and repeat. With `failed`, only those short of full marks."""
    only_failed = "AND NOT c.retired AND coalesce(s.value < 1, s.status != 'completed')" if failed else ""
    query = f"""SELECT c.retired, s.repeat, {_RECORDS}
        {RESULTS} {only_failed} ORDER BY s.case_id, s.repeat"""
    with open_store(store) as db:
        chosen = [task for task in select_tasks(db, tasks) if tasks or not (failed and is_sweep(task.name))]
        for candidate in with_timings(db, select_candidates(db, candidates)):
            for task in chosen:
                for retired, repeat, *records in db.execute(query, (task.id, candidate.id)):
                    yield replace(
                        _decode_row(db, candidate.label, task, repeat, records, store),
                        fingerprint=candidate.fingerprint,
                        task_version=task.version,
                        retired=bool(retired),
                        provenance=candidate.candidate.provenance,
                    )


def attempts(store: StorePath = DEFAULT_STORE, *, candidates: Names = (), tasks: Names = ()) -> Iterator[Json]:
    """Yield every attempt with its calls and artifacts, including superseded ones and warmups (repeat -1)."""
    query = """SELECT a.candidate, r.task, a.case_name, a.repeat, a.ended_at, a.id, a.record
        FROM attempts a JOIN runs r ON r.id = a.run ORDER BY a.id"""
    with open_store(store) as db:
        names = {stored.id: stored.label for stored in with_timings(db, select_candidates(db, candidates))}
        labels = {stored.id: stored.label for stored in select_tasks(db, tasks)}
        for candidate, task, case, repeat, ended_at, id, record in db.execute(query):
            if candidate in names and task in labels:
                work = {"candidate": names[candidate], "task": labels[task], "case": case, "repeat": repeat}
                yield work | {"ended_at": ended_at} | asdict(decode_attempt(db, id, record))
