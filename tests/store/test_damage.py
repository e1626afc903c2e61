"""Reading a store that cannot be written, or that holds a damaged record."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tryouts
from tryouts.store.database import note_damage

FILE = Path(".tryouts/results.sqlite")
QUESTIONS = [("Say 1", "1"), ("Say 2", "2"), ("Say 3", "3")]
DAMAGE = ['\'{"reply": "cut\'', "'[]'", "CAST(x'7b227265706c79223a22ff227d' AS TEXT) || '}'", "x'00ff'", "''", "7"]
# Runs every reader in one process, after SETUP has taken away its means to write to the store.
READ = """
import io, os, resource, sys, tryouts
SETUP
assert len(tryouts.summaries()) == 2 and tryouts.compare("a", "b").cases == 3
tryouts.export(tryouts.rows(failed=True), out := io.StringIO())
assert out.getvalue().count("\\n") == 4
if sys.argv[1:]:
    assert tryouts.bundle("out/results.zip").attempts == 6
    assert tryouts.write_report(out="out/site", images=False).problems == []
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
# Root may write anywhere. Without the capabilities that let it, it is bound by modes as any owner is.
AS_USER = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.name == "posix" and not os.geteuid() else []


@pytest.fixture
def run(scripted, table):
    candidates, questions = [f"a={scripted('1').url}", f"b={scripted('2').url}"], table(QUESTIONS)
    tryouts.run(candidates, questions)
    note_damage.cache_clear()
    return lambda: tryouts.run(candidates, questions)


def leave_store(state):
    """Leave the store closed, or as a killed run does, with its last writes in the log."""
    with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
        db.execute('UPDATE candidates SET record = replace(record, \'"name":"a"\', \'"name":"x"\')')
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        db.execute('UPDATE candidates SET record = replace(record, \'"name":"x"\', \'"name":"a"\')')
        shutil.copytree(FILE.parent, "killed")
    if state != "closed":
        shutil.rmtree(FILE.parent)
        Path("killed").rename(FILE.parent)
    if state == "log alone":
        Path(f"{FILE}-shm").unlink()


@pytest.mark.skipif(os.name != "posix", reason="needs file modes and resource limits")
@pytest.mark.parametrize("state", ["closed", "log and index", "log alone"])
@pytest.mark.parametrize("cause", ["read-only", "full disk"])
def test_a_store_that_cannot_be_written_is_read_whole(run, state, cause):
    leave_store(state)
    before = FILE.read_bytes()
    if cause == "read-only":
        for path in [*FILE.parent.iterdir(), FILE.parent]:
            path.chmod(0o555)
        command = [
            *AS_USER,
            sys.executable,
            "-c",
            READ.replace("SETUP", "assert not os.access('.tryouts', os.W_OK)"),
            "all",
        ]
    else:
        command = [sys.executable, "-c", READ.replace("SETUP", FULL_DISK)]

    done = subprocess.run(command, capture_output=True, text=True)

    FILE.parent.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert FILE.read_bytes() == before and len(tryouts.summaries(candidates="a")) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_store_of_the_first_release_is_read_on_a_full_disk(fixtures):
    FILE.parent.mkdir()
    shutil.copy(fixtures / "exchange/0.1.0/results.sqlite", FILE)
    code = f"import resource, tryouts; {FULL_DISK}; print(len(list(tryouts.rows())))"

    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert done.stdout == f"{len(list(tryouts.rows()))}\n", done.stderr


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("table_name", "row", "named", "asked"),
    [
        ("attempts", "id = 1", "a's attempt at case ", 1),
        ("scores", "attempt = 1", "the score of a's attempt at case ", 0),
        ("cases", "id = 1", "case ", 0),
        ("candidates", "id = 1", "the candidate a", 0),
        ("runs", "id = 1", "run 1", 0),
    ],
)
def test_a_damaged_record_is_named_hides_nothing_else_and_is_mended(run, capsys, damage, table_name, row, named, asked):
    with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
        assert db.execute(f"UPDATE {table_name} SET record = {damage} WHERE {row}").rowcount == 1

    rows = list(tryouts.rows())
    assert [row.score for row in rows].count(1) == 2 and len(rows) == len(list(tryouts.attempts())) == 6
    for format in ("csv", "jsonl", "markdown"):
        tryouts.export(rows, sys.stdout, format)
    assert len(tryouts.summaries()) == 2 and tryouts.compare("a", "b").cases == 3
    assert tryouts.bundle("out.zip", own_text=True).attempts == 6 - asked
    assert tryouts.import_results("out.zip", "theirs").new == 6 - asked
    assert tryouts.measurements() == []
    if damage == DAMAGE[2]:
        assert tryouts.write_report(images=False).problems == []
    assert capsys.readouterr().err.count(f"record of {named}") == 1

    assert run().reused == 6 - asked
    assert "damaged" not in str(list(tryouts.rows()))


def test_grading_again_passes_over_a_damaged_attempt(run, cli):
    with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
        db.execute("UPDATE attempts SET record = '{' WHERE id = 1")

    assert "is damaged. The next run asks that case again." in cli("failures").stderr + cli("regrade", code=1).stderr
    assert run().reused == 5


@pytest.mark.parametrize("table_name", ["attempts", "scores", "cases", "candidates", "runs", "suites"])
@pytest.mark.parametrize("damage", [DAMAGE[2], "substr(record, 1, length(record) - 1)"])
def test_a_store_of_the_first_release_opens_with_damaged_records(fixtures, table_name, damage):
    FILE.parent.mkdir()
    shutil.copy(fixtures / "exchange/0.1.0/results.sqlite", FILE)
    with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
        db.execute(f"UPDATE {table_name} SET record = {damage}")

    assert len(list(tryouts.rows())) >= 34 and tryouts.summaries()
    assert tryouts.write_report(images=False).index.exists()
