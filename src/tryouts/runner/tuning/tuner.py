"""Search for a model's fastest flags and confirm them, within a budget. What was timed before is not timed again."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, cycle, islice, zip_longest
from random import SystemRandom
from statistics import median

from ...errors import UsageError
from ...records import Settings, Task
from ...records.tuning import Flags, Trial
from ...stats.duel import MIN_PAIRS, is_faster
from ...stats.search import WORTH_TAKING, speedup
from ...store.tunings import TuningLog, read_log, save_log
from ...tasks.sampling import sample
from ..job import Job
from ..plan import Work
from .trials import Question, Trials

_TRIAL_SHARE = 1 / 80  # of the budget, for the requests of one trial; a whole tuning takes about 40 trials
_MAX_CASES = 32  # in a trial
_MIN_DEADLINE_S = 10
_TOO_SLOW = 1.5  # flags that take this many times as long as the best are stopped
_MAX_RESERVE = 0.6  # of the budget, for the confirmation


def questions_of(job: Job, tasks: Sequence[Task]) -> list[Question]:
    """Return a seeded sample of the tasks' cases, from each task in turn. It is enough for every trial to differ."""
    drawn = (
        [
            Question(task, case, Work(case, case.content_hash(task.defaults), 0).seed)
            for case in sample(task, job.seed, _MAX_CASES * (1 + MIN_PAIRS))
        ]
        for task in tasks
    )
    return [question for turn in zip_longest(*drawn) for question in turn if question]


class Tuner:
    """The trials of one tuning. Each method goes as far as the budget allows."""

    def __init__(self, job: Job, trials: Trials, questions: Sequence[Question], key: str) -> None:
        self._job, self._trials, self._questions, self._key = job, trials, questions, key
        self.log = TuningLog() if job.fresh else read_log(job.store, key)
        self._asked = Counter[Flags]()
        self._rival_s: float | None = None  # how long a trial takes of the last flags that seemed to be faster

    def save(self) -> None:
        save_log(self._job.store, self._key, self.log)

    def size_trials(self) -> Trial | None:
        """Time the defaults, and so find how many cases make a trial, and how long a reply may take."""
        if self.log.trials:
            return self.log.trials[0]
        budget_s = self._job.budget_s or 0

        def is_enough(trial: Trial) -> bool:
            return sum(seconds_of(trial)) >= budget_s * _TRIAL_SHARE

        first = self._trials.run((), self._questions[:_MAX_CASES], Settings(deadline_s=budget_s / 4), is_enough)
        if not first:
            return None
        if not (waits := [reply.first_token_s for reply in first.replies if reply]):
            raise UsageError(f"No case could be timed: {self._trials.untimed.rstrip('.')}.")
        deadline_s = max(_MIN_DEADLINE_S, 3 * budget_s * _TRIAL_SHARE, 3 * max(waits))
        self.log = TuningLog(
            cases=len(first.replies), deadline_s=deadline_s, served=self._trials.served, trials=[first]
        )
        self.save()
        return first

    def time(self, flags: Flags, pace: Trial | None) -> Trial | None:
        """Return the next trial of these flags for the search: a stored one, or else a new one if there is time."""
        stored = self.trials_of(flags)[self._asked[flags] :]
        self._asked[flags] += 1
        if not (trial := stored[0] if stored else self._time_anew(flags, pace)):
            return None
        if pace and speedup(pace, trial) > WORTH_TAKING:
            self._rival_s = trial.seconds
        return trial

    def _time_anew(self, flags: Flags, pace: Trial | None) -> Trial | None:
        if self._rival_s and self.spare_s() < self._rival_s:
            return None

        def is_lost(trial: Trial) -> bool:
            return pace is not None and any(trial.replies) and speedup(pace, trial) < 1 / _TOO_SLOW

        deadline_s = 1 + _TOO_SLOW * max(seconds_of(pace)) if pace and any(pace.replies) else math.inf
        if trial := self._trials.run(flags, self._block(0), self._limits(deadline_s), is_lost):
            self.log.trials.append(trial)
            self.save()
        return trial

    def spare_s(self) -> float:
        """Return the time that is left, less what it would take to confirm the flags that lead."""
        needed_s = (MIN_PAIRS + 1) * (self.trials_of(())[-1].seconds + self._rival_s) if self._rival_s else 0
        return self._job.seconds_left() - min(needed_s, _MAX_RESERVE * (self._job.budget_s or 0))

    def confirm(self, flags: Flags) -> bool | None:
        """Return whether the flags beat the defaults in fresh pairs of runs, on other cases if there are any."""
        while (verdict := is_faster(self.speedups(flags))) is None:
            pair: dict[Flags, Trial] = {}
            block = self._block(1 + len(self._pairs_of(flags)))
            for each in SystemRandom().sample([(), flags], 2):
                if not (trial := self._trials.run(each, block, self._limits())):
                    return None
                pair[each] = trial
            self.log.pairs.append((pair[()], pair[flags]))
            self.save()
        return verdict and not self.garbles(flags)

    def garbles(self, flags: Flags) -> bool:
        """Return whether most replies began otherwise than under the defaults, as with a kernel that is broken."""
        pairs = (zip(base.replies, rival.replies, strict=False) for base, rival in self._pairs_of(flags))
        differs = [ours.opening != theirs.opening for ours, theirs in chain(*pairs) if ours and theirs]
        return 2 * sum(differs) > len(differs)

    def speedups(self, flags: Flags) -> list[float]:
        """Return the speed-up of these flags in each of their pairs that had a case to time."""
        return [speedup(base, rival) for base, rival in self._pairs_of(flags) if any(base.replies)]

    def rough_speedup(self, flags: Flags) -> float:
        """Return the speed-up of these flags over the defaults in the search's few trials."""
        return median(speedup(base, trial) for base in self.trials_of(()) for trial in self.trials_of(flags))

    def trials_of(self, flags: Flags) -> list[Trial]:
        return [trial for trial in self.log.trials if trial.flags == flags]

    def _pairs_of(self, flags: Flags) -> list[tuple[Trial, Trial]]:
        return [(base, rival) for base, rival in self.log.pairs if rival.flags == flags]

    def _block(self, number: int) -> list[Question]:
        start = number * self.log.cases
        return [*islice(cycle(self._questions), start, start + self.log.cases)]

    def _limits(self, deadline_s: float = math.inf) -> Settings:
        """Return how long to wait for a reply, and for flags that may hang the server as it loads."""
        return Settings(
            deadline_s=min(deadline_s, self.log.deadline_s), load_timeout_s=60 + 3 * self.log.trials[0].seconds
        )


def seconds_of(trial: Trial) -> list[float]:
    """Return the time of each request that was timed."""
    return [reply.first_token_s + reply.rest_s for reply in trial.replies if reply]
