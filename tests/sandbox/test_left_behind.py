"""What Git ignores, or looks secret, reaches no agent, prompt or worker unless the task names it."""

import subprocess
import zlib
from contextlib import ExitStack
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts
from tryouts import Repository
from tryouts.cluster.task_archive import delete_unused_archives, pack, unpack
from tryouts.sandbox.environments import fill_workspace
from tryouts.sandbox.files import list_initial_files, list_regular_files, read_initial_file
from tryouts.sandbox.left_behind import left_behind
from tryouts.sandbox.run import SandboxLimits, open_sandbox

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\ndummy-secret\n"
SECRETS = dict.fromkeys(
    (".env", "a/.env.local", "prod.env", ".envrc", "id_ed25519", ".netrc", ".aws/config", "a/secrets.yaml", "tls.key"),
    "dummy-secret",
) | {".npmrc": "//h/:_authToken=dummy-secret", ".pypirc": "password: dummy-secret", "deploy": KEY, "gcp.json": KEY}
HARMLESS = dict.fromkeys((".env.example", "id_rsa.pub", "secrets.py", "credentials/api.py", "environment.yml"), "a") | {
    "a/.npmrc": "//h/:_authToken=${TOKEN}",
    "ca.pem": "-----BEGIN CERTIFICATE-----",
    "keys.py": repr(KEY).replace("secret", "text"),
}
TASK = '[[cases]]\nprompt = "Read it."\nexpected = "a"\nworkspace = "project"\n'


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(folder).resolve()


def git(*arguments, folder="."):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false")
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def seen_by_agent(workspace):
    with open_sandbox([], SandboxLimits()) as sandbox:
        fill_workspace(sandbox, workspace)
        names = set(list_regular_files(sandbox.workspace))
    assert names == list_initial_files(workspace)
    return names


def sent_to_worker(path):
    """Return the names in a task's archive, once its cases are shown to be the same on a worker."""
    ref, archive = pack(task := tryouts.Catalog().load(path))
    with ExitStack() as run:
        hashes = [
            [case.content_hash(task.defaults) for case in copy.cases] for copy in (task, unpack(ref, archive, run))
        ]
    assert hashes[0] == hashes[1]
    assert not [name for name, file in archive.items() if b"dummy-secret" in zlib.decompress(file.compressed)]
    return {name.partition("/")[2] for name in archive}


@pytest.mark.parametrize("has_program", [False, True])
def test_secrets_reach_neither_an_agent_nor_a_worker(has_program):
    write("mine", SECRETS | {"task.toml": TASK})
    write("mine/project", SECRETS | HARMLESS)
    Path("mine/project/keys.py").chmod(0o755 if has_program else 0o644)
    Path("mine/settings").symlink_to(".env")

    assert seen_by_agent(tryouts.Catalog().load("./mine").cases[0].workspace) == HARMLESS.keys()
    assert sent_to_worker("./mine") == {"task.toml", *(f"project/{name}" for name in HARMLESS)}


@pytest.mark.parametrize("repository", [".", "mine", "mine/project", None])
def test_what_git_ignores_stays_behind(repository):
    write("mine", {"task.toml": TASK})
    write("mine/project", dict.fromkeys(("a.txt", "lib/b.log", "lib/c.txt", "out/d.txt"), "a"))
    write(repository or "mine/project", {".gitignore": "*.log\nout/"})
    if repository:
        git("init", folder=repository)

    seen = seen_by_agent(tryouts.Catalog().load("./mine").cases[0].workspace)
    assert seen - {".gitignore"} == {"a.txt", "lib/c.txt"}
    assert not {"project/lib/b.log", "project/out/d.txt"} & sent_to_worker("./mine")


def test_a_file_that_was_added_by_force_comes_along():
    write("mine", {"task.toml": TASK, "project/.gitignore": "*.log", "project/a.log": "a", "project/b.log": "b"})
    git("init")
    git("add", "-f", "mine/project/a.log")

    assert sent_to_worker("./mine") == {"task.toml", "project/.gitignore", "project/a.log"}


@pytest.mark.parametrize("pattern", ["mine/", "mine/*", "mine/**", "*", "project/"])
def test_a_task_in_an_ignored_folder_works(pattern):
    write("mine", {"task.toml": TASK, "project/a.txt": "a", "project/lib/b.txt": "b", "project/.env": "dummy-secret"})
    write(".", {".gitignore": pattern})
    git("init")

    assert sent_to_worker("./mine") == {"task.toml", "project/a.txt", "project/lib/b.txt"}


