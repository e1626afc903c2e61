"""Say what a run would do, without starting a server, making a call or changing the store."""

import time
from contextlib import suppress
from typing import Unpack

import msgspec
from msgspec.structs import replace

from ..errors import ServerError, TryoutsError
from ..models.candidates import Candidates
from ..progress import notify
from ..records import Json
from ..records.candidate import UNKNOWN
from ..solvers.driver import pi_profiles
from ..store.candidates import StoredCandidate, candidate_id, last_served, stored_candidates
from ..store.database import Database, open_if_any
from ..store.runs import Run, unfinished_run
from ..store.tasks import task_id
from ..tasks.sampling import sample
from ..tasks.tables.frames import Tasks
from ..util.event_loop import run_sync
from .candidate_run import CandidateRun, candidate_runs
from .job import Job, Options, open_job
from .judge import calls_to_judge
from .plan import Work, plan
from .spot_check.check import SpotCheck


class Forecast(msgspec.Struct, frozen=True):
    """What `run` would do for one candidate."""

    candidate: str
    start: str  # the command that would be run, or the URL that would be used
    settings: Json
    missing_calls: dict[str, int]  # by task; an agent's attempt counts as one
    judged: int  # calls to the judge, besides those for replies that turn out unsure
    profiles: dict[str, str]  # by task: the profile, or level of help, that Pi would get
    spot_checks: int = 0  # the most stored attempts that are made again first; if they differ, nothing is reused
    download_bytes: int | None = None  # of weights that are not here yet; None if that is not known


def dry_run(candidates: Candidates, tasks: Tasks = (), **options: Unpack[Options]) -> list[Forecast]:
    """Say what `run` would start and how many calls are missing, and change nothing.

    A server that we would start is taken to serve what it did the last time.
    """
    with open_job(candidates, tasks, options, is_dry=True) as job:
        return run_sync(_forecast_all(job))


async def _forecast_all(job: Job) -> list[Forecast]:
    with open_if_any(job.store) as db:
        found = [await _forecast(db, job, run, -number) for number, run in enumerate(candidate_runs(db, job), 1)]
        labelled = stored_candidates(db, [stored for _, stored in found])
        labels = {stored.fingerprint: stored.label for stored in labelled.values()}
        return [replace(forecast, candidate=labels[stored.fingerprint]) for forecast, stored in found]


async def _forecast(db: Database, job: Job, run: CandidateRun, id: int) -> tuple[Forecast, StoredCandidate]:
    """Count the calls that one candidate still needs for each task. Also return it as it would be stored."""
    source = run.source
    last = last_served(db, source.cache_key())
    info = last and last.served
    with suppress(ServerError):
        if now := await source.preview():  # no probe is sent, so what the last one found stands for it
            info = replace(now, thinking=info.thinking, sampling=now.sampling or info.sampling) if info else now
    candidate, served_as = run.identify(info or UNKNOWN)
    check = SpotCheck(run)
    if not run.is_checked:
        check.on_identity(info or UNKNOWN)
    fingerprint = check.generation or run.generation(served_as)
    missing, judged, profiles = {}, 0, {}
    sources = [task.source for task in job.tasks]
    for task in job.tasks:
        ids = candidate_id(db, fingerprint) or 0, task_id(db, task, sources) or 0  # 0 for what is not in the store yet
        hashes = ((case, case.content_hash(task.defaults)) for case in sample(task, job.seed, job.limit_for(task)))
        wanted = (Work(case, hash, repeat) for case, hash in hashes for repeat in range(job.repeats or task.repeats))
        stored = unfinished_run(db, *ids) or Run(0, *ids)
        planned = plan(
            db, stored, candidate, task, wanted, any_run=run.reuses_finished_runs, prompter=run.prompters.of(task)
        )
        cases = [work.case for work in planned.missing]
        missing[task.id] = sum(task.most_calls(case, candidate.settings) for case in cases)
        if job.judges(task):
            judged += sum(map(calls_to_judge, cases))
        if names := pi_profiles(task, candidate.settings):
            profiles[task.id] = " and ".join(names)
    named = replace(candidate, name=candidate.name or run.name)
    key = fingerprint if info else str(id)  # models that were never loaded all have one fingerprint
    stored_as = StoredCandidate(id, key, named.name, named, bool(source.candidate.name), used_at=time.time())
    settings = candidate.settings.given()
    forecast = Forecast(named.name, source.describe(), settings, missing, judged, profiles, len(check.to_ask))
    try:
        return replace(forecast, download_bytes=source.download_bytes(job.has_images)), stored_as
    except TryoutsError as error:
        notify(f"The size of {named.name} is not known. {error}")
        return forecast, stored_as
