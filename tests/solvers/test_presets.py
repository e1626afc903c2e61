"""Presets, with a small script as the agent. `test_real_agents.py` has the real ones."""

import json
import os
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from scripted import llama_props

import tryouts
from tryouts import Settings
from tryouts.agents.instructions import shell_commands
from tryouts.agents.presets import agent_version, built_in_names, endpoint_values, find_preset
from tryouts.errors import UsageError
from tryouts.sandbox.unconfined import open_unconfined

AGENT = """
import json, os, sys, urllib.request
config = json.load(open(os.path.expanduser("~/.stub/config.json")))
seen = {"prompt": sys.stdin.read(), "config": config, "words": sys.argv[1:]}
seen |= {"env": dict(os.environ), "here": os.listdir()}
body = json.dumps({"messages": [{"role": "user", "content": json.dumps(seen)}]}).encode()
urllib.request.urlopen(os.environ["BASE"] + config["path"], body).read()
"""
PRESET = """
min_context = 4096

[connect]
command = ["python", "stub.py", "--model={{model}}"]
env = { BASE = "{{url}}" }
files.".stub/config.json" = { path = "/chat/completions", window = "{{context + 8}}", "{{model}}" = ["{{origin}}"] }

[run]
command = ["--yes"]
stdin = "Please: {{ prompt }}"
before = "cat >read; touch ready"
"""
PROMPT = "How many {{model}} retries, in $HOME's `config`?"


@pytest.fixture
def question():
    Path("question/project").mkdir(parents=True)
    Path("question/project/config.js").write_text("const retries = 7;\n")
    Path("question/task.toml").write_text(f'[[cases]]\nprompt = "{PROMPT}"\nworkspace = "project"\nexpected = 7')
    Path("stub.py").write_text(AGENT)
    Path("stub.toml").write_text(PRESET)
    return "./question"


def run(server, task, *words):
    tryouts.run(f"m={server.url}", task, settings=Settings(agent=words))
    return list(tryouts.rows())[-1]


def test_a_preset_points_its_agent_at_the_gateway_with_nothing_of_the_users(scripted, question, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    name = 'it\'s "{{url}}" $(x)'
    server = scripted("7", models=[name], routes=llama_props(8192))

    row = run(server, question, "stub.toml", "--more", "{{url}}")

    seen = json.loads(server.requests[0]["messages"][0]["content"])
    assert (row.status, row.score) == ("completed", 1)
    assert (seen["prompt"], seen["words"]) == (f"Please: {PROMPT}", [f"--model={name}", "--yes", "--more", "{{url}}"])
    assert seen["config"] == {"path": "/chat/completions", "window": 8200, name: [seen["env"]["BASE"][:-3]]}
    assert "ready" in seen["here"] and "sk-mine" not in seen["env"].values()
    assert seen["env"]["HOME"] != str(Path.home())
    assert next(iter(tryouts.attempts()))["solver"]["agent"] == "stub"


def test_a_changed_preset_or_script_does_not_resume_the_old_ones_work(scripted, question):
    server, rows = scripted("7"), []
    for name, more in (("stub.toml", ""), ("stub.toml", "# a note\n"), ("stub.toml", "env.A = 'b'"), ("stub.py", "#")):
        Path(name).write_text(Path(name).read_text() + more)
        run(server, question, "stub.toml")
        rows.append(len(list(tryouts.rows())))

    assert rows == [1, 1, 2, 3]


@pytest.mark.parametrize("label", [None, "mine"])
def test_the_version_of_a_presets_package_is_in_the_fingerprint_once(label):
    version = agent_version(["codex"], label)

    assert version.startswith(f"{label or ''} {find_preset('codex').version}+".strip())
    assert agent_version(["codex"], version) == version


def test_agents_are_varied_beside_pi_and_one_that_does_not_fit_is_not_scored(scripted, cli, question):
    server = scripted("7", routes=llama_props(8192))

    done = cli("run", f"m={server.url}", "--tasks", question, "--vary", "agent=pi,stub.toml,claude", code=1)

    assert {row.candidate: row.score for row in tryouts.rows()} == {"m+agent=pi": 1, "m+agent=stub.toml": 1}
    assert "claude needs a context of at least 16384 tokens" in " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(("routes", "status"), [({}, "skipped"), (llama_props(4096), "context_overflow")])
def test_a_first_request_that_overflows_a_context_of_unknown_size_is_not_scored(scripted, question, routes, status):
    server = scripted((400, {"error": {"message": "too long", "type": "exceed_context_size_error"}}), routes=routes)

    assert run(server, question, "stub.toml").status == status


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("cat >read", "echo no git; exit 3", "exited with 3: no git"), ("/chat/completions", "/messages", "refused")],
)
def test_an_agent_that_cannot_reach_the_model_costs_it_nothing(scripted, question, old, new, words):
    Path("stub.toml").write_text(PRESET.replace(old, new))
    Path("stub.py").write_text(AGENT.replace('{"messages"', '{"no"'))

    row = run(scripted("7"), question, "stub.toml")

    assert (row.status, row.score) == ("error", None) and words in list(tryouts.attempts())[-1]["detail"]


