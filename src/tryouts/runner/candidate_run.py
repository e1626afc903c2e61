"""One candidate's part in a job: its identity, its server while there is work, and its attempts."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from msgspec.structs import replace

from ..errors import ServerError, TryoutsError, UsageError
from ..models.launch import without_secrets
from ..models.source import Source
from ..progress import Overall, Progress
from ..records import Candidate, ServerInfo, digest
from ..store.candidates import (
    StoredCandidate,
    add_candidate,
    candidate_id,
    last_served,
    read_candidate,
    stored_candidates,
)
from ..store.database import Database, transaction
from ..store.runs import Run, RunInfo, RunOptions, open_run, set_run_options, set_score, update_run_info
from ..util.event_loop import task_group
from .crew import Crew
from .executor import Executor, ExecutorOptions, Work
from .job import Job
from .plan import Selection, plan
from .scheduler import Scheduler, TaskQueue


class CandidateRun:
    def __init__(self, db: Database, job: Job, source: Source, others: Sequence["CandidateRun"] = ()) -> None:
        self.db, self.job, self.source, self._others = db, job, source, others
        self.candidate = replace(source.candidate, name=self._wanted_name())
        self.id: int | None = None  # in the store, once its server has said what it serves
        self.runs: dict[int, Run] = {}  # by task
        self.failures: list[str] = []
        self.is_out = False
        self.given_up: set[int] = set()  # tasks
        self.calls = 0
        self._identity: ServerInfo | None = None
        self._is_probed = self._thinks = False
        # A server that we did not start hides flags such as its KV cache type. A name is the user's word for them.
        self.reuses_finished_runs = bool(source.candidate.name) or not source.origin()

    @property
    def name(self) -> str:
        return self.candidate.name or self.source.describe() + self.candidate.variant

    def _wanted_name(self, model: str = "") -> str:
        given, name = self.source.candidate, self.source.default_name() or model
        return given.name or (name and name + given.variant)

    def identified(self, served: ServerInfo) -> tuple[Candidate, str]:
        """The candidate as it is stored, and its fingerprint."""
        given, origin = self.source.candidate, self.source.origin()
        name = wanted = self._wanted_name(served.model)
        taken = {
            other.candidate.name
            for other in self._others
            if other is not self and (other.id or other.source.candidate.name)
        }
        for number in range(2, len(taken) + 2):
            name = f"{wanted}-{number}" if name in taken else name
        arguments = given.settings.server_args
        settings = replace(given.settings, server_args=arguments and without_secrets(arguments))
        source = self.source.describe() if origin else given.source
        candidate = replace(given, source=source, name=name, settings=settings, served=served)
        hidden = origin and (given.name or origin)
        fingerprint = candidate.fingerprint(f"{hidden} on {self.source.machine}" if self.source.machine else hidden)
        # The same llama.cpp, compiled again to use the hardware, has the same version but must not share the timings.
        is_one_machine = self.source.machine or not self.job.grounds.side_by_side
        known = is_one_machine and candidate_id(self.db, fingerprint)
        if known and read_candidate(self.db, known).handicap != served.handicap:
            fingerprint = digest(fingerprint, served.handicap)
        return candidate, fingerprint

    def _enrol(self, served: ServerInfo) -> None:
        self.candidate, fingerprint = self.identified(served)
        known = candidate_id(self.db, fingerprint)
        before = {} if known and known == self.id else stored_candidates(self.db)  # a later turn changes no name
        if known in before:
            self._settle_name(before[known])
        id = add_candidate(self.db, self.candidate, fingerprint, self.source.cache_key())
        if holder := next((each for each in before.values() if each.label == self.name and each.id != id), None):
            differences = ", ".join(self.candidate.differences(holder.candidate)) or "source"
            self.job.progress.note(
                f"The stored results of {self.name} differ from this run in {differences}, "
                f"so they now go by {stored_candidates(self.db)[holder.id].label}."
            )
        self.id, self.runs = id, self.runs if id == self.id else {}

    def _settle_name(self, stored: StoredCandidate) -> None:
        """One fingerprint has one name: the latest given, or the first of this job."""
        old, new = stored.candidate.name, self.candidate.name
        if any(other.id == stored.id for other in self._others):
            self.job.progress.note(f"{new} has the same weights and settings as {old}, so the two share one row.")
            self.candidate = replace(self.candidate, name=old)
        elif old != new:
            self.job.progress.note(f"{new} is the same as {old} in the store, whose results now go by the new name.")

    def missing(self, selection: Selection) -> list[Work]:
        assert self.id is not None
        if selection.task_id not in self.runs:
            job, run = self.job, open_run(self.db, self.id, selection.task_id)
            set_run_options(
                self.db, run, RunOptions(job.seed, job.limit_for(selection.task), job.repeats, selection.planned)
            )
            update_run_info(self.db, run.id, RunInfo(note=job.note))
            self.runs[selection.task_id] = run
        run = self.runs[selection.task_id]
        missing, adopted = plan(self.db, run, self.candidate, selection, any_run=self.reuses_finished_runs)
        with transaction(self.db):
            for work, attempt in adopted:
                set_score(self.db, run, work.case, work.repeat, attempt)
        return missing

    async def run(self, selections: Sequence[Selection], progress: Progress, for_s: float = math.inf) -> None:
        """Make the attempts that are missing, for at most `for_s` once the model is ready.

        The server is started only if there are any, where that can be known.
        """
        if self.id is None and self.source.contents():
            known = last_served(self.db, self.source.cache_key())
            if known and known.served:
                self._enrol(known.served)
        selections = [each for each in selections if each.task_id not in self.given_up]
        if self.id is not None and not any([self.missing(each) for each in selections]):  # noqa: C419 (each one adopts)
            return
        crew = self._crew(self.source, self.job.concurrency, planned=sum(each.planned for each in selections))
        session = Scheduler(self.db, self.job, self.source.candidate.settings, progress, crew.places)
        shares: list[TaskQueue] | None = None

        async def admit(station: Executor) -> None:
            nonlocal shares
            self._recognise(station.identity)
            if shares is None:
                work = ((each, self.missing(each)) for each in selections)
                shares = [TaskQueue(self.runs[each.task_id], each, missing) for each, missing in work if missing]
            # A server that has run all along was ready before. One with no work now is tried for the work to come.
            if not self.source.origin() or (shares and not self._is_probed):
                await station.probe()
                self._is_probed, self._thinks = not self.job.grounds.side_by_side, bool(station.served.thinks)
            if session.shares is None:
                session.start(self.name, shares, min(for_s, self.job.seconds_left()))

        try:
            await crew.work(session, admit, at_most=max(1, sum(len(each.cases) * each.repeats for each in selections)))
        finally:
            self.calls += session.calls
            for share in shares or ():
                if share.failure:
                    self.failures.append(share.failure)
                    self.given_up.add(share.run.task)

    @asynccontextmanager
    async def timed_station(self, source: Source, streams: int) -> AsyncIterator[Executor]:
        """One Station for so many streams, with its machine to itself. `source` is its own, or one place of that."""
        async with self._crew(source, streams, timed=True).one_station() as station:
            self._recognise(station.identity)
            await station.probe()
            yield station

    def _crew(self, source: Source, concurrency: int | None, *, timed: bool = False, planned: int = 0) -> Crew:
        return Crew(
            self.job, source, self.name, ExecutorOptions(concurrency, self.job.keep_raw, self._thinks, timed, planned)
        )

    def _recognise(self, served: ServerInfo) -> None:
        """The first server to answer says what the candidate is, and every later one must agree."""
        if not self._identity:
            self._identity = served
            self._enrol(served)
        elif differences := served.differences(self._identity):
            if len(self.job.grounds.places(self.source)) > 1:
                raise ServerError(f"It does not serve the same as the others: {differences}.")
            raise ServerError(
                f"It now serves another model, or has other settings: {differences}. Run again to start afresh."
            )

    @contextmanager
    def may_fail(self) -> Iterator[None]:
        """A candidate that fails is out, and the others still run."""
        try:
            yield
        except TryoutsError as error:
            if isinstance(error, UsageError) and len(self.job.sources) == 1:
                raise
            self.failures.append(str(error))
            self.is_out = True
            if len(self.job.sources) > 1:  # now, not only at the end of the night
                self.job.progress.note(f"{self.name} is out: {error}")


def entrants_of(db: Database, job: Job) -> list[CandidateRun]:
    entrants: list[CandidateRun] = []
    for source in job.sources:
        entrants.append(CandidateRun(db, job, source, entrants))
    return entrants


async def take_turns(
    job: Job, entrants: Sequence[CandidateRun], turn: Callable[[CandidateRun, Progress], Awaitable[None]]
) -> None:
    """One after another, or side by side on a cluster. One that fails is out, and the others go on."""

    async def take(entrant: CandidateRun, progress: Progress) -> None:
        try:
            with entrant.may_fail():
                await turn(entrant, progress)
        finally:
            progress.end()

    playing = [each for each in entrants if not each.is_out]
    if not job.grounds.side_by_side or len(playing) == 1:
        for entrant in playing:
            await take(entrant, job.progress)
        return
    overall = Overall(job.progress, f"{len(playing)} candidates")
    try:
        async with task_group() as group:
            for entrant in playing:
                group.create_task(take(entrant, overall))
    finally:
        job.progress.end()
