"""Have a candidate judge the open-ended attempts, once the others have run and left the memory to it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..checks.extraction.answers import shorten
from ..checks.judging import VERDICT_SCHEMA, judge_messages, read_verdict
from ..errors import TryoutsError
from ..machine.slots import Demand
from ..models.client import Client, output_cap
from ..models.pacing import HORIZON
from ..models.server import Request
from ..models.source import Source
from ..records import Settings
from ..store.database import Database
from ..store.judgements import Judgement, OpenEndedAttempt, add_judgement, judgements, open_ended_attempts
from ..store.tasks import stored_tasks
from ..util.event_loop import task_group
from .grading import grade_stale
from .job import Job
from .plan import Selection

_MOST_FAILURES_IN_A_ROW = 8


class Judge:
    def __init__(self, db: Database, job: Job, source: Source) -> None:
        self.db, self.job, self.source = db, job, source
        self.name = source.candidate.name or source.default_name() or source.describe()
        self.calls = 0
        self.failure = ""  # why attempts were left ungraded
        self._faults: list[str] = []
        self._faults_in_a_row = 0
        self._takes_a_schema = True

    async def run(self, selections: Sequence[Selection]) -> None:
        """Judge every candidate in the store on these cases, so that all are measured by one judge."""
        attempts, tasks = list[OpenEndedAttempt](), stored_tasks(self.db)
        for selection in selections:
            grade_stale(self.db, selection.task_id, selection.task)
            if asked := {case.id for case in selection.cases if not case.case.check}:
                attempts += [
                    a for a in open_ended_attempts(self.db, tasks[selection.task_id]) if a.key.case_id in asked
                ]
        if not attempts:
            self.job.progress.note(f"{self.name} has nothing to judge: none of your own cases here is open-ended.")
            return
        try:
            await self._judge_all(attempts)
        except TryoutsError as error:
            self.failure = f"{error} The replies are saved, and the same command judges them."
        finally:
            self.job.progress.end()

    async def _judge_all(self, attempts: list[OpenEndedAttempt]) -> None:
        fingerprint = self.source.contents() and self.source.cache_key()  # known without loading the model
        if fingerprint and not (attempts := self._unjudged(attempts, fingerprint)):
            return
        if not self.source.origin():
            self.job.progress.note(f"Starting the judge {self.name} ...")
        async with self.source.open_for(Demand(self.job.concurrency, in_all=len(attempts))) as server:
            candidate, served = self.source.candidate, await server.identify()
            self.name = candidate.name or self.source.default_name() or served.model
            fingerprint = fingerprint or replace(candidate, served=served).fingerprint(self.source.origin())
            if not (attempts := self._unjudged(attempts, fingerprint)):
                return
            client = Client(server, served, candidate.settings.over(Settings(temperature=0)), self.job.concurrency)
            await client.probe()
            if not self.job.concurrency:
                client.pace_for([judge_messages(each.case, each.attempt) for each in attempts[:HORIZON]])
            self.job.progress.begin(f"{self.name} judging", len(attempts))
            queue = iter(attempts)
            async with task_group() as group:
                for _ in range(client.concurrency):
                    group.create_task(self._work(client, fingerprint, queue))
        if self._faults:
            left = len(self._faults) + sum(1 for _ in queue)
            self.failure = (
                f"{left} replies got no grade: {self._faults[-1]}. "
                "Run the same command again, name another judge, or use `tryouts review`."
            )

    def _unjudged(self, attempts: list[OpenEndedAttempt], fingerprint: str) -> list[OpenEndedAttempt]:
        """Settle those that need no call: judged by this judge before, or with no finished reply to read."""
        left = []
        for each in attempts:
            found = judgements(self.db, each.key.attempt, each.case)
            if own := next((judgement for judgement in found if judgement.judge == fingerprint), None):
                add_judgement(self.db, each, own)  # it may have to take another judge's place
            elif each.attempt.status != "completed" or not each.attempt.answer:
                reason = each.attempt.detail or "the reply is empty"
                add_judgement(self.db, each, Judgement(fingerprint, self.name, "bad", reason))
            else:
                left.append(each)
        return left

    async def _work(self, client: Client, fingerprint: str, queue: Iterator[OpenEndedAttempt]) -> None:
        while self._faults_in_a_row < _MOST_FAILURES_IN_A_ROW and (each := next(queue, None)):
            for with_schema in (self._takes_a_schema, not self._takes_a_schema):  # some servers refuse one
                request = Request(
                    messages=judge_messages(each.case, each.attempt),
                    settings=client.settings,
                    max_tokens=output_cap(client.served, client.settings),
                    seed=0,
                    stops_loops=True,
                    response_schema=VERDICT_SCHEMA if with_schema else None,
                )
                said = await client.chat(request)
                self.calls += len(said.calls)
                if said.status == "completed" and (verdict := read_verdict(said.answer, each.attempt.answer)):
                    add_judgement(self.db, each, Judgement(fingerprint, self.name, verdict.grade, verdict.reason))
                    self._faults_in_a_row, self._takes_a_schema = 0, with_schema
                    break
            else:
                self._faults.append(said.detail or f"it wrote {shorten(said.answer)}")
                self._faults_in_a_row += 1
            self.job.progress.advance()
