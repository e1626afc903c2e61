"""Who is shown to beat whom, among many candidates that need not all have run the same cases."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .betting import ALPHA, Floats, log_gains, log_wealth


class Scores(NamedTuple):
    """One candidate's independent samples of one task. An attempt with no score counts 0 in low, 1 in high."""

    names: list[str]
    low: list[float]
    high: list[float]
    weights: list[float]
    graded: list[bool]  # a sample counts only if it is graded, or ought to have been, for some candidate


def beaten(tasks: Sequence[Sequence[Scores]], shares: Sequence[float | None]) -> list[list[int]]:
    """For each candidate, those that it beats. `tasks` is tasks × Candidates; with no share, a task's samples count.

    It is the test of `paired.ranks`, with each pair on the samples that both ran, so a short run blunts no other pair.
    """
    parts = [_aligned(task) for task in tasks]
    size = len(tasks[0])
    threshold = -np.log(ALPHA / max(1, size * (size - 1)))
    found = []
    for a in range(size):
        by_task = [_weights(part[2], a, share) for part, share in zip(parts, shares, strict=True)]
        weights = np.hstack(by_task)
        differences = np.hstack([low[a] - high for low, high, _ in parts])
        # A bet on a difference that is not above 0 in sum cannot have gained.
        rivals = np.flatnonzero(((weights * differences).sum(1) > 0) & np.all([w.any(1) for w in by_task], 0))
        weights = weights[rivals] / weights[rivals].max(axis=1, keepdims=True, initial=0)
        bets = np.floor(differences[rivals] * 1e4 + 1e-6) / 1e4 * np.round(weights, 6)
        found.append(rivals[log_wealth(_summed_gains(bets)) >= threshold].tolist())
    return found


def _aligned(task: Sequence[Scores]) -> Floats:
    """Low, high and weight × Candidates × samples. What a candidate did not run has no weight."""
    graded = (name for each in task for name, counts in zip(each.names, each.graded, strict=True) if counts)
    places: Mapping[str, int] = {name: place for place, name in enumerate(dict.fromkeys(graded))}
    table = np.zeros((3, len(task), len(places) + 1))
    for index, each in enumerate(task):
        table[:, index, [places.get(name, -1) for name in each.names]] = each.low, each.high, each.weights
    return table[..., :-1]


def _weights(weights: Floats, a: int, share: float | None) -> Floats:
    shared: Floats = np.minimum(weights[a], weights)
    return shared if share is None else shared * (share / shared.sum(axis=1, keepdims=True).clip(min=1e-300))


def _summed_gains(bets: Floats) -> Floats:
    """Rivals × stakes. Each distinct bet is worked out once."""
    ordered = np.sort(bets)
    is_first = np.ones(bets.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    distinct, places = np.unique(ordered[is_first], return_inverse=True)
    counts = np.zeros((len(bets), len(distinct)))
    counts[starts // bets.shape[1], places] = np.diff(starts, append=bets.size)
    gains: Floats = np.einsum("rd,ds->rs", counts, log_gains(distinct, np.ones(1), 0))
    return gains
