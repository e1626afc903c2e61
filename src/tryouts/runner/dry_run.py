"""Say what a run would do, without starting a server, making a call or changing the store."""

from contextlib import suppress
from pathlib import Path
from typing import Unpack

import msgspec

from ..errors import ServerError
from ..models.candidates import Candidates
from ..records import Json, Settings, Task
from ..records.candidate import UNKNOWN
from ..records.names import Names
from ..store.candidates import candidate_id, last_served
from ..store.database import FILE, Database, empty_store, open_store
from ..store.runs import Run, unfinished_run
from ..store.tasks import StoredCase, task_id
from ..tasks.catalog import sample
from ..util.event_loop import run_sync
from .candidate_run import CandidateRun, entrants_of
from .job import Job, Options, make_job
from .plan import Selection, plan, selection_of


class Forecast(msgspec.Struct, frozen=True):
    """What `run` would do for one candidate."""

    candidate: str
    start: str  # the command that would be run, or the URL that would be used
    settings: Json
    missing_calls: dict[str, int]  # by task; an agent's attempt counts as one
    judged: int  # of those, the replies that then cost a call to the judge
    profiles: dict[str, str]  # by task: the help that Pi would get


def dry_run(candidates: Candidates, tasks: Names = (), **options: Unpack[Options]) -> list[Forecast]:
    """Say what `run` would start and how many calls are missing, and change nothing.

    A server that we would start is taken to serve what it did the last time.
    """
    job = make_job(candidates, tasks, **options)
    with job.grounds:
        return run_sync(_dry_run(job))


async def _dry_run(job: Job) -> list[Forecast]:
    with open_store(job.store) if (Path(job.store).expanduser() / FILE).exists() else empty_store() as db:
        selections = []
        for task in job.tasks:
            cases = [
                StoredCase(0, case.content_hash(task.defaults), "", case)
                for case in sample(task, job.seed, job.limit_for(task))
            ]
            selections.append(selection_of(job, task_id(db, task) or 0, task, cases))
        return [await _forecast(db, entrant, selections) for entrant in entrants_of(db, job)]


async def _forecast(db: Database, entrant: CandidateRun, selections: list[Selection]) -> Forecast:
    source = entrant.source
    known = last_served(db, source.cache_key())
    served = known and known.served
    with suppress(ServerError):
        served = await source.preview() or served
    candidate, fingerprint = entrant.identified(served or UNKNOWN)
    id = candidate_id(db, fingerprint) or 0
    missing, judged = {}, 0
    for selection in selections:
        run = unfinished_run(db, id, selection.task_id) or Run(0, id, selection.task_id)
        work = plan(db, run, candidate, selection, any_run=entrant.reuses_finished_runs).missing
        missing[selection.task.id] = sum(1 + len(each.case.case.follow_ups) for each in work)
        if entrant.job.judge and Path(selection.task.source).is_absolute():  # a built-in task is never judged
            judged += sum(not each.case.case.check for each in work)
    profiles = {each.task.id: names for each in selections if (names := _profiles(each.task, candidate.settings))}
    return Forecast(
        candidate.name or entrant.name, source.describe(), candidate.settings.given(), missing, judged, profiles
    )


def _profiles(task: Task, given: Settings) -> str:
    from ..solvers.driver import profiles_of

    return " and ".join(profiles_of(task, given))
