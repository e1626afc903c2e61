"""How well the user's reviews correct a judge that is off by 10 points. Simulated, so it needs no model."""

import sys
from pathlib import Path

import numpy as np

from tryouts.stats.descriptive import estimate
from tryouts.stats.reviews import corrected_means
from tryouts.stats.verdicts import PairTest

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import JUDGES, judged_replies, reviewed_scores

TRIALS, CASES, RIGHT = int(sys.argv[1]) if sys.argv[1:] else 400, 1000, 0.7
LOOKS = (20, 30, 40, 50, 60, 80, 100, 150, 200, 300, 500)


def intervals(rng, judge, turns):
    """Return whether the interval is right at 20, 50 and 100 reviews, its width, and that of the reviews alone."""
    replies, order = judged_replies(rng, judge, CASES, turns), rng.permutation(CASES)
    found = [
        next(corrected_means([reviewed_scores([replies], [order[:n]], turns)], None)).estimate for n in (20, 50, 100)
    ]
    counts = np.bincount(order[:100] // turns)
    points = np.bincount(order[:100] // turns, replies[0][order[:100]])
    alone = estimate((points / counts.clip(min=1))[counts > 0].tolist(), counts[counts > 0].tolist())
    return *(one.low <= RIGHT <= one.high for one in found), found[-1].high - found[-1].low, alone.high - alone.low


def verdicts(rng, judge, turns, gap, looks):
    """Return whether the first is ever called better. The judge is as given to it, and right about the second."""
    replies = [judged_replies(rng, judge, CASES, turns), judged_replies(rng, (1, 0), CASES, turns, RIGHT - gap)]
    orders = rng.permutation(CASES), rng.permutation(CASES)
    tasks = ([reviewed_scores(replies, [order[:n] for order in orders], turns)] for n in looks)
    return any(PairTest(task, None, *pair).shows(0) for task in tasks for pair in [(0, 1), (1, 0)][: 1 if gap else 2])


print("| Judge | Turns | Covered at 20 | 50 | 100 | Width at 100 | Reviews alone | False verdicts | 20 points found |")
for name, judge in JUDGES.items():
    for turns in (1, 10):
        rng = np.random.default_rng(0)
        figures = [*np.mean([intervals(rng, judge, turns) for _ in range(TRIALS)], axis=0)]
        for gap, looks in ((0, LOOKS), (0.2, [100])):
            figures.append(np.mean([verdicts(rng, judge, turns, gap, looks) for _ in range(TRIALS)]))
        print(f"| {name} | {turns} | {' | '.join(f'{100 * figure:.1f}' for figure in figures)} |", flush=True)