def test_what_the_task_names_comes_along():
    files = dict.fromkeys((".env", "out/a.txt", "out/b.txt", "data/c.txt", ".env.local"), "a")
    write("mine/project", files | {".gitignore": "out\ndata", ".tryoutsinclude": "# needed\ndata/\n"})
    write("mine", {"task.toml": TASK + 'editable = [".env", "out/a.txt", "*.local"]', ".env": "dummy-secret"})
    expected = {".env", "out/a.txt", "data/c.txt", ".gitignore", ".tryoutsinclude"}

    assert seen_by_agent(tryouts.Catalog().load("./mine").cases[0].workspace) == expected
    assert sent_to_worker("./mine") == {"task.toml", *(f"project/{name}" for name in expected)}


def test_a_folder_with_the_name_of_the_include_file_names_nothing():
    assert left_behind(write("mine", {".tryoutsinclude/list": ".env", ".env": "a"})) == {".env"}


def test_ignored_data_that_a_task_reads_reaches_a_worker():
    code = "from pathlib import Path\nNOTE = (Path(__file__).parent / 'note.txt').read_text()"
    files = {"task.toml": 'cases = "q.csv"', "q.csv": "prompt,expected\na,b", "task.py": code, "note.txt": "a"}
    write("mine", files | {"other.csv": "dummy-secret"})
    write(".", {".gitignore": "*.csv\n*.txt"})
    git("init")

    assert sent_to_worker("./mine") == files.keys()


def test_a_base_folder_follows_the_same_rule():
    base = write("base", {"a.txt": "a", ".env": "a", "prod.env": "a", "b.log": "a", ".gitignore": "*.log"})
    workspace = Repository(base=str(base), shown=("prod.env",))

    assert seen_by_agent(workspace) == {"a.txt", "prod.env", ".gitignore"}
    assert [read_initial_file(workspace, name) for name in (".env", "b.log", "prod.env")] == [None, None, "a"]


def test_a_prompt_shows_no_secret(scripted, cli):
    check = 'check = { kind = "repo-tests", runner = "command", command = ["false"] }'
    write("mine", {"task.toml": TASK + check, "project/a.txt": "plain text", "project/.env": "dummy-secret"})
    prompts = []
    done = cli("run", scripted(lambda request: prompts.append(prompt_of(request)) or "No.").url, "--tasks", "./mine")

    assert "plain text" in prompts[-1] and "dummy-secret" not in "".join(prompts)
    assert ".env" in done.stdout + done.stderr


def test_from_repo_copies_no_committed_secret_and_every_other_committed_file():
    source = 'def total(prices):\n    """Add up what the customer owes for these things."""\n    return sum(prices)\n'
    write("shop", SECRETS | {"shop.py": source, ".gitignore": "*.log", "a.log": "a"})
    for arguments in (["init"], ["add", "-f", "."], ["commit", "-m", "Start"]):
        git(*arguments, folder="shop")

    folder = tryouts.from_repo("shop", kinds="search").folder

    assert not [path for path in folder.rglob("*") if path.is_file() and "dummy-secret" in path.read_text()]
    assert seen_by_agent(tryouts.Catalog().load(folder).cases[0].workspace) == {"shop.py", ".gitignore", "a.log"}
    assert any(name.endswith("/a.log") for name in sent_to_worker(folder))


def test_the_repository_s_settings_run_nothing():
    folder = write("project", {".gitignore": "*.log", "a.log": "a"})
    git("init", folder=folder)
    git("add", ".gitignore", folder=folder)
    git("config", "core.fsmonitor", f"touch {folder.parent}/ran #", folder=folder)

    assert left_behind(folder) == {"a.log"} and not Path("ran").exists()


def test_a_worker_keeps_an_archive_only_while_it_is_used(monkeypatch, tmp_path):
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    write("cache/parcels/old", {".complete": "", "mine/.env": "dummy-secret"})
    write("mine", {"task.toml": TASK, "project/a.txt": "a"})

    with ExitStack() as run:
        unpack(*pack(tryouts.Catalog().load("./mine")), run)
        delete_unused_archives()  # as another worker on this machine does
        assert [path.name for path in Path("cache/parcels").glob("*/mine/[t.]*")] == ["task.toml"]
    assert not [*Path("cache/parcels").iterdir()]
