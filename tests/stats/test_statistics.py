"""Seeded simulations of the promises that the statistics make."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from simulation import replay_race, task_scores

from tryouts.stats.betting import ALPHA, STAKES
from tryouts.stats.descriptive import estimate, is_reliable, outliers, samples, smallest_difference
from tryouts.stats.race import PACE_WITH_RELOADS
from tryouts.stats.verdicts import PairTest, beats, paired_difference


def difference(a, b, margin=0.02, planned=None):
    return paired_difference([task_scores([a, b], planned=planned)], None, margin)


def field(rng, skills, cases):
    """Passes and failures of candidates who find the same cases hard."""
    hardness = rng.uniform(-0.25, 0.25, cases)
    return (rng.random((len(skills), cases)) < np.array(skills)[:, None] + hardness).astype(float)


def raced(scores, margin=0.02, costs=None):
    return replay_race(scores, PACE_WITH_RELOADS, margin, costs)[0]


@pytest.mark.parametrize(("passes", "n"), [(0, 5), (5, 5), (2, 5), (1, 1), (29, 30), (3, 1000), (50_000, 100_000)])
def test_for_passes_and_failures_the_interval_is_clopper_pearson(passes, n):
    found = estimate([1] * passes + [0] * (n - passes), [1] * n)
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(passes, n).proportion_ci()), abs=1e-7)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 100)), min_size=1))
def test_an_interval_holds_its_mean_and_stays_within_0_and_1(pairs):
    found = estimate(*zip(*pairs, strict=True))
    assert 0 <= found.low <= found.mean + 1e-9 <= found.high + 2e-9 <= 1 + 2e-9


SCORES = {
    "rare passes": (lambda rng, n: rng.random(n) < 0.03, 0.03),
    "even passes": (lambda rng, n: rng.random(n) < 0.5, 0.5),
    "skewed parts": (lambda rng, n: rng.beta(0.4, 3.6, n), 0.1),
    "high, with rare zeros": (lambda rng, n: 0.9 * (rng.random(n) < 0.9), 0.81),
}


@pytest.mark.parametrize("n", [5, 30, 200])
@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_the_true_mean(kind, n, weighted):
    rng, (draw, truth) = np.random.default_rng(0), SCORES[kind]
    weights = (rng.choice([1.0, 4.0], n) if weighted else np.ones(n)).tolist()
    found = [estimate(draw(rng, n).astype(float).tolist(), weights) for _ in range(500)]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.94


def test_intervals_cover_when_repeats_of_a_case_agree():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        chances = rng.beta(0.3, 0.3, 10)
        values, weights = samples(
            (n, str(n), 1, float(rng.random() < p)) for n, p in enumerate(chances) for _ in range(5)
        )
        found = estimate(list(values.values()), weights)
        covered += found.low <= 0.5 <= found.high
    assert covered >= 0.94 * 500


@pytest.mark.parametrize("n", [5, 200])
def test_the_interval_of_a_difference_covers_the_truth(n):
    rng = np.random.default_rng(0)
    found = [difference(*field(rng, [0.7, 0.3], n), margin=0.99) for _ in range(200)]
    assert np.mean([each.low <= 0.4 <= each.high for each in found]) >= 0.94


def test_equals_are_seldom_told_apart_however_often_a_run_is_extended():
    rng, told_apart = np.random.default_rng(0), 0
    for _ in range(150):
        a, b = field(rng, [0.5, 0.5], 2560)
        told_apart += any(difference(a[:n], b[:n], margin=0.99).verdict in ("a", "b") for n in 20 * 2 ** np.arange(8))
    assert told_apart <= 0.05 * 150


def test_the_verdicts():
    ones, zeros = np.ones(400), np.zeros(400)

    assert (difference(ones[:12], zeros[:12]).verdict, difference(zeros[:12], ones[:12]).verdict) == ("a", "b")
    assert difference(ones, ones).verdict == "same"
    few = difference(ones[:50], ones[:50])
    assert few.verdict == "undecided"
    assert difference(ones[: 50 + few.more_samples], ones[: 50 + few.more_samples]).verdict == "same"


def test_a_verdict_must_hold_with_unscored_cases_counted_either_way():
    a, b = np.ones(30), np.arange(30) >= 12
    assert difference(a, b).verdict == "a"
    a[18:] = np.nan
    assert difference(a, b).verdict == difference(a, b, planned=30).verdict == "undecided"


@pytest.mark.parametrize("n", [30, 100, 1000, 10_000])
def test_the_smallest_difference_that_a_run_promises_is_about_right(n):
    def verdict(gap):
        wins, losses = round(n * max(gap, (0.2 + gap) / 2)), round(n * max(0, (0.2 - gap) / 2))
        return difference(np.arange(n) < wins, np.arange(n) >= n - losses, margin=0, planned=n).verdict

    assert (verdict(0.8 * smallest_difference(n)), verdict(1.25 * smallest_difference(n))) == ("undecided", "a")


def test_ranks_tie_what_cannot_be_told_apart():
    scores = field(np.random.default_rng(0), [0.7, 0.7, 0.3], 300)
    assert np.argwhere(beats([task_scores(scores)], None)).tolist() == [[0, 2], [1, 2]]


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 120))
def test_with_no_planned_look_each_pair_is_tested_as_the_plain_formula_says(seed, size, cases):
    rng = np.random.default_rng(seed)
    values = (rng.random((size, 1)) + rng.normal(0, 0.3, (size, cases))).clip(0, 1).round(seed % 3)
    unscored, weights = rng.random(values.shape) < 0.02, rng.choice([1.0, 2.0, 4.0], cases)
    low, high = np.where(unscored, 0, values), np.where(unscored, 1, values)

    wealth = (1 + ((low[:, None] - high) * weights / weights.max())[..., None] * STAKES).prod(axis=2).mean(axis=2)

    task = task_scores(np.where(unscored, np.nan, values), weights=weights)
    shown = np.array([[PairTest([task], [1], a, b).shows(0) for b in range(size)] for a in range(size)])
    assert (shown == (wealth >= 2 / ALPHA)).all()
    found = beats([task], [1])
    assert (found <= shown).all() and (found >= (wealth >= size * (size - 1) / ALPHA)).all()


@pytest.mark.parametrize("size", [2, 6])
def test_a_race_among_equals_seldom_drops_anyone(size):
    rng = np.random.default_rng(0)
    races = [raced(field(rng, [0.5] * size, 600), margin=0) for _ in range(150)]
    assert np.mean([not race.unbeaten.all() for race in races]) <= 0.05


def test_a_race_finds_a_clear_best_early_and_drops_the_worst_first():
    race = raced(field(np.random.default_rng(0), [0.3, 0.7, 0.5], 5000))
    assert (race.settled, race.choice) == (True, 1)
    assert race.samples[0] < race.samples[1] < 500


def test_a_race_seldom_chooses_one_that_is_just_outside_the_margin():
    rng = np.random.default_rng(0)
    races = [raced(field(rng, [0.5, 0.5, 0.5, 0.601], 1500), margin=0.1) for _ in range(100)]
    assert np.mean([race.choice in (0, 1, 2) for race in races]) <= 0.05


def test_with_costs_the_cheapest_that_keeps_up_wins_even_if_it_is_beaten():
    race = raced(field(np.random.default_rng(0), [0.7, 0.62, 0.3], 20_000), margin=0.11, costs=[3, 2, 1])
    assert (race.settled, race.choice, race.unbeaten.tolist()) == (True, 1, [True, False, False])


def test_outliers_are_named_by_rule_and_a_bare_failure_is_none():
    steady = {str(n): 0.8 + n / 1000 for n in range(30)}
    assert outliers(steady | {"odd": 0.1, "low": 0.7}) == {"odd": ("iqr", "z-score"), "low": ("iqr",)}
    assert outliers(dict.fromkeys(steady, 1) | {"odd": 0}) == {}


def test_reliable_means_a_coefficient_of_variation_under_a_tenth():
    assert [is_reliable(each) for each in ([0.8, 0.82, 0.78], [0.2, 0.3, 0.25], [0.8])] == [True, False, None]
