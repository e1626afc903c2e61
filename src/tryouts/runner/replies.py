"""Store replies that were made elsewhere, as the results of a candidate."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ..checks.grading import grading_digest
from ..records import Attempt, Candidate, Case, Score, ServerInfo, Task, digest
from ..records.candidate import ELSEWHERE
from ..store.candidates import add_candidate
from ..store.database import Database, transaction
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