def test_a_package_is_installed_without_its_scripts_and_kept_off_the_path(scripted, question, monkeypatch):
    script = """#!/usr/bin/env node
    const body = JSON.stringify({ messages: [{ role: "user", content: process.env.PATH + process.argv[2] }] });
    fetch(process.env.BASE + "/chat/completions", { method: "POST", body });"""
    manifest = {"name": "tryouts-stub", "version": "1.2.3", "bin": {"stub": "s.js"}, "scripts": {"install": "exit 1"}}
    with tarfile.open("stub.tgz", "w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "s.js": script}.items():
            Path(name).write_text(text)
            archive.add(name, f"package/{name}")
    published = {
        "name": "tryouts-stub",
        "versions": {"1.2.3": manifest | {"dist": {"tarball": Path("stub.tgz").absolute().as_uri()}}},
    }
    registry = scripted(routes={"/v1/tryouts-stub": published})
    monkeypatch.setenv("npm_config_registry", registry.url)
    monkeypatch.setenv("npm_config_cache", str(Path("npm").absolute()))
    Path("stub.toml").write_text('npm = ["tryouts-stub@1.2.3"]' + PRESET.replace('"python", "stub.py"', '"stub"'))
    server = scripted("7")

    row = run(server, question, "stub.toml")

    path = server.requests[0]["messages"][0]["content"]
    assert row.score == 1 and path.endswith("--model=scripted") and "node_modules" not in path
    assert next(iter(tryouts.attempts()))["solver"]["version"] == "1.2.3"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("min_context", "min_contxt", "Did you mean min_context"),
        ("min_context = 4096", "npm = ['stub@latest']", "exact version"),
        ("min_context = 4096", "pip = ['stub>=1.0']", "exact version"),
        ("min_context = 4096", "pip = ['a==1.0']\nnpm = ['a@1.0.0']", "not both"),
        ("{{url}}", "{{uri}}", "Did you mean url"),
        ("{{ prompt }}", "", "must be in .run."),
        ("{{origin}}", "{{folder}}", "every project"),
        ("touch ready", "touch {{model}}", "shell script"),
        (".stub/config.json", "../config.json", "home folder"),
        (".stub/config.json", "~/config.json", "home folder"),
        ("BASE", "'A;B'", "no name for a variable"),
        ('command = ["python", "stub.py", "--model={{model}}"]', "", "needs a command"),
    ],
)
def test_a_faulty_preset_is_refused_with_the_cause(question, old, new, words):
    Path("stub.toml").write_text(PRESET.replace(old, new))

    with pytest.raises(UsageError, match=f"stub.toml.*{words}"):
        tryouts.run("http://127.0.0.1:9/v1", question, settings=Settings(agent=("stub.toml",)))


@pytest.mark.parametrize("name", built_in_names())
def test_each_built_in_preset_is_pinned_and_gives_its_agent_the_address(name):
    preset, values = find_preset(name), endpoint_values("http://127.0.0.1:1234/v1", 'a "b"', 32768)

    assert preset.version and "http://127.0.0.1:1234" in "".join(shell_commands(preset, values))
    for path, text in preset.connect.file_texts(values).items():
        assert (tomllib.loads if path.endswith(".toml") else json.loads)(text)


@settings(max_examples=20)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12))
def test_any_name_stays_text_in_the_commands_that_setup_prints(name):
    Path("stub.toml").write_text(PRESET.replace('"python", "stub.py"', '"printf", "%s"'))
    commands = shell_commands(find_preset("stub.toml"), endpoint_values("u", f"m{name}", 1))

    done = subprocess.run(["sh", "-ec", "\n".join(commands)], capture_output=True, env=os.environ | {"HOME": "."})

    assert done.stdout.decode() == f"--model=m{name}"
    assert f"m{name}" in json.loads(Path(".stub/config.json").read_bytes())


def test_an_agent_keeps_its_own_home_where_there_is_no_sandbox(monkeypatch, tmp_path):
    monkeypatch.setenv("TRYOUTS_ALLOW", "network,credentials")
    (tmp_path / "workspace").mkdir()
    homes = []
    for env in ({}, {"HOME": "/own"}):
        with open_unconfined(tmp_path, None, keys=False) as sandbox:
            sandbox.start(["printenv", "HOME"], env)
            homes.append(sandbox.finish().stdout.strip())

    assert homes == [str(Path.home()), "/own"]
