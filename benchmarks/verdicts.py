"""How often `compare` finds a real difference, and how often a false one, on made-up scores."""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

from tryouts.stats.verdicts import beats

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import EQUALS, ever_told_apart, passes, task_scores, tells_apart

TABLES, GROWING_TABLES = 4000, 1000


def main() -> None:
    rng = np.random.default_rng(0)
    print("Real differences: with the planned look, by McNemar's exact test, and with no planned look")
    for cases, gap in ((30, 0.2), (50, 0.2), (100, 0.1), (300, 0.05), (600, 0.04)):
        found = []
        for _ in range(TABLES):
            a, b = scores = passes(rng, cases, gap)
            exact = stats.binom.cdf(min((a > b).sum(), (a < b).sum()), (a != b).sum(), 0.5) <= 0.025
            found.append((tells_apart(task_scores(scores, planned=cases)), exact, tells_apart(task_scores(scores))))
        print(f"{cases:>4} cases, {100 * gap:2.0f} points", *(f"{share:6.1%}" for share in np.mean(found, axis=0)))

    print("Equals ever told apart: after each of 100 planned cases, as they grow to 3,200, and after repeats")
    looks = [*range(1, 100), *np.geomspace(100, 3200, 36).round().astype(int).tolist()]
    for name, draw in EQUALS.items():
        print(f"{name:<25}{np.mean([ever_told_apart(rng, draw, 100, looks) for _ in range(GROWING_TABLES)]):.1%}")

    print("Rankings of equals on 300 cases that tell any two apart")
    for size in (3, 8):
        wrong = [beats([task_scores(rng.random((size, 300)) < 0.5, planned=300)], None).any() for _ in range(TABLES)]
        print(f"{size} candidates {np.mean(wrong):.1%}")


if __name__ == "__main__":
    main()
