"""How many calls `pick` saves: its own racing code, replayed on 29 real models' answers to MMLU-Pro."""

import csv
import gzip
import sys
from pathlib import Path

import numpy as np
from harness import SHARED

from tryouts.stats.race import PACE, PACE_WITH_RELOADS

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from simulation import replay_race

RACES, FIELD, MARGIN = 200, 8, 0.02


def read_matrix() -> np.ndarray:
    """Return the scores, with a row for each model and a column for each question that all of them answered."""
    with gzip.open(SHARED / "datasets/mmlu_pro/correctness_matrix.csv.gz", "rt") as file:
        return np.array([row[2:] for row in list(csv.reader(file))[1:] if all(row)], dtype=float).T


def main() -> None:
    matrix = read_matrix()
    by_skill = np.argsort(matrix.mean(axis=1))
    fields = {
        "two at random": lambda rng: rng.choice(len(matrix), 2, replace=False),
        "random": lambda rng: rng.choice(len(matrix), FIELD, replace=False),
        "neighbours in rank": lambda rng: by_skill[rng.integers(len(matrix) - FIELD + 1) :][:FIELD],
        "three closest": lambda _: min(
            (by_skill[n : n + 3] for n in range(len(matrix) - 2)), key=lambda trio: np.ptp(matrix[trio].mean(axis=1))
        ),
    }
    print(f"{matrix.shape[1]:,} questions. Saving is a full run's calls over the race's.")
    for name, draw in fields.items():
        for rounds, pace in (("running servers", PACE), ("reloaded models", PACE_WITH_RELOADS)):
            rng, shares, wrong, unsettled = np.random.default_rng(0), [], 0, 0
            for _ in range(RACES):
                scores = matrix[draw(rng)][:, rng.permutation(matrix.shape[1])]
                (race, finish), means = replay_race(scores, pace, MARGIN), scores.mean(axis=1)
                shares.append(race.samples.sum() / scores.size)
                wrong += finish.choice is not None and means[finish.choice] < means.max() - MARGIN
                unsettled += not finish.is_settled
            print(
                f"{name:<19}{rounds:<17}median {1 / np.median(shares):5.1f}×  mean {1 / np.mean(shares):5.1f}×  "
                f"wrong choices {wrong}/{RACES}  no verdict {unsettled}/{RACES}"
            )


if __name__ == "__main__":
    main()
