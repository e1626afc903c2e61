"""Have a model judge the replies that no check could grade, once the candidates have left the memory to it."""

import math
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ..checks.judging import Verdict, combine, grades_for, judge_messages
from ..errors import TryoutsError
from ..executor import Executor, Hosts
from ..models.source import Source
from ..records import Attempt, Case, ServerInfo, Task
from ..records.attempt import Opinion
from ..solvers.judge import Ballot
from ..store.database import Database, transaction
from ..store.judgements import USER, Judgement, StoredReply, add_judgement, judgements, open_replies
from .job import Job
from .plan import Round, Selection, Work
from .scheduler import take_turns
from .workload import TaskQueue, Workload

_TASK = Task(id="replies to judge", source="judge", cases=(), solver="judge")


def calls_to_judge(case: Case, *, is_unsure: bool = False) -> int:
    """Return how many calls the judge needs for a reply to a case of the user's own."""
    return 0 if case.check and not is_unsure else 2 if case.logged else 1


class Judge(Workload):
    """Runs on this machine, also when the candidates ran on a cluster."""

    def __init__(self, db: Database, job: Job, source: Source) -> None:
        super().__init__(source, Hosts())
        self.db, self.job = db, job
        self.model_name = source.candidate.name or source.default_name() or source.describe()
        self.fingerprint = source.content_digest() and source.cache_key()  # None until the model is loaded
        self.waiting: dict[tuple[int, int], StoredReply] = {}  # of this turn, by task and attempt
        self.faults: dict[tuple[int, int], str] = {}  # why a reply got no grade; this job does not ask about it again
        self._max_calls = math.inf

    @property
    def name(self) -> str:
        return f"the judge {self.model_name}"

    async def run(
        self,
        selections: Sequence[Selection],
        candidates: Collection[int | None] | None = None,
        *,
        max_calls: float = math.inf,
        ignores_budget: bool = False,
    ) -> None:
        """Judge the replies to these cases: by default of every candidate in the store, so that one judge measures all.

        Those that a budget leaves out are `waiting` afterwards.
        """
        self.waiting, self._max_calls = {}, max_calls
        for selection in selections:
            cases = {stored.case.id: stored for stored in selection.cases}
            for reply in open_replies(self.db, selection.task_id, cases):
                key, stored = (reply.task, reply.key.attempt), cases[reply.key.case_name]
                is_wanted = candidates is None or reply.key.candidate in candidates
                if is_wanted and reply.key.case_id == stored.id and key not in self.faults:
                    self.waiting[key] = reply
        self.planned += len(self.waiting)
        if self.waiting:
            round = Round(selections)
            await take_turns(self.job, [self], lambda scheduler: scheduler.run(round, ignores_budget=ignores_budget))

    def conclude(self) -> None:
        """Report, at the end of the job, the replies that it failed to grade, or that it was given none."""
        if not self.planned:
            self.job.progress.note(f"{self.model_name} had nothing to judge: no reply was open-ended or unsure.")
        if self.faults and not self.failures:
            ungraded, (*_, fault) = len(self.faults) + len(self.waiting), self.faults.values()
            self.failures.append(
                f"{ungraded} replies got no grade: {fault}. "
                "Run the same command again, name another judge, or use `tryouts review`."
            )

    def on_identity(self, info: ServerInfo) -> None:
        candidate = self.source.candidate
        self.model_name = candidate.name or self.source.default_name() or info.model
        self.fingerprint = self.fingerprint or replace(candidate, served=info).fingerprint(self.source.origin())

    def plan(self, round: Round) -> list[TaskQueue] | None:
        """Settle the replies that need no call. Queue as many of the rest as `max_calls` allows."""
        if not self.fingerprint:
            return None
        with transaction(self.db):
            for reply in list(self.waiting.values()):
                self._settle_without_call(reply)
        spare, asked = self._max_calls, []
        for reply in self.waiting.values():
            if spare < (calls := calls_to_judge(reply.question.case, is_unsure=True)):
                break
            spare -= calls
            asked += [(reply, log_first) for log_first in (False, True)[:calls]]
        # A judge that cannot see is refused the replies about images, and still grades the others.
        queues = {has_images: _VerdictQueue(self) for has_images in (False, True)}
        for number, (reply, log_first) in enumerate(asked):
            has_images = any(message.attachments for message in reply.question.case.messages)
            queues[has_images].add(reply, log_first, may_retry=number < spare)
        return [queue for queue in queues.values() if queue.left]

    def _settle_without_call(self, reply: StoredReply) -> None:
        found = [each for each in judgements(self.db, reply.key.attempt, reply.question) if each.judge != USER]
        own = next((each for each in found if each.judge == self.fingerprint), None)
        if own and own is found[0]:
            del self.waiting[reply.task, reply.key.attempt]
        elif known := (own.grade, own.reason) if own else reply.question.obvious:  # `own` takes another judge's place
            self.settle(reply, *known)

    def settle(self, reply: StoredReply, grade: Opinion, reason: str) -> None:
        add_judgement(self.db, reply, Judgement(self.fingerprint or "", self.model_name, grade, reason))
        del self.waiting[reply.task, reply.key.attempt]

    def give_up(self, queue: TaskQueue, reason: str) -> None:
        self.is_out = True
        if not self.faults:
            self.failures.append(reason)

    def fail(self, error: TryoutsError) -> None:
        super().fail(TryoutsError(f"{error} The replies are saved, and the same command judges them."))


class _VerdictQueue(TaskQueue):
    def __init__(self, judge: Judge) -> None:
        super().__init__(_TASK, ())
        self._judge = judge
        self._asked: dict[str, tuple[StoredReply, bool]] = {}  # each reply and `log_first`, by the id of the case
        self._verdicts: dict[tuple[int, int], dict[bool, Verdict]] = {}  # of comparisons, by `log_first`

    def add(self, reply: StoredReply, log_first: bool, *, may_retry: bool) -> None:
        question, id = reply.question, str(len(self._asked))
        material = "\n".join(text for heading, text in question.texts().items() if heading != "Rubric")
        ballot = Ballot(grades_for(question), material, may_retry)
        self._asked[id] = reply, log_first
        self.pending.append(
            Work(Case(id=id, messages=judge_messages(question, log_first=log_first), data=ballot), "", 0)
        )

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> None:
        judge, (reply, log_first) = self._judge, self._asked[work.case.id]
        key = reply.task, reply.key.attempt
        if attempt.status != "completed" or not (verdict := work.case.data.read(attempt.answer)):
            judge.faults[key] = attempt.detail
            judge.waiting.pop(key, None)
        elif not reply.question.is_comparison:
            judge.settle(reply, verdict.grade, verdict.reason)
        else:
            verdicts = self._verdicts.setdefault(key, {})
            verdicts[log_first] = verdict
            if len(verdicts) == 2:
                judge.settle(reply, *combine(verdicts[False], verdicts[True]))
