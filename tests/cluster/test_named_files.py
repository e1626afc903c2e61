"""A worker's file stands in for the user's only if it has the same content."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from machines import Machines, joined, until

import tryouts
from tryouts import Candidate, Settings
from tryouts.cluster.named_files import hash_files
from tryouts.cluster.offers import Wanted, find_source

SUMS = [(f"What is {n} + 1?", n + 1) for n in range(4)]


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


@pytest.mark.parametrize(
    ("candidate", "same", "changed"),
    [
        (Candidate(source="m.gguf"), {}, "m.gguf"),
        (Candidate(source="m-00001-of-00002.gguf"), {"m-00001-of-00002.gguf": "1"}, "m-00002-of-00002.gguf"),
        (Candidate(source="m.gguf", settings=Settings(server_args=("--lora=l.bin",))), {"m.gguf": "1"}, "l.bin"),
        (Candidate(source="s.sh"), {}, "s.sh"),
        (Candidate(source="s.sh"), {"s.sh": 'llama-server -m "my model.gguf"'}, "my model.gguf"),
        (Candidate(source="w"), {"w/config.json": "{}"}, "w/model.safetensors"),
        (Candidate(source="mlx:w"), {"w/config.json": "{}", "w/model.safetensors": "1"}, "w/chat_template.jinja"),
    ],
)
def test_each_file_of_a_candidate_is_compared(candidate, same, changed, monkeypatch):
    monkeypatch.setattr("tryouts.models.sources.pretrained.mlx_command", lambda: ["serve"])
    monkeypatch.setattr("tryouts.models.sources.pretrained.transformers_command", lambda: ["serve"])
    write(".", same | {changed: "mine"})
    wanted = Wanted(candidate, hash_files(candidate))
    assert find_source(wanted, [], [])[1] == wanted.files

    write(".", {changed: "theirs"})
    with pytest.raises(tryouts.UsageError, match="is not the same as yours"):
        find_source(wanted, [], [])


def test_of_several_files_of_one_name_the_same_one_is_taken():
    write(".", {"mine/m.gguf": "1", "other/m.gguf": "2", "copy/m.gguf": "1", "m.gguf": "3"})
    wanted = Wanted(Candidate(source="m.gguf"), hash_files(Candidate(source="mine/m.gguf")))

    source, _ = find_source(wanted, [Candidate(source="other/m.gguf"), Candidate(source="copy/m.gguf")], [])

    assert source.candidate.source == "copy/m.gguf"


@pytest.fixture
def machines(tmp_path, monkeypatch):
    (tmp_path / "machines").mkdir()
    machines = Machines(tmp_path / "machines", patience_s=20)
    monkeypatch.setenv("TRYOUTS_CREDENTIALS", machines.environment["TRYOUTS_CREDENTIALS"])
    machines.scheduler()
    yield machines
    machines.stop()


def test_a_run_uses_only_the_users_file_or_one_that_the_workers_agree_on(machines, refserver_script, table, cli):
    serve = f"exec {sys.executable} {refserver_script}\n"
    write(".", {"a/m.sh": serve, "b/m.sh": f"export OTHER=1\n{serve}"})
    joined(*(machines.worker(name, cwd=Path(name)) for name in "ab"))
    run = ["run", "m.sh", "--tasks", table(SUMS), "--cluster", machines.address]

    assert "a and b do not have the same m.sh" in cli(*run, code=2).stderr
    assert f"Using {Path('b/m.sh').absolute()} on b" in " ".join(
        cli(*run, "--machine", "b", "--store", "b").stderr.split()
    )

    write(".", {"m.sh": "something else"})
    assert cli(*run, code=2).stderr.count("Its m.sh is not the same as yours") == 2

    write(".", {"m.sh": serve})
    assert "cannot run on b" in " ".join(cli(*run).stderr.split())
    assert {row.machine for row in tryouts.rows()} == {"a"}


def test_a_grading_on_a_worker_is_stopped(machines, scripted):
    row = {"prompt": "Write f.", "expected": "assert f() == 1", "check": {"kind": "python-tests", "seconds": 600}}
    write(".", {"q.jsonl": json.dumps(row)})
    server = scripted("```python\nimport os\nos.execvp('sleep', ['sleep', '600'])\n```")
    joined(worker := machines.worker("a"))
    run = machines.start("run", server.url, "--tasks", "q.jsonl", "--cluster", machines.address, cwd=Path())

    def sleepers():
        with suppress(psutil.Error):
            return [child for child in psutil.Process(worker.pid).children(recursive=True) if child.name() == "sleep"]

    until(lambda: run.poll() is not None or sleepers())
    run.terminate()

    assert run.wait(8) == 130, run.said()
    until(lambda: sleepers() == [], 8)
    assert [row.score for row in tryouts.rows()] == [None]
