"""Find the place of each sent case in a store."""

import time
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ..checks.grading import grading_digest
from ..records import Task
from ..store.database import Database, as_json
from ..store.tasks import StoredCase, add_cases, add_task
from .built_in import Regraded
from .bundle_schema import SentCase, SentTask


class Home(NamedTuple):
    """Where a sent case is in this store."""

    task: int
    case: StoredCase


class Homes:
    """A case that this store has, or that the library has, is shared. The rest go to a task named TOOL/NAME."""

    def __init__(self, db: Database, task: SentTask, regraded: Regraded | None, tool: str) -> None:
        self.db, self.task, self.scores = db, task, regraded.scores if regraded else {}
        prefix = "imported/" if tool == "tryouts" else f"{tool}/"
        self._name = task.name.removeprefix(prefix)
        self._apart = Task(id=prefix + self._name, version=task.version, title=task.title, source="", cases=())
        self._found: dict[int, Home] = {}
        for known, cases in regraded.known if regraded else ():
            if cases:
                id = add_task(db, known)
                stored = add_cases(db, id, known, list(cases.values()), partial(grading_digest, known))
                self._found |= {place: Home(id, case) for place, case in zip(cases, stored, strict=True)}
        self._apart_id = self._task_id(self._apart.id)
        self._shared_id = self._task_id(self._name) if regraded and "/" not in self._name else None

    def _task_id(self, name: str) -> int | None:
        query = "SELECT id FROM tasks WHERE name = ? AND version = ?"
        return next((id for (id,) in self.db.execute(query, (name, self.task.version))), None)

    def other_than(self, task: int) -> int | None:
        return self._shared_id if task == self._apart_id else self._apart_id

    def apart(self) -> int:
        if self._apart_id is None:
            values = (self._apart.id, self._apart.version, self._apart.title, time.time())
            query = "INSERT INTO tasks (name, version, source, title, used_at) VALUES (?, ?, '', ?, ?)"
            self._apart_id = self.db.execute(query, values).lastrowid or 0
        return self._apart_id

    def of(self, place: int) -> Home:
        if place not in self._found:
            self._found[place] = self._shared(self.task.cases[place]) or self._added(self.task.cases[place])
        return self._found[place]

    def _shared(self, sent: SentCase) -> Home | None:
        row = self.db.execute(
            "SELECT task, id FROM cases WHERE task = ? AND name = ? AND hash = ? AND grading = ? AND NOT retired",
            (self._shared_id, sent.case.id, sent.hash, sent.grading),
        ).fetchone()
        return Home(row[0], StoredCase(row[1], sent.hash, sent.grading, sent.case)) if row else None

    def _added(self, sent: SentCase) -> Home:
        case = replace(sent.case, check=None, data=None, reference=None, workspace=None)
        rows = self.db.execute(
            """INSERT INTO cases (task, name, hash, seed, grading, weight, group_name, record)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET record = iif(length(excluded.record) > length(record), excluded.record, record)
            RETURNING id""",  # a case may come first without its prompt
            (self.apart(), case.id, sent.hash, sent.seed, sent.grading, case.weight, case.group, as_json(case)),
        ).fetchall()
        return Home(self.apart(), StoredCase(rows[0][0], sent.hash, sent.grading, case))
