"""Each pair gets one planned look, however its table and its runs grow."""

import random
import sqlite3
from pathlib import Path

import pytest
from scripted import llama_props, prompt_of

import tryouts


def rows(wins=0, losses=0, ties=0, start=0):
    """Return rows whose prompts say who answers rightly: a alone, b alone, or both."""
    knowers = ["a"] * wins + ["b"] * losses + ["ab"] * ties
    return [(f"q{n}", f"Question {n} for {who}", "1") for n, who in enumerate(knowers, start)]


@pytest.fixture
def run(scripted, table):
    """Run candidates on a table of these rows. Each knows the rows that name its first letter."""
    urls, refused = {}, set()

    def respond(name, request):
        if (prompt := prompt_of(request)) in refused and name == "a":
            return 400, {"error": "no"}
        return "1" if name[0] in prompt.split()[-1] else "0"

    def run(rows, names=("a", "b"), file="q.csv", command=tryouts.run, **options):
        for name in {*names} - urls.keys():
            urls[name] = scripted(lambda request, name=name: respond(name, request), routes=llama_props()).url
        path = table(rows, file, header=("id", "prompt", "expected"))
        return command([f"{name}={urls[name]}" for name in names], [path, *options.pop("beside", ())], **options)

    run.refused = refused
    return run


def verdict(a="a", b="b", **options):
    return tryouts.compare(a, b, **options).verdict


def test_26_wins_to_9_is_decided_in_every_view_and_in_a_bundle(run, cli):
    run(rows(26, 9, 65))

    assert "a is better than b, by 17.0 points" in cli("compare", "a", "b").stdout
    assert tryouts.write_report(images=False).answer == tryouts.rank().answer == "a leads on q with 91.0%."
    cli("bundle", "--out", "shared.zip")
    cli("import", "shared.zip", "--store", "other")
    assert tryouts.rank(store="other").standings[0].rank == (1, 1)


def test_runs_of_the_first_release_get_their_look(run):
    run(rows(26, 9, 65), limit=20)
    run(rows(26, 9, 65), repeats=2)
    with sqlite3.connect(".tryouts/results.sqlite") as db:
        db.execute("UPDATE runs SET record = json_remove(record, '$.asks')")
    db.close()

    assert verdict() == "a"


def test_a_trial_with_a_limit_leaves_the_look_to_the_whole_table(run):
    run(rows(26, 9, 65), limit=20)
    assert verdict() == "undecided"
    run(rows(26, 9, 65))
    assert verdict() == "a"


def test_a_sample_of_a_large_table_gets_the_look_and_a_larger_sample_does_not(run):
    run(rows(1000), limit=6)
    assert verdict() == "a"
    run(rows(170, 0, 830), file="few.csv", limit=6)
    run(rows(170, 0, 830), file="few.csv", limit=40)
    found = tryouts.compare("a", "b", tasks="few")
    assert (6 <= found.flips[0].count <= 11, found.verdict) == (True, "undecided")


def test_added_rows_repeats_and_edits_bring_no_second_look(run):
    run(first := rows(5, 0, 25))
    run(grown := first + rows(2, start=30))
    assert verdict() == "undecided"  # though 7 to 0 would have decided it at first
    run(grown, repeats=2)
    run([*grown[:5], ("q5", "Edited, for a", "1"), *grown[6:]])
    assert verdict() == "undecided"
    run(grown + rows(8, start=40))
    assert verdict() == "a"


def test_a_verdict_outlasts_added_and_deleted_rows_until_they_contradict_it(run):
    run(first := rows(7, 0, 23))
    run(grown := first[:-1] + rows(0, 1, 5, start=30))
    assert verdict() == "a"
    run(grown + rows(0, 6, start=40))
    assert verdict() == "undecided"


def test_a_table_that_is_wholly_replaced_is_a_new_question(run):
    run(rows(ties=30))
    run(rows(7, 0, 13, start=100))
    assert verdict() == "a"


def test_errors_that_are_retried_complete_the_same_look(run):
    first = rows(7, 0, 23)
    run.refused.update(prompt for _, prompt, _ in first[:3])
    run(first)
    run(grown := first + rows(ties=10, start=30))
    assert verdict() == "undecided"
    run.refused.clear()
    run(grown)
    assert verdict() == "a"


def test_tasks_share_a_look_only_if_they_are_asked_together(run):
    run(rows(4, 0, 16), file="one.csv")
    run(rows(4, 0, 16, start=20), file="two.csv")
    assert verdict() == "undecided"
    run(rows(4, 0, 16), ("a2", "b2"), "one.csv", beside=[Path("two.csv")])
    assert verdict("a2", "b2") == "a"


def test_a_newcomer_meets_each_rival_on_the_table_as_it_then_is(run):
    run(first := rows(2, 0, 18))
    run(first + rows(5, start=20), ("a", "b", "b2"))
    assert (verdict(), verdict("a", "b2")) == ("undecided", "a")


def test_a_race_that_runs_out_of_cases_takes_the_verdict_of_compare(run, cli):
    assert run(rows(26, 9, 65), command=tryouts.pick).winner == "a"
    assert verdict() == "a"
    tied = run(rows(6, 4, 40), file="tied.csv", command=tryouts.pick)
    assert (tied.ending, tied.shortfall) == ("out_of_cases", -tryouts.compare("a", "b", tasks="tied").low)


@pytest.mark.parametrize("seed", range(8))
def test_pick_never_contradicts_compare(run, seed):
    rng = random.Random(seed)
    skills = {name: rng.uniform(0.2, 0.9) for name in "abcd"[: rng.randint(2, 4)]}
    knowers = ("".join(name for name in skills if rng.random() < skills[name]) for _ in range(rng.choice([60, 1100])))
    asked = [(f"q{n}", f"Question {n} for -{who}", "1") for n, who in enumerate(knowers)]
    if seed % 2:
        run(asked, list(skills)[:2], limit=40, seed=1)

    found = run(asked, list(skills), command=tryouts.pick, margin=5)

    leader = found.contenders[0]
    assert {name for name in skills if name != leader and verdict(leader, name) == "a"} == found.dropped.keys()
    assert (found.winner == leader) == (len(found.contenders) == 1)
    assert not found.winner or {standing.name: standing.rank for standing in tryouts.rank().standings}[leader] == (1, 1)
