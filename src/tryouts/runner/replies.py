"""Grade replies that were made elsewhere, and store them as the results of a candidate."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Unpack

from msgspec.structs import replace

from ..checks.grading import grade_all, grading_digest
from ..errors import UsageError, unknown
from ..records import Attempt, Candidate, Case, Row, Score, ServerInfo, Task, digest
from ..records.candidate import ELSEWHERE
from ..store.candidates import add_candidate
from ..store.database import DEFAULT_STORE, Database, StorePath, open_store, transaction
from ..store.runs import (
    Ask,
    Run,
    RunOptions,
    add_ask,
    add_attempt,
    drop_scores,
    earlier_attempts,
    finish_runs,
    open_run,
    read_attempt,
    set_run_options,
    set_score,
)
from ..store.tasks import StoredCase, add_cases, add_task
from ..tasks.catalog import Catalog
from ..tasks.replies import read_replies
from ..tasks.tables.frames import Rows, Tasks
from ..util.text import PathLike
from .grading import grade_stale, store_figures
from .job import check_seed
from .prompts import PromptOptions, worded_tasks
from .task_names import task_names


def store_replies(db: Database, name: str, task: Task, graded: Sequence[tuple[Case, Attempt, Score]], seed: int) -> int:
    """Store graded replies in place of all that this name has given on the task, and return the task's id.

    The cases may be worded by a prompt, where those of `task` are not.
    """
    candidate = Candidate(source="", name=name, served=ServerInfo(runtime=ELSEWHERE, model=name))
    own, repeats = {case.id: case for case in task.cases}, Counter[str]()
    with transaction(db):
        task_id = add_task(db, task)
        wanted = [own[id] for id in dict.fromkeys(case.id for case, _, _ in graded)]
        stored = {each.case.id: each for each in add_cases(db, task_id, task, wanted, partial(grading_digest, task))}
        run = open_run(db, add_candidate(db, candidate, candidate.fingerprint(), digest(name), True), task_id)
        drop_scores(db, run)
        for case, attempt, score in graded:
            sent = attempt if case.messages == own[case.id].messages else replace(attempt, messages=case.wording)
            _add(db, run, stored[case.id], repeats[case.id], sent, score)
            repeats[case.id] += 1
        most = max(repeats.values())
        set_run_options(db, run, RunOptions(seed, None, most, max(len(graded), len(own))))
        add_ask(db, run, Ask(time.time(), len(own), len(stored), most))
        finish_runs(db, [run])
    return task_id


def _add(db: Database, run: Run, case: StoredCase, repeat: int, attempt: Attempt, score: Score) -> None:
    """Store a reply. One that was stored before counts again, ungraded, so that it keeps its judgements and reviews."""
    earlier = earlier_attempts(db, run, case.case.id, case.hash, repeat, any_run=True)
    if same := next((each.id for each in earlier if read_attempt(db, each.id) == attempt), None):
        set_score(db, run, case, repeat, same)
    else:
        add_attempt(db, run, case, repeat, attempt, score)


def score(
    task: Tasks,
    replies: PathLike | Rows,
    *,
    name: str | None = None,
    store: StorePath = DEFAULT_STORE,
    seed: int = 0,
    tasks_dir: PathLike | None = None,
    **options: Unpack[PromptOptions],
) -> list[Row]:
    """Grade a file, a list or a frame of rows with `case` and `reply`. Several rows of one case are its repeats.

    With a `name` they are stored as that candidate's, in place of its earlier replies to the task.
    """
    if strange := options.keys() - PromptOptions.__annotations__.keys():
        raise unknown("option", min(strange), PromptOptions.__annotations__)
    if name is not None and not (name.strip() and name.isprintable()):
        raise UsageError(f"{name!r} cannot name a candidate. Give a word, such as the model's name.")
    check_seed(seed)
    with task_names(task, store if name else None, options.get("expected")) as names:
        if len(names) != 1:
            raise UsageError("Replies are graded against one task. Give the one that they answer.")
        loaded, *others = worded_tasks(catalog := Catalog(tasks_dir), names[0], seed, **options)
        if others:
            raise UsageError("Replies are graded against one prompt. Give the one that they answer, with --prompt.")
        pairs = read_replies(replies, loaded)
        graded = [(*pair, score) for pair, score in zip(pairs, grade_all(pairs), strict=True)]
        if name:
            unworded = catalog.load(loaded.source, seed)
            with open_store(store, create=True) as db:
                task_id = store_replies(db, name, unworded, graded, seed)
                grade_stale(db, task_id, unworded)  # so that the others are held to the same answers
                store_figures(db, task_id, unworded)
    repeats: Counter[str] = Counter()
    rows = []
    for case, attempt, score in graded:
        rows.append(Row.of(name, loaded.id, case, repeats[case.id], attempt, score))
        repeats[case.id] += 1
    return rows
