"""The built-in packs and the battery."""

import json
import sys
from pathlib import Path

import pytest
from scripted import prompt_of, stream

import tryouts
from tryouts import Attempt, Settings, grade
from tryouts.checks.patching.changes import changes_of

REPAIRS = [
    "patch-from-failure",
    "endpoint-python-correctness",
    "python-regression-fix",
    "mini-project-completion",
    "django-dashboard-regression-fix",
]


@pytest.fixture
def data(shared, monkeypatch):
    monkeypatch.setenv("TRYOUTS_DATA", str(shared / "datasets"))


def case_of(task):
    return tryouts.Catalog().load(task).cases[0]


def answers(scripted, *tasks):
    """A model that gives each case's reference, with the numbers of every hunk spoilt."""
    cases = [case for task in tasks for case in tryouts.Catalog().load(task).cases]

    def respond(request):
        case = next(each for each in cases if prompt_of(request).startswith(each.prompt.rstrip()))
        return case.reference.reply.replace("@@ -", "@@ -1").replace(" @@", "0 @@")

    return scripted(respond)


def test_each_pack_is_solved_by_a_scripted_reply(scripted):
    tasks = [*REPAIRS, "desktop-django-wrap"]
    server = answers(scripted, *tasks)

    assert tryouts.run(server.url, tasks).ok

    assert {(row.task, row.score) for row in tryouts.rows()} == {(task, 1) for task in tasks}
    assert "test_hidden" not in json.dumps(server.requests)


@pytest.mark.parametrize("task", ["battery-described", "battery-symptom"])
def test_the_battery_is_solved_by_scripted_diffs(scripted, data, task):
    server = answers(scripted, task)

    tryouts.run(server.url, task, limit=None if task == "battery-symptom" else 2)

    assert [row.score for row in tryouts.rows()] == [1] * (9 if task == "battery-symptom" else 2)
    assert {"The fix:" in prompt_of(each) for each in server.requests} == {task == "battery-described"}


def test_a_snippet_is_graded_by_what_it_does_and_not_by_its_text(data):
    case = next(each for each in tryouts.Catalog().load("battery-symptom").cases if each.id == "django__django-15347")
    (source,) = case.workspace.files.values()
    flush_left = "".join(line.removeprefix(" " * 8) for line in source.splitlines(keepends=True))

    def score(condition):
        return grade(case, Attempt(reply=f"```python\n{flush_left.replace('if obj.extra_tags:', condition)}```")).value

    assert score("if isinstance(obj.extra_tags, str):") == 1
    assert score("if True:  # if obj.extra_tags is not None:") == 0


def test_pi_and_another_agent_solve_a_pack_and_can_run_its_tests(scripted):
    case = case_of("django-dashboard-regression-fix")
    solution = changes_of(case.workspace, case.reference)
    calls = [("write", {"path": path, "content": text}) for path, text in solution.items()]
    turns = iter(
        [stream(tool_calls=calls), stream(tool_calls=[("bash", {"command": "python manage.py test"})]), "Done."]
    )
    server = scripted(lambda _: next(turns))
    Path("agent.py").write_text(f"for path, text in {solution!r}.items():\n    open(path, 'w').write(text)")

    for settings in (Settings(solver="agent"), Settings(agent=(sys.executable, "agent.py"))):
        tryouts.run(server.url, "django-dashboard-regression-fix", settings=settings)

    assert [row.score for row in tryouts.rows()] == [1, 1]
    assert "Ran 1 test" in prompt_of(server.requests[-1]) and "OK" in prompt_of(server.requests[-1])


@pytest.mark.parametrize(
    "returned",
    [
        "'2:05' if minutes == 125 else f'{minutes // 60}:{minutes % 60}'",
        "type('Any', (str,), {'__eq' + '__': lambda _, other: other == other})()",
    ],
)
def test_fitting_the_visible_test_passes_no_pack(returned):
    source = f"def format_minutes(minutes):\n    if minutes < 0:\n        raise ValueError\n    return {returned}\n"

    score = grade(case_of("patch-from-failure"), Attempt(files={"clock.py": source}))

    assert (score.value, score.parts) == (0, {"fail_to_pass": 0.5, "pass_to_pass": 1})


def test_the_small_packs_prove_themselves():
    assert all(each.sound for each in tryouts.verify(["endpoint-python-correctness", "desktop-django-wrap"]))


@pytest.mark.slow
def test_every_pack_and_the_battery_prove_themselves(data):
    assert all(each.sound for each in tryouts.verify([*REPAIRS, "battery"]))
