import numpy as np
import pytest
from hypothesis import given, strategies as st
from simulation import LADDERS, ladder_passes, replay_bar, replay_ladder

from tryouts.stats.ladder import most_fetched, next_rung


def search(size, is_good, at_hand=()):
    descends = {}
    while (rung := next_rung(size, descends, at_hand)) is not None:
        descends[rung] = is_good(rung)
    return descends


@given(st.lists(st.integers(1, 100), min_size=1, max_size=25), st.sets(st.integers(0, 24)), st.data())
def test_the_lowest_good_rung_is_found_within_the_stated_disk_space(sizes, at_hand, data):
    lowest = data.draw(st.integers(0, len(sizes)))

    tried = search(len(sizes), lambda rung: rung >= lowest, at_hand)

    assert min((rung for rung, down in tried.items() if down), default=len(sizes)) == lowest
    assert len(tried.keys() - at_hand) <= len(sizes).bit_length()
    assert sum(sizes[rung] for rung in tried.keys() - at_hand) <= most_fetched(sizes, at_hand)


def test_the_disk_space_is_that_of_the_worst_search():
    assert most_fetched([1, 2, 3, 4, 5, 6, 7]) == 4 + 6 + 7
    assert most_fetched([1, 2, 3, 4, 5, 6, 7], {5}) == 3 + 4 + 5


@pytest.mark.parametrize("name", ["all just outside the margin", "every other one just outside"])
def test_a_rung_outside_the_margin_is_seldom_chosen(name):
    rng, gaps = np.random.default_rng(0), [*LADDERS[name], 0]

    choices = [replay_ladder(ladder_passes(rng, 300, gaps[:-1]), 0.05)[0] for _ in range(60)]

    assert sum(gaps[choice] > 0.05 for choice in choices) <= 3


def test_the_foot_of_a_cliff_is_found_by_trying_three_of_seven():
    assert replay_ladder(ladder_passes(np.random.default_rng(0), 2000, LADDERS["a cliff"]), 0.05) == (2, [3, 1, 2])


def with_and_without_giving_up(gap, races):
    rng = np.random.default_rng(0)
    tables = [ladder_passes(rng, 1000, [gap]) for _ in range(races)]
    return [(replay_bar(table, 0.05, 7), replay_bar(table, 0.05, 7, gives_up=False)) for table in tables]


def test_a_rung_at_the_margin_is_given_up_as_undecided_before_half_of_the_table():
    sides, cases = zip(*(early for early, _ in with_and_without_giving_up(0.05, 30)), strict=True)

    assert set(sides) == {"undecided"} and np.mean(cases) < 500


def test_giving_up_seldom_loses_a_good_rung_and_never_makes_a_verdict():
    races = with_and_without_giving_up(0.01, 100)
    shown = [early for (early, _), (whole, _) in races if whole == "above"]

    assert len(shown) >= 50 and shown.count("undecided") <= 2
    assert all(early == whole or early[0] == "undecided" for early, whole in races)
