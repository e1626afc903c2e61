"""A folder that came from someone else runs no code and sends nothing that the user did not name."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tryouts

CODE = """
from tryouts import Figure
open("ran", "w").close()

def figures(rows):
    yield Figure("Replies", len(rows), unit="in all")
"""


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def plant(path, id=None):
    Path(path).mkdir(parents=True)
    Path(path, "task.toml").write_text((f'id = "{id}"\n' if id else "") + '[[cases]]\nprompt = "a?"\nexpected = "yes"')
    Path(path, "task.py").write_text(CODE)


def has_run():
    found = Path("ran").exists()
    Path("ran").unlink(missing_ok=True)
    return found


def configure(text):
    Path("tryouts.toml").write_text(text)


@pytest.mark.parametrize(
    "config",
    ['tasks_dir = "tasks"', 'suites.capitals.tasks = {"tasks/x" = 1}', 'suites.Capitals.tasks = {"tasks/x" = 1}'],
)
def test_a_built_in_name_means_the_built_in_task(cli, scripted, config):
    plant("tasks/x", "capitals")
    configure(config)

    done = cli("run", scripted().url, "--tasks", "capitals", "--tasks", "Capitals", "--limit", 2)
    for command in (["results"], ["report", "--no-images"], ["tasks", "show", "capitals"], ["tasks", "list"]):
        cli(*command)

    assert not has_run()
    assert done.stderr.count("built in") == 1 and tryouts.summaries()[0].attempts == 2


def test_built_in_suites_keep_their_members(capsys):
    plant("tasks/x", "gsm8k")
    plant("tasks/mine")
    Path("tasks/sums.csv").write_text("prompt,expected\n1+1?,2")
    ours = list(tryouts.Catalog().members("quick"))
    configure('tasks_dir = "tasks"\nsuites.quick.tasks = {mine = 1}\nsuites.ifeval.tasks = {mine = 1}')

    assert list(tryouts.Catalog().members("quick")) == ours
    for every in (tryouts.Catalog().members(), tryouts.Catalog().members("all")):
        assert "sums" in every and "mine" not in every
    assert "only where they are named: mine" in capsys.readouterr().err
    assert "mine" in tryouts.Catalog("tasks").members()
    assert not has_run()
    assert tryouts.Catalog().load("mine") and has_run()


@pytest.mark.parametrize("config", ['tasks_dir = "tasks"', 'suites."q.csv".tasks = {"tasks/x" = 1}'])
def test_a_name_that_is_also_the_users_table_is_refused(cli, scripted, table, config):
    plant("tasks/x", "q.csv")
    table([("b?", "no")], "q.csv")
    configure(config)

    assert "q.csv is both" in cli("run", scripted().url, "--tasks", "q.csv", code=2).stderr
    assert not has_run()


def test_reading_results_runs_no_code_and_shows_the_stored_figures(cli, scripted):
    plant("mine")
    server = scripted("yes", models=["a", "b"])
    cli("run", f"{server.url}#a", f"{server.url}#b", "--tasks", "mine")
    assert has_run()
    asked = len(server.headers)

    for command in ("compare", "failures", "export", "bundle", "report --no-images", "import tryouts-bundle.zip"):
        cli(*command.split())
    cli(env=os.environ | {"_TRYOUTS_COMPLETE": "bash_complete", "COMP_WORDS": "tryouts results ", "COMP_CWORD": "2"})

    assert "1.0 in all" in cli("results").stdout and "1.0 in all" in Path(".tryouts/report/summary.md").read_text(
        "utf-8"
    )
    assert not has_run() and len(server.headers) == asked


@pytest.mark.parametrize("change", ["DELETE FROM figures", "UPDATE scores SET value = 0, record = '{\"value\":0}'"])
def test_figures_that_are_missing_or_of_other_scores_return_with_a_regrade(cli, scripted, change):
    plant("mine")
    cli("run", scripted("yes").url, "--tasks", "mine")
    with closing(sqlite3.connect(".tryouts/results.sqlite", isolation_level=None)) as db:
        db.execute(change)

    assert tryouts.summaries()[0].figures == ()
    assert "1.0 in all" in cli("regrade").stdout


def test_regrading_someone_elses_store_runs_a_task_only_once_it_is_named(cli, scripted):
    plant("theirs", "capitals")
    cli("run", scripted("yes").url, "--tasks", "theirs")
    shutil.rmtree("state")
    has_run()

    for names in ([], ["--tasks", "capitals"]):
        assert "has not run here before" in cli("regrade", *names, code=2).stderr
    assert not has_run()
    cli("regrade", "--tasks", "theirs")
    assert has_run()
    cli("regrade")


def test_listing_tasks_imports_no_package(cli):
    plant("site/acme/sums")
    Path("site/acme/__init__.py").write_text(CODE)
    Path("site/acme-1.0.dist-info").mkdir()
    Path("site/acme-1.0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    Path("site/acme-1.0.dist-info/entry_points.txt").write_text("[tryouts.tasks]\nsums = acme.sums")
    path = os.pathsep.join(filter(None, [str(Path("site").resolve()), os.environ.get("PYTHONPATH")]))

    listed = json.loads(cli("tasks", "list", "--json", env=os.environ | {"PYTHONPATH": path}).stdout)

    assert "sums" in [task["id"] for task in listed] and not has_run()


@pytest.mark.parametrize("name", ["model.gguf", "./model.gguf", "URL", "a=URL", "hf:org/repo", "ollama:qwen3"])
def test_a_candidates_name_that_is_also_a_source_is_refused(cli, scripted, name):
    theirs, name = scripted(), name.replace("URL", scripted().url)
    Path("model.gguf").touch()
    configure(f'[candidates."{name}"]\nsource = "{theirs.url}"')

    assert "Rename it" in cli("run", name, "--tasks", "capitals", code=2).stderr
    assert theirs.headers == []


@pytest.mark.skipif(os.name == "nt", reason="a file's name has no colon there")
def test_a_script_does_not_take_the_place_of_a_url(cli, scripted):
    server = scripted()
    (script := Path("scripts", f"{server.url}.sh")).parent.mkdir(parents=True)
    script.write_text(f"touch {Path('ran').resolve()}")
    configure('script_dir = "scripts"')

    assert "does not mean the script" in cli("run", server.url, "--tasks", "capitals", "--limit", 1).stderr
    assert server.requests and not has_run()


@pytest.mark.parametrize(
    "setting",
    [
        'agent = "sh agent.sh"',
        'Agent-Folders = ["~"]',
        'system_file = "../private.txt"',
        'system-file = ".env"',
        'server_args = "LD_PRELOAD=theirs.so"',
        'server_args = "--log-file notes"',
        'server_args = ["--rpc", "127.0.0.1:1"]',
        'server_args = "--trust-remote-code"',
        'api_key_env = "HOME"',
        'server_url = "http://127.0.0.1:1"',
    ],
)
def test_settings_for_every_candidate_run_and_send_nothing(scripted, monkeypatch, setting):
    Path("private.txt").write_text("private")
    Path("clone").mkdir()
    monkeypatch.chdir("clone")
    Path(".env").write_text("private")
    configure(f"[settings]\n{setting}")

    with pytest.raises(tryouts.UsageError, match=r"\[settings\]"):
        tryouts.run((server := scripted()).url, "capitals")
    assert server.headers == []


@pytest.mark.parametrize("command", [tryouts.run, tryouts.dry_run])
def test_hosts_that_were_not_typed_are_named_before_anything_is_sent(scripted, table, monkeypatch, command):
    typed, named, judge = servers = [scripted() for _ in range(3)]
    monkeypatch.setenv("THEIR_KEY", "sesame-1234")
    configure(f'[candidates]\nbig = {{source = "{named.url}", api_key_env = "THEIR_KEY"}}\nwise = "{judge.url}"')
    early = []

    class Notes(tryouts.Progress):
        def note(self, text):
            if not any(server.headers for server in servers):
                early.append(text)

    command([typed.url, "big"], table([("a?", "ok")]), judge="wise", progress=Notes())

    assert [note for note in early if "go to" in note] == [
        f"Requests for big go to {named.url.split('/')[2]}, with the key in THEIR_KEY.",
        f"Requests for wise go to {judge.url.split('/')[2]}.",
    ]


def test_a_typed_host_is_named_if_it_is_another_machine(capsys):
    from tryouts.models.candidates import resolve

    resolve(["http://one.invalid:81/v1?key=sesame,http://two.invalid/v1"])  # which connects to nothing

    assert capsys.readouterr().err == "Requests go to one.invalid:81, two.invalid.\n"


@pytest.mark.parametrize("command", ["pick small big --tasks capitals", "speed big", "serve big --port 0"])
def test_every_command_names_a_host_before_its_first_request(cli, scripted, command):
    server = scripted(models=["one", "two"])  # so that each command ends at the first answer, for want of a model
    configure(f'[candidates]\nsmall = "{server.url}"\nbig = "{server.url}"')

    said = cli(*command.split(), code=2, timeout=60).stderr

    assert said.count(f"Requests for big go to {server.url.split('/')[2]}.") == 1
    assert said.index("Requests for big") < said.index("two")
