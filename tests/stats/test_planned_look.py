"""Seeded simulations of the planned look: its exactness, its power, and the risk of all looks together."""

import numpy as np
import pytest
from scipy import stats
from simulation import EQUALS, ever_told_apart, passes, replay_race, task_scores, tells_apart

from tryouts.stats.betting import Evidence
from tryouts.stats.looks import look_shares
from tryouts.stats.race import PACE_WITH_RELOADS
from tryouts.stats.verdicts import beats, paired_difference


def split(wins, losses, cases):
    return np.stack([np.arange(cases) < wins, np.arange(cases) >= cases - losses])


def verdict(scores, **plan):
    return paired_difference([task_scores(scores, **plan)], None, 0.02).verdict


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (6, 0), (26, 9), (60, 0), (520, 440)])
def test_for_passes_and_failures_it_is_mcnemar_s_exact_test(wins, losses):
    found = Evidence(np.repeat([1.0, -1, 0], [wins, losses, 30]), np.ones(wins + losses + 30)).planned_p(0)
    assert found == pytest.approx(stats.binom.cdf(losses, wins + losses, 0.5), rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_for_any_scores_it_is_the_chance_that_the_losses_outlast_the_gains(seed):
    rng = np.random.default_rng(seed)
    size, line = rng.integers(5, 80), rng.choice([0, -0.02, -0.0003, 0.05])
    differences = (rng.normal(0.3, 0.3, size) * (rng.random(size) < rng.uniform(0.5, 1))).clip(-1, 1).round(2)
    weights = np.append(1, rng.choice([0.01, 0.5, 1], size - 1))
    terms = np.append(weights * (differences - line), -1 - line)
    gains, chances = terms[terms > 0], np.eye(1, (terms > 0).sum() + 1)[0]  # of how many gains have run out
    for loss in -terms[terms < 0]:
        for place, gain in enumerate(gains):
            chances[place + 1] += (moved := chances[place] * loss / (loss + gain))
            chances[place] -= moved

    found = Evidence(differences, weights).planned_p(line)
    assert found == pytest.approx(chances[-1], rel=1e-4) or (found == 1 and chances[-1] > 0.12)


def test_it_decides_the_tables_that_people_have():
    assert verdict(split(26, 9, 100), planned=100) == "a"
    assert verdict([[0.8] * 50, [0.9] * 50], planned=50) == "b"
    assert verdict([[0.8] * 20, [0.9] * 20], planned=20) == "undecided"  # one zero in ten would undo that lead
    assert verdict(np.ones((2, 200)), planned=200) == "same"


@pytest.mark.parametrize(("cases", "gap"), [(30, 0.2), (50, 0.2), (100, 0.1), (300, 0.05)])
def test_it_has_nearly_the_power_of_the_exact_test(cases, gap):
    rng = np.random.default_rng(0)
    tables = [passes(rng, cases, gap) for _ in range(400)]
    exact = sum(stats.binom.cdf((a < b).sum(), (a != b).sum(), 0.5) <= 0.025 for a, b in tables)
    assert sum(tells_apart(task_scores(scores, planned=cases)) for scores in tables) >= 0.9 * exact


@pytest.mark.parametrize("kind", EQUALS)
def test_equals_are_seldom_told_apart_however_the_table_and_the_run_grow(kind):
    rng, looks = np.random.default_rng(0), [10, 20, 30, 40, 49, 50, 51, 60, 100, 200, 800]
    assert sum(ever_told_apart(rng, EQUALS[kind], 50, looks) for _ in range(300)) <= 0.05 * 300


@pytest.mark.parametrize("seed", range(20))
def test_the_interval_agrees_with_the_verdict(seed):
    rng = np.random.default_rng(seed)
    scores = passes(rng, 60 + seed % 3 * 20, 0.15) * rng.choice([0.7, 1], (2, 1))
    found = paired_difference([task_scores(scores, planned=60)], None, 0.2)

    assert (found.low >= 0, found.high <= 0) == (found.verdict == "a", found.verdict == "b")
    assert found.verdict in "ab" or (found.verdict == "same") == (found.low > -0.2 and found.high < 0.2)


def test_a_verdict_outlasts_an_added_row_but_not_a_contradiction():
    barely = split(6, 0, 30)
    assert verdict(np.hstack([barely, split(0, 1, 1)]), planned=30) == "a"
    assert verdict(np.hstack([barely, split(0, 5, 30)]), planned=30) == "undecided"
    assert verdict(np.hstack([barely, split(0, 30, 30)]), planned=30) == "b"


def test_the_risk_goes_to_the_whole_table_or_else_to_the_sample_and_none_to_a_large_one():
    sizes = [(100, 100), (100, 20), (5000, 100), (1000, 1000), (5, 5)]
    assert [look_shares(*size) for size in sizes] == [(0.9, 0), (0.9, 0), (0, 0.9), (0, 0), (0, 0)]
    assert sum(look_shares(600, 100)) == pytest.approx(0.9)


@pytest.mark.parametrize("size", [3, 6])
def test_a_ranking_of_equals_seldom_tells_any_two_apart(size):
    rng = np.random.default_rng(0)
    wrong = [beats([task_scores(rng.random((size, 100)) < 0.5, planned=100)], None).any() for _ in range(400)]
    assert np.mean(wrong) <= 0.05


def test_one_that_beats_each_of_the_others_is_first_alone():
    a, b = split(6, 0, 30)
    assert beats([task_scores([a, b, b, b], planned=30)], None).sum(axis=1).tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize("seed", range(40))
def test_a_race_s_contenders_are_those_that_compare_does_not_call_worse(seed):
    rng = np.random.default_rng(seed)
    size, cases = rng.integers(2, 6), rng.choice([30, 100, 400, 1500])
    scores = 1.0 * (rng.random((size, cases)) < rng.uniform(0.4, 0.8, (size, 1)))
    race, finish = replay_race(scores, PACE_WITH_RELOADS)

    leader = finish.contenders[0]
    for rival in {*range(size)} - {leader}:
        found = verdict(scores[[leader, rival], : min(race.samples[[leader, rival]])], planned=cases)
        assert found != "b" and (found == "a") == (rival not in finish.contenders)
