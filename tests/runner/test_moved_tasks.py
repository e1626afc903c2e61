"""A table or a task folder keeps its results when it is renamed, moved or copied."""

import shutil
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts


def write(name, numbers=range(10)):
    """Write a table, or for a name with no suffix a task folder."""
    path = Path(name) if Path(name).suffix else Path(name, "cases.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("prompt,expected\n" + "".join(f"Say {n},{n}\n" for n in numbers))
    if not Path(name).suffix:
        Path(name, "task.toml").write_text('cases = "cases.csv"')
    return name


@pytest.fixture
def run(scripted):
    urls = {name: scripted(lambda request: prompt_of(request).split()[-1]).url for name in "ab"}
    return lambda name, tasks, **options: tryouts.run(f"{name}={urls[name]}", tasks, **options)


def stored(**options):
    return sorted((one.task, one.candidate) for one in tryouts.summaries(**options))


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("q.csv", "r.csv", "r"), ("q.csv", "in/q.csv", "q"), ("q", "r", "r"), ("q", "in/q", "q"), ("q.csv", "in/r", "r")],
)
@pytest.mark.parametrize(("numbers", "shared"), [(range(10), 10), (range(3, 20), 7)])
def test_a_task_that_is_moved_and_edited_is_the_same_under_its_new_name(run, old, new, name, numbers, shared):
    run("a", write(f"work/{old}"))
    shutil.rmtree("work")

    run("b", write(f"work/{new}", numbers))

    assert stored() == [(name, "a"), (name, "b")]
    assert tryouts.compare("a", "b", tasks=f"work/{new}").cases == shared


@pytest.mark.parametrize("task", ["q.csv", "data/q.csv", "q"])
@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("store", [".tryouts", "out/store"])
def test_a_project_that_is_copied_or_moved_with_its_store_keeps_its_tasks(run, task, transfer, store):
    run("a", [write(f"one/{task}"), write("one/other/q.csv", range(50, 55))], store=f"one/{store}")
    transfer("one", "two")
    assert stored(store=f"two/{store}", tasks=f"two/{task}") == [("q", "a")]

    run("b", [write(f"two/{task}", range(6, 20)), "two/other/q.csv"], store=f"two/{store}")

    assert stored(store=f"two/{store}") == [("other-q", "a"), ("other-q", "b"), ("q", "a"), ("q", "b")]


def test_a_table_that_is_renamed_in_a_copy_of_its_project_is_the_same(run):
    run("a", write("one/q.csv"), store="one/.tryouts")
    shutil.copytree("one", "two")
    Path("two/q.csv").rename("two/r.csv")

    run("b", "two/r.csv", store="two/.tryouts")

    assert stored(store="two/.tryouts") == [("r", "a"), ("r", "b")]


@pytest.mark.parametrize("task", ["q.csv", "q"])
def test_an_exact_copy_is_the_same_task_until_it_is_edited(run, task):
    run("a", write(f"one/{task}"))
    run("b", write(f"two/{task}"))
    assert stored() == stored(tasks=f"two/{task}") == [("q", "a"), ("q", "b")]

    run("b", write(f"two/{task}", range(9)))

    assert stored() == [("q", "a"), ("q", "b"), ("two-q", "b")]
    assert tryouts.compare("a", "b", tasks="q").cases == 10


def test_two_copies_in_one_run_are_two_tasks(run):
    run("a", write("one/q.csv"))
    run("a", [write("two/q.csv"), "one/q.csv"])

    assert stored() == [("q", "a"), ("two-q", "a")]


def test_another_table_does_not_take_the_place_of_a_deleted_one_of_its_name(run):
    run("a", write("one/q.csv"))
    shutil.rmtree("one")

    run("b", write("two/q.csv", range(50, 60)))

    assert stored() == [("q", "a"), ("two-q", "b")]


def test_a_renamed_table_stays_in_its_suite(run):
    Path("tryouts.toml").write_text('[suites.work]\ntasks = { "q.csv" = 1, "other.csv" = 1 }\n')
    write("q.csv"), write("other.csv", range(50, 55))
    run("a", "work", limit=4)
    Path("q.csv").rename("r.csv")

    assert run("a", "r.csv", limit=4).summaries[0].attempts == 4
    assert stored() == [("other", "a"), ("r", "a"), ("work", "a")]
    assert tryouts.summaries()[-1].score.mean == 1
