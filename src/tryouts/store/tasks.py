"""The tasks, suites and cases in a store."""

import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from ..errors import unknown
from ..records import Case, Suite, Task
from ..records.names import Names, listed, split_parameters
from .database import Database, as_json, transaction


class StoredTask(msgspec.Struct, frozen=True):
    id: int
    name: str
    version: str
    source: str  # empty for an imported task, which is never loaded
    title: str
    label: str  # its name; of several versions, all but the latest used are NAME@VERSION


class StoredCase(msgspec.Struct, frozen=True, gc=False):
    id: int
    hash: str
    grading: str
    case: Case


def add_task(db: Database, task: Task) -> int:
    with transaction(db):
        name = _name_for(db, task)
        row = db.execute(
            """INSERT INTO tasks (name, version, source, title, used_at) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET source = ?3, title = ?4, used_at = ?5 RETURNING id""",
            (name, task.version, task.source, task.title, time.time()),
        ).fetchall()
    return int(row[0][0])


def task_id(db: Database, task: Task) -> int | None:
    row = db.execute(
        "SELECT id FROM tasks WHERE name = ? AND version = ?", (_name_for(db, task), task.version)
    ).fetchone()
    return row[0] if row else None


def _name_for(db: Database, task: Task) -> str:
    """Two files of one name are two tasks, but a file that has moved is still the same one."""
    sources = dict(db.execute("SELECT name, source FROM tasks ORDER BY used_at"))
    if own := [name for name, source in sources.items() if source == task.source and name.startswith(task.id)]:
        return str(own[0])
    names = itertools.chain([task.id], (f"{task.id}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in sources or _is_gone(sources[name]))


def _is_gone(source: str) -> bool:
    return Path(source).is_absolute() and not Path(split_parameters(source)[0]).exists()


def add_cases(
    db: Database, id: int, task: Task, wanted: Sequence[Case], grading: Callable[[Case], str]
) -> list[StoredCase]:
    """Store the `wanted` cases, and bring those stored before up to date with the task. Returns `wanted`, in order."""
    with transaction(db):
        _refresh(db, id, task, grading)
        return [_add_case(db, id, task, case, grading(case)) for case in wanted]


def _add_case(db: Database, id: int, task: Task, case: Case, grading: str) -> StoredCase:
    key = (id, case.id, content_hash := case.content_hash(task.defaults))
    if known := db.execute("SELECT id FROM cases WHERE task = ? AND name = ? AND hash = ?", key).fetchone():
        return StoredCase(known[0], content_hash, grading, case)
    added = db.execute(
        """INSERT INTO cases (task, name, hash, seed, grading, weight, group_name, record)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (*key, task.seed, grading, case.weight, case.group, _record(case)),
    )
    return StoredCase(added.lastrowid or 0, content_hash, grading, case)


def _refresh(db: Database, id: int, task: Task, grading: Callable[[Case], str]) -> None:
    cases = {case.id: case for case in task.cases}
    retired, changed = [], []
    query = "SELECT id, name, hash, grading, retired, record FROM cases WHERE task = ? AND seed IS ?"
    for case_id, name, content_hash, *stored in db.execute(query, (id, task.seed)):
        if (case := cases.get(name)) is None or case.content_hash(task.defaults) != content_hash:
            retired.append((case_id,))
        elif stored != (current := [grading(case), 0, _record(case)]):
            changed.append((*current, case.weight, case.group, case_id))
    db.executemany("UPDATE cases SET retired = 1 WHERE id = ? AND NOT retired", retired)
    db.executemany(
        "UPDATE cases SET grading = ?, retired = ?, record = ?, weight = ?, group_name = ? WHERE id = ?", changed
    )


def _record(case: Case) -> str:
    """What a reader needs. Grading loads the task again, so a store holds no code and no hidden tests."""
    return as_json(msgspec.structs.replace(case, check=None, data=None, reference=None, workspace=None))


def stored_tasks(db: Database) -> dict[int, StoredTask]:
    found: dict[int, StoredTask] = {}
    names = set()
    for id, name, version, *rest in db.execute(
        "SELECT id, name, version, source, title FROM tasks ORDER BY used_at DESC"
    ):
        found[id] = StoredTask(id, name, version, rest[0], rest[1], f"{name}@{version}" if name in names else name)
        names.add(name)
    return dict(sorted(found.items()))


def select_tasks(db: Database, labels: Names = ()) -> list[StoredTask]:
    """Those with these labels or paths, or in these suites; all where none is given."""
    stored, suites = list(stored_tasks(db).values()), stored_suites(db)
    known = {each.source: each for each in sorted(stored, key=lambda each: each.label == each.name)}
    known |= {each.label: each for each in stored}
    chosen = []
    for label in listed(labels):
        if label in suites:
            chosen += [known[name] for name in suites[label].tasks if name in known]
        elif task := known.get(label) or known.get(str(Path(label).resolve())):
            chosen.append(task)
        else:
            raise unknown("Task in the store", label, [*(each.label for each in stored), *suites])
    return list(dict.fromkeys(chosen)) if labels else stored


def read_cases(db: Database, ids: Sequence[int]) -> list[tuple[str, Case]]:
    """Each after the name of its task."""
    query = "SELECT t.name, c.record FROM cases c JOIN tasks t ON t.id = c.task WHERE c.id = ?"
    rows = (db.execute(query, (id,)).fetchone() for id in ids)
    return [(task, msgspec.json.decode(record, type=Case)) for task, record in rows]


def stored_seeds(db: Database, task: int) -> list[int | None]:
    return [seed for (seed,) in db.execute("SELECT DISTINCT seed FROM cases WHERE task = ?", (task,))]


def add_suite(db: Database, suite: Suite) -> None:
    db.execute("INSERT OR REPLACE INTO suites VALUES (?, ?)", (suite.id, as_json(suite)))


def stored_suites(db: Database) -> dict[str, Suite]:
    return {name: msgspec.json.decode(record, type=Suite) for name, record in db.execute("SELECT * FROM suites")}
