"""Find the stored attempts of a candidate that a spot check can make again, and their scores under today's checks."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...checks.grading import grade, grading_digest, is_quick
from ...errors import TryoutsError
from ...records import Candidate, Task
from ...records.candidate import UNKNOWN
from ...store.candidates import read_candidate
from ...store.database import Database
from ...store.runs import StoredAttempt, StoredResult, read_attempt, stored_results
from ...store.tasks import stored_seeds, stored_tasks
from ...tasks.catalog import Catalog, is_built_in
from ...tasks.sampling import sample
from ...util.text import split_parameters
from ..plan import Work, is_reusable

_MAX_COMPARED = 100  # stored scores; against many more, one unlucky answer would pass for a change
_CHEAP_S = 30  # the mean length of a task's attempts, above which it is asked only if there is no other


class Retake(NamedTuple):
    """A stored attempt that can be made again."""

    task: Task
    work: Work
    stored: StoredAttempt
    score: float

    @property
    def key(self) -> tuple[str, str, int]:
        return self.work.case.id, self.work.case_hash, self.work.repeat


class Generation:
    """The results of one stored candidate, as they bear on `candidate`, which has the same served fingerprint."""

    def __init__(self, db: Database, id: int, candidate: Candidate) -> None:
        self._db, self._candidate = db, candidate
        self.address = read_candidate(db, id).source
        self.results = defaultdict[str, list[StoredResult]](list)  # by case id
        for result in stored_results(db, id):
            self.results[result.case_name].append(result)

    def retake(self, task: Task, work: Work) -> Retake | None:
        """Return the stored attempt at this work, unless it has none that today's limits would have ended alike."""
        case, info = work.case, self._candidate.served or UNKNOWN
        settings = task.settings_for(case, self._candidate.settings, info)
        for result in self.results.get(case.id, ()):
            is_same_work, stored = (result.hash, result.repeat) == (work.case_hash, work.repeat), result.attempt
            if not is_same_work or stored.status == "timeout" or not is_reusable(stored, info, settings):
                continue
            if result.grading == grading_digest(task, case):
                return Retake(task, work, stored, result.value)
            if is_quick(case) and (score := grade(case, read_attempt(self._db, stored.id)).value) is not None:
                return Retake(task, work, stored, score)
        return None

    def draw(self, tasks: Sequence[Task], rng: random.Random) -> list[Retake]:
        """Return retakes at random: of the cheap ones of these tasks, else of another, else of the least costly.

        Cost chooses only among tasks. Within one, it would favour the attempts that happened to go well.
        """
        seed = rng.getrandbits(32)
        by_task = [found for task in tasks if (found := self._retakes(task, seed))]
        pool = [*{retake.key: retake for found in by_task if is_cheap(found) for retake in found}.values()]
        for task in () if pool or self._candidate.settings.prompt else self._other_tasks(tasks):
            if found := self._retakes(task, seed):
                by_task.append(found)
                if is_cheap(found):
                    pool = found
                    break
        pool = pool or min(by_task, key=_mean_seconds, default=[])
        return rng.sample(pool, min(len(pool), _MAX_COMPARED))

    def _retakes(self, task: Task, seed: int) -> list[Retake]:
        found: list[Retake] = []
        for case in sample(task, seed):
            if case.check and case.id in self.results and len(found) < _MAX_COMPARED:
                hash, repeats = case.content_hash(task.defaults), {result.repeat for result in self.results[case.id]}
                found += filter(None, (self.retake(task, Work(case, hash, repeat)) for repeat in sorted(repeats)))
        return found

    def _other_tasks(self, named: Sequence[Task]) -> Iterator[Task]:
        """Yield the other tasks and seeds that have results, with only the cases that are graded without a program.

        The user has not named these, so no code of the user's is run, and the user's prompts go to no new host.
        """
        tasks, seeds = stored_tasks(self._db), {task.source: task.seed for task in named}
        is_same_host = _host_names(self._candidate.source) <= _host_names(self.address)
        for id in sorted({result.task for results in self.results.values() for result in results}):
            source = tasks[id].source
            path = Path(split_parameters(source)[0])
            is_data = path.is_absolute() and not (path / "task.py").exists()
            if not (source in seeds or is_built_in(source) or (is_data and is_same_host)):
                continue
            for seed in stored_seeds(self._db, id):
                if (source, seed) not in seeds.items():
                    with suppress(TryoutsError):
                        task = Catalog().load(source, seed or 0)
                        yield replace(task, cases=[c for c in task.cases if is_quick(c) and not c.workspace])


def is_cheap(retakes: Sequence[Retake]) -> bool:
    return _mean_seconds(retakes) <= _CHEAP_S and not any(retake.work.case.workspace for retake in retakes)


def _mean_seconds(retakes: Sequence[Retake]) -> float:
    return fmean(retake.stored.wall_s or 0 for retake in retakes)


def _host_names(source: str) -> set[str | None]:
    return {urlsplit(url).hostname for url in source.split(",") if "://" in url}
