"""One Candidate's part in a job: its identity, its server while there is work, and its Attempts."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import replace

from ..errors import ServerError
from ..records import Candidate, Served
from ..runtimes.client import Client
from ..runtimes.launch import without_secrets
from ..runtimes.source import Source
from ..store.attempts import Run, open_run, set_score
from ..store.candidates import add_candidate, last_served
from ..store.database import Database, transaction
from ..store.speed import Circumstances, add_circumstances
from .job import Job
from .plan import Selection, Work, plan
from .session import Session


class Entrant:
    def __init__(self, db: Database, job: Job, source: Source, others: Sequence["Entrant"] = ()) -> None:
        self.db, self.job, self.source, self._others = db, job, source, others
        self.candidate = replace(source.candidate, name=source.candidate.name or source.default_name() or "")
        self.id: int | None = None  # in the store, once its server has said what it serves
        self.runs: dict[int, Run] = {}  # by Task
        self.failures: list[str] = []
        self.calls = 0
        # A server that we did not start hides flags such as its KV cache type. A name is the user's word for them.
        self.reuses_finished_runs = bool(source.candidate.name) or not source.origin()

    @property
    def name(self) -> str:
        return self.candidate.name or self.source.describe()

    def identified(self, served: Served) -> tuple[Candidate, str]:
        """The Candidate as it is stored, and its fingerprint."""
        given, origin = self.source.candidate, self.source.origin()
        name = wanted = given.name or self.source.default_name() or served.model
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
            self.runs[selection.task_id] = open_run(self.db, self.id, selection.task_id, {"seed": self.job.seed})
            add_circumstances(self.db, self.runs[selection.task_id].id, Circumstances(note=self.job.note))
        run = self.runs[selection.task_id]
        missing, adopted = plan(self.db, run, self.candidate, selection, any_run=self.reuses_finished_runs)
        with transaction(self.db):
            for work, attempt in adopted:
                set_score(self.db, run, work.case, work.repeat, attempt)
        return missing

    async def run(self, selections: Sequence[Selection]) -> None:
        """Make the Attempts that are missing. The server is started only if there are any, where that can be known."""
        if self.source.contents() and (known := last_served(self.db, self.source.recipe())) and known.served:
            self._enrol(known.served)
            if not any([self.missing(selection) for selection in selections]):  # noqa: C419 (each one adopts Attempts)
                return
        async with self.session() as session:
            for selection in selections:
                if missing := self.missing(selection):
                    await session.run(self.runs[selection.task_id], selection, missing)

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Session]:
        progress, settings = self.job.progress, self.source.candidate.settings
        if not self.source.origin():
            progress.note(f"Starting {self.name} ...")
        async with self.source.open() as server:
            served = await server.identify()
            self._enrol(served)
            client = Client(server, served, settings, self.job.concurrency)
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
                self.failures += session.failures
                for note in (*served.notes, *client.notes):
                    progress.note(f"{self.name}: {note}.")


def entrants_of(db: Database, job: Job) -> list[Entrant]:
    entrants: list[Entrant] = []
    for source in job.sources:
        entrants.append(Entrant(db, job, source, entrants))
    return entrants
