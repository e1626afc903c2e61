"""Tasks that another installed package adds through the entry point group `tryouts.tasks`."""

import json
import os
import zipfile
from pathlib import Path

import pytest

TASK = """
from tryouts import Case, Message
from .words import VERB

def cases(count):
    return [Case(id=str(n), messages=(Message("user", f"{VERB} {n}"),), expected="1") for n in range(count)]
"""
ENTRY_POINTS = """
[tryouts.tasks]
my-task = acme.sums
broken = acme.absent
no-folder = acme
smoke-chat = acme.sums
"""


@pytest.fixture
def installed(cli):
    """Run the command line with the package `acme` installed."""
    files = {
        "acme/__init__.py": "",
        "acme/sums/__init__.py": "",
        "acme/sums/task.toml": 'title = "Sums"\nparameters = { count = 2 }',
        "acme/sums/task.py": TASK,
        "acme/sums/words.py": 'VERB = "Classified"',
        "acme-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n",
        "acme-1.0.dist-info/entry_points.txt": ENTRY_POINTS,
    }
    for name, text in files.items():
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site", name).write_text(text)
    path = os.pathsep.join(filter(None, [str(Path("site").resolve()), os.environ.get("PYTHONPATH")]))
    return lambda *arguments, **options: cli(*arguments, env=os.environ | {"PYTHONPATH": path}, **options)


def test_it_is_listed_and_neither_replaces_a_built_in_task_nor_is_hidden_by_a_broken_one(installed):
    done = installed("tasks", "list", "--json")
    titles = {task["id"]: task["title"] for task in json.loads(done.stdout)}

    assert titles["my-task"] == "Sums" != titles["smoke-chat"]
    assert "broken" not in titles
    assert "acme could not load 'broken'" in done.stderr


def test_it_is_verified_by_name_with_parameters(installed):
    assert "reference: 100.0% over 3 cases" in installed("tasks", "verify", "My_Task:count=3").stdout


@pytest.mark.parametrize(
    ("name", "message"), [("no-folder", "not a package with a task.toml"), ("my-tsk", "Did you mean my-task?")]
)
def test_a_wrong_name_or_entry_point_is_explained(installed, name, message):
    assert message in installed("tasks", "show", name, code=2).stderr


def test_it_runs_in_a_suite_is_regraded_and_is_bundled_as_the_user_s_own(installed, scripted):
    def scores():
        rows = map(json.loads, installed("export", "--format", "jsonl").stdout.splitlines())
        return [(row["task"], row["score"]) for row in rows]

    Path("tryouts.toml").write_text("[suites.work.tasks]\nmy-task = 1")
    installed("run", scripted("1").url, "--tasks", "work")
    assert scores() == [("my-task", 1)] * 2

    Path("site/acme/sums/task.py").write_text(TASK.replace('expected="1"', 'expected="22"'))
    installed("regrade")
    assert scores() == [("my-task", 0)] * 2

    installed("bundle", "--out", "results.zip")
    with zipfile.ZipFile("results.zip") as bundle:
        text = b"".join(map(bundle.read, bundle.namelist())).replace(b" ", b"")
    assert b"my-task" in text
    assert b'"built_in":true' not in text
    assert b"Classified" not in text
