"""Have a model judge the open-ended attempts, after the candidates have run and left the memory to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..checks.judging import judge_messages, read_verdict
from ..errors import TryoutsError
from ..executor import Executor, Hosts
from ..models.source import Source
from ..records import Attempt, Case, ServerInfo, Task
from ..store.database import Database
from ..store.judgements import Judgement, OpenEndedAttempt, add_judgement, judgements, open_ended_attempts
from ..store.tasks import stored_tasks
from .grading import grade_stale
from .job import Job
from .plan import Round, Selection, Work
from .scheduler import take_turns
from .workload import TaskQueue, Workload

_TASK = Task(id="open-ended replies", source="judge", cases=(), solver="judge")


class Judge(Workload):
    """Runs on this machine, also when the candidates ran on a cluster."""

    def __init__(self, db: Database, job: Job, source: Source) -> None:
        super().__init__(source, Hosts())
        self.db, self.job = db, job
        self.model_name = source.candidate.name or source.default_name() or source.describe()
        self.fingerprint = source.content_digest() and source.cache_key()  # None until the model is loaded
        self.unjudged: dict[str, OpenEndedAttempt] = {}  # by the id of the judge's case
        self.last_fault = ""

    @property
    def name(self) -> str:
        return f"the judge {self.model_name}"

    async def run(self, selections: Sequence[Selection]) -> None:
        """Judge every candidate in the store on these cases, so that all are measured by one judge."""
        attempts, tasks = list[OpenEndedAttempt](), stored_tasks(self.db)
        for selection in selections:
            grade_stale(self.db, selection.task_id, selection.task, due=self.job.due)
            if wanted := {stored.id for stored in selection.cases if not stored.case.check}:
                found = open_ended_attempts(self.db, tasks[selection.task_id])
                attempts += [judged for judged in found if judged.key.case_id in wanted]
        self.unjudged, self.planned = {str(n): judged for n, judged in enumerate(attempts)}, len(attempts)
        if not attempts:
            self.job.progress.note(
                f"{self.model_name} has nothing to judge: none of your own cases here is open-ended."
            )
            return
        await take_turns(self.job, [self], lambda scheduler: scheduler.run(Round(selections), ignores_budget=True))
        if self.unjudged and not self.failures:
            self.failures.append(
                f"{len(self.unjudged)} replies got no grade: {self.last_fault}. "
                "Run the same command again, name another judge, or use `tryouts review`."
            )

    def on_identity(self, info: ServerInfo) -> None:
        candidate = self.source.candidate
        self.model_name = candidate.name or self.source.default_name() or info.model
        self.fingerprint = self.fingerprint or replace(candidate, served=info).fingerprint(self.source.origin())

    def plan(self, round: Round) -> list[TaskQueue] | None:
        """Settle the attempts that need no call, being already judged by this judge or unfinished. Queue the rest."""
        if not self.fingerprint:
            return None
        work = []
        for id, judged in list(self.unjudged.items()):
            attempt, found = judged.attempt, judgements(self.db, judged.key.attempt, judged.case)
            if own := next((judgement for judgement in found if judgement.judge == self.fingerprint), None):
                add_judgement(self.db, self.unjudged.pop(id), own)  # it may have to take another judge's place
            elif attempt.status != "completed" or not attempt.answer:
                judgement = Judgement(self.fingerprint, self.model_name, "bad", attempt.detail or "the reply is empty")
                add_judgement(self.db, self.unjudged.pop(id), judgement)
            else:
                work.append(
                    Work(Case(id=id, messages=judge_messages(judged.case, attempt), data=attempt.answer), "", 0)
                )
        return [_VerdictQueue(self, work)] if work else []

    def fail(self, error: TryoutsError) -> None:
        super().fail(TryoutsError(f"{error} The replies are saved, and the same command judges them."))


class _VerdictQueue(TaskQueue):
    def __init__(self, judge: Judge, work: Sequence[Work]) -> None:
        super().__init__(_TASK, work)
        self._judge = judge

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> None:
        judge = self._judge
        if attempt.status == "completed" and (verdict := read_verdict(attempt.answer, work.case.data)):
            judgement = Judgement(judge.fingerprint or "", judge.model_name, verdict.grade, verdict.reason)
            add_judgement(judge.db, judge.unjudged.pop(work.case.id), judgement)
        else:
            judge.last_fault = attempt.detail
