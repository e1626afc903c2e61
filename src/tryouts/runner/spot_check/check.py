"""Ask a running server a few of its stored cases again, to learn whether the stored results are still its own.

Such a server hides its flags, and may hide its weights, so one fingerprint can stand for several models in turn. Each
is a generation of that fingerprint, and a candidate of its own in the store. The answers given here are never stored.
"""

import math
import random
from collections import defaultdict
from itertools import cycle, islice, product
from statistics import fmean
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...checks.grading import grade, is_quick
from ...errors import ServerError
from ...executor import Executor
from ...progress import Progress
from ...records import Attempt, ServerInfo, Task
from ...stats.change import Retest, has_changed, representative
from ...store.candidates import candidate_id, generations
from ...store.runs import UNSURE_VALUE, has_attempts, read_runs
from ...store.tasks import task_id
from ...util.units import counted
from ..grading import grade_stale
from ..plan import Round, Work
from ..scheduler import Scheduler
from ..workload import Grading, TaskQueue, Workload
from .retakes import Generation, Retake, is_cheap

if TYPE_CHECKING:
    from ..candidate_run import CandidateRun

MAX_ASKED = 10
_FIRST_LOOK = 4  # attempts, after which a plain change ends the check
_OTHER_SEED = 10**6  # the repeat from which a case that is asked more than once gets its seeds


