import numpy as np
from stores import ask, enter, pose, record

from tryouts.store.database import open_store
from tryouts.store.samples import Samples
from tryouts.store.scores import SampleCases, read_sample_bounds


def test_bounds_follow_the_samples_order_and_count_what_has_no_score_both_ways():
    with open_store(create=True) as db:
        a, absent = enter(db, "a"), enter(db, "absent")
        sums, other = pose(db, "sums", [ask("1", "?"), ask("2", "?", weight=3), ask("3", "?")]), pose(db, "other", 1)
        record(db, a, sums, [[1, 1, 0], [0, None], [1]])
        record(db, a, other, [0.5])
        one, two, three = (case.id for case in sums[1])
        samples = [
            SampleCases(sums[0], [three], 2),  # its second repeat is missing
            SampleCases(other[0], [other[1][0].id], 1),
            SampleCases(sums[0], [one, two], 2),  # the third repeat is not wanted
        ]

        low, high, _ = read_sample_bounds(db, [a, absent], samples, Samples())

    assert (low.tolist(), high.tolist()) == ([[0.5, 0.5, 0.25], [0, 0, 0]], [[1, 0.5, 0.625], [1, 1, 1]])


def test_reading_a_round_costs_no_more_in_a_large_store():
    def steps(cases):
        with open_store(str(cases), create=True) as db:
            id, task, counted = enter(db, "a"), pose(db, "sums", cases), []
            record(db, id, task, [1] * cases)
            db.set_progress_handler(lambda: counted.append(1), 1)
            assert np.all(read_sample_bounds(db, [id], [SampleCases(task[0], [task[1][0].id], 1)], Samples()) == 1)
            return len(counted)

    assert steps(300) < 1.5 * steps(3)
