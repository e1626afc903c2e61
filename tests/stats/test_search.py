import math
from itertools import product

import pytest
from hypothesis import given, strategies as st
from msgspec.structs import replace
from simulated_tuning import STEPS, Machine, landscape

from tryouts.records.tuning import ReplyTime, Trial
from tryouts.stats.duel import is_faster
from tryouts.stats.search import Step, search, speedup


def trial(*replies):
    return Trial((), tuple(reply and ReplyTime(*reply) for reply in replies))


def noiseless(seconds):
    return lambda flags, _: trial((0, seconds(flags), 9)) if seconds(flags) else Trial(flags, failure="it crashed")


def test_a_reply_that_happens_to_be_shorter_is_no_gain():
    assert speedup(trial((1, 10, 99)), trial((1, 1, 9))) == pytest.approx(1)
    assert speedup(trial((1, 10, 99), (2, 2, 19)), trial((1, 2, 99), (1, 1, 19))) == 3


def test_a_case_that_only_the_rival_fails_rules_it_out():
    assert speedup(trial((1, 1, 9), (1, 1, 9)), trial((0.1, 0.1, 9), None)) == 0
    assert speedup(trial((1, 1, 9), None), trial((0.5, 0.5, 9), None)) == 2


@given(st.lists(st.tuples(*[st.floats(0.001, 100), st.floats(0, 100), st.integers(0, 999)] * 2), min_size=1))
def test_a_speedup_is_the_inverse_of_its_reverse(cases):
    one, other = trial(*(case[:3] for case in cases)), trial(*(case[3:] for case in cases))

    assert speedup(one, other) * speedup(other, one) == pytest.approx(1)


@given(st.lists(st.sampled_from([None, 2, 1, 0.8, 0.5]), min_size=10, max_size=10))
def test_without_noise_the_search_finds_the_best_of_the_grid(effects):
    by_flags = {step.flags: effect for step, effect in zip(STEPS, effects, strict=True)}

    def seconds(flags):
        parts = [by_flags[flags[at : at + 2]] for at in range(0, len(flags), 2)]
        return None if None in parts else math.prod(parts)

    grid = (sum(values, ()) for values in product(*([(), (f"--{k}", "1"), (f"--{k}", "2")] for k in "abcde")))
    found = search(STEPS, noiseless(seconds))

    assert found.is_complete and seconds(found.flags) == pytest.approx(min(filter(None, map(seconds, grid))))


def test_a_step_that_pays_only_after_another_is_found():
    steps = [Step("a", ("a",)), Step("b", ("b",), if_taken=(Step("b", ("B",)),))]
    seconds = {"": 10, "a": 11, "b": 8, "B": 7, "ba": 6, "Ba": 5}

    assert search(steps, noiseless(lambda flags: seconds["".join(flags)])).flags == ("B", "a")


def test_the_duel_of_equals_is_won_in_under_one_of_twenty():
    def risk(pairs):
        verdict = is_faster(pairs)
        return verdict if verdict is not None else (risk([*pairs, 2]) + risk([*pairs, 0.5])) / 2

    assert risk([]) == 1 / 2**5 + 5 / 2**9 + 30 / 2**13 < 0.05
    assert is_faster([2, 2, 2, 2, 0]) is False


@pytest.mark.parametrize(("noise", "drift"), [(0.02, 0), (0.1, 0), (0.01, 0.05), (0.01, -0.05), (0.1, -0.02)])
def test_among_equals_a_gain_is_seldom_claimed_whatever_the_noise_and_drift(noise, drift):
    claims = sum(bool(Machine(lambda _: 4, seed, noise, drift).tune(STEPS)) for seed in range(150))

    assert claims <= 0.05 * 150


def test_real_gains_are_found_in_noise_within_the_budget():
    near = 0
    for seed in range(100):
        seconds, best_s = landscape(seed)
        near += seconds(Machine(seconds, seed).tune(STEPS)) <= 1.05 * best_s

    assert near >= 70


def test_faster_flags_that_garble_the_replies_are_not_claimed():
    class Broken(Machine):
        def run(self, flags, *rest):
            found = super().run(flags, *rest)
            return replace(found, replies=[replace(reply, opening=len(flags)) for reply in found.replies])

    def seconds(flags):
        return 2 if flags else 4

    assert Machine(seconds, 0).tune(STEPS) and not Broken(seconds, 0).tune(STEPS)


def test_a_short_budget_keeps_time_to_confirm_the_best_so_far():
    machine = Machine(lambda flags: 2 if "--a" in flags else 4, 0, noise=0, budget_s=90)

    assert machine.tune(STEPS)[0] == "--a"
    assert ("--e", "2") not in machine.starts
