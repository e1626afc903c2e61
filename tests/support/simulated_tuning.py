"""Run the real search and confirmation on a simulated machine, whose clock drifts and stalls."""

import math
from random import Random
from unittest.mock import patch

from tryouts.records.candidate import UNKNOWN
from tryouts.records.tuning import ReplyTime, Trial
from tryouts.runner.tuning import tuner
from tryouts.stats.search import Step, search

LOAD_S = 1
STEPS = [Step(knob, (f"--{knob}", value)) for value in "12" for knob in "abcde"]


def landscape(seed):
    """Give each step a random effect. Return a request's true time as a function of the flags, and its least."""
    random = Random(f"landscape {seed}")
    effects = {step.flags: random.choice([1, 1, 1, 1.3, 1.1, 0.95, 0.85, 0.6]) for step in STEPS}

    def seconds(flags):
        return 4 * math.prod(effects[flags[at : at + 2]] for at in range(0, len(flags), 2))

    return seconds, 4 * math.prod(min(1, effects[f"--{knob}", "1"], effects[f"--{knob}", "2"]) for knob in "abcde")


class Machine:
    """Stands for both the job and its trials. `seconds(flags)` is a request's true time, or None if it crashes.

    Each start has noise with Student's t tails of 2 degrees of freedom, and 1 in 20 stalls. The machine's speed walks
    at random, and it slows by `drift` with each start.
    """

    fresh, served = True, UNKNOWN

    def __init__(self, seconds, seed, noise=0.02, drift=0.0, budget_s=900):
        self.seconds, self.random, self.noise, self.drift = seconds, Random(seed), noise, drift
        self.budget_s, self.spent_s, self.level, self.starts = budget_s, 0, 0, []

    def seconds_left(self):
        return self.budget_s - self.spent_s

    def run(self, flags, questions, limits, is_enough=lambda _: False):
        random, trial = self.random, Trial(flags, seconds=LOAD_S)
        self.starts.append(flags)
        self.level += self.drift + random.gauss(0, self.noise / 4)
        t = random.gauss(0, 1) / math.sqrt(random.expovariate(1))
        factor = math.exp(self.level + max(-1, min(1, self.noise * t))) * (
            1 + (random.random() < 0.05) * random.random()
        )
        if (true_s := self.seconds(flags)) is None:
            trial, questions = Trial(flags, failure="it crashed", seconds=LOAD_S), []
        for _ in questions:
            replies = (*trial.replies, ReplyTime(0, true_s * factor, 100))
            if is_enough(trial := Trial(flags, replies, seconds=trial.seconds + true_s * factor)):
                break
        self.spent_s = min(self.budget_s, self.spent_s + trial.seconds)
        return trial if self.seconds_left() else None

    def tune(self, steps):
        """Return the flags that are claimed to be faster, or none."""
        with patch.object(tuner, "save_log"), patch.object(tuner, "SystemRandom", lambda: self.random):
            self.store, tuning = None, tuner.Tuner(self, self, range(100), "")
            flags = search(steps, tuning.time).flags if tuning.size_trials() else ()
            return flags if flags and tuning.confirm(flags) else ()
