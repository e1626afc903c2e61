"""Read what a candidate was asked to run of a task, and how far it has come.

The planned look, which is the one fixed-sample test of a pair of candidates, needs both. See docs/statistics.md.
"""

import math
import sys
from collections.abc import Sequence
from itertools import takewhile

from ..stats.paired import Plan
from .database import Database, as_json, fetch_value
from .runs import Ask, read_runs

# When a candidate first tried each case of a task, how many repeats it has of it, and its id unless it is retired.
_TRIED = """WITH tried AS (
        SELECT c.name, c.hash, a.ended_at, a.repeat FROM cases c CROSS JOIN attempts a
        ON a.candidate = ?1 AND a.case_name = c.name AND a.case_hash = c.hash AND a.repeat >= 0 WHERE c.task = ?2
        UNION ALL
        SELECT c.name, c.hash, a.ended_at, s.repeat FROM scores s JOIN cases c ON c.id = s.case_id
        JOIN attempts a ON a.id = s.attempt WHERE s.task = ?2 AND s.candidate = ?1 AND a.case_name != c.name)
    SELECT min(ended_at), count(DISTINCT repeat), (SELECT min(id) FROM cases c
        WHERE task IN (SELECT value FROM json_each(?3)) AND c.name = t.name AND c.hash = t.hash AND NOT retired)
    FROM tried t GROUP BY name, hash ORDER BY 1, 3"""


def read_plan(db: Database, candidate: int, task: int, versions: Sequence[int]) -> tuple[Plan, list[int | None]]:
    """Return a candidate's plan, and its cases in the order in which it first tried them, with None for retired ones.

    A case has the lowest id that it has in any of the task's `versions`.
    """
    asks = _read_asks(db, candidate, task)
    if not asks:
        return Plan(), []
    tried = db.execute(_TRIED, (candidate, task, as_json(versions))).fetchall()
    # A table of which no case is left has been replaced. Its results are gone, and the new one starts afresh.
    oldest = next((at for at, _, id in tried if id), 0)
    if replaced := sum(ask.at <= oldest for ask in asks[1:]):
        asks = asks[replaced:]
        tried = [case for case in tried if case[0] >= asks[0].at]
    repeats = asks[0].repeats
    whole = [id for _, _, id in takewhile(lambda case: case[1] >= repeats or not case[2], tried)]
    has_run_all = sum(map(bool, whole)) >= asks[-1].table  # it counts as finished even if rows were deleted meanwhile
    sizes = [(ask.at, ask.table, ask.cases) for ask in asks]
    finished = sys.maxsize if has_run_all else len(whole)
    if unjudged := _count_unjudged(db, candidate, task):  # or the look would be taken again as each grade comes in
        finished = min(finished, max(0, len(tried) - unjudged))
    count = math.inf if any(case[1] > repeats for case in tried) else len(tried)
    return Plan(sizes, repeats, finished, count), [id for _, _, id in tried]


def _count_unjudged(db: Database, candidate: int, task: int) -> int:
    """Count the cases that wait for a judge or the user, if those have begun to grade the candidate's replies."""
    query = """SELECT count(DISTINCT case_id) FROM scores s JOIN cases c ON c.id = s.case_id
        WHERE s.task = ?1 AND candidate = ?2 AND value IS NULL AND status NOT IN ('error', 'skipped', 'unsure')
            AND NOT c.retired
            AND EXISTS (SELECT 1 FROM scores WHERE task = ?1 AND candidate = ?2 AND opinion IS NOT NULL)"""
    return fetch_value(db, query, task, candidate) or 0


def _read_asks(db: Database, candidate: int, task: int) -> list[Ask]:
    """Return what a candidate was asked to run, the earliest first.

    Runs from before asks were recorded have had no planned look, and count as one ask: the first for the whole table,
    or else the largest.
    """
    runs = sorted(read_runs(db, candidate, task), key=lambda run: run.started_at)
    asks = [ask for run in runs for ask in run.info.asks]
    if older := [run.options for run in runs if run.options and not run.info.asks]:
        options = next((options for options in older if not options.limit), max(older, key=lambda run: run.planned))
        query = """SELECT max(a.repeat) + 1 FROM attempts a JOIN runs r ON r.id = a.run
            WHERE a.candidate = ?1 AND r.candidate = ?1 AND r.task = ?2 AND r.repeats IS NULL"""
        repeats = max(1, options.repeats or fetch_value(db, query, candidate, task) or 1)
        asks.append(Ask(0, options.planned // repeats, options.planned // repeats, repeats))
    return sorted(asks, key=lambda ask: ask.at)
