"""Read scores as arrays, for the ranking, the comparison of two candidates and the race."""

import sys
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..stats.betting import Floats
from ..stats.paired import Bools, Ints, Plan, Reviews, TaskScores, join_samples, look_up, sample_means
from .database import Database, as_json
from .judgements import read_reviews
from .plans import read_plan
from .results import FAILED, correcting_reviews
from .samples import Samples, read_samples
from .tasks import is_log

_UNSURE, _FAILED, _UNGRADED = -1, -2, -3  # stand for a missing value, so that every row is read as numbers
_LISTED = "IN (SELECT value FROM json_each(?))"


class SampleCases(NamedTuple):
    """The stored cases of one task that belong to one sample, and how many repeats of each are wanted."""

    task: int
    case_ids: Sequence[int]
    repeats: int


def read_scores(
    db: Database,
    tasks: Mapping[int, int],
    samples: Samples,
    only: Sequence[int] | None = None,
    repeats: int | None = None,
) -> TaskScores:
    """Read the scores of several candidates on one task.

    `tasks` gives each candidate's stored version of that task. A case that several versions hold gets one column.
    `samples` are those of every task that these scores will be pooled with.
    `only` names the cases to read, and the rest of the store is then not touched. With `repeats`, later repeats are
    ignored and a missing one counts as an attempt without a score.
    """
    versions = sorted(set(tasks.values()))
    where = f"task {_LISTED} AND NOT retired" if only is None else f"id {_LISTED}"
    wanted = as_json(versions if only is None else only)
    cases = _read_pairs(db, f"SELECT id, weight FROM cases WHERE {where}", wanted)
    cases = cases[np.argsort(cases[:, 0])]
    ids = cases[:, 0].astype(np.int64)
    originals = _first_versions(db, ids, where, wanted) if len(versions) > 1 else np.arange(len(ids))
    kept = np.flatnonzero(originals == np.arange(len(ids)))
    column_of = np.zeros(len(ids), dtype=np.intp)
    column_of[kept] = np.arange(len(kept))

    query = f"""SELECT case_id,
            coalesce(value, iif(status = 'unsure', {_UNSURE}, iif({FAILED}, {_FAILED}, {_UNGRADED})))
        FROM scores s WHERE task = ?1 AND candidate = ?2 AND repeat < ?3"""
    if only is not None:
        query += f" AND case_name IN (SELECT name FROM cases WHERE {where})"

    def columns_of(case_ids: Floats) -> tuple[Ints, Bools]:
        """Return the columns of the cases that have one, and mark those cases."""
        places = np.searchsorted(ids, case_ids.astype(np.int64)).clip(max=len(ids) - 1)
        is_current = ids[places] == case_ids
        return column_of[originals[places[is_current]]], is_current

    def add_up(candidate: int, repeats: int | None) -> Floats:
        """Count each case's attempts, its scored ones, their points, its failed ones, and the unsure among those."""
        parameters = (tasks[candidate], candidate, repeats or sys.maxsize, *([] if only is None else [wanted]))
        case_ids, values = _read_pairs(db, query, *parameters).T
        columns, is_current = columns_of(case_ids)
        values = values[is_current]
        amounts = None, values >= 0, values.clip(min=0), (values < 0) & (values >= _FAILED), values == _UNSURE
        return np.array([np.bincount(columns, amount, len(kept)) for amount in amounts], float)

    def reviews_of(candidate: int) -> Reviews:
        sample, rest = read_reviews(db, candidate, tasks[candidate])
        case_ids, _, judge, user = np.array(sample + rest, float).reshape(-1, 4).T
        columns, is_current = columns_of(case_ids)
        is_drawn = np.arange(len(case_ids)) < len(sample)
        return Reviews(ids[kept][columns], judge[is_current], user[is_current], is_drawn[is_current])

    reviewed = [task for task in versions if only is None and len(ids) and correcting_reviews(db, task)]
    reviews = {candidate: reviews_of(candidate) for candidate, task in tasks.items() if task in reviewed}
    # Both hold the five counts of `add_up`, by candidate and case. `firsts` has only the repeats first asked for.
    totals, firsts = np.zeros((2, 5, len(tasks), len(kept)))
    plans, turns = [Plan()] * len(tasks), np.full(totals.shape[1:], np.inf)
    for row, (candidate, task) in enumerate(tasks.items() if len(ids) else ()):
        totals[:, row] = firsts[:, row] = add_up(candidate, repeats)
        if only is None:
            plans[row], tried = read_plan(db, candidate, task, versions)
            columns, is_current = columns_of(np.array([id or 0 for id in tried]))
            turns[row, columns] = np.flatnonzero(is_current)
            if tried and plans[row].tried == np.inf:  # it has made more repeats since
                firsts[:, row] = add_up(candidate, plans[row].repeats)
    attempts, scored, points, failed, unsure = totals
    low, high = _bounds(totals, repeats)
    first_low, first_high = _bounds(firsts, repeats)
    # Mark the text replies to a log's cases that wait for a grade, unless any reply to that case has had one.
    is_prose = attempts > scored + failed
    is_prose &= bool(is_prose.any() and is_log(db, versions[0]))
    if is_prose.any():
        query = (
            f"SELECT DISTINCT case_id, 0 FROM scores WHERE task {_LISTED} AND candidate {_LISTED} AND opinion NOTNULL"
        )
        is_prose[:, columns_of(_read_pairs(db, query, as_json(versions), as_json(list(tasks)))[:, 0])[0]] = False
    scores = TaskScores(
        candidates=list(tasks),
        plans=plans,
        reviews={candidate: own for candidate, own in reviews.items() if np.isnan(own.user).any()},
        case_ids=ids[kept],
        samples=ids[kept],
        questions=ids[kept],
        weights=cases[kept, 1] / look_up(samples.copies, ids[kept], np.ones_like(kept)),
        low=low,
        high=high,
        means=points / scored.clip(min=1),
        attempts=attempts.astype(np.int32),
        scored=scored > 0,
        failed=failed / (scored + failed).clip(min=1),
        unsure=unsure.astype(np.int32),
        turns=turns,
        first_low=first_low,
        first_high=first_high,
        is_prose=is_prose,
    )
    return join_samples(scores, samples.firsts, samples.originals)


