"""Have a model judge the replies that no check could grade, once the candidates have left the memory to it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ..checks.judging import Verdict, combine
from ..errors import TryoutsError
from ..executor import Executor, Hosts
from ..models.source import Source
from ..records import Attempt, Case, ServerInfo, Task
from ..records.attempt import Opinion
from ..records.question import Question
from ..solvers.judge import Ballot
from ..store.database import Database, transaction
from ..store.judgements import USER, Judgement, StoredReply, add_judgement, judgements, open_replies
from .job import Job
from .plan import Round, Selection, Work
from .scheduler import take_turns
from .workload import TaskQueue, Workload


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
        self.waiting: dict[str, list[StoredReply]] = {}  # of this turn, by `Question.key`
        self.faults: dict[str, str] = {}  # why a question got no verdict; this job does not ask it again
        self._ungraded: set[int] = set()  # the attempts that those leave without a grade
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
                stored = cases[reply.key.case_name]
                if reply.key.case_id == stored.id and (candidates is None or reply.key.candidate in candidates):
                    # The task's own case, since the store's lacks its images.
                    question = Question(stored.case, reply.question.attempt, reply.question.checked)
                    self.waiting.setdefault(question.key, []).append(reply._replace(question=question))
        self.planned += len(self.waiting)
        for key in self.faults.keys() & self.waiting:
            self.drop(key, self.faults[key])
        if self.waiting:
            round = Round(selections)
            await take_turns(self.job, [self], lambda scheduler: scheduler.run(round, ignores_budget=ignores_budget))

    def conclude(self) -> None:
        """Report, at the end of the job, the replies that it failed to grade, or that it was given none."""
        if not self.planned:
            self.job.progress.note(f"{self.model_name} was given no open-ended or unsure reply of your tasks to judge.")
        if self.faults and not self.failures:
            ungraded, (*_, fault) = len(self._ungraded) + sum(map(len, self.waiting.values())), self.faults.values()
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
            for key in list(self.waiting):
                self._settle_without_call(key)
        spare, asked = self._max_calls, []
        for reply, *_ in self.waiting.values():
            if spare < (calls := calls_to_judge(reply.question.case, is_unsure=True)):
                break
            spare -= calls
            asked += [(reply.question, log_first) for log_first in (False, True)[:calls]]
        # A judge that cannot see is refused the questions about images, and still answers the others.
        by_images = defaultdict[bool, list[Case]](list)
        for number, (question, log_first) in enumerate(asked):
            ballot = Ballot(question, log_first, may_retry=number < spare)
            case = Case(id=str(number), messages=question.case.messages, data=ballot)
            by_images[bool(case.images)].append(case)
        return [_VerdictQueue(self, cases) for cases in by_images.values()]

    def _settle_without_call(self, key: str) -> None:
        """Give the grade that is obvious, or that this judge once gave one of these replies, if there is one."""
        replies = self.waiting[key]
        found = [[j for j in judgements(self.db, r.key.attempt, r.question) if j.judge != USER] for r in replies]
        own = next((each for of_one in found for each in of_one if each.judge == self.fingerprint), None)
        if known := (own.grade, own.reason) if own else replies[0].question.obvious:
            # Where another judge's grade is the latest, this one takes its place again.
            self.waiting[key] = [reply for reply, of_one in zip(replies, found, strict=True) if of_one[:1] != [own]]
            self.settle(key, *known)

    def settle(self, key: str, grade: Opinion, reason: str) -> None:
        for reply in self.waiting.pop(key):
            add_judgement(self.db, reply, Judgement(self.fingerprint or "", self.model_name, grade, reason))

    def drop(self, key: str, fault: str) -> None:
        self.faults[key] = fault
        self._ungraded |= {reply.key.attempt for reply in self.waiting.pop(key, ())}

    def give_up(self, queue: TaskQueue, reason: str) -> None:
        self.is_out = True
        if not self.faults:
            self.failures.append(reason)

    def fail(self, error: TryoutsError) -> None:
        super().fail(TryoutsError(f"{error} The replies are saved, and the same command judges them."))


class _VerdictQueue(TaskQueue):
    def __init__(self, judge: Judge, cases: Sequence[Case]) -> None:
        task = Task(id="grading", source=f"judge from {cases[0].id}", cases=cases, solver="judge")
        super().__init__(task, (Work(case, "", 0) for case in cases))
        self._judge = judge
        self._verdicts: dict[str, dict[bool, Verdict]] = {}  # of comparisons, by `Question.key` and `log_first`

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> None:
        question, log_first, _ = ballot = work.case.data
        if attempt.status != "completed" or not (verdict := ballot.read(attempt.answer)):
            self._judge.drop(question.key, attempt.detail)
        elif not question.is_comparison:
            self._judge.settle(question.key, verdict.grade, verdict.reason)
        else:
            verdicts = self._verdicts.setdefault(question.key, {})
            verdicts[log_first] = verdict
            if len(verdicts) == 2:
                self._judge.settle(question.key, *combine(verdicts[False], verdicts[True]))
