"""The tests keep their risk on probabilities, whose gaps are small and skewed, and gain from their low variance."""

import numpy as np
import pytest
from scipy.special import expit
from simulation import replay_race, task_scores, tells_apart

from tryouts.stats.verdicts import paired_difference


def quants(rng, cases):
    """Two equals, each of which blurs the log-odds that one model gives the right label."""
    return expit(rng.normal(2, 2, cases) + rng.normal(0, 0.4, (2, cases)))


def rare_collapses(rng, cases):
    """Two equals, of which the first leads by 1.8 points but gets nothing on one case in fifty."""
    return np.stack([0.9 * (rng.random(cases) > 0.02), np.full(cases, 0.882)])


@pytest.mark.parametrize("draw", [quants, rare_collapses])
def test_equals_are_told_apart_in_at_most_5_percent_of_growing_tables(draw):
    rng = np.random.default_rng(0)
    tables = [draw(rng, 800) for _ in range(300)]

    wrong = [any(tells_apart(task_scores(t[:, :n], planned=200)) for n in (50, 100, 200, 400, 800)) for t in tables]

    assert np.mean(wrong) <= 0.05


def test_a_race_of_equals_names_a_winner_at_most_5_percent_of_the_time():
    rng = np.random.default_rng(0)

    assert np.mean([len(replay_race(rare_collapses(rng, 300))[1].contenders) == 1 for _ in range(100)]) <= 0.05


def test_probabilities_show_equals_to_be_the_same_where_their_greedy_answers_leave_it_open():
    rng = np.random.default_rng(0)

    def same(scores):
        return paired_difference([task_scores(scores, planned=800)], None, 0.02).verdict == "same"

    tables = [quants(rng, 800) for _ in range(20)]
    assert sum(map(same, tables)) >= 18
    assert sum(same(table > 0.5) for table in tables) <= 2
