"""The terminal, the Python API and the report's documents all show one ranking."""

import csv
import json
import random
import re
from pathlib import Path

import pytest
from stores import MACHINES, answered, ask, enter, pose, record

import tryouts
from tryouts.records.machine import Footprint, Memory
from tryouts.store.database import open_store
from tryouts.store.runs import RunInfo
from tryouts.store.tasks import add_suite

SITE = Path(".tryouts/report")


@pytest.fixture
def db():
    with open_store(create=True) as db:
        yield db


def page_boards():
    """The boards as the page receives them, by id."""
    script = (SITE / "page/results.js").read_text("utf-8")
    site = json.loads(json.loads(script.removeprefix('receive("site", ').removesuffix(");\n")))
    names = {profile["id"]: profile["name"] for profile in site["candidates"].values()}
    return {board["id"]: board for board in site["boards"]}, names


def test_a_short_run_blunts_nobody_else_and_every_view_agrees(db, cli):
    task = pose(db, "sums", 100)
    for name, values in (("none", [0] * 5), ("half", [1, 0] * 50), ("all", [1] * 100)):
        record(db, enter(db, name), task, values)
    rows = [("1–2", "all", "100.0%"), ("2–3", "half", "50.0%"), ("1–3", "none", "0.0%")]

    ranking, terminal, report = tryouts.rank(), cli("compare").stdout, tryouts.write_report(images=False)

    found = [(standing.rank, standing.mean, standing.cases) for standing in ranking.standings]
    assert found == [((1, 2), 1, 100), ((2, 3), 0.5, 100), ((1, 3), 0, 5)]
    assert re.findall(r"(\d–\d) +(\w+) +([\d.]+%)", terminal) == rows
    assert re.findall(r"\| (\d–\d) \| (\w+) \| ([\d.]+%)", (SITE / "summary.md").read_text("utf-8")) == rows
    assert ranking.answer == report.answer == "all leads on sums with 100.0%. Too few cases were run to rule out none."
    assert ranking.answer in terminal and "All ran 5 cases of sums, and only some ran 95 more." in terminal


