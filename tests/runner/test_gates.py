"""Whether a candidate is good enough: `--fail-under`, and the yardstick of a log."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from counting import knows, questions
from scripted import llama_props, prompt_of
from simulation import task_scores

import tryouts
from tryouts.stats.bars import BarTest
from tryouts.store.speed import Cost


def test_full_marks_on_too_few_cases_fail_and_the_number_that_it_names_pass(cli, named, table):
    (good,) = named(good=knows(1))

    shown = cli("run", good, "--tasks", table(questions(10)), "--fail-under", "90", code=1).stdout
    assert "Gate failed: good is not shown to score at least 90% on questions." in shown and "36 in all" in shown
    assert not tryouts.run(good, table(questions(35)), fail_under=90).ok
    assert "Gate passed" in cli("run", good, "--tasks", table(questions(36)), "--fail-under", "90%").stdout


@pytest.mark.parametrize(("bar", "side"), [(82, "above"), (83, "undecided"), (92, "undecided"), (96, "below")])
def test_the_gate_passes_where_the_interval_lies_above_the_bar(named, table, bar, side):
    result = tryouts.run(named(fair=knows(0.9)), table(questions(100)), fail_under=bar)

    ((entrant,),) = (gate.entrants for gate in result.gates)
    assert (entrant.side, result.ok) == (side, side == "above")
    assert entrant.least == pytest.approx(result.summaries[0].score.low, abs=1e-4)
    assert (entrant.more_cases is not None) == (bar == 83)


def test_every_candidate_must_pass_on_every_task(named, table):
    tasks = [table(questions(50), "low.csv"), table([(f"Say {n}", "other") for n in range(50, 99)], "high.csv")]
    result = tryouts.run(named(good=knows(1), poor=knows(0.3)), tasks, fail_under=80)

    assert [gate.passed for gate in result.gates] == [True, False, False, False] and not result.ok


def test_a_suite_is_held_to_its_weighted_mean(named, table):
    table(questions(100), "known.csv"), table([(f"Say {n}", "other") for n in range(100, 200)], "unknown.csv")
    Path("tryouts.toml").write_text('[suites.both]\ntasks = { "known.csv" = 9, "unknown.csv" = 1 }\n')
    (gate,) = tryouts.run(named(good=knows(1)), "both", fail_under=80).gates

    assert gate.passed and gate.entrants[0].mean == pytest.approx(0.9)


def test_no_score_passes_no_gate(cli, named, table):
    asked = table([(f"Write {n}", "Is kind.") for n in range(50)], header=("prompt", "rubric"))
    assert "need --judge" in cli("run", *named(a="Hello"), "--tasks", asked, "--fail-under", "50", code=1).stdout


@pytest.mark.parametrize(("tasks", "bar"), [("mixed.csv", None), ("mixed.csv", 50), ("suite", None)])
def test_a_race_is_refused_if_the_limit_draws_no_case_that_can_be_graded(named, table, tasks, bar):
    table([("Say 1", "1"), *((f"Write {n}", "") for n in range(40))], "mixed.csv")
    Path("tryouts.toml").write_text('[suites.suite]\ntasks = { "mixed.csv" = 1 }\n')

    with pytest.raises(tryouts.UsageError, match="Raise --limit"):
        tryouts.pick(named(a="1", b="2"), tasks, limit=2, fail_under=bar)


@pytest.mark.parametrize("bar", ["0.9", "100", "nan", "most"])
def test_a_bar_that_would_pass_anything_or_nothing_is_refused(cli, table, bar):
    assert "90" in cli("run", "model.gguf", "--tasks", table(questions(1)), "--fail-under", bar, code=2).stderr


def test_a_score_just_under_the_bar_seldom_passes_at_any_point_of_a_race():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(150):
        task = task_scores([rng.random(300) < 0.899])
        looks = (
            task._replace(attempts=1 * (task.turns < seen), scored=task.turns < seen) for seen in range(50, 301, 50)
        )
        passed += any(BarTest([look], None, 0, None, 0.9).side == "above" for look in looks)
    assert passed <= 0.05 * 150


def test_one_candidate_races_a_bar_and_stops_early(cli, named, table):
    good, poor = named(good=knows(0.95), poor=knows(0.4))
    asked = table(questions(1000))

    found = json.loads(cli("pick", good, "--tasks", asked, "--fail-under", "80", "--json").stdout)
    assert (found["winner"], found["gate"]["entrants"][0]["side"]) == ("good", "above") and found["calls"] < 200
    result = tryouts.pick(poor, asked, fail_under=80)
    assert (result.ending, result.ok, result.calls < 100) == ("none_qualifies", False, True)
    assert tryouts.pick([poor, good], asked, fail_under=80).winner == "good"
    assert tryouts.pick(good, asked, fail_under=94, max_calls=30).ending == "call_budget"


def test_a_candidate_at_the_bar_stops_undecided_and_stops_there_again(cli, named, table):
    (fair,), asked = named(fair=knows(0.8)), table(questions(600))

    first = cli("pick", fair, "--tasks", asked, "--fail-under", "80", "--json", code=1)
    again = tryouts.pick(fair, asked, fail_under=80)

    calls = json.loads(first.stdout)["calls"]
    assert calls <= 500 and f"fair stops undecided: the {600 - calls} cases left" in first.stderr
    assert (again.ending, again.gate.entrants[0].side, again.dropped, again.new) == ("out_of_cases", "undecided", {}, 0)


def test_stored_scores_that_the_race_has_not_reached_do_not_make_it_give_up(named, table):
    (good,) = named(good=lambda request: knows(0.8 if int(prompt_of(request).split()[-1]) < 300 else 1)(request))
    tryouts.run(good, table(questions(300)))

    assert tryouts.pick(good, table(questions(600)), fail_under=82.5).winner == "good"


def test_a_race_takes_no_stored_results_of_a_server_that_has_no_name(scripted, table):
    url, asked = scripted(knows(1), routes=llama_props()).url, table(questions(200))
    tryouts.run([url, f"mine={url}"], asked)

    assert tryouts.pick(f"mine={url}", asked, fail_under=90).new == 0
    result = tryouts.pick(url, asked, fail_under=90)
    assert result.gate.passed and 36 <= result.gate.entrants[0].cases <= result.new


def test_a_race_for_the_best_is_not_closed_by_such_results(scripted, table):
    urls = [scripted(knows(share), models=[f"m{share}"], routes=llama_props()).url for share in (1, 0.8)]
    tryouts.run(urls, asked := table(questions(200)))

    assert tryouts.compare("m1", "m0.8").verdict == "a"
    assert tryouts.pick(urls, asked, max_calls=40).choice is None


def test_the_smallest_that_is_good_enough_wins_and_not_the_best(named, table, monkeypatch):
    sizes = iter([8e9, 4e9, 1e9])
    costs = defaultdict(lambda: Cost(decode_tps=None, timed_on=None, peak_ram_bytes=next(sizes), peak_vram_bytes=None))
    monkeypatch.setattr("tryouts.analysis.gating.cost_of", lambda db, id, _: costs[id])

    candidates = named(large=knows(1), middle=knows(0.9), small=knows(0.5))
    result = tryouts.pick(candidates, table(questions(1000)), fail_under=75)
    assert (result.winner, list(result.dropped)) == ("middle", ["small"])
    assert "middle is the smallest candidate that is shown to score at least 75%" in result.gate.answer