def read_scores_on(
    db: Database, candidates: Sequence[int], cases: Mapping[int, Container[int]]
) -> dict[int, TaskScores]:
    """Read the candidates' scores on these cases of each stored task, which are to be pooled."""
    samples = read_samples(db, list(cases))
    return {task: read_scores(db, dict.fromkeys(candidates, task), samples).among(ids) for task, ids in cases.items()}


def read_sample_bounds(
    db: Database,
    candidates: Sequence[int],
    samples: Sequence[SampleCases],
    known: Samples,
    unjudged: Container[int] = (),
) -> Floats:
    """Return the lowest and highest score that each candidate may have on each sample, and the share that it answered.

    That is 3 × candidates × samples. An attempt that is missing or has no score counts 0 in the first, 1 in the second.
    In the `unjudged` tasks, a case whose replies are all ungraded is left out.
    """
    by_task = defaultdict[tuple[int, int], dict[int, Sequence[int]]](dict)
    for place, sample in enumerate(samples):
        by_task[sample.task, sample.repeats][place] = sample.case_ids
    bounds = np.zeros((3, len(candidates), len(samples)))
    for (task, repeats), cases in by_task.items():
        ids = list(chain.from_iterable(cases.values()))
        scores = read_scores(db, dict.fromkeys(candidates, task), known, ids, repeats).of_candidates(candidates)
        scores = scores.presuming() if task in unjudged else scores
        column_of = {id: column for column, id in enumerate(scores.case_ids.tolist())}
        columns = [column_of[id] for id in ids]
        places = np.repeat(list(cases), [len(members) for members in cases.values()])
        by_case = np.stack([scores.low, scores.high, scores.answered])[..., columns]
        is_left_out = (task in unjudged) & ((scores.attempts > 0) & ~scores.graded).all(axis=0)
        bounds[..., list(cases)] = sample_means(by_case, (scores.weights * ~is_left_out)[columns], places)[0]
    return bounds


def _bounds(totals: Floats, repeats: int | None) -> tuple[Floats, Floats]:
    """Return the mean of each case's repeats, where one without a score counts 0, and where it counts 1."""
    attempts, scored, points, *_ = totals
    expected = repeats or attempts.clip(min=1)
    return points / expected, (points + (expected - scored)) / expected


def _first_versions(db: Database, ids: Ints, where: str, parameter: str) -> Ints:
    """Return, for each of the sorted case `ids`, the index of the same case in the first version that holds it."""
    query = f"SELECT id, min(id) OVER (PARTITION BY name, hash) FROM cases WHERE {where}"
    members, firsts = np.searchsorted(ids, _read_pairs(db, query, parameter).astype(np.int64).T)
    indices = np.arange(len(ids))
    indices[members] = firsts
    return indices


def _read_pairs(db: Database, query: str, *parameters: object) -> Floats:
    """Run a query with two numeric columns, and return its rows as an array."""
    return np.fromiter(chain.from_iterable(db.execute(query, parameters)), float).reshape(-1, 2)