class SpotCheck(Workload):
    """Finds the generation whose results a candidate may reuse and add to. It writes nothing to the store."""

    def __init__(self, run: "CandidateRun", max_calls: float = math.inf) -> None:
        super().__init__(run.source, run.hosts, MAX_ASKED)
        self._run, self._max_calls = run, max_calls
        self.fingerprint = ""  # as served, which all its generations share
        self.generation: str | None = None  # the fingerprint to store the candidate under, once that is settled
        self.to_ask: list[Retake] = []
        self._answers: list[tuple[Retake, float | None]] = []
        self._generations: dict[str, Generation] = {}  # by fingerprint, the latest first
        self._queues: dict[tuple[int, str], _RetakeQueue] = {}  # by the task's id() and the replica
        self._replicas = [replica.machine for replica in run.source.replicas()]
        self._queued, self._last_fault = 0, ""

    @property
    def name(self) -> str:
        return self._candidate.name if self.fingerprint else self._run.name

    async def run(self) -> None:
        """Ask the server. Raises TryoutsError if it does not answer. A spent budget leaves `generation` None."""
        job, db = self._run.job, self._run.db
        for task in job.tasks:  # a corrected answer must not pass for a change of the server
            grade_stale(db, task_id(db, task) or 0, task, due=job.due)
        await Scheduler(job, self, _NotesOnly(job.progress)).run(Round([]))
        if self.generation:
            if self._generations:
                job.progress.note(self._describe())
            return
        if self._last_fault and job.seconds_left() > 0 and not self._is_half_answered:
            raise ServerError(
                f"It does not answer its stored cases again, so their results may not be its own: {self._last_fault}. "
                "Run again, or give --fresh."
            )
        limit = "--budget" if job.seconds_left() <= 0 else "--max-calls"
        job.progress.note(f"{self.name} is not run: {limit} leaves too little to check its stored results. Raise it.")

    def on_identity(self, info: ServerInfo) -> None:
        """Choose the cases to ask, or settle the matter if there are none."""
        self._candidate, self.fingerprint = self._run.identify(info)
        db = self._run.db
        stored, self._unused = generations(db, self.fingerprint)
        self._latest = stored[0] if stored else self._unused
        if not (latest := candidate_id(db, self._latest)) or not has_attempts(db, latest):
            self.generation = self._latest
            return
        self._generations = {key: Generation(db, candidate_id(db, key) or 0, self._candidate) for key in stored}
        rng = random.Random(len(read_runs(db, latest)))  # so that each run asks other cases
        self._pool = self._generations[self._latest].draw(self._run.job.tasks, rng)
        chosen = [self._pool[index] for index in representative([q.score for q in self._pool], MAX_ASKED, rng)]
        self.to_ask, self._distinct = list(islice(cycle(chosen), MAX_ASKED)), len(chosen)
        if not chosen:
            is_same_address = self._generations[self._latest].address == self._candidate.source
            self.generation = self._latest if is_same_address else self._unused

    def plan(self, round: Round) -> list[TaskQueue] | None:
        if not self.fingerprint:
            return None
        if not self.generation and not self._queued:
            for retake, replica in product(self.to_ask, self._replicas):
                others = set(self._replicas) - {replica}
                self._queues[id(retake.task), replica] = _RetakeQueue(self, retake.task, others)
            self._queue_up_to(min(_FIRST_LOOK, self._distinct))
        return [*self._queues.values()] if self._queued else []

    def _describe(self) -> str:
        """Say what a settled check has found."""
        is_new = self.generation == self._unused
        if not self.to_ask:
            remedy = "At another address, it starts afresh." if is_new else "If it has changed, give --fresh."
            return f"{self.name} has no stored case that a check can grade again, to show that it is the same. {remedy}"
        answered = [(retake.score, score) for retake, score in self._answers if score is not None]
        asked = f"{counted(min(len(self._answers), self._distinct), 'stored case')} that it was asked again"
        if self.generation == self._latest:
            if differing := sum(old != new for old, new in answered):
                asked += f", beyond {counted(differing, 'score')} that may differ by chance"
            return f"{self.name} shows no change on {asked}."
        was, now = (f"{fmean(scores):.0%}" for scores in zip(*answered, strict=True))
        change = f"it scores {now}, not {was}" if was != now else "it passes and fails other ones"
        outcome = "It starts afresh." if is_new else "It matches earlier results of its own, and goes on with those."
        return f"{self.name} has changed: on {asked}, {change}. {outcome}"

    def on_answer(self, retake: Retake, attempt: Attempt, score: float | None, reason: str) -> None:
        """Take one answer. After the last of those queued, settle the matter or queue more."""
        is_cut_sooner = attempt.status == "cut_off" and attempt.max_tokens != retake.stored.max_tokens
        if score is None or is_cut_sooner or attempt.status == "timeout":  # none of which tells of the model
            score, self._last_fault = None, attempt.detail or reason
        self._answers.append((retake, score))
        if len(self._answers) < self._queued or self._settle():
            return
        if self._queued == self._distinct:  # a small table leaves calls over, to see whether its changes are steady
            changed = (retake for retake, score in self._answers if score != retake.score)
            self.to_ask[self._distinct :] = islice(cycle(changed), MAX_ASKED - self._distinct)
        self._queue_up_to(self._distinct if self._queued < self._distinct else MAX_ASKED)

    def give_up(self, queue: TaskQueue, reason: str) -> None:
        self._last_fault = reason.rstrip(".")

    @property
    def _is_half_answered(self) -> bool:
        return 2 * sum(score is not None for _, score in self._answers) >= max(1, self._queued)

    def _queue_up_to(self, count: int) -> None:
        """Deal more retakes out among the replicas, since any one of them may be the one that has changed."""
        settings = self._candidate.settings
        if sum(asked.task.most_calls(asked.work.case, settings) for asked in self.to_ask[:count]) > self._max_calls:
            return
        for place, retake in enumerate(self.to_ask[self._queued : count], self._queued):
            repeat = retake.work.repeat if place < self._distinct else _OTHER_SEED + place
            queue = self._queues[id(retake.task), self._replicas[place % len(self._replicas)]]
            queue.add(retake.work._replace(repeat=repeat), retake)
        self._queued = count

    def _settle(self) -> bool:
        """Choose the latest generation that the answers fit, if more answers could not well change the choice."""
        if not self._is_half_answered:
            return False
        is_repeated = all(score == retake.score for retake, score in self._answers)
        is_enough = self._queued >= self._distinct or not is_cheap(self._pool)
        is_last_look = self._queued == MAX_ASKED or (is_repeated and is_enough)
        fitting = next((generation for generation in self._generations if self._may_be(generation, is_last_look)), None)
        if is_last_look or not fitting:
            self.generation = fitting or self._unused
        return self.generation is not None

    def _may_be(self, fingerprint: str, is_last_look: bool) -> bool:
        """Return whether the answers so far leave it open that this generation is the server's."""
        generation = self._generations[fingerprint]
        stored = {own.key: own.score for asked in self._pool if (own := generation.retake(asked.task, asked.work))}
        new = defaultdict(list)
        for retake, score in self._answers:
            if score is not None and retake.key in stored:
                new[retake.key].append(score)
        if is_last_look and fingerprint != self._latest and len(new) < min(_FIRST_LOOK, len(generation.results) or 1):
            return False  # it shares too few of the cases to show that it is back
        retests = [Retest(stored[key], scores) for key, scores in new.items()]
        return not has_changed([*stored.values()], retests, is_last_look=is_last_look)


class _RetakeQueue(TaskQueue):
    def __init__(self, check: SpotCheck, task: Task, other_replicas: set[str]) -> None:
        super().__init__(replace(task, warmups=0), ())
        self.declined_by = other_replicas
        self._check, self._retakes = check, dict[tuple[str, int], Retake]()

    def add(self, work: Work, retake: Retake) -> None:
        self.has_deadline |= bool(retake.stored.deadline_s)
        self._retakes[work.case.id, work.repeat] = retake
        self.pending.append(work)

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> Grading | None:
        async def grade_and_tell() -> None:
            case = work.case
            score = grade(case, attempt) if is_quick(case) else await executor.grade(self.task, case, attempt)
            value = UNSURE_VALUE if score.status == "unsure" else score.value
            self._check.on_answer(self._retakes[case.id, work.repeat], attempt, value, score.reason)
            self.in_flight -= 1

        self.in_flight += 1  # the scheduler must not stop before it is graded, since more may then be queued
        return grade_and_tell()


class _NotesOnly(Progress):
    """Passes on notes, but no steps or attempts, since the check's are no part of the run."""

    def __init__(self, target: Progress) -> None:
        self._target = target

    def note(self, text: str) -> None:
        self._target.note(text)
