"""The correction of a judge's bias. benchmarks/reviews.py runs the same simulations at length."""

import numpy as np
import pytest
from simulation import JUDGES, judged_replies, reviewed_scores

from tryouts.stats.descriptive import estimate
from tryouts.stats.reviews import corrected_means
from tryouts.stats.verdicts import PairTest, paired_difference


def corrected(task):
    return next(corrected_means([task], None)).estimate


def test_each_grade_of_the_judge_counts_as_its_reviewed_replies_did():
    judge = np.repeat([1.0, 0.0], [800, 200])
    truth = np.concatenate([np.tile([1.0, 1, 1, 0], 200), np.tile([0.0, 0, 0, 0, 1], 40)])

    found = corrected(reviewed_scores([(truth, judge)], [[*range(40), *range(800, 810)]]))
    assert found.mean == pytest.approx(0.8 * 3 / 4 + 0.2 * 1 / 5)


def test_with_every_reply_reviewed_it_is_the_plain_interval():
    truth, judge = judged_replies(np.random.default_rng(0), JUDGES["kind"], 200)

    found, plain = corrected(reviewed_scores([(truth, judge)], [range(200)])), estimate(truth.tolist(), [1.0] * 200)
    assert (found.mean, found.low, found.high) == pytest.approx((plain.mean, plain.low, plain.high), abs=1e-4)


def test_a_grade_that_was_never_reviewed_may_be_wrong_and_so_may_a_reply_that_was_skipped():
    judge = np.repeat([1.0, 0.0], [700, 300])
    task = reviewed_scores([(judge, judge)], [range(100)])
    assert corrected(task).high > 0.999

    task.reviews[0].user[:50] = np.nan
    assert corrected(task).low < 0.35


def test_chosen_reviews_count_for_their_own_replies_only():
    judge = np.repeat([1.0, 0.0], [800, 200])
    task = reviewed_scores([(judge, judge)], [[*range(40), *range(800, 810)]])
    task.reviews[0].user[900:] = task.low[0, 900:] = task.high[0, 900:] = 1

    assert corrected(task).mean == pytest.approx(0.9)


@pytest.mark.parametrize("turns", [1, 10])
@pytest.mark.parametrize("judge", ["kind", "harsh", "kind and careless"])
def test_the_interval_holds_the_users_mean_and_at_100_reviews_beats_those_alone(judge, turns):
    rng, covered, savings = np.random.default_rng(1), [], []
    for _ in range(25):
        replies, order = judged_replies(rng, JUDGES[judge], 1000, turns), rng.permutation(1000)
        few, many = (corrected(reviewed_scores([replies], [order[:count]], turns)) for count in (20, 100))
        counts, points = (np.bincount(order[:100] // turns, values) for values in (None, replies[0][order[:100]]))
        alone = estimate((points[counts > 0] / counts[counts > 0]).tolist(), counts[counts > 0].tolist())
        covered += [found.low <= 0.7 <= found.high for found in (few, many)]
        savings.append(alone.high - alone.low - (many.high - many.low))
    assert np.mean(covered) >= 0.94 and np.mean(savings) > 0


def test_a_judge_that_favours_one_of_two_equals_wins_it_no_verdict_however_often_one_looks():
    rng, fooled, wrong = np.random.default_rng(2), 0, 0
    for _ in range(40):
        replies = [judged_replies(rng, judge, 1000) for judge in (JUDGES["kind"], JUDGES["harsh"])]
        orders = rng.permutation(1000), rng.permutation(1000)
        looks = [reviewed_scores(replies, [order[:count] for order in orders]) for count in (20, 40, 70, 100, 200)]
        fooled += PairTest([looks[0]._replace(reviews={})], None, 0, 1).shows(0)
        wrong += any(PairTest([task], None, 0, 1).shows(0) for task in looks)
    assert fooled == 40 and wrong <= 1


def test_a_real_lead_is_found_though_the_judge_hides_it():
    rng = np.random.default_rng(3)
    replies = [judged_replies(rng, (0.85, 0), 1000, right=0.8), judged_replies(rng, (1, 0.3), 1000, right=0.55)]
    task = reviewed_scores(replies, [rng.permutation(1000)[:150] for _ in replies])

    found = paired_difference([task], None, 0.02)
    assert found.verdict == "a" and found.low < 0.25 < found.high
    assert paired_difference([task._replace(reviews={})], None, 0.02).verdict != "a"
