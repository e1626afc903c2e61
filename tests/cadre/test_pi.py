"""Real Pi, with the extension, through `tryouts serve` to scripted models."""

import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import long_task
import pytest
from cadres import in_turn, wait_for, write_cadre
from homes import home, pi_command  # noqa: F401
from scripted import llama_props, stream

from tryouts.cadre import background
from tryouts.cadre.config import load_user_config
from tryouts.cadre.pi.launch import EXTENSION
from tryouts.cadre.processes import running
from tryouts.cadre.setup.changes import apply, plan_setup
from tryouts.models.launch import free_port

# ruff: noqa: F811
TRYOUTS_PI = (sys.executable, "-m", "tryouts", "pi")


class Pi:
    """Pi in its RPC mode, in which a program plays the user."""

    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen([*command, "--mode", "rpc", "--no-session"], **pipes, **options)
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put("")

    def send(self, kind, **fields):
        print(json.dumps({"type": kind} | fields), file=self.process.stdin, flush=True)

    def until(self, **wanted):
        events = []
        while not events or not wanted.items() <= events[-1].items():
            line = self._lines.get(timeout=120)
            assert line, f"Pi ended after {events[-3:]}"
            events.append(json.loads(line))
        return events

    def answer(self, title, confirmed):
        self.send("extension_ui_response", id=self.until(method="confirm", title=title)[-1]["id"], confirmed=confirmed)

    def notice(self):
        return self.until(method="notify")[-1]["message"]

    def slash(self, command):
        self.send("prompt", message=command)
        return self.notice()

    def turn(self, prompt):
        """The last reply, and the results of the tools."""
        self.send("prompt", message=prompt)
        messages = [event["message"] for event in self.until(type="agent_settled") if event["type"] == "message_end"]
        texts = [
            (each["role"], "".join(part.get("text", "") for part in each["content"]))
            for each in messages
            if each["role"] in ("assistant", "toolResult")
        ]
        return texts[-1][1], [text for role, text in texts if role == "toolResult"]

    def model(self):
        self.send("get_state")
        return self.until(command="get_state")[-1]["data"]["model"]


