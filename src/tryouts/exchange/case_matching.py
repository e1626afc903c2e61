"""Decide which stored task and case each imported case belongs to."""

from functools import partial

from ..checks.grading import grading_digest
from ..store.database import Database, as_json, recorded_question
from ..store.tasks import StoredCase, add_case, add_cases, add_task, find_task, restore_case_text
from ..store.transfer import add_imported_task, find_current_case
from .built_in import RegradedTask
from .bundle_schema import BundleCase, BundleTask


class CaseMatcher:
    """Puts an imported case in the local task of the same name if that has it, and otherwise in a task TOOL/NAME."""

    def __init__(self, db: Database, task: BundleTask, regraded: RegradedTask, tool: str) -> None:
        self.db, self.task, is_ours = db, task, tool == "tryouts"
        self.scores = regraded.scores if is_ours else {}
        self._located: dict[int, tuple[int, StoredCase]] = {}
        for loaded, cases in regraded.matched if is_ours else ():
            id = add_task(db, loaded)
            stored = add_cases(db, id, loaded, list(cases.values()), partial(grading_digest, loaded))
            self._located |= {index: (id, case) for index, case in zip(cases, stored, strict=True)}
        prefix = "imported/" if is_ours else f"{tool}/"
        name = task.name.removeprefix(prefix)
        self._local_id = find_task(db, name, task.version) if is_ours and "/" not in name else None
        self._imported_name = prefix + name
        self._imported_id = find_task(db, self._imported_name, task.version)

    def imported_task(self) -> int:
        """Return the id of the task TOOL/NAME, adding that task on first use."""
        if self._imported_id is None:
            self._imported_id = add_imported_task(self.db, self._imported_name, self.task.version, self.task.title)
        return self._imported_id

    def other_task(self, task: int) -> int | None:
        """Return the id of the local task if given that of TOOL/NAME, and the reverse."""
        return self._local_id if task == self._imported_id else self._imported_id

    def locate(self, index: int) -> tuple[int, StoredCase]:
        """Return the stored task's id and the stored case for the imported case at `index`."""
        if index not in self._located:
            self._located[index] = self._find_or_add(self.task.cases[index])
        return self._located[index]

    def _find_or_add(self, entry: BundleCase) -> tuple[int, StoredCase]:
        local = self._local_id
        if local and (id := find_current_case(self.db, local, entry.case.id, entry.hash, entry.grading)):
            return local, StoredCase(id, entry.hash, entry.grading, entry.case)
        question = entry.question or recorded_question(as_json(entry.case), entry.hash)
        stored = add_case(self.db, self.imported_task(), entry.case, entry.hash, entry.grading, entry.seed, question)
        restore_case_text(self.db, stored)
        return self.imported_task(), stored
