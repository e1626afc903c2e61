"""Ctrl-C, SIGTERM and the end of the budget stop a command at once, whatever it is waiting for."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from machines import until

import tryouts
from tryouts.util.event_loop import run_sync
from tryouts.util.stopping import in_thread, run_program

PROMPT_S = 8  # far above what a stop takes, and far below what the work would
SLEEP = "import os; os.execvp('sleep', ['sleep', '600'])"
REPOSITORY = """
[[cases]]
prompt = "Repair it."
workspace = "start"
editable = ["calc.py"]
reference = '''{reply}'''
check = {{kind = "repo-tests", runner = "unittest", fail_to_pass = ["test_calc.Add.test_sum"]}}
"""
TESTS = "import unittest, calc\nclass Add(unittest.TestCase):\n    def test_sum(self):\n        assert calc.two == 2\n"
HANGS = f"calc.py\n```python\n{SLEEP}\n```"
OWN_CHECK = """
import os, subprocess, tryouts

class Slow(tryouts.Check, frozen=True):
    def score(self, case, attempt):
        return tryouts.Score(float(not subprocess.call(["sleep", os.environ.get("SECONDS_TO_GRADE", "600")])))

def cases():
    yield tryouts.Case(id="1", messages=(tryouts.Message("user", "Hello?"),), check=Slow())
"""


def repository_task():
    Path("mine/start").mkdir(parents=True)
    Path("mine/start/calc.py").write_text("two = 1\n")
    Path("mine/start/test_calc.py").write_text(TESTS)
    Path("mine/task.toml").write_text(REPOSITORY.format(reply=HANGS))
    return "./mine"


def own_task():
    Path("mine").mkdir()
    Path("mine/task.toml").touch()
    Path("mine/task.py").write_text(OWN_CHECK)
    return "./mine"


def is_sleeping(processes):
    with suppress(psutil.Error):
        return any(process.cmdline()[-2:] == ["sleep", "600"] for process in processes)


def stop_when_asleep(*arguments, how=signal.SIGINT, send=os.kill):
    """Run a command until something in it sleeps, stop it, and see that it ends at once and leaves nothing."""
    command = [sys.executable, "-m", "tryouts", *map(str, arguments)]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            until(lambda: process.poll() is not None or is_sleeping(process.children(recursive=True)))
            assert process.returncode is None, process.stderr.read()
            started = process.children(recursive=True)
            if how:
                send(process.pid, how)
            said = process.communicate(timeout=PROMPT_S if how else 2 * PROMPT_S)[1]
        finally:
            with suppress(psutil.Error):
                process.kill()
    assert not [left for left in started if left.is_running() and left.status() != psutil.STATUS_ZOMBIE]
    assert "Traceback" not in said and process.returncode == (130 if how else 0), said
    return said


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_grading_is_stopped_and_so_is_each_command_that_takes_it_up(scripted, how):
    server, task = scripted(HANGS), repository_task()

    stop_when_asleep("run", f"a={server.url}", "--tasks", task, how=how)
    stop_when_asleep("run", f"a={server.url}", "--tasks", task, how=how)
    stop_when_asleep("regrade", how=how)

    assert [row.score for row in tryouts.rows()] == [None]


def test_a_race_a_file_of_replies_and_a_verification_are_stopped(scripted):
    task = repository_task()
    case = tryouts.Catalog().load(task).cases[0].id
    Path("replies.jsonl").write_text(json.dumps({"case": case, "reply": HANGS}))

    stop_when_asleep("pick", f"a={scripted(HANGS).url}", f"b={scripted(HANGS).url}", "--tasks", task)
    stop_when_asleep("score", task, "replies.jsonl")
    stop_when_asleep("tasks", "verify", task)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_tasks_own_check_is_stopped_with_no_score_and_is_graded_next_time(scripted, cli, send):
    run = ["run", f"a={scripted().url}", "--tasks", own_task()]

    stop_when_asleep(*run, send=send)
    stop_when_asleep(*run, send=send)
    assert [row.score for row in tryouts.rows()] == [None]

    cli(*run, env=os.environ | {"SECONDS_TO_GRADE": "0"})
    assert [row.score for row in tryouts.rows()] == [1]


@pytest.mark.parametrize("make_task", [repository_task, own_task])
def test_the_budget_ends_a_grading_and_starts_no_other(scripted, make_task):
    run = ["run", f"a={scripted(HANGS).url}", "--tasks", make_task(), "--budget", "4s"]

    assert "The budget ended before all of mine was graded" in stop_when_asleep(*run, how=None)
    stop_when_asleep(*run, how=None)

    assert [row.score for row in tryouts.rows()] == [None]


def test_the_budget_ends_a_race_and_a_model_that_is_still_loading(scripted, table):
    Path("slow.sh").write_text("sleep 600")
    racers = [f"a={scripted(HANGS).url}", f"b={scripted(HANGS).url}"]

    stop_when_asleep("run", "slow.sh", "--tasks", table([("1 + 1?", 2)]), "--budget", "3s", how=None)
    stop_when_asleep("pick", *racers, "--tasks", repository_task(), "--budget", "4s", how=None)


def test_an_agent_is_stopped(scripted):
    Path("agent.py").write_text(SLEEP)

    stop_when_asleep(
        "run", scripted().url, "--tasks", repository_task(), "--solver", "agent", "--agent", "python agent.py"
    )


def test_from_repo_is_stopped_while_it_runs_the_tests():
    Path("repo").mkdir()
    Path("repo/calc.py").write_text("def add(a, b):\n    if a > b:\n        return a + b\n    return b + a\n")
    Path("repo/test_calc.py").write_text(f"import unittest, calc\n{SLEEP}")
    git = ["git", "-C", "repo", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], check=True)

    stop_when_asleep(
        "tasks", "from-repo", "repo", "--kind", "defect", "--test-command", "python -m unittest", how=signal.SIGTERM
    )


def test_a_cancelled_install_leaves_none_of_its_processes():
    async def install_briefly():
        installing = asyncio.create_task(in_thread(run_program, ["sh", "-c", "sleep 600 & wait"]))
        while not is_sleeping(started := psutil.Process().children(recursive=True)):
            await asyncio.sleep(0.01)
        installing.cancel()
        await asyncio.wait([installing])
        return started

    assert not is_sleeping(run_sync(install_briefly()))


def test_one_ctrl_c_reaches_code_that_blocks_the_event_loop():
    async def block():
        signal.raise_signal(signal.SIGINT)
        time.sleep(600)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_sync(block())
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_result_that_arrives_with_ctrl_c_is_not_used():
    async def grade():
        os.kill(os.getpid(), signal.SIGINT)
        return 0

    async def conclude():
        stored.append(run_sync(grade()))

    stored, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_sync(conclude())
    finally:
        signal.signal(signal.SIGINT, before)
    assert stored == []
