from stores import answered, enter, pose, record

from tryouts.store.database import empty_store
from tryouts.store.runs import Condition, RunInfo
from tryouts.store.speed import cost_of


def timed(depth):
    return RunInfo(condition=Condition(prompt="short", depth=depth, cache="cold", concurrency=1))


def test_the_default_speed_run_outranks_later_runs_whatever_its_task_is_called():
    with empty_store() as db:
        candidate = enter(db, "m")
        record(db, candidate, pose(db, "timing", 1), [answered(1, tps=40)], circumstances=timed(0))
        record(db, candidate, pose(db, "deep", 1), [answered(1, tps=20)], circumstances=timed(8192))
        record(db, candidate, pose(db, "sums", 1), [answered(1, tps=10)])

        cost = cost_of(db, candidate)

    assert (cost.timed_on, round(cost.decode_tps)) == ("timing", 40)


def test_without_a_speed_run_the_latest_task_counts_and_machines_are_not_pooled():
    with empty_store() as db:
        candidate = enter(db, "m")
        record(db, candidate, pose(db, "first", 1), [answered(1, tps=40)])
        results = [answered(1, tps=10, machine="a"), answered(1, tps=90, machine="b"), answered(1, tps=90, machine="b")]
        record(db, candidate, pose(db, "second", 3), results)

        cost = cost_of(db, candidate)

    assert (cost.timed_on, round(cost.decode_tps)) == ("second", 10)
