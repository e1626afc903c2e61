"""Read and write the tasks, suites and cases in a store."""

import itertools
import os
import re
import time
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from pathlib import Path

import msgspec

from ..errors import unknown
from ..records import Case, Message, Suite, Task
from ..records.task import TIMED_IN_NAME, without_timing
from ..util.text import Names, listed
from .database import Database, as_json, fetch_value, from_json, note_damage, transaction
from .moved_tasks import has_moved, is_exact_copy, recognise, split_source

DAMAGED = "[its stored record is damaged]"
SWEEP = "runtime-sweep"  # the task that `tryouts speed` runs


class StoredTask(msgspec.Struct, frozen=True):
    id: int
    name: str
    version: str
    source: str  # empty for an imported task, which is never loaded
    title: str
    label: str  # its name; where it has several versions, all but the last used are NAME@VERSION


class StoredCase(msgspec.Struct, frozen=True, gc=False):
    id: int
    hash: str
    grading: str  # a digest of how it is graded
    case: Case


def is_sweep(name: str) -> bool:
    """Return whether a task is one of `tryouts speed`: its own prompts, or those of another task."""
    return name.partition(":")[0] == SWEEP or bool(TIMED_IN_NAME.search(name))


def add_task(db: Database, task: Task, beside: Collection[str] = ()) -> int:
    """Add or update this version of a task, and return its id. `beside` are the sources of the tasks run with it.

    A task that was renamed or moved keeps its results, under its new name.
    """
    query = """INSERT INTO tasks (name, version, source, title, used_at) VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET title = ?4, used_at = ?5 RETURNING id"""
    with transaction(db):
        sources = _sources_by_name(db)
        name = recognise(db, task, sources, beside)
        source = sources[name] if name and not has_moved(db, sources[name], task.source) else task.source
        if not name or source != sources[name]:
            earlier, name = name, _free_name(task, sources.keys() - {name})
            if earlier:
                _move_task(db, earlier, name, source)
        return fetch_value(db, query, name, task.version, source, task.title, time.time()) or 0


def task_id(db: Database, task: Task, beside: Collection[str] = ()) -> int | None:
    name = recognise(db, task, _sources_by_name(db), beside)
    return find_task(db, name, task.version) if name else None


def find_task(db: Database, name: str, version: str) -> int | None:
    return fetch_value(db, "SELECT id FROM tasks WHERE name = ? AND version = ?", name, version)


def _sources_by_name(db: Database) -> dict[str, str]:
    return dict(db.execute("SELECT name, source FROM tasks ORDER BY used_at"))


