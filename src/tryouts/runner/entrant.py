"""One Candidate's part in a job: its identity, its server while there is work, and its Attempts."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

from msgspec.structs import replace

from ..errors import ServerError, TryoutsError, UsageError
from ..records import Candidate, Served
from ..runtimes.client import Client
from ..runtimes.launch import without_secrets
from ..runtimes.source import Source
from ..store.attempts import Asked, Run, open_run, set_asked, set_score
from ..store.candidates import add_candidate, last_served
from ..store.database import Database, transaction
from ..store.speed import Circumstances, add_circumstances
from .job import Job
from .plan import Selection, Work, plan
from .session import Session


class Entrant:
    def __init__(self, db: Database, job: Job, source: Source, others: Sequence["Entrant"] = ()) -> None:
        self.db, self.job, self.source, self._others = db, job, source, others
        self.candidate = replace(source.candidate, name=self._wanted_name())
        self.id: int | None = None  # in the store, once its server has said what it serves
        self.runs: dict[int, Run] = {}  # by Task
        self.failures: list[str] = []
        self.is_out = False
        self.given_up: set[int] = set()  # Tasks
        self.calls = 0
        self._ready: Served | None = None  # as its probe found it
        # A server that we did not start hides flags such as its KV cache type. A name is the user's word for them.
        self.reuses_finished_runs = bool(source.candidate.name) or not source.origin()

    @property
    def name(self) -> str:
        return self.candidate.name or self.source.describe() + self.candidate.variant

    def _wanted_name(self, model: str = "") -> str:
        given, name = self.source.candidate, self.source.default_name() or model
        return given.name or (name and name + given.variant)

    def identified(self, served: Served) -> tuple[Candidate, str]:
        """The Candidate as it is stored, and its fingerprint."""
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
        return candidate, candidate.fingerprint(origin and (given.name or origin))

    def _enrol(self, served: Served) -> None:
        self.candidate, fingerprint = self.identified(served)
        id = add_candidate(self.db, self.candidate, fingerprint, self.source.recipe())
        self.id, self.runs = id, self.runs if id == self.id else {}

    def missing(self, selection: Selection) -> list[Work]:
        assert self.id is not None
        if selection.task_id not in self.runs:
            job, run = self.job, open_run(self.db, self.id, selection.task_id, {})
            set_asked(self.db, run, Asked(job.seed, job.limit_for(selection.task), job.repeats, selection.planned))
            add_circumstances(self.db, run.id, Circumstances(note=job.note))
            self.runs[selection.task_id] = run
        run = self.runs[selection.task_id]
        missing, adopted = plan(self.db, run, self.candidate, selection, any_run=self.reuses_finished_runs)
        with transaction(self.db):
            for work, attempt in adopted:
                set_score(self.db, run, work.case, work.repeat, attempt)
        return missing

    async def run(self, selections: Sequence[Selection], for_s: float = math.inf) -> None:
        """Make the Attempts that are missing, for at most `for_s` once the model is ready.

        The server is started only if there are any, where that can be known.
        """
        if self.id is None and self.source.contents():
            known = last_served(self.db, self.source.recipe())
            if known and known.served:
                self._enrol(known.served)
        selections = [each for each in selections if each.task_id not in self.given_up]
        if self.id is not None and not any([self.missing(each) for each in selections]):  # noqa: C419 (each one adopts)
            return
        async with self.session() as session:
            work = [(each, missing) for each in selections if (missing := self.missing(each))]
            # A server that has run all along was ready before. One with no work now is tried for the work to come.
            if (work or not self.source.origin()) and not (self._ready and self.source.origin()):
                await session.check_server()
                self._ready = session.client.served
            with suppress(TimeoutError):
                async with asyncio.timeout(None if math.isinf(for_s) else min(for_s, self.job.seconds_left())):
                    for selection, missing in work:
                        if failure := await session.run(self.runs[selection.task_id], selection, missing):
                            self.failures.append(failure)
                            self.given_up.add(selection.task_id)

    @contextmanager
    def may_fail(self) -> Iterator[None]:
        """A Candidate that fails is out, and the others still run."""
        try:
            yield
        except TryoutsError as error:
            if isinstance(error, UsageError) and len(self.job.sources) == 1:
                raise
            self.failures.append(str(error))
            self.is_out = True
            if len(self.job.sources) > 1:  # now, not only at the end of the night
                self.job.progress.note(f"{self.name} is out: {error}")

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Session]:
        progress, settings = self.job.progress, self.source.candidate.settings
        if not self.source.origin():
            progress.note(f"Starting {self.name} ...")
        async with self.source.open() as server:
            served = await server.identify()
            before = self.id
            self._enrol(served)
            if self._ready and before != self.id:
                raise ServerError("It now serves another model, or has other settings. Run again to start afresh.")
            client = Client(server, self._ready or served, settings, self.job.concurrency)
            client.keep_raw = self.job.keep_raw
            session = Session(self.db, client, self.name, progress)
            try:
                yield session
            except ServerError as error:
                if not server.launch:
                    raise
                await asyncio.sleep(0.5)  # its guard may not have noticed yet
                what = str(error).rstrip(".") if server.launch.alive else "The server ended during the run"
                raise ServerError(server.launch.report(what)) from None
            finally:
                progress.end()
                self.calls += session.calls
                for note in (*served.notes, *client.notes):
                    progress.note(f"{self.name}: {note}.")


def entrants_of(db: Database, job: Job) -> list[Entrant]:
    entrants: list[Entrant] = []
    for source in job.sources:
        entrants.append(Entrant(db, job, source, entrants))
    return entrants
