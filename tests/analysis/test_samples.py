"""One question answered once is one sample, however many files, ids or tasks hold it."""

import csv
import json
import random
import re
from itertools import combinations
from pathlib import Path

import pytest
from scripted import prompt_of
from stores import ask, enter, pose, record

import tryouts
from tryouts.records import Workspace
from tryouts.store.database import empty_store, open_store
from tryouts.store.samples import read_samples

ROWS = [(f"Say {n}", str(n)) for n in range(40)]


def write(name, rows, header=("prompt", "expected")):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return name


@pytest.fixture
def pair(scripted):
    """`a` is always right, and `b` is wrong about the numbers below 5, which is too little to tell them apart."""

    def server(least):
        def respond(request):
            number = int(re.search(r"\d+", prompt_of(request))[0])
            return str(number if number >= least else 999)

        return scripted(respond).url

    return [f"a={server(0)}", f"b={server(5)}"]


def figures(found):
    return found.verdict, found.cases, found.samples, pytest.approx((found.difference, found.low, found.high))


def score_of(candidate, task):
    [score] = [one.score for one in tryouts.summaries(candidates=candidate) if one.task == task]
    return score.mean, score.low, score.high


COPIES = {
    "the same rows": lambda: write("r.csv", ROWS),
    "a subset": lambda: write("r.csv", ROWS[:8]),
    "other ids": lambda: write("r.csv", [(f"x{n}", *row) for n, row in enumerate(ROWS)], ("id", "prompt", "expected")),
    "other case and spaces": lambda: write("r.csv", [(text.upper().replace(" ", "  "), n) for text, n in ROWS]),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_second_table_of_the_same_questions_adds_no_evidence(pair, kind):
    tryouts.run(pair, write("q.csv", ROWS))
    alone = tryouts.compare("a", "b")

    tryouts.run(pair, ["q.csv", COPIES[kind]()])
    both = tryouts.compare("a", "b", tasks=["q", "r"])

    assert figures(both) == ("undecided", 40, 40, (alone.difference, alone.low, alone.high))
    assert (both.flips[0].count, len(both.flips[0].cases), both.unshared) == (5, 5, 0)
    assert [(one.cases, round(one.mean, 9), one.rank) for one in both.standings] == [
        (40, 1, (1, 2)),
        (40, 0.875, (1, 2)),
    ]
    assert "tied with b" in tryouts.write_report(images=False).answer


def test_a_table_that_is_in_a_suite_five_times_counts_once(pair):
    names = [write(f"q{n}.csv", ROWS) for n in range(5)]
    members = ", ".join(f'"{name}" = 1' for name in names)
    Path("tryouts.toml").write_text(f"[suites.work]\ntasks = {{ {members} }}\n")

    race = tryouts.pick(pair, "work")
    suite, alone = tryouts.compare("a", "b", tasks="work"), tryouts.compare("a", "b", tasks="q0")

    assert (race.winner, race.ending, race.attempts) == (None, "out_of_cases", 400)
    assert figures(suite) == ("undecided", 40, 40, (alone.difference, alone.low, alone.high))
    assert score_of("b", "work") == pytest.approx(score_of("b", "q0"))
    assert tryouts.pick(pair, names).winner is None


@pytest.mark.parametrize("spell", [lambda text, copy: text, lambda text, copy: text.replace(" ", " " * (copy + 1))])
def test_copies_under_other_ids_are_one_sample_in_every_view(pair, spell):
    rows = [(f"{n}-{copy}", spell(f"Say {n}", copy), n, f"t{n % 2}") for n in range(3) for copy in range(20)]
    ran = tryouts.run(pair, write("q.csv", rows, ("id", "prompt", "expected", "tags")))
    tryouts.bundle("out.zip")
    tryouts.import_results("out.zip", store="theirs")

    for store in (".tryouts", "theirs"):
        found = tryouts.compare("a", "b", store)
        assert (found.verdict, found.cases, found.samples) == ("undecided", 60, 3)
    assert ran.summaries[0].score.low == pytest.approx(0.025 ** (1 / 3))
    assert [figure.low for figure in ran.summaries[0].figures] == pytest.approx([0.025 ** (1 / 2), 0.025])
    assert tryouts.pick(pair, "q.csv").winner is None


def test_a_question_in_many_copies_weighs_as_much_as_any_other(pair):
    tryouts.run(pair, [write("q.csv", ROWS), write("r.csv", ROWS + ROWS[:1] * 60)])

    assert score_of("b", "r") == pytest.approx(score_of("b", "q"))
    assert tryouts.compare("a", "b", tasks="r").difference == pytest.approx(5 / 40)


def test_tasks_that_the_first_release_stored_twice_count_once_without_a_run():
    """That release gave copies with ids no group, and stored a moved table again as q-2."""
    cases = [ask(f"{n}-{copy}", f"Say {n}", str(n)) for n in range(3) for copy in range(20)]
    with open_store(create=True) as db:
        for name in ("q", "q-2"):
            record(db, enter(db, "a"), task := pose(db, name, cases), [1] * 60)
            record(db, enter(db, "b"), task, [0] * 60)
        db.execute("UPDATE cases SET question = NULL")  # as for a case whose record lacks some of what was asked

    found = tryouts.compare("a", "b", tasks=["q", "q-2"])

    assert (found.verdict, found.cases, found.samples) == ("undecided", 60, 3)


@pytest.mark.parametrize("heading", ["group", "Group", "GROUP_ID", "groupId", "Group name", "groups"])
def test_a_group_column_makes_samples(pair, heading):
    groups = ["Shop", "shop ", "7", "7.0", "", ""]  # the last two rows are in no group, though one has the id 7
    rows = [(n + 3, *ROWS[n], group) for n, group in enumerate(groups)]

    tryouts.run(pair, write("q.csv", rows, ("id", "prompt", "expected", heading)))

    assert tryouts.compare("a", "b").samples == 4
    assert tryouts.summaries()[1].deviation == pytest.approx(0.5)  # of 0, 0, 0 and 1


def test_a_group_may_be_given_in_task_toml_and_in_json():
    Path("mine").mkdir()
    Path("mine/task.toml").write_text(
        'cases = [{prompt = "A", expected = "1", group = 7}, {prompt = "B", expected = "2"}]'
    )
    Path("mine.jsonl").write_text(json.dumps({"prompt": "A", "expected": "1", "group": 7.0}))

    assert [case.group for case in tryouts.Catalog().load("mine").cases] == ["7", None]
    assert [case.group for case in tryouts.Catalog().load("mine.jsonl").cases] == ["7"]


def test_a_group_that_spans_two_tables_is_one_sample_of_all_its_cases(pair):
    rows, header = [(*row, n % 10) for n, row in enumerate(ROWS)], ("prompt", "expected", "group")

    tryouts.run(pair, [write("q.csv", rows[:10], header), write("r.csv", rows[10:], header)])
    found = tryouts.compare("a", "b")

    assert (found.cases, found.samples, found.difference) == (40, 10, pytest.approx(5 / 40))


def test_cases_that_only_look_alike_stay_apart():
    cases = [
        ask("1", "Is X a capital letter?", "yes"),
        ask("2", "Is x a capital letter?", "no"),
        ask("3", "Fix it.", workspace=Workspace(files={"a.py": "1"})),
        ask("4", "Fix it.", workspace=Workspace(files={"a.py": "2"})),
    ]
    with empty_store() as db:
        assert read_samples(db, [pose(db, "mine", cases)[0]]).firsts == {}


def test_another_tools_cases_without_prompts_stay_apart():
    with empty_store() as db:
        task, _ = pose(db, "llm-benchpacks/pack", [ask("1", ""), ask("2", "")])
        db.execute("UPDATE tasks SET source = ''")

        assert read_samples(db, [task]).firsts == {}


@pytest.mark.parametrize("seed", range(20))
def test_samples_are_the_cases_that_a_chain_of_copies_and_groups_joins(seed):
    rng, stored, tasks = random.Random(seed), [], []
    with empty_store() as db:
        for name in "xyz":
            prompts = [f"{rng.choice('Qq')} {rng.randrange(40)}" for _ in range(12)]
            cases = [ask(str(n), text, group=rng.choice([None] * 12 + [*"abcdef"])) for n, text in enumerate(prompts)]
            task, own = pose(db, name, cases)
            tasks, stored = [*tasks, task], stored + own
        samples = read_samples(db, tasks)

    joined = {one.id: {one.id} for one in stored}
    for one, other in combinations(stored, 2):
        if one.case.prompt.lower() == other.case.prompt.lower() or (one.case.group or 0) == other.case.group:
            union = joined[one.id] | joined[other.id]
            joined |= dict.fromkeys(union, union)
    assert {id: samples.of(id) for id in joined} == {id: min(members) for id, members in joined.items()}
