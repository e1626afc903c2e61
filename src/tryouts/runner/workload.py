"""What the scheduler works on: a model, and a queue of cases for each task. Candidates and the judge are workloads."""

from collections import deque
from collections.abc import Coroutine, Iterable, Iterator
from typing import Any

from ..errors import TryoutsError
from ..executor import Executor, Hosts
from ..models.source import Source
from ..records import Attempt, ServerInfo, Task
from ..store.runs import RunInfo
from .plan import Round, Work

Grading = Coroutine[Any, Any, None]


class TaskQueue:
    """The work that is missing on one task. Work leaves the queue while a host has it, and returns if that fails."""

    def __init__(self, task: Task, work: Iterable[Work], *, has_deadline: bool = False, has_more: bool = False) -> None:
        self.task, self.pending = task, deque(work)
        self.has_deadline = has_deadline
        self.has_more = has_more  # later rounds hold more of this task
        self.later: Iterator[Work] = iter(())  # work of later rounds, for slots that would be idle
        self.failure: str | None = None  # why the task was given up
        self.declined_by: set[str] = set()  # the hosts that lack something which the task needs
        self.answering: list[tuple[str, str]] = []  # the host and the conversation (or "") of all work in flight
        self.in_flight = self.errors_in_a_row = 0

    @property
    def left(self) -> int:
        return 0 if self.failure else len(self.pending)

    def take(self, host: str) -> Work | None:
        """Take the first work whose conversation is not being answered, or at least not on this host.

        A slot that has ended a turn thus gets the next one, and the server finds the history in that slot's cache.
        """
        for busy in ({each for _, each in self.answering}, {each for on, each in self.answering if on == host}):
            for index, work in enumerate(self.pending):
                if work.conversation not in busy:
                    del self.pending[index]
                    return work
        return None

    @property
    def runs_alone(self) -> bool:
        """Whether other tasks must wait, since they would use up this one's deadline or spoil its timings."""
        return self.has_deadline or self.task.is_timed or self.task.warmups > 0

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> Grading | None:
        """Store an attempt. If grading it is slow, return that job for the scheduler to run."""
        raise NotImplementedError

    def save_run_info(self, info: RunInfo) -> None:
        """Store the machine that the task ran on, and the memory that the model took."""


class Workload:
    """A source with work to do. It lasts for a whole job, and is given to the scheduler once in each round."""

    def __init__(self, source: Source, hosts: Hosts, planned: int = 0) -> None:
        self.source, self.hosts = source, hosts
        self.planned = planned  # attempts in the whole job
        self.identity: ServerInfo | None = None  # from the first executor; all later ones must agree with it
        self.is_probed = self.is_out = False
        self.failures: list[str] = []
        self.calls = 0

    @property
    def name(self) -> str:
        raise NotImplementedError

    async def check_stored(self) -> bool:
        """Make sure that what the store holds is this model's, before it is used. Return False if that is not known."""
        return True

    def on_identity(self, info: ServerInfo) -> None:
        """Take note of what the model is, when it is first loaded."""
        raise NotImplementedError

    def plan(self, round: Round) -> list[TaskQueue] | None:
        """Return a queue for each task with work missing, or None if that is not known until the model is loaded."""
        raise NotImplementedError

    def give_up(self, queue: TaskQueue, reason: str) -> None:
        """Record that a task has failed, and leave it out of later rounds."""

    def fail(self, error: TryoutsError) -> None:
        """Record that the model has failed, and leave it out of later rounds."""
        self.failures.append(str(error))
        self.is_out = True
