"""Keep the results of a table's row after an edit, or a new column, that does not change what a template sends.

A row with no prompt of its own is known by all its cells, so any edit makes it a new case and retires the old one.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

from msgspec.structs import replace

from ..records import Attempt, Case, Message, Task
from .database import Database, from_json, transaction
from .tasks import StoredCase


def carry_over(
    db: Database, id: int, task: Task, cases: Sequence[StoredCase], prompters: Sequence[Callable[[Case], Case]]
) -> None:
    """Move each result of a retired case to one of these cases for which a prompter makes the very same messages."""
    query = """SELECT s.candidate, s.case_name, s.repeat, s.attempt, a.record, c.hash, c.record
        FROM scores s CROSS JOIN cases c ON c.id = s.case_id CROSS JOIN attempts a ON a.id = s.attempt
        WHERE s.task = ? AND c.retired"""
    if not (left := db.execute(query, (id,)).fetchall()):
        return
    by_wording: dict[tuple[Message, ...], list[StoredCase]] = defaultdict(list)
    for stored, prompter in product(cases, prompters):
        by_wording[prompter(stored.case).wording].append(stored)
    move = """UPDATE OR IGNORE scores SET case_name = ?, case_id = ?
        WHERE task = ? AND candidate = ? AND case_name = ? AND repeat = ?"""
    with transaction(db):
        for candidate, name, repeat, attempt_id, attempt_record, old_hash, case_record in left:
            attempt, old = from_json(attempt_record, Attempt), from_json(case_record, Case)
            if not (attempt and old) or old.images:
                continue
            for new in by_wording.get(attempt.messages, ()):
                is_alike = replace(new.case, messages=old.messages).content_hash(task.defaults) == old_hash
                if (
                    is_alike
                    and not new.case.images
                    and db.execute(move, (new.case.id, new.id, id, candidate, name, repeat)).rowcount
                ):
                    db.execute(
                        "UPDATE attempts SET case_name = ?, case_hash = ? WHERE id = ?",
                        (new.case.id, new.hash, attempt_id),
                    )
                    break
