"""One candidate's part in a job: who it is in the store, which attempts it lacks, and how they are saved."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..checks.grading import grade, is_quick
from ..errors import TryoutsError, UsageError
from ..executor import Executor
from ..models.launch import without_secrets
from ..models.source import Source
from ..records import Attempt, Candidate, Score, ServerInfo, digest
from ..records.events import AttemptSaved
from ..store.candidates import add_candidate, candidate_id, last_served, read_candidate, stored_candidates
from ..store.database import Database, transaction
from ..store.runs import (
    WARMUP,
    Run,
    RunInfo,
    RunOptions,
    ScoreKey,
    add_attempt,
    open_run,
    set_run_options,
    set_score,
    update_run_info,
    update_score,
)
from .job import Job
from .plan import Round, Selection, Work, narrow, plan
from .workload import Grading, TaskQueue, Workload


class CandidateRun(Workload):
    """`others` are all the job's candidates, this one included, among which its name must be unique."""

    def __init__(self, db: Database, job: Job, source: Source, others: Sequence["CandidateRun"]) -> None:
        super().__init__(source, job.hosts)
        self.db, self.job, self._others = db, job, others
        self.candidate = replace(source.candidate, name=self._preferred_name())
        self.id: int | None = None  # in the store; known once we know what its server serves
        self.runs: dict[int, Run] = {}  # by task id
        self._given_up: set[str] = set()  # the sources of tasks
        # A server that we did not start hides flags such as its KV cache type, so its old results may be of another
        # model. By giving it a name, the user says that it is the same.
        self.reuses_finished_runs = bool(source.candidate.name) or not source.origin()

    @property
    def name(self) -> str:
        return self.candidate.name or self.source.describe() + self.candidate.variant

    def _preferred_name(self, model: str = "") -> str:
        given, name = self.source.candidate, self.source.default_name() or model
        return given.name or (name and name + given.variant)

    def identify(self, info: ServerInfo) -> tuple[Candidate, str]:
        """Return the candidate as it is stored, with a unique name and no secrets, and its fingerprint."""
        given, origin = self.source.candidate, self.source.origin()
        name = preferred = self._preferred_name(info.model)
        named = (other for other in self._others if other is not self and (other.id or other.source.candidate.name))
        taken = {other.candidate.name for other in named}
        for number in range(2, len(taken) + 2):
            name = f"{preferred}-{number}" if name in taken else name
        arguments = given.settings.server_args
        settings = replace(given.settings, server_args=arguments and without_secrets(arguments))
        source = self.source.describe() if origin else given.source
        candidate = replace(given, source=source, name=name, settings=settings, served=info)
        server = origin and (given.name or origin)
        fingerprint = candidate.fingerprint(f"{server} on {self.source.machine}" if self.source.machine else server)
        # The same llama.cpp, compiled again to use the hardware, has the same version but must not share the timings.
        is_one_machine = self.source.machine or not self.hosts.side_by_side
        known = is_one_machine and candidate_id(self.db, fingerprint)
        if known and read_candidate(self.db, known).handicap != info.handicap:
            fingerprint = digest(fingerprint, info.handicap)
        return candidate, fingerprint

    def on_identity(self, info: ServerInfo) -> None:
        """Find or add the candidate in the store, and tell the user of any stored results whose name changes."""
        self.candidate, fingerprint = self.identify(info)
        known, note = candidate_id(self.db, fingerprint), self.job.progress.note
        before = {} if known and known == self.id else stored_candidates(self.db)  # a later turn changes no name
        if known in before:  # one fingerprint has one name: the first in this job, or else the latest
            old, new = before[known].candidate.name, self.candidate.name
            if any(other.id == known for other in self._others):
                note(f"{new} has the same weights and settings as {old}, so the two share one row.")
                self.candidate = replace(self.candidate, name=old)
            elif old != new:
                note(f"{new} is the same as {old} in the store, whose results now go by the new name.")
        id = add_candidate(self.db, self.candidate, fingerprint, self.source.cache_key())
        if namesake := next((other for other in before.values() if other.label == self.name and other.id != id), None):
            differences = ", ".join(self.candidate.differences(namesake.candidate)) or "source"
            note(
                f"The stored results of {self.name} differ from this run in {differences}, "
                f"so they now go by {stored_candidates(self.db)[namesake.id].label}."
            )
        self.id, self.runs = id, self.runs if id == self.id else {}

    def plan(self, round: Round) -> list[TaskQueue] | None:
        self.planned = sum(selection.planned for selection in round.selections)
        is_known_unloaded = self.id is None and self.source.content_digest()
        if is_known_unloaded and (last := last_served(self.db, self.source.cache_key())) and last.served:
            self.on_identity(last.served)
        if self.id is None:
            return None
        indexes = (n for n, selection in enumerate(round.selections) if selection.task.source not in self._given_up)
        return [queue for index in indexes if (queue := _AttemptQueue(self, round, index)).left]

    def missing_work(self, selection: Selection) -> list[Work]:
        """Return the attempts that the store lacks. Reusable ones of other tasks are given to this task on the way."""
        assert self.id is not None
        job, task = self.job, selection.task
        if not (run := self.runs.get(selection.task_id)):
            run = self.runs[selection.task_id] = open_run(self.db, self.id, selection.task_id)
            set_run_options(self.db, run, RunOptions(job.seed, job.limit_for(task), job.repeats, selection.planned))
            update_run_info(self.db, run.id, RunInfo(note=job.note))
        missing, unscored = plan(
            self.db, run, self.candidate, task, selection.work(), any_run=self.reuses_finished_runs
        )
        if unscored:
            stored = {case.case.id: case for case in selection.cases}
            with transaction(self.db):
                for work, attempt_id in unscored:
                    set_score(self.db, run, stored[work.case.id], work.repeat, attempt_id)
        return missing

    def give_up(self, queue: TaskQueue, reason: str) -> None:
        self.failures.append(reason)
        self._given_up.add(queue.task.source)

    def fail(self, error: TryoutsError) -> None:
        has_rivals = len(self.job.sources) > 1
        if isinstance(error, UsageError) and not has_rivals:
            raise error
        super().fail(error)
        if has_rivals:  # the others may run for hours before the summary shows it
            self.job.progress.note(f"{self.name} is out: {error}")


