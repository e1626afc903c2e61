"""A reply that fails is told so, and asked again."""

import json
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts
from tryouts import Settings

TWO = Settings(tries=2)
TASK = """
[defaults]
tries = 2

[[cases]]
id = "sum"
prompt = "Make total() work."
workspace = "repo"

[cases.check]
kind = "repo-tests"
runner = "unittest"
fail_to_pass = ["test_sum.Sum.test_total"]
hidden."test_sum.py" = '''
import unittest, a, b
class Sum(unittest.TestCase):
    def test_total(self):
        self.assertEqual(a.x + b.y, 42)
'''
"""
AGENT = """
import json, os, sys, urllib.request
prompt = json.load(open(sys.argv[-1]))["case"]["prompt"]
body = json.dumps({"messages": [{"role": "user", "content": prompt}]}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
name, text = ("b.py", "y = 2") if "40 != 42" in prompt and "40" in open("a.py").read() else ("a.py", "x = 40")
open(name, "w").write(text)
"""


def file(name, text):
    return f"{name}\n```python\n{text}\n```"


def in_turn(*replies):
    return lambda request: replies[len(request["messages"]) // 2]


@pytest.fixture
def task():
    Path("sum/repo").mkdir(parents=True)
    for name, text in {"task.toml": TASK, "repo/a.py": "x = 0\n", "repo/b.py": "y = 0\n"}.items():
        Path("sum", name).write_text(text)
    return "sum"


@pytest.fixture
def questions(table):
    return table([("Capital of France?", "Paris"), ("Capital of Peru?", "Lima"), ("Capital of Chad?", "N'Djamena")])


def test_each_try_has_its_share_and_the_answer_is_never_told(named, questions):
    candidates = named(a=in_turn("Paris", "Lima"))

    (summary,) = tryouts.run(candidates, questions, settings=TWO).summaries

    assert summary.score.mean == pytest.approx(2 / 3)
    figures = {figure.name: figure.value for figure in summary.figures}
    assert (figures["passed by try 1"], figures["passed by try 2"]) == pytest.approx((1 / 3, 2 / 3))
    requests = named.servers["a"].requests
    assert len(requests) == 5
    assert "Lima" not in json.dumps(requests) and "Djamena" not in json.dumps(requests)


def test_tries_are_resumed_regraded_and_kept_apart_from_one_try(named, questions):
    candidates = named(a=in_turn("Paris", "Lima"))
    assert [*tryouts.dry_run(candidates, questions, settings=TWO)[0].missing_calls.values()] == [6]
    (first,) = tryouts.run(candidates, questions, settings=TWO).summaries

    assert tryouts.regrade()[0].figures == first.figures
    assert [*tryouts.dry_run(candidates, questions, settings=TWO)[0].missing_calls.values()] == [0]
    assert [*tryouts.dry_run(candidates, questions)[0].missing_calls.values()] == [3]


def test_the_second_try_sees_the_tests_output_and_builds_on_the_first(named, task):
    candidates = named(a=in_turn(file("a.py", "x = 40"), file("b.py", "y = 2")))

    tryouts.run(candidates, task)

    (row,) = tryouts.rows()
    assert (row.score, row.marks) == (1, ("try_2",))
    told = prompt_of(named.servers["a"].requests[-1])
    assert "40 != 42" in told and "x = 40" in told
    assert tryouts.regrade()[0].score.mean == 1


def test_a_reply_with_no_changes_is_told_what_was_missing(named, task):
    tryouts.run(named(a=in_turn("Sure!", file("a.py", "x = 42"))), task)

    assert "holds no diff" in prompt_of(named.servers["a"].requests[-1])
    assert [row.score for row in tryouts.rows()] == [1]


def test_a_first_try_that_passes_is_graded_once(named, task, monkeypatch):
    runs, run = [], tryouts.RepoTests.run
    monkeypatch.setattr(tryouts.RepoTests, "run", lambda *given: runs.append(1) or run(*given))

    tryouts.run(named(a=in_turn(file("a.py", "x = 42"))), task)

    assert [(row.score, row.marks) for row in tryouts.rows()] == [(1, ())]
    assert len(runs) == len(named.servers["a"].requests) == 1


def test_a_try_that_could_not_be_graded_is_made_again(named, task, monkeypatch):
    candidates = named(a=in_turn(file("a.py", "x = 40"), file("b.py", "y = 2")))
    with monkeypatch.context() as broken:
        broken.setattr(tryouts.RepoTests, "run", lambda *_: 1 / 0)
        tryouts.run(candidates, task)
    assert [(row.status, row.score) for row in tryouts.rows()] == [("error", None)]

    tryouts.run(candidates, task)

    assert [row.score for row in tryouts.rows()] == [1]


def test_an_agent_gets_a_second_session_in_the_files_that_it_left(named, task):
    Path("agent.py").write_text(AGENT)

    tryouts.run(named(a="unused"), task, settings=Settings(agent=("python", "agent.py")))

    assert [(row.score, row.marks) for row in tryouts.rows()] == [(1, ("try_2",))]


def test_earlier_tries_at_a_private_task_stay_out_of_a_bundle(named, questions):
    tryouts.run(named(a=in_turn("Atlantis", "Lima")), questions, settings=TWO)

    for own_text in (False, True):
        tryouts.bundle(f"{own_text}.zip", own_text=own_text)
        tryouts.import_results(f"{own_text}.zip", store=str(own_text))
        assert ("Atlantis" in repr([*tryouts.attempts(str(own_text))])) == own_text
        assert "passed by try 1" in [figure.name for figure in tryouts.summaries(str(own_text))[0].figures]


def test_an_agent_can_correct_a_helper_that_it_wrote_in_an_earlier_try(named, task):
    Path("sum/task.toml").write_text(TASK.replace('workspace = "repo"', 'workspace = "repo"\neditable = ["a.py"]'))
    Path("agent.py").write_text(
        AGENT.partition("name, text =")[0]
        + """
text = "x = 42" if os.path.exists("helper.py") else "x = 1"
open("helper.py", "w").write(text)
open("a.py", "w").write("from helper import x")
"""
    )

    tryouts.run(named(a="unused"), task, settings=Settings(agent=("python", "agent.py")))

    assert [(row.score, row.marks) for row in tryouts.rows()] == [(1, ("try_2",))]