@pytest.mark.parametrize("seed", range(8))
def test_every_view_agrees_on_a_ragged_store(db, seed):
    """Candidates ran different cases and repeats, with weights, groups and copies, and some attempts are errors."""
    rng, size = random.Random(seed), 2 + seed % 4
    tasks = {}
    for name in ("one", "two", "three"):
        groups = [f"g{rng.randrange(30)}" if rng.random() < 0.3 else None for _ in range(rng.randint(20, 90))]
        cases = [
            ask(str(n), f"{rng.randrange(400)}?", weight=rng.choice([1, 1, 2.5]), group=group)
            for n, group in enumerate(groups)
        ]
        tasks[name] = pose(db, name, cases)
    add_suite(db, tryouts.Suite(id="mix", tasks={"one": 0.5, "two": 0.3, "three": 0.2}))
    for number in range(size):
        id, skill = enter(db, f"c{number}"), 1 - number / (size - 1)
        for task, cases in tasks.values():
            ran = cases[:1] + rng.sample(cases[1:], rng.choice([3, len(cases) // 2, len(cases) - 1, len(cases) - 1]))
            values = [None, *[0.5, *[1.0] * round(30 * skill), *[0.0] * round(30 - 30 * skill)] * (1 + seed % 3)]
            record(db, id, (task, ran), [[0.5], *(rng.choices(values, k=rng.randint(1, 3)) for _ in ran[1:])])
    tryouts.write_report(images=False)
    boards, names = page_boards()
    with (SITE / "dataset/results.csv").open(encoding="utf-8") as file:
        lines = {(line["candidate"], line["task"]): line for line in csv.DictReader(file)}
    means = {(summary.candidate, summary.task): summary.score and summary.score.mean for summary in tryouts.summaries()}

    for id, labels in (("suite:mix", []), ("suite:mix", ["mix"]), *((name, [name]) for name in tasks)):
        ranking, board = tryouts.rank(tasks=labels), boards[id]
        placings = board["leaderboard"]["placings"]
        assert [(standing.name, [*standing.rank], standing.mean) for standing in ranking.standings] == [
            (names[placing["candidate"]], placing["rank"], placing["score"] and placing["score"]["mean"])
            for placing in placings
        ]
        assert ranking.answer == board["lead"]["answer"]
        for standing in ranking.standings:
            line = lines[standing.name, board["name"]]
            assert (int(line["best_rank"]), int(line["worst_rank"])) == standing.rank
            assert (float(line["score"]) if line["score"] else None) == standing.mean
            assert not labels or standing.mean == pytest.approx(means[standing.name, labels[0]])
        if size == 2:
            verdict = tryouts.compare(*(standing.name for standing in ranking.standings), tasks=labels).verdict
            assert (verdict == "a") == (ranking.standings[0].rank == (1, 1))


def test_two_candidates_are_compared_on_their_shared_cases_in_the_order_given(db):
    task = pose(db, "sums", 40)
    record(db, enter(db, "long"), task, [1] * 20 + [0] * 20)
    record(db, enter(db, "short"), task, [0] * 20)

    found = tryouts.compare("short", "long")

    assert [(standing.name, standing.mean) for standing in found.standings] == [("short", 0), ("long", 1)]
    assert (found.verdict, found.leader, found.cases, found.unshared) == ("b", "long", 20, 20)


def test_nobody_leads_where_each_is_beaten_on_other_cases(db):
    id, cases = pose(db, "sums", 90)
    for number, name in enumerate("abc"):
        won, lost = (cases[30 * (part % 3) :][:30] for part in (number, number + 1))
        record(db, enter(db, name), (id, won + lost), [1] * 30 + [0] * 30)

    ranking = tryouts.rank()

    assert ranking.leader is None and ranking.answer.startswith("No candidate leads on sums.")
    assert tryouts.write_report(images=False).answer == ranking.answer


def test_a_task_with_nothing_to_grade_has_no_share_in_a_suites_board(db):
    open_ended = answered(1)[0], tryouts.Score(None, status="completed")
    sums, essays = pose(db, "sums", 30), pose(db, "essays", 2)
    add_suite(db, tryouts.Suite(id="mix", tasks={"sums": 0.5, "essays": 0.5}))
    for name, value in (("good", 1), ("poor", 0)):
        record(db, enter(db, name), sums, [value] * 30)
        record(db, enter(db, name), essays, [open_ended] * 2)
    tryouts.write_report(images=False)

    assert page_boards()[0]["suite:mix"]["lead"]["answer"] == "good leads on mix with 100.0%."
    assert tryouts.rank(tasks="mix").answer == "good leads on mix with 100.0%."
    assert tryouts.compare("good", "poor", tasks="mix").verdict == "a"


def test_an_older_version_of_the_same_work_is_paired_with_the_latest(db):
    record(db, enter(db, "old"), pose(db, "sums", 30), [1] * 30)
    record(db, enter(db, "new"), pose(db, "sums", 30, version="2"), [0] * 30)

    assert tryouts.write_report(images=False).answer == "old leads on sums with 100.0%."


def skipped():
    return answered(1)[0], tryouts.Score(None, "it does not fit the context", status="skipped")


@pytest.mark.parametrize("failure", [None, skipped()], ids=["error", "skip"])
def test_nobody_leads_or_has_a_mean_on_the_easy_cases_that_are_left(db, cli, failure):
    task = pose(db, "sums", [ask(str(n), f"{n}?", tags=("odd",) if n % 2 else ()) for n in range(100)])
    record(db, enter(db, "a"), task, [1] * 70 + [failure] * 30)
    record(db, enter(db, "b"), task, [1] * 80 + [0] * 20)

    answer, (a, b), found = tryouts.write_report(images=False).answer, tryouts.summaries(), tryouts.compare("a", "b")

    assert answer == tryouts.rank().answer == "b leads on sums with 80.0%, tied with a."
    assert (a.score, a.bounds, b.score.mean) == (None, pytest.approx((0.7, 1)), 0.8)
    assert (found.verdict, found.leader, found.standings[0].mean) == ("undecided", "b", None)
    assert "running again retries them" in found.answer
    shown = cli("results").stdout
    assert re.findall(r"sums +(\w) +(\S+)", shown) == [("b", "80.0%"), ("a", "–")] and "from 70.0% to 100.0%" in shown
    assert "| 1–2 | a | – | – |" in (SITE / "summary.md").read_text("utf-8")
    assert "\na,sums,,,,1,2," in (SITE / "dataset/results.csv").read_text("utf-8")
    assert ("\na," in (SITE / "dataset/figures.csv").read_text("utf-8")) == bool(a.figures) == bool(failure)


def test_one_that_wins_however_its_failures_would_go_leads_with_what_it_has_earned(db):
    task = pose(db, "sums", 100)
    record(db, enter(db, "a"), task, [1] * 70 + [None] * 30)
    record(db, enter(db, "b"), task, [1] * 20 + [0] * 80)

    assert tryouts.write_report().answer == tryouts.rank().answer == "a leads on sums with at least 70.0%."
    assert tryouts.compare("a", "b").verdict == "a"


def test_a_few_failures_leave_a_mean_but_do_not_make_a_leader(db):
    task = pose(db, "sums", 100)
    record(db, enter(db, "a"), task, [1] * 98 + [None] * 2)
    record(db, enter(db, "b"), task, [1] * 99 + [0])

    a, ranking = tryouts.summaries()[0], tryouts.rank()

    assert (a.score.mean, a.score.low) == (1, pytest.approx(0.98 * 0.025 ** (1 / 98)))
    assert (ranking.leader, ranking.standings[1].mean) == ("b", 1)


def test_a_case_that_is_skipped_for_everyone_costs_nobody_a_mean(db):
    task = pose(db, "sums", 40)
    for name, value in (("a", 1), ("b", 0)):
        record(db, enter(db, name), task, [value] * 20 + [skipped()] * 20)

    assert [summary.score.mean for summary in tryouts.summaries()] == [1, 0]
    assert tryouts.rank().answer == "a leads on sums with 100.0%."


def test_failing_a_whole_task_does_not_take_it_out_of_the_ranking(db):
    easy, hard = pose(db, "easy", 50), pose(db, "hard", [ask(str(n), f"Hard {n}") for n in range(100)])
    a, b = enter(db, "a"), enter(db, "b")
    record(db, a, easy, [1] * 50)
    record(db, a, hard, [None] * 8)  # and then it is stopped
    record(db, b, easy, [1] * 20 + [0] * 30)
    record(db, b, hard, [1] * 70 + [0] * 30)

    assert (
        tryouts.write_report(images=False).answer
        == tryouts.rank().answer
        == "b leads overall with 60.0%. Too few cases were run to rule out a."
    )
    assert tryouts.compare("a", "b").verdict == "undecided"


def pose_apart(db, **sizes):
    return {name: pose(db, name, [ask(str(n), f"{name} {n}") for n in range(size)]) for name, size in sizes.items()}


@pytest.mark.parametrize("also", [{}, {"smoke": 10}], ids=["alone", "with another task"])
def test_the_suite_that_was_run_is_what_every_view_compares(db, also):
    tasks = pose_apart(db, small=40, large=200, **also)
    add_suite(db, tryouts.Suite(id="work", tasks={"small": 0.8, "large": 0.2}))
    for name, strong in (("a", "large"), ("b", "small")):
        for label, task in tasks.items():
            record(db, enter(db, name), task, [float(label in (strong, "smoke"))] * 200)

    ranking, found = tryouts.rank(), tryouts.compare("a", "b")

    assert (ranking.leader, found.verdict) == ("b", "b")
    assert ranking.answer == tryouts.write_report(images=False).answer
    assert also or ranking.tasks == found.tasks == ["work"]


def test_one_candidate_s_single_task_does_not_narrow_the_ranking_of_the_others(db, cli):
    tasks = pose_apart(db, one=30, two=30)
    for name, values in (("a", (1, 0)), ("b", (1, 1)), ("c", (1,))):
        for task, value in zip(tasks.values(), values, strict=False):
            record(db, enter(db, name), task, [value] * 30)

    ranking = tryouts.rank()

    assert ranking.answer == tryouts.write_report(images=False).answer == "b leads overall with 100.0%."
    assert ranking.unranked == ["c"] and "Not ranked" in cli("compare").stdout


def test_a_task_that_only_one_ran_leaves_the_answer_to_the_tasks_that_both_did(db):
    tasks = pose_apart(db, one=20, two=60, three=5)
    for name, values in (("a", (1, 0, 1)), ("b", (0, 1))):
        for task, value in zip(tasks.values(), values, strict=False):
            record(db, enter(db, name), task, [value] * 60)

    assert tryouts.write_report(images=False).answer == tryouts.rank().answer == "b leads overall with 75.0%."
    assert tryouts.compare("a", "b").verdict == "b"


def test_a_tie_says_how_far_behind_the_leader_can_be_in_every_view(db, cli):
    task = pose(db, "sums", 100)
    record(db, enter(db, "a"), task, [1] * 12 + [0] * 8 + [1] * 80)
    record(db, enter(db, "b"), task, [0] * 12 + [1] * 88)
    tryouts.write_report(images=False)

    found = tryouts.compare("b", "a")
    limit = f"a is at most {100 * found.high:.1f} points worse"

    assert limit in found.answer and limit in cli("compare").stdout
    assert limit in page_boards()[0]["sums"]["lead"]["detail"]


def test_a_better_candidate_that_lacks_a_task_is_named_but_not_in_a_published_claim(db, cli):
    tasks = pose_apart(db, one=40, two=40)
    for name, rights in (("a", (2, 2)), ("b", (30, 30)), ("/home/mreyes/c", (40,))):
        for task, right in zip(tasks.values(), rights, strict=False):
            record(db, enter(db, name), task, [n < right for n in range(40)])
    threat = "c has not run every task, so it is not ranked, but on one it scores 100.0% against 75.0%."

    assert tryouts.write_report(images=False).answer == f"b leads overall with 75.0%. {threat}"
    assert tryouts.rank().answer == f"b leads overall with 75.0%. /home/mreyes/{threat}"
    assert page_boards()[0]["suite:*"]["lead"]["certainty"] == "Not all are ranked"
    assert "mreyes" not in cli("compare", "--markdown").stdout


def test_nobody_leads_without_a_point(db):
    task = pose(db, "sums", 30)
    for name, tps in (("a", 10), ("b", 20), ("c", 30)):
        record(db, enter(db, name), task, [answered(0, tps=tps)] * 30)

    ranking = tryouts.rank()

    assert (ranking.leader, ranking.close, ranking.fastest, tryouts.compare("a", "b").leader) == (None, [], None, None)
    assert ranking.answer == tryouts.write_report(images=False).answer
    assert ranking.answer == "No candidate leads on sums. None has earned any points."


def measured(db, name, task, values, *, tps, size, machine=0):
    where = RunInfo(machine=MACHINES[machine], footprint=Footprint(ram=Memory(size, size)))
    record(db, enter(db, name), task, [answered(float(value), tps=tps) for value in values], circumstances=where)


def test_a_tie_on_few_cases_does_not_make_a_poor_candidate_the_fastest(db):
    task, rng = pose(db, "sums", 30), random.Random(0)
    for number in range(20):
        right = rng.sample(range(30), 26 - number)
        measured(db, f"c{number}", task, [n in right for n in range(30)], tps=10 * 2**number, size=10**9)

    ranking = tryouts.rank()

    assert min(one.mean for one in ranking.standings if one.rank[0] == 1) < 0.5
    assert min(one.mean for one in ranking.standings if one.name in [*ranking.close, ranking.fastest]) > 0.75


def test_the_fastest_and_smallest_are_shown_to_be_close_and_were_measured_alike(db, cli):
    task, right = pose(db, "sums", 400), [n >= 40 for n in range(400)]
    measured(db, "best", task, [True, *right[1:]], tps=10, size=9_000_000_000)
    measured(db, "quick", task, right, tps=30, size=4_000_025_000)
    measured(db, "elsewhere", task, right, tps=300, size=4_000_000_000, machine=1)
    measured(db, "poor", task, [n >= 100 for n in range(400)], tps=900, size=1_000_000_000)
    tryouts.write_report(images=False)

    ranking, lead = tryouts.rank(), page_boards()[0]["sums"]["lead"]

    assert (ranking.close, ranking.fastest, ranking.smallest) == (["best", "quick", "elsewhere"], "quick", "quick")
    assert "quick is the fastest of the 2 that were measured alike and quick is the smallest" in lead["bargains"]
    assert lead["bargains"] in ranking.advice and lead["bargains"] in cli("compare").stdout