@pytest.fixture
def pi():
    started = []
    yield lambda *command, **options: started.append(Pi(command, **options)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.wait()


@pytest.fixture
def models(home, scripted):
    """The user's cadre, of two scripted models. It is not yet running."""
    small, large = (
        scripted(f"from {name}", models=[name], routes=llama_props(window, chat_template="enable_thinking <think>"))
        for name, window in (("minnow", 8192), ("whale", 16384))
    )
    write_cadre(f'port = {free_port()}\n[large]\nsource = "{large.url}"\n[small]\nsource = "{small.url}"')
    yield small, large, (config := load_user_config())
    background.stop(config.port)


def uses(*calls):
    return stream(tool_calls=calls)


def test_one_command_starts_pi_on_a_cadre_that_routes_checks_and_guards(pi, models, home, scripted, tmp_path, subtests):
    small, large, _ = models
    (project := tmp_path / "my prøject").mkdir()
    (project / "notes.txt").write_text("The bridge opened in 1932.\n")
    (project / "big.txt").write_text("".join(f"line {n} of a long file about nothing\n" for n in range(1200)))
    (tmp_path / "secret.txt").write_text("hunter2")
    (project / "link").symlink_to(tmp_path)
    (skill := home / "pi/skills/tidy/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: tidy\ndescription: Tidies up.\n---\nSort the files.\n")
    proxy = scripted()
    proxied = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    agent = pi(*TRYOUTS_PI, cwd=project, env=proxied | {"HTTP_PROXY": proxy.url.removesuffix("/v1")})

    def fresh(small_replies=("from minnow",), large_replies=("from whale",)):
        small.respond, large.respond = in_turn(*small_replies), in_turn(*large_replies)
        small.requests.clear(), large.requests.clear()
        agent.send("new_session")
        agent.until(command="new_session")

    with subtests.test("a question goes to the small one, and a change to the large one"):
        assert agent.model()["contextWindow"] == 16384
        assert agent.turn("Where is main() defined?")[0] == "from minnow"
        assert agent.turn("Implement a parser, with tests.")[0] == "from whale"
        assert "notes.txt" in large.requests[-1]["messages"][0]["content"]

    with subtests.test("no prompt goes to the proxy that the environment names"):
        assert proxy.headers == []

    with subtests.test("a failure is retried on the large one"):
        fresh([(500, {"error": {"message": "out of memory"}})])
        assert agent.turn("Where is main() defined?")[0] == "from whale"
        assert len(small.requests) == 1

    with subtests.test("a turn that outgrows the small one ends on the large one"):
        fresh(
            [uses(("read", {"path": "big.txt"}))],
            [stream("from whale", usage={"prompt_tokens": 9000, "completion_tokens": 2})],
        )
        assert agent.turn("What does big.txt contain?")[0] == "from whale"
        assert (len(small.requests), len(large.requests)) == (1, 1)  # and Pi asked for no summary

    with subtests.test("a number with no source gets one step that quotes the source"):
        fresh([], [uses(("read", {"path": "notes.txt"})), "The bridge opened in 1957.", "It opened in 1932."])
        assert agent.turn("Investigate when the bridge opened.")[0].endswith("It opened in 1932.")
        objection = large.requests[-1]["messages"][-1]["content"]
        assert "1957" in objection and "opened in 1932" in objection

    with subtests.test("the guard stops relative paths and links, and lets the rest through"):
        calls = [
            ("read", {"path": "../secret.txt"}),
            ("read", {"path": "link/secret.txt"}),
            ("write", {"path": "link/new.txt", "content": "x"}),
            ("bash", {"command": "cat ../notes.txt"}),
            ("write", {"path": "inside.txt", "content": "x"}),
        ]
        fresh([], [uses(*calls), "done"])
        results = agent.turn("Tidy up.")[1]
        assert [text.startswith("Blocked") for text in results] == [True, True, True, True, False]
        assert "such a name: notes.txt" in results[3]
        assert (project / "inside.txt").exists() and not (tmp_path / "new.txt").exists()

    with subtests.test("the guard lets a model read its skills, and the output that Pi has set aside"):
        fresh([], [uses(("read", {"path": str(skill)}), ("bash", {"command": "seq 5000"})), "done"])
        read, counted = agent.turn("Tidy up.")[1]
        whole = Path(re.search(r"Full output: (.+)]", counted)[1])
        fresh([], [uses(("read", {"path": str(whole), "limit": 2})), "done"])
        assert "Sort the files." in read and agent.turn("Tidy up.")[1][0].startswith("1\n2\n")
        whole.unlink()

    with subtests.test("/cadre-guard"):
        fresh([], [uses(calls[0]), "done", uses(calls[0]), "done"])
        assert agent.slash("/cadre-guard of") == "Use /cadre-guard on|off"
        assert agent.slash("/cadre-guard off") == "Path guard: off"
        assert agent.turn("Tidy up.")[1] == ["hunter2"]
        assert agent.slash("/cadre-guard on") == "Path guard: on"
        assert agent.turn("Tidy up.")[1][0].startswith("Blocked")

    with subtests.test("/cadre-thinking"):
        fresh()
        for level in ("medium", "off", "auto"):
            assert agent.slash(f"/cadre-thinking {level}") == f"Thinking: {level}"
            agent.turn("Tidy up.")
        assert [request["chat_template_kwargs"] for request in large.requests] == [
            {"enable_thinking": True, "reasoning_effort": "high"},
            {"enable_thinking": False},
            {"enable_thinking": True, "reasoning_effort": "low"},
        ]

    with subtests.test("/cadre-status"):
        small.stop()
        status = agent.slash("/cadre-status")
        assert "minnow (DOWN, 8192 tokens" in status and "whale (up, 16384 tokens" in status


def test_after_setup_pi_offers_to_start_the_cadre_and_to_switch_to_it(pi, pi_command, models, home):
    _, large, config = models
    (home / "pi").mkdir()
    other = {"baseUrl": large.url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "whale"}]}
    (home / "pi/models.json").write_text(json.dumps({"providers": {"other": other}}))
    apply(plan_setup(config))
    agent = pi(*pi_command, "--model", "other/whale")

    agent.answer("Start the cadre?", True)
    assert "whale (up" in agent.notice()
    agent.answer("Switch to the cadre?", True)

    assert agent.turn("Where is main() defined?")[0] == "from minnow"
    assert agent.model()["contextWindow"] == 16384  # the server's, where models.json has the config's 32768


