"""How many calls `pick` saves: its own racing code, replayed on 29 real models' answers to MMLU-Pro."""

import csv
import gzip

import numpy as np
from harness import SHARED

from tryouts.stats.race import GROWTH, GROWTH_WITH_RELOADS, Race, round_ends

RACES, FIELD, MARGIN = 200, 8, 0.02


def read_matrix() -> np.ndarray:
    """Return the scores, with a row for each model and a column for each question that all of them answered."""
    with gzip.open(SHARED / "datasets/mmlu_pro/correctness_matrix.csv.gz", "rt") as file:
        return np.array([row[2:] for row in list(csv.reader(file))[1:] if all(row)], dtype=float).T


def replay(scores: np.ndarray, growth: float) -> Race:
    race, seen = Race(len(scores), MARGIN), 0
    for end in round_ends(scores.shape[1], growth):
        if not race.settled:
            race.feed(np.stack([scores[race.running, seen:end]] * 2), np.ones(end - seen))
            seen = end
    return race


def main() -> None:
    matrix = read_matrix()
    by_skill = np.argsort(matrix.mean(axis=1))
    fields = {
        "random": lambda rng: rng.choice(len(matrix), FIELD, replace=False),
        "neighbours in rank": lambda rng: by_skill[rng.integers(len(matrix) - FIELD + 1) :][:FIELD],
        "three closest": lambda _: min(
            (by_skill[n : n + 3] for n in range(len(matrix) - 2)), key=lambda trio: np.ptp(matrix[trio].mean(axis=1))
        ),
    }
    print(f"{matrix.shape[1]:,} questions. Saving is a full run's calls over the race's.")
    for name, draw in fields.items():
        for rounds, growth in (("running servers", GROWTH), ("reloaded models", GROWTH_WITH_RELOADS)):
            rng, shares, wrong, unsettled = np.random.default_rng(0), [], 0, 0
            for _ in range(RACES):
                scores = matrix[draw(rng)][:, rng.permutation(matrix.shape[1])]
                race, means = replay(scores, growth), scores.mean(axis=1)
                shares.append(race.samples.sum() / scores.size)
                wrong += race.choice is not None and means[race.choice] < means.max() - MARGIN
                unsettled += not race.settled
            print(
                f"{name:<19}{rounds:<17}median {1 / np.median(shares):5.1f}×  mean {1 / np.mean(shares):5.1f}×  "
                f"wrong choices {wrong}/{RACES}  no verdict {unsettled}/{RACES}"
            )


if __name__ == "__main__":
    main()
