"""One candidate's part in a job: who it is in the store, which attempts it lacks, and how they are saved."""

import math
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..checks.grading import grade, is_quick
from ..errors import TryoutsError, UsageError
from ..executor import Executor
from ..models.arguments import without_secrets
from ..models.source import Source
from ..records import Attempt, Candidate, Score, ServerInfo, Settings, digest
from ..records.events import AttemptSaved
from ..solvers.solver import Prompters
from ..store.candidates import (
    StoredCandidate,
    add_candidate,
    candidate_id,
    generations,
    last_served,
    read_candidate,
    stored_candidates,
    update_candidate,
)
from ..store.database import Database, transaction
from ..store.runs import (
    WARMUP,
    Ask,
    Run,
    RunInfo,
    RunOptions,
    ScoreKey,
    add_ask,
    add_attempt,
    has_attempts,
    open_run,
    set_run_options,
    set_score,
    update_run_info,
    update_score,
)
from ..store.tasks import is_sweep
from .job import Job
from .plan import Round, Selection, Work, narrow, plan
from .spot_check.check import SpotCheck
from .workload import Grading, TaskQueue, Workload


class CandidateRun(Workload):
    """`others` are all the job's candidates, this one included, whose labels depend on one another."""

    def __init__(self, db: Database, job: Job, source: Source, others: Sequence["CandidateRun"]) -> None:
        super().__init__(source, job.hosts)
        self.db, self.job, self._others = db, job, others
        self.candidate = replace(source.candidate, name=self._preferred_name())
        self.id: int | None = None  # in the store; known once we know what its server serves
        self._stored: StoredCandidate | None = None
        self.runs: dict[int, Run] = {}  # by task id
        self.prompters = Prompters(source.candidate.settings)
        self._given_up: set[str] = set()  # the sources of tasks
        # A server that we did not start hides flags such as its KV cache type, and a spot check finds only a plain
        # change. By giving it a name, the user says that there is no slight one.
        self.reuses_finished_runs = bool(source.candidate.name) or not source.origin()
        # True once it has had its spot check, or from the start if it needs none.
        self.is_checked = job.fresh or not source.origin() or not has_attempts(db)
        self.max_check_calls = math.inf
        self.new_work: set[tuple[int, int]] = set()  # the stored case and the repeat of each attempt that it has made
        self._generations: dict[str, str] = others[0]._generations if others else {}  # by served fingerprint

    @property
    def name(self) -> str:
        """Its label in the store. Until it has one, its name, or its source if others of the job have that name."""
        if self._stored:
            return self._stored.label
        name, variant = self.candidate.name, self.candidate.variant
        if name and not self.source.candidate.name and sum(other.candidate.name == name for other in self._others) > 1:
            return self.candidate.source + variant
        return name or self.source.describe() + variant

    def _preferred_name(self, model: str = "") -> str:
        given, name = self.source.candidate, self.source.default_name() or model
        return given.name or (name and name + given.variant)

    def identify(self, info: ServerInfo) -> tuple[Candidate, str]:
        """Return the candidate as it is stored, with no secrets, and its fingerprint."""
        given, origin = self.source.candidate, self.source.origin()
        name = self._preferred_name(info.model)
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
        # A projector changes only replies to images. So the first joins the row, and only another is kept apart.
        if projector := self._stored_projector(fingerprint):
            if not info.projector_sha256:
                candidate = replace(candidate, served=replace(info, projector_sha256=projector))
            elif info.projector_sha256 != projector:
                fingerprint = digest(fingerprint, info.projector_sha256)
        return replace(candidate, command=None if self.job.is_dry else self._command(info)), fingerprint

    def _command(self, info: ServerInfo) -> tuple[str, ...] | None:
        """Return the command that serves it, at the temperature of the job's tasks if they have one in common."""
        defaults = common_settings(self.job, self.source.candidate.settings, info)
        return tuple(self.source.server_command(defaults, sees=bool(info.projector_sha256)) or ()) or None

    def _stored_projector(self, fingerprint: str) -> str | None:
        ids = filter(None, (candidate_id(self.db, stored) for stored in generations(self.db, fingerprint)[0]))
        infos = filter(None, (read_candidate(self.db, id).served for id in ids))
        return next(filter(None, (info.projector_sha256 for info in infos)), None)

    def generation(self, fingerprint: str) -> str:
        """Return the fingerprint under which this job stores what is served as `fingerprint`."""
        if fingerprint not in self._generations:
            stored, unused = generations(self.db, fingerprint)
            is_new = not stored or (self.job.fresh and has_attempts(self.db, candidate_id(self.db, stored[0])))
            self._generations[fingerprint] = unused if is_new else stored[0]
        return self._generations[fingerprint]

    async def check_stored(self) -> bool:
        if self.is_checked or self.max_check_calls < 0:
            return self.is_checked
        check, self.max_check_calls = SpotCheck(self, self.max_check_calls), -1  # it gets one try
        try:
            await check.run()
        finally:
            self.calls += check.calls
        if check.generation and check.identity:
            self._generations[check.fingerprint], self.is_checked = check.generation, True
            self.identity, self.is_probed = check.identity, check.is_probed
            self.on_identity(check.identity)
        return self.is_checked

    def on_identity(self, info: ServerInfo) -> None:
        """Find or add the candidate in the store, and tell the user of any stored results whose label changes."""
        self.candidate, served_as = self.identify(info)
        fingerprint = self.generation(served_as)
        known, is_timing = candidate_id(self.db, fingerprint), all(is_sweep(task.id) for task in self.job.tasks)
        if known and known == self.id and self._stored:  # a later turn changes no label
            update_candidate(self.db, known, replace(self._stored.candidate, served=self.candidate.served))
            return
        before = stored_candidates(self.db, self._scored_so_far(is_timing))
        if (old := before.get(known or 0)) and self._keeps_name(old, is_timing):
            id, self._stored = old.id, old
        else:
            if old and old.candidate.name != self.candidate.name:
                self.job.progress.note(f"{self.name} is the same as {old.label} in the store, and takes its results.")
            is_named = bool(self.source.candidate.name)
            id = add_candidate(self.db, self.candidate, fingerprint, self.source.cache_key(), is_named)
            self._stored = StoredCandidate(
                id, fingerprint, self.candidate.name, self.candidate, is_named, True, time.time()
            )
        self.id, self.runs = id, self.runs if id == self.id else {}
        after = stored_candidates(self.db, self._scored_so_far(is_timing))
        for other in self._others:
            other._stored = after.get(other.id or 0)
        ours = {other.id for other in self._others}
        for was in before.values():
            if was.is_scored and was.id not in ours and after[was.id].label != was.label:
                differences = ", ".join(self.candidate.differences(was.candidate))
                why = f"differ from this run in {differences}" if differences else "are kept apart from this run's"
                self.job.progress.note(
                    f"The stored results of {was.label} {why}, so they now go by {after[was.id].label}."
                )

    def _scored_so_far(self, is_timing: bool) -> list[StoredCandidate]:
        """Return the job's candidates that are known so far, as they will be stored once they have scores."""
        known = (other._stored for other in self._others if other._stored and not is_timing)
        return [replace(stored, is_scored=True) for stored in known]

    def _keeps_name(self, old: StoredCandidate, is_timing: bool) -> bool:
        """Return whether the stored candidate keeps its name. One fingerprint has one name, as a rule the latest."""
        is_in_job = any(other.id == old.id for other in self._others)
        keeps = is_in_job or (is_timing and old.is_scored)
        if is_in_job or (keeps and old.candidate.name != self.candidate.name):
            self.job.progress.note(
                f"{self.name} has the same weights and settings as {old.label}, so the two share one row."
            )
        return keeps

    def plan(self, round: Round) -> list[TaskQueue] | None:
        self.planned = sum(selection.planned for selection in round.selections)
        is_known_unloaded = self.id is None and not self.job.has_images and self.source.content_digest()
        last = last_served(self.db, self.source.cache_key()) if is_known_unloaded else None
        # A model that may think is known only once it has been probed.
        if last and last.served and (last.served.thinking or not (last.served.thinks or last.settings.thinking)):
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
            update_run_info(self.db, run.id, RunInfo(note=job.note, is_timed=task.is_timed))
            add_ask(self.db, run, Ask(job.asked_at, *selection.sizes(job), selection.repeats))
        missing, unscored = plan(
            self.db,
            run,
            self.candidate,
            task,
            selection.work(),
            any_run=self.reuses_finished_runs,
            prompter=self.prompters.of(task),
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


def common_settings(job: Job, given: Settings, info: ServerInfo) -> Settings:
    """Return the temperature of the job's tasks, if they have one in common."""
    tasks = (task for task in job.tasks if not is_sweep(task.id))
    used = {task.settings_for(case, given, info).temperature for task in tasks for case in task.cases[:1]}
    return Settings(temperature=used.pop() if len(used) == 1 else None)


def candidate_runs(db: Database, job: Job) -> list[CandidateRun]:
    runs: list[CandidateRun] = []
    for source in job.sources:
        runs.append(CandidateRun(db, job, source, runs))
    return runs


async def check_all_stored(job: Job, runs: Sequence[CandidateRun], max_calls: int | None) -> None:
    """Make the spot checks now, and not each in its candidate's first turn, with at most so many calls in all."""
    for run in runs:
        if max_calls is not None:
            run.max_check_calls = max_calls - sum(other.calls for other in runs)
        try:
            if job.seconds_left() > 0:
                await run.check_stored()
        except TryoutsError as error:
            run.fail(error)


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
            if index in sample:
                self._stored |= {stored.case.id: stored for stored in sample[index]}
                yield from self._owner.missing_work(narrow(round.selections, [sample])[index])

    def save(self, work: Work, attempt: Attempt, executor: Executor) -> Grading | None:
        stored = self._stored[work.case.id]
        if work.repeat == WARMUP:
            if self._owner.job.keep_raw:
                add_attempt(self._db, self._run, stored, WARMUP, attempt)
            return None
        self._owner.new_work.add((stored.id, work.repeat))
        if not is_quick(work.case):
            return self._grade(work, attempt, add_attempt(self._db, self._run, stored, work.repeat, attempt), executor)
        add_attempt(self._db, self._run, stored, work.repeat, attempt, score := grade(work.case, attempt))
        self._announce(work, attempt, score)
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
