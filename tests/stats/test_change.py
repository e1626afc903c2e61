import random
from collections import defaultdict

import pytest

from tryouts.stats.change import Retest, has_changed, representative

TRIALS = 1000


def alarms(cases, before, after=None, repeats=1):
    """The share of spot checks that find a change. `before` and `after` give a case's chance of passing."""
    rng, found = random.Random(cases), 0
    for _ in range(TRIALS):
        old_chances = [before(rng, case) for case in range(cases)]
        chances = [after(rng, case) for case in range(cases)] if after else old_chances
        stored = [float(rng.random() < chance) for chance in old_chances for _ in range(repeats)]
        chosen, new = representative(stored, 10, rng), defaultdict(list)
        for count in range(1, 11):
            if count <= len(chosen):
                index = chosen[count - 1]
            else:
                changed = [index for index in chosen if new[index][0] != stored[index]]
                index = changed[(count - len(chosen) - 1) % len(changed)]
            new[index].append(float(rng.random() < chances[index // repeats]))
            retests = [Retest(stored[index], scores) for index, scores in new.items()]
            if count == len(chosen) and all(scores == [old] for old, scores in retests):
                break
            if count in (4, len(chosen), 10) and has_changed(stored, retests, is_last_look=count == 10):
                found += 1
                break
    return found / TRIALS


def always(chance):
    return lambda rng, case: chance


def every_other(first):
    return lambda rng, case: (case + first) % 2


@pytest.mark.parametrize("cases", [1, 2, 3, 4, 5, 7, 10, 20, 40, 100])
def test_an_unchanged_model_is_seldom_taken_for_another_however_noisy(cases):
    coins = [always(chance) for chance in (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97)]
    mixed = [lambda rng, case: rng.random(), lambda rng, case: rng.betavariate(0.5, 0.2)]

    assert max(alarms(cases, model) for model in coins + mixed) <= (0.08 if cases == 2 else 0.05)
    assert alarms(cases, every_other(0)) == 0


def test_stored_repeats_raise_no_more_false_alarms():
    assert max(alarms(cases, always(0.7), repeats=5) for cases in (2, 5, 20)) <= 0.03
    assert max(alarms(cases, lambda rng, case: rng.random(), repeats=5) for cases in (2, 5, 20)) <= 0.03


@pytest.mark.parametrize("cases", [1, 2, 3, 4, 5, 10, 40, 100])
def test_a_fall_from_all_to_none_and_the_reverse_are_always_found(cases):
    assert alarms(cases, always(1), always(0)) == alarms(cases, always(0), always(1)) == 1


@pytest.mark.parametrize(
    ("cases", "at_least"), [(2, 1), (3, 1), (4, 1), (5, 1), (8, 1), (10, 1), (20, 0.98), (40, 0.99), (100, 0.98)]
)
def test_a_fall_from_all_to_half_is_found(cases, at_least):
    assert alarms(cases, always(1), every_other(0)) >= at_least


@pytest.mark.parametrize("after", [always(0), always(1), every_other(1)])
def test_a_model_that_passed_half_is_told_from_one_that_passes_none_or_all_or_the_other_half(after):
    assert alarms(40, every_other(0), after) == 1


def test_a_small_but_steady_move_of_partial_scores_is_found_and_their_noise_is_not():
    rng = random.Random(0)

    def is_found(mean):
        stored = [rng.gauss(0.8, 0.02) for _ in range(40)]
        retests = [Retest(stored[index], [rng.gauss(mean, 0.02)]) for index in representative(stored, 10, rng)]
        return has_changed(stored, retests, is_last_look=True)

    assert sum(is_found(0.7) for _ in range(TRIALS)) >= 0.99 * TRIALS
    assert sum(is_found(0.8) for _ in range(TRIALS)) <= 0.01 * TRIALS


def test_the_cases_asked_have_the_stored_share_of_passes():
    stored = [1.0] * 28 + [0.0] * 12
    assert sorted(stored[index] for index in representative(stored, 10, random.Random(0))) == [0] * 3 + [1] * 7