def candidate_runs(db: Database, job: Job) -> list[CandidateRun]:
    runs: list[CandidateRun] = []
    for source in job.sources:
        runs.append(CandidateRun(db, job, source, runs))
    return runs


class _AttemptQueue(TaskQueue):
    """A candidate's missing attempts at the task of one of a round's selections."""

    def __init__(self, owner: CandidateRun, round: Round, index: int) -> None:
        selection, settings = round.selections[index], owner.source.candidate.settings
        task, work, info = selection.task, owner.missing_work(selection), owner.candidate.served
        assert info
        has_deadline = any(task.settings_for(item.case, settings, info).deadline_s for item in work)
        has_more = len(selection.cases) * selection.repeats < selection.planned
        super().__init__(task, work, has_deadline=has_deadline, has_more=has_more)
        self._owner, self._db, self._run = owner, owner.db, owner.runs[selection.task_id]
        self._stored = {stored.case.id: stored for stored in selection.cases}
        self.later = self._later_work(round, index)

    def _later_work(self, round: Round, index: int) -> Iterator[Work]:
        """Yield this task's missing work of later rounds. The store is asked only as far as the work is taken."""
        for sample in round.later:
            if sample.selection == index:
                self._stored |= {stored.case.id: stored for stored in sample.cases}
                yield from self._owner.missing_work(narrow(round.selections, [sample])[index])

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> Grading | None:
        stored = self._stored[work.case.id]
        if work.repeat == WARMUP:
            if self._owner.job.keep_raw:
                add_attempt(self._db, self._run, stored, WARMUP, attempt)
        elif is_quick(work.case):
            add_attempt(self._db, self._run, stored, work.repeat, attempt, score := grade(work.case, attempt))
            self._announce(work, attempt, score)
        else:
            return self._grade(work, attempt, add_attempt(self._db, self._run, stored, work.repeat, attempt), executor)
        return None

    async def _grade(self, work: Work, attempt: Attempt, attempt_id: int, executor: Executor) -> None:
        stored, score = self._stored[work.case.id], await executor.grade(self.task, work.case, attempt)
        key = ScoreKey(self._run.candidate, work.case.id, work.repeat, attempt_id, stored.id)
        update_score(self._db, self._run.task, key, stored.grading, score)
        self._announce(work, attempt, score)

    def _announce(self, work: Work, attempt: Attempt, score: Score) -> None:
        event = AttemptSaved(self._owner.name, self.task.id, work.case.id, work.repeat, attempt, score.value)
        self._owner.job.progress.on_event(event)

    def save_run_info(self, info: RunInfo) -> None:
        update_run_info(self._db, self._run.id, info)