def test_a_cadre_that_pi_started_stops_when_the_last_pi_that_uses_it_is_killed(pi, pi_command, models):
    apply(plan_setup(models[2]))
    first, second = pi(*TRYOUTS_PI), pi(*TRYOUTS_PI)  # at once, and each with the extension named twice
    assert [each.turn("Tidy up.")[0] for each in (first, second)] == ["from whale"] * 2
    assert first.slash("/cadre-guard") == "Path guard: on"
    (note,) = running().values()
    plain = pi(*pi_command, "--model", "tryouts/cadre")
    assert plain.turn("Tidy up.")[0] == "from whale"

    for each in (first, second):
        each.process.kill()
        each.process.wait()
    time.sleep(0.5)  # it would have noticed by now
    assert list(running().values()) == [note]
    plain.process.kill()
    wait_for(lambda: not running())


def test_a_cadre_that_was_asked_to_last_outlives_pi(models, cli):
    assert cli("pi", "-p", "Tidy up.").stdout.strip() == "from whale"
    cli("serve", "--detach")
    assert cli("pi", "-p", "Tidy up.").stdout.strip() == "from whale"

    time.sleep(0.5)
    assert background.status().healthy


def test_pi_still_works_after_tryouts_has_been_removed(pi, pi_command, models, monkeypatch, tmp_path):
    monkeypatch.setattr("tryouts.cadre.setup.changes.EXTENSION", tmp_path / "gone.js")
    apply(plan_setup(models[2]))

    assert "Run `tryouts setup` again" in pi(*pi_command).notice()


def test_installed_alone_it_starts_the_cadre_by_command(pi, pi_command, models, monkeypatch):
    subprocess.run([*pi_command, "install", Path(__file__).parents[2]], check=True, stdin=subprocess.DEVNULL)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    agent = pi(*pi_command, "--model", "tryouts/cadre")

    agent.answer("Start the cadre?", False)
    assert "/cadre-start" in agent.slash("/cadre-status")
    assert "whale (up" in agent.slash("/cadre-start")

    assert agent.turn("Tidy up.")[0] == "from whale"
    assert agent.model()["contextWindow"] == 16384
    assert [change.path.name for change in plan_setup(models[2])] == ["models.json"]  # it is not added twice


def test_a_guard_that_cannot_run_blocks(pi, pi_command, home, scripted, tmp_path, monkeypatch):
    server = scripted(in_turn(uses(("write", {"path": "new.txt", "content": "x"})), "done"))
    (home / "pi").mkdir()
    other = {"baseUrl": server.url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "scripted"}]}
    (home / "pi/models.json").write_text(json.dumps({"providers": {"other": other}}))
    monkeypatch.setenv("TRYOUTS_PYTHON", str(tmp_path / "uninstalled"))

    results = pi(*pi_command, "-e", EXTENSION, "--model", "other/scripted").turn("Tidy up.")[1]

    assert "The path guard could not run" in results[0]
    assert not (tmp_path / "new.txt").exists()


def test_pi_ends_a_task_of_ten_windows_with_no_request_over_one(pi, models):
    _, large, _ = models
    large.respond = long_task.Model(steps=100)
    Path("project/log").mkdir(parents=True)
    for number in range(1, 101):
        Path(f"project/log/part{number}.txt").write_text(long_task.log_part(number, 1640))

    reply, results = pi(*TRYOUTS_PI, cwd="project").turn(long_task.REQUEST)

    assert (reply, len(large.requests)) == ("Done.", 101)
    assert sum(map(len, results)) / 4 >= 10 * 16384
    assert max(long_task.tokens_of(each) + each["max_tokens"] for each in large.requests) <= 16384
    assert all(long_task.is_paired(each["messages"]) for each in large.requests)
    assert long_task.repeated_share(large.requests) >= 0.8