def _free_name(task: Task, taken: Container[str]) -> str:
    """Return the task's id, or if another task has it, the id after the name of the folder that the task lies in."""
    folder = split_source(task.source)[0].parent.name
    names = [task.id, f"{folder}-{task.id}"] if folder else [task.id]
    if column := re.search(r"(?:^|,)expected=[^,]*", split_source(task.source)[1]):
        names.insert(1, f"{task.id}:{column[0].lstrip(',')}")
    numbered = (f"{task.id}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain(names, numbered) if name not in taken)


def _move_task(db: Database, name: str, new_name: str, source: str) -> None:
    db.execute("UPDATE tasks SET name = ?, source = ? WHERE name = ?", (new_name, source, name))
    for suite in stored_suites(db).values():
        tasks = {new_name if task == name else task: weight for task, weight in suite.tasks.items()}
        add_suite(db, msgspec.structs.replace(suite, tasks=tasks))


def add_cases(
    db: Database, id: int, task: Task, wanted: Sequence[Case], grading: Callable[[Case], str]
) -> list[StoredCase]:
    """Store the task's `wanted` cases and return them in order. Cases stored earlier are updated to match the task."""
    with transaction(db):
        written: set[str] = set()
        known = _update_cases(db, id, task, grading, written)

        def add(case: Case) -> StoredCase:
            hash = case.content_hash(task.defaults)
            return add_case(db, id, case, hash, grading(case), task.seed, case.question_hash(), written)

        return [known.get(case.id) or add(case) for case in wanted]


def add_case(
    db: Database,
    task: int,
    case: Case,
    hash: str,
    grading: str,
    seed: int | None,
    question: str | None = None,
    written: set[str] | None = None,
) -> StoredCase:
    """Store one case, unless the task already has a case with its id and hash."""
    if known := fetch_value(db, "SELECT id FROM cases WHERE task = ? AND name = ? AND hash = ?", task, case.id, hash):
        return StoredCase(known, hash, grading, case)
    record = _case_record(db, case, written)
    added = db.execute(
        """INSERT INTO cases (task, name, hash, seed, grading, question, weight, group_name, has_tags, record)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (task, case.id, hash, seed, grading, question, case.weight, case.group, bool(case.tags), record),
    )
    return StoredCase(added.lastrowid or 0, hash, grading, case)


def restore_case_text(db: Database, stored: StoredCase) -> None:
    """Replace a case's record if this one is longer. An imported case may first arrive without its prompt."""
    query = "UPDATE cases SET record = ?1, has_tags = ?2 WHERE id = ?3 AND length(?1) > length(record)"
    db.execute(query, (_case_record(db, stored.case), bool(stored.case.tags), stored.id))


def _update_cases(
    db: Database, id: int, task: Task, grading: Callable[[Case], str], written: set[str]
) -> dict[str, StoredCase]:
    """Retire the stored cases that the task has lost or reworded. Update the rest, and return them by name."""
    cases = {case.id: case for case in task.cases}
    kept, retired, changed = {}, [], []
    query = "SELECT id, name, hash, grading, retired, record, question FROM cases WHERE task = ? AND seed IS ?"
    for case_id, name, content_hash, *stored in db.execute(query, (id, task.seed)):
        if (case := cases.get(name)) is None or case.content_hash(task.defaults) != content_hash:
            retired.append((case_id,))
            continue
        kept[name] = StoredCase(case_id, content_hash, grading(case), case)
        if stored != (current := [kept[name].grading, 0, _case_record(db, case, written), case.question_hash()]):
            changed.append((*current, case.weight, case.group, bool(case.tags), case_id))
    db.executemany("UPDATE cases SET retired = 1 WHERE id = ? AND NOT retired", retired)
    columns = "grading, retired, record, question, weight, group_name, has_tags"
    db.executemany(f"UPDATE cases SET ({columns}) = (?, ?, ?, ?, ?, ?, ?) WHERE id = ?", changed)
    return kept


def _case_record(db: Database, case: Case, written: set[str] | None = None) -> str:
    """Return the case as JSON, without its code and hidden tests. Grading gets those by loading the task again."""
    case = msgspec.structs.replace(case, check=None, data=None, reference=None, workspace=None, variables=None)
    if case.logged:
        from .shared_parts import record_with_keys

        return record_with_keys(db, case, set() if written is None else written)
    if case.images:
        from ..util.images import for_storing

        case = case.with_images(for_storing)
    return as_json(case)


def stored_tasks(db: Database) -> dict[int, StoredTask]:
    found: dict[int, StoredTask] = {}
    names = set()
    query = "SELECT id, name, version, source, title FROM tasks ORDER BY used_at DESC"
    for id, name, version, source, title in db.execute(query):
        found[id] = StoredTask(id, name, version, source, title, f"{name}@{version}" if name in names else name)
        names.add(name)
    return dict(sorted(found.items()))


def select_tasks(db: Database, labels: Names = ()) -> list[StoredTask]:
    """Return the tasks with these labels or paths, or in these suites, or all tasks if no label is given."""
    stored, suites = list(stored_tasks(db).values()), stored_suites(db)
    known = {task.source: task for task in sorted(stored, key=lambda task: task.label == task.name)}
    known |= {task.label: task for task in stored}
    known = {without_timing(name): task for name, task in known.items()} | known  # for one that was only timed
    chosen = []
    for label in listed(labels):
        if label in suites:
            chosen += [known[name] for name in suites[label].tasks if name in known]
        elif found := known.get(label) or _task_at(db, Path(label).resolve(), known):
            chosen.append(found)
        else:
            raise unknown("task in the store", label, [*(task.label for task in stored), *suites])
    return list(dict.fromkeys(chosen)) if labels else stored


def _task_at(db: Database, path: Path, known: Mapping[str, StoredTask]) -> StoredTask | None:
    """Return the task that was run from this path, or from the same file or folder before it was moved or copied."""
    namesakes = (source for source in known if Path(source).name == path.name and os.path.lexists(path))
    earlier = (source for source in namesakes if has_moved(db, source, str(path)) or is_exact_copy(Path(source), path))
    with_options = (source for source in reversed([*known]) if path.is_file() and split_source(source)[0] == path)
    return known.get(str(path)) or known.get(next(itertools.chain(with_options, earlier), str(path)))


def decode_case(db: Database, id: int, record: str, *, whole: bool = True) -> Case:
    """Decode a stored case. A damaged one is named to the user, and only its prompt says that it is.

    Unless it is wanted `whole`, a logged case comes without its earlier messages and its tools.
    """
    if (case := from_json(record, Case)) and case.logged and whole:
        from .shared_parts import with_parts

        case = with_parts(db, case, record)
    if case and case.messages:
        return case
    query = "SELECT t.name, c.name, c.weight, c.group_name FROM cases c JOIN tasks t ON t.id = c.task WHERE c.id = ?"
    task, name, weight, group = db.execute(query, (id,)).fetchone()
    note_damage(f"case {name} of {task}", "The next run of that task stores it again.")
    return Case(id=name, messages=(Message("user", DAMAGED),), weight=weight, group=group)


def read_cases(db: Database, ids: Sequence[int]) -> list[tuple[str, Case]]:
    """Return the task's name and the case for each of these stored case ids."""
    query = "SELECT t.name, c.record FROM cases c JOIN tasks t ON t.id = c.task WHERE c.id = ?"
    rows = {id: db.execute(query, (id,)).fetchone() for id in ids}
    return [(rows[id][0], decode_case(db, id, rows[id][1])) for id in ids]


def first_cases(db: Database, task: int, count: int) -> list[Case]:
    """Return up to `count` of a task's current cases, a logged one without its earlier messages and its tools."""
    records = db.execute("SELECT record FROM cases WHERE task = ? AND NOT retired LIMIT ?", (task, count))
    return [case for (record,) in records if (case := from_json(record, Case))]


def is_log(db: Database, task: int) -> bool:
    """Return whether a task was made of a log, so that its scores are agreement. Its first case tells."""
    return any(case.logged for case in first_cases(db, task, 1))


def delete_figures(db: Database, task: int) -> None:
    db.execute("DELETE FROM figures WHERE task = ?", (task,))


def stored_seeds(db: Database, task: int) -> list[int | None]:
    return [seed for (seed,) in db.execute("SELECT DISTINCT seed FROM cases WHERE task = ?", (task,))]


def add_suite(db: Database, suite: Suite) -> None:
    db.execute("INSERT OR REPLACE INTO suites VALUES (?, ?)", (suite.id, as_json(suite)))


def stored_suites(db: Database) -> dict[str, Suite]:
    suites = {}
    for name, record in db.execute("SELECT name, record FROM suites"):
        if suite := from_json(record, Suite):
            suites[name] = suite
        else:
            note_damage(f"the suite {name}", "The next run of that suite stores it again.")
    return suites
