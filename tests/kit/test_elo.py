import random

import pytest
from hypothesis import given, strategies as st

from tryouts.kit.elo import Game, chance, rate

GAMES = st.lists(st.builds(Game, st.integers(800, 1350), st.floats(1, 3.6), st.sampled_from([0, 0.5, 1])), max_size=40)


def test_an_even_score_against_equal_cases_gives_their_rating():
    assert rate([Game(1000, 2, 1), Game(1000, 2, 0)]).mean == pytest.approx(1000, abs=0.01)


def test_winning_ten_points_in_eleven_is_worth_400():
    # With the prior's 2 points of 4, this is 20 of 22.
    assert rate([Game(1000, 18, 1)]).mean == pytest.approx(1400, abs=0.01)


@given(GAMES)
def test_the_rating_solves_its_equation_and_lies_inside_a_finite_interval(games):
    rating = rate(games)

    surplus = sum(game.weight * (game.score - chance(rating.mean, game.opponent)) for game in games)
    assert surplus + 4 * (0.5 - chance(rating.mean, 1000)) == pytest.approx(0, abs=1e-3)
    assert -1000 < rating.low < rating.mean < rating.high < 3000


@given(GAMES, st.integers(800, 1350))
def test_a_pass_is_never_worse_than_a_failure(games, opponent):
    assert rate([*games, Game(opponent, 1, 1)]).mean > rate([*games, Game(opponent, 1, 0)]).mean


@pytest.mark.parametrize("truth", [700, 1100, 1400])
def test_the_interval_holds_the_true_rating_about_95_times_in_100(truth):
    dice, held = random.Random(truth), 0
    for _ in range(200):
        cases = [(950, 1.25), (1050, 1.875), (1200, 2.8125)] * 15
        rating = rate([Game(each, weight, dice.random() < chance(truth, each)) for each, weight in cases])
        held += rating.low <= truth <= rating.high

    assert 182 <= held <= 198
