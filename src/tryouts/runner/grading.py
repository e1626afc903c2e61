"""Grade stored attempts again, where their checks have changed or failed. No model is called."""

import math
import time
from functools import partial
from pathlib import Path

from ..analysis.figures import figures_of
from ..analysis.summary import Summary, summaries
from ..checks.grading import grade_within, grading_digest, is_quick
from ..errors import TryoutsError, UsageError
from ..progress import Progress, notify
from ..records import Task
from ..sandbox.run import is_sandbox_disabled
from ..sandbox.unconfined import SCRIPTS, missing_permission
from ..store.candidates import stored_candidates
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store, transaction
from ..store.figures import read_figures, save_figures, scored_candidates
from ..store.judgements import apply_judgements, apply_reviews, is_judged
from ..store.runs import read_attempt, stale_scores, update_score
from ..store.tasks import add_cases, delete_figures, select_tasks, stored_seeds, stored_tasks
from ..tasks.catalog import Catalog, is_built_in
from ..tasks.tables.frames import Tasks
from .task_names import task_names

_BATCH_SIZE = 256


def grade_stale(db: Database, task_id: int, task: Task, *, everything: bool = False, due: float = math.inf) -> set[str]:
    """Regrade the task's stored attempts whose grader failed or has changed. With `everything`, regrade all.

    Slow checks stop when the monotonic clock reaches `due`. Return the ids of the cases that this leaves ungraded.
    """
    cases = {case.id: case for case in task.cases}
    keys = [key for key in stale_scores(db, task_id, task.seed, everything=everything) if key.case_name in cases]
    if keys and is_sandbox_disabled():  # never run imported code without the sandbox
        imported = {id for id, stored in stored_candidates(db).items() if stored.candidate.provenance}
        keys = [key for key in keys if key.candidate not in imported or is_quick(cases[key.case_name])]
    left = set()
    for start in range(0, len(keys), _BATCH_SIZE):
        batch = keys[start : start + _BATCH_SIZE]
        pairs = [(cases[key.case_name], read_attempt(db, key.attempt)) for key in batch]
        scores = grade_within(pairs, due - time.monotonic())
        left |= {key.case_name for index, key in enumerate(batch) if index not in scores}
        with transaction(db):
            for index, score in scores.items():
                update_score(db, task_id, batch[index], grading_digest(task, pairs[index][0]), score)
            apply_judgements(db, task_id, {key.case_name for key in batch if is_judged(db, key.attempt)})
    apply_reviews(db, task_id)
    return left


def store_figures(db: Database, task_id: int, task: Task) -> None:
    """Have a user's task make its figures of each candidate whose results have changed, and store them."""
    if not task.figures or not Path(task.source).is_absolute():
        delete_figures(db, task_id)
        return
    stored = stored_tasks(db)[task_id]
    for candidate in scored_candidates(db, task_id):
        if read_figures(db, candidate, task_id, task.code_digest) is None:
            try:
                with transaction(db):  # so that they are of the results that they are stored with
                    figures = figures_of(db, candidate, stored, own=task.figures)
                    save_figures(db, candidate, task_id, task.code_digest, figures)
            except UsageError as error:
                notify(f"Figures of {stored.label} were not stored. {error}")


def regrade(store: StorePath = DEFAULT_STORE, *, tasks: Tasks = (), progress: Progress = Progress()) -> list[Summary]:
    """Grade the stored attempts again with the tasks as they are now, and summarise the result."""
    with open_store(store) as db, task_names(tasks, store, None) as names:
        chosen, failures = select_tasks(db, names), []
        own_names = [name for name in names if not is_built_in(name)]
        named = select_tasks(db, own_names) if own_names else []
        for stored in chosen:
            for seed in stored_seeds(db, stored.id) if stored.source else ():
                try:
                    task = Catalog().load(stored.source, seed or 0, named=stored in named)
                    if SCRIPTS in task.needs and (reason := missing_permission("It", task.needs)):
                        raise UsageError(reason)
                except TryoutsError as error:
                    failures.append(f"{stored.label} was not regraded: {error}")
                    break
                if task.version != stored.version:
                    versions = f"of version {stored.version}, not {task.version}"
                    progress.note(f"{stored.label} is {versions}; its scores stay.")
                    break
                add_cases(db, stored.id, task, (), partial(grading_digest, task))
                grade_stale(db, stored.id, task, everything=True)
                store_figures(db, stored.id, task)
        if failures:
            raise UsageError("\n".join(failures))
    return summaries(store, tasks=names)
