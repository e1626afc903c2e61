"""Read the scores that candidates have on the same cases, as arrays."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..stats.betting import Floats
from .database import Database

_ERROR, _UNGRADED = -1, -2


class Paired(NamedTuple):
    """Scores are candidates × low and high × Cases or samples. An attempt with no score counts 0 in low, 1 in high."""

    case_ids: NDArray[np.int64]
    by_case: Floats
    by_sample: Floats
    weights: Floats  # of the samples
    tasks: list[int]  # those that have shared cases
    unshared: int  # cases that only some of the candidates ran


def read_paired(db: Database, candidates: Sequence[int], shares: Mapping[int, float | None]) -> Paired | None:
    """`shares` weighs tasks, as a suite does. With None, a task counts as much as its cases do."""
    parts = [part for task, share in shares.items() if (part := _of_task(db, candidates, task, share))]
    if not (shared := [part for part in parts if part.tasks]):
        return None
    ids, by_case, by_sample, weights = (np.concatenate([part[n] for part in shared], axis=-1) for n in range(4))
    return Paired(ids, by_case, by_sample, weights, [part.tasks[0] for part in shared], sum(p.unshared for p in parts))


def _of_task(db: Database, candidates: Sequence[int], task: int, share: float | None) -> Paired | None:
    cases = _array(db, "SELECT id, weight FROM cases WHERE task = ? AND NOT retired", task)
    if not len(cases):
        return None
    ids, case_weights = cases[np.argsort(cases[:, 0])].T
    tries, totals = np.zeros((len(candidates), len(ids))), np.zeros((len(candidates), 2, len(ids)))
    counts = np.zeros(len(ids), dtype=bool)  # an open-ended or skipped case that nobody has a score on does not
    for index, candidate in enumerate(candidates):
        query = (
            "SELECT case_id, coalesce(value, iif(status = 'error', ?, ?)) FROM scores WHERE task = ? AND candidate = ?"
        )
        case_ids, values = _array(db, query, _ERROR, _UNGRADED, task, candidate).T
        places = np.searchsorted(ids, case_ids).clip(max=len(ids) - 1)
        places, values = places[current := ids[places] == case_ids], values[current]
        tries[index] = np.bincount(places, minlength=len(ids))
        totals[index] = [np.bincount(places, np.where(values < 0, fill, values), len(ids)) for fill in (0, 1)]
        counts[places[values != _UNGRADED]] = True
    shared = counts & tries.all(axis=0)
    by_case, case_weights = totals[..., shared] / tries[:, None, shared], case_weights[shared]
    samples = _samples(db, task, ids[shared])
    weights = np.bincount(samples, case_weights).astype(float)
    by_sample = np.array([[np.bincount(samples, each * case_weights) for each in pair] for pair in by_case]) / weights
    if share is not None:
        weights *= share / (weights.sum() or 1)
    unshared = int((counts & ~shared).sum())
    return Paired(ids[shared].astype(np.int64), by_case, by_sample, weights, [task] if shared.any() else [], unshared)


def _samples(db: Database, task: int, ids: Floats) -> NDArray[np.intp]:
    """Number the independent samples: the cases of a group share one."""
    query = "SELECT id, min(id) OVER (PARTITION BY group_name) FROM cases WHERE task = ? AND group_name IS NOT NULL"
    members, firsts = _array(db, query, task).T
    keys, (_, places, found) = ids.copy(), np.intersect1d(ids, members, assume_unique=True, return_indices=True)
    keys[places] = firsts[found]
    return np.unique(keys, return_inverse=True)[1]


def _array(db: Database, query: str, *parameters: object) -> Floats:
    """Of a query with two numeric columns."""
    return np.fromiter(chain.from_iterable(db.execute(query, parameters)), float).reshape(-1, 2)
