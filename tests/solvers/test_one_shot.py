"""The one-shot build, on a small local repository, with a script in the place of each hosted agent."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import stream

import tryouts
from tryouts import Settings

KEY = "sk-test-0123456789abcdef"
SMOKE = """console.log('"GET /health/ HTTP/1.1" 200\\n"GET / HTTP/1.1" 200');"""
APP = {
    "electron/package.json": json.dumps({"scripts": {"smoke:packaged": "node smoke.cjs"}}),
    "electron/.npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
    "electron/smoke.cjs": "require('node:assert').equal(require('fs').readFileSync('icon.png')[1], 255);" + SMOKE,
    "electron/scripts/start.test.cjs": "require('node:test')('starts', () => {});",
}
BUILD = """
for name, text in {!r}.items():
    os.makedirs(os.path.dirname(name), exist_ok=True)
    open(name, "w").write(text)
open("electron/icon.png", "wb").write(bytes([0, 255]))
"""


def git(*arguments):
    command = ["git", "-C", "source", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def task(monkeypatch, tmp_path):
    Path("source").mkdir()
    git("init")
    for text in ("the start\n", "a later answer\n"):
        Path("source/README").write_text(text)
        git("add", "-A")
        git("commit", "-m", text)
    monkeypatch.setenv("TRYOUTS_ALLOW", "network,credentials")
    monkeypatch.setenv("HOSTED_API_KEY", KEY)
    monkeypatch.setattr("tryouts.sandbox.clones.cache_dir", lambda _: tmp_path)
    return f"one-shot-django-resume:source={tmp_path / 'source'},commit={git('rev-parse', 'HEAD~')}"


@pytest.fixture
def agent(monkeypatch, tmp_path):
    def install(name, code):
        program = tmp_path / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!{sys.executable}\nimport os, sys, time\n'--version' in sys.argv and exit('1.0')\n{code}")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    return install


def outcome(candidate, task, **settings):
    tryouts.run(candidate, task, settings=Settings(**settings))
    return list(tryouts.rows())[-1], list(tryouts.attempts())[-1]


def test_a_hosted_agents_diff_is_captured_and_then_verified(task, agent):
    told = "print(sys.argv[1:], sys.stdin.read()[:32], os.environ['HOSTED_API_KEY'], os.popen('git log --all').read())"
    agent("codex", f"{told}\n{BUILD.format(APP)}\nos.system('rm -rf .git; git init -q electron')")

    row, attempt = outcome("agent:codex/big@high", task)

    assert (row.candidate, row.status, row.score) == ("codex/big@high", "completed", 1)
    assert "'--model', 'big', '--config', 'model_reasoning_effort=high'" in row.reply
    assert "This repository is django-resume [hidden]" in row.reply
    assert "the start" in row.reply and "a later answer" not in row.reply
    assert attempt["solver"]["files_changed"] == 5 and "package-lock" not in attempt["artifacts"]["diff"]
    assert not git("status", "--porcelain")


def test_no_tests_is_a_failure_and_a_deadline_ends_the_session(task, agent):
    untested = {name: text for name, text in APP.items() if "test" not in name}
    agent("claude", f"{BUILD.format(untested)}\ntime.sleep(600)")

    row, _ = outcome("agent:claude/big@max", task, deadline_s=2)

    assert (row.status, row.score, row.parts) == ("timeout", 0, {"npm install": 1, "Node tests": 0, "smoke test": 0})


def test_a_build_that_git_does_not_ignore_is_not_stored(task, agent):
    agent("claude", "open('app.bin', 'wb').truncate(1 << 30)")

    row, attempt = outcome("agent:claude/big", task)

    assert row.score == 0 and "over 64 MB" in row.reason and len(json.dumps(attempt)) < 9999


def test_an_agent_that_cannot_sign_in_is_an_error_and_no_score(task, agent):
    agent("pi", "exit('Not signed in.')")

    row, _ = outcome("agent:pi/provider/big@off", task)

    assert (row.status, row.score) == ("error", None) and "Not signed in" in row.reason


@pytest.mark.slow
def test_a_local_model_builds_through_pi(task, scripted):
    Path("build.py").write_text("import os\nassert 'HOSTED_API_KEY' not in os.environ\n" + BUILD.format(APP))
    build = stream(tool_calls=[("bash", {"command": f"python {Path('build.py').resolve()}"})])
    server = scripted(lambda request: build if len(request["messages"]) == 2 else "Done.")

    row, attempt = outcome(server.url, task)

    assert (row.status, row.score, len(attempt["calls"])) == ("completed", 1, 2)


def test_a_hosted_agent_says_which_solver_a_task_with_a_clone_needs(task, agent):
    agent("codex", "open('/dev/null/ran', 'w')")
    Path("chat").mkdir()
    Path("chat/task.toml").write_text('solver = "chat"\nneeds = ["network", "credentials"]')
    case = "Case(id='1', messages=[Message('user', 'Go')], expected='1', workspace=Clone(source='.', commit='abcdef0'))"
    Path("chat/task.py").write_text(f"from tryouts import *\ndef cases():\n    yield {case}")

    tryouts.run("agent:codex/big", "./chat")

    [row] = tryouts.rows()
    assert row.status == "error" and 'solver = "one-shot"' in row.reason


def test_it_runs_only_by_name_and_when_allowed(task, agent, monkeypatch):
    agent("codex", "open('/dev/null/ran', 'w')")
    monkeypatch.setenv("TRYOUTS_ALLOW", "network")

    with pytest.raises(tryouts.UsageError, match="--allow network,credentials"):
        tryouts.run("agent:codex/big", task)
    with pytest.raises(tryouts.UsageError, match="only one-shot builds"):
        tryouts.run("agent:codex/big", "capitals")
    with pytest.raises(tryouts.UsageError, match="no effort of codex named 'max'"):
        tryouts.run("agent:codex/big@max", task)
    saved = tryouts.Attempt(files={"changes.diff": "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n"})
    assert tryouts.grade(tryouts.Catalog().load(task).cases[0], saved).status == "skipped"
    assert "one-shot-django-resume" not in {*tryouts.Catalog().members("all"), *tryouts.Catalog().members()}
