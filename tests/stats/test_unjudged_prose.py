"""Verdicts on a log with no judge, where one candidate calls tools on turns that the log answered in prose."""

import numpy as np
import pytest
from simulation import task_scores

from tryouts.stats.verdicts import PairTest


@pytest.mark.parametrize(("calls", "prose", "stray"), [(20, 200, 0.1), (100, 100, 0.8), (30, 300, 0.3)])
def test_equal_agreement_is_seldom_taken_for_a_lead(calls, prose, stray):
    """One gets every call right and strays on prose. The other never strays, and gets that many calls wrong."""
    random, runs, wrong = np.random.default_rng(0), 200, 0
    for _ in range(runs):
        values = np.full((2, calls + prose), np.nan)
        values[:, :calls] = [np.ones(calls), random.random(calls) < calls / (calls + stray * prose)]
        values[0, calls:][random.random(prose) < stray] = 0
        task = task_scores(values, planned=calls + prose)
        tasks = [task._replace(failed=0 * task.failed, is_prose=np.isnan(values))]
        wrong += PairTest(tasks, None, 0, 1).shows(0) or PairTest(tasks, None, 1, 0).shows(0)
    assert wrong <= 0.05 * runs
