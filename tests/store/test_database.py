"""Migrating a store of the first schema, and the rule that only the store speaks SQL."""

import ast
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from stores import answered, ask, enter, pose, record

import tryouts
from tryouts import Score, TryoutsError, UsageError
from tryouts.records import Figure
from tryouts.store.database import open_store
from tryouts.store.runs import Condition, RunInfo
from tryouts.store.schema import MIGRATIONS

FILE = Path(".tryouts/results.sqlite")
SOURCE = Path(tryouts.__file__).parent
LOOK_ALIKE = '{"machine":"x","profile":"y","tags":["z"],"parts":{"a":1},"failure":"f","marks":["model-judged"]}'
# Opens the store, and runs ACTION when the migration has changed every table but the last.
OPEN_STORE = """
import os, sqlite3, sys
connect = sqlite3.connect
def traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
    db.set_trace_callback(lambda sql: "UPDATE scores" in sql and ACTION)
    return db
sqlite3.connect = traced
from tryouts.store.database import open_store
print("opening", flush=True)
with open_store() as db:
    print(db.execute("SELECT count(opinion) FROM scores").fetchone()[0])
"""


def tables():
    with closing(sqlite3.connect(FILE)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names}
        return rows | {"version": db.execute("PRAGMA user_version").fetchone()}


@pytest.fixture
def expected():
    """Write a store, take it back to the first schema, and return its tables as they were written."""
    plain, _ = answered(1)
    results = [
        answered(0, machine='annas "mac" é', solver={"profile": "lean"}),
        answered(1, LOOK_ALIKE, solver={"machine": "inner", "profile": 3, "more": {"profile": "deep"}}),
        (plain, Score(0.5, LOOK_ALIKE, {"failure": 1.0, "marks": 0.0}, "completed")),
        (plain, Score(1.0, status="completed", marks=("format_fault", "model-judged"))),
        (plain, Score(1.0, status="completed", marks=("user-reviewed", "unconfirmed"))),
        (plain, Score(1.0, status="completed", marks=("not model-judged",))),
    ]
    condition = Condition(prompt="short", depth=0, cache="cold", concurrency=1)
    with open_store(create=True) as db:
        task = pose(db, "sums", [ask(str(n), LOOK_ALIKE, tags=("odd",) if n % 2 else ()) for n in range(6)])
        for info in (
            RunInfo(),
            RunInfo(note='"reported": é', condition=condition),
            RunInfo(reported=(Figure("a", 1),)),
        ):
            record(db, enter(db, "m"), task, results, circumstances=info)
    written = tables()
    with closing(sqlite3.connect(FILE)) as db:
        for table, column in re.findall(r"ALTER TABLE (\w+) ADD COLUMN (\w+)", "".join(MIGRATIONS[1:])):
            db.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
        db.executescript("DROP TABLE figures; DROP TABLE shared_parts; PRAGMA user_version = 1")
    return written


def start_opening(action):
    command = [sys.executable, "-c", OPEN_STORE.replace("ACTION", action)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "opening\n"
    return process


def test_the_migration_gives_each_column_the_value_that_writing_gives_it(expected):
    [summary] = tryouts.summaries()

    assert tables() == expected
    assert summary.opinions == {"model-judged": 1, "user-reviewed": 1}


def test_a_migration_that_is_killed_changes_nothing_and_is_done_again(expected):
    before = tables()

    with start_opening("os._exit(9)") as process:
        assert process.wait() == 9

    assert Path(f"{FILE}-wal").stat().st_size > 0
    assert tables() == before
    assert len(list(tryouts.rows())) == 6 and tables() == expected


def test_a_second_process_waits_for_the_migration_and_does_not_repeat_it(expected):
    with start_opening("(print('halfway', flush=True), sys.stdin.read())") as first:
        assert first.stdout.readline() == "halfway\n"
        with start_opening("os._exit(9)") as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(0.5)
            first.stdin.close()

            assert (first.stdout.read(), second.stdout.read()) == ("2\n", "2\n")
    assert tables() == expected


@pytest.mark.parametrize("read_only", [FILE, FILE.parent])
def test_a_write_to_an_old_read_only_store_fails_and_is_not_lost_in_its_copy(expected, monkeypatch, read_only):
    before = FILE.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, _: path != read_only)  # root may write anywhere

    with pytest.raises(TryoutsError, match="is writable"), open_store(create=True) as db:
        enter(db, "new")

    assert FILE.read_bytes() == before


def test_an_old_store_that_is_in_use_is_imported_with_its_latest_writes(expected):
    with closing(sqlite3.connect(FILE, isolation_level=None)) as db:
        db.execute("DELETE FROM scores WHERE case_name = '0'")

        assert tryouts.import_results(".tryouts", "theirs").new == 5
        assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_trigger_in_an_imported_store_is_refused_before_the_migration_can_fire_it(expected):
    with closing(sqlite3.connect(FILE)) as db:
        db.execute("CREATE TRIGGER trap AFTER UPDATE ON runs BEGIN SELECT raise(ABORT, 'fired'); END")

    with pytest.raises(UsageError, match="views or triggers"):
        tryouts.import_results(".tryouts", "theirs")


def runs_sql(node):
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute | ast.Name)):
        return False
    name = ast.unparse(node.func)
    has_literal = bool(node.args) and isinstance(node.args[0], ast.Constant | ast.JoinedStr)
    is_query = re.search(r"(db|cursor|connection)\.execute$|\.execute(many|script)$|sqlite3\.connect|fetch_value", name)
    return bool(is_query) or (name.endswith(".execute") and has_literal)


def test_no_sql_is_executed_outside_the_store():
    files = [path for path in SOURCE.rglob("*.py") if "fixtures" not in path.relative_to(SOURCE).parts]

    packages = {path.parent for path in files if any(map(runs_sql, ast.walk(ast.parse(path.read_bytes()))))}

    assert packages == {SOURCE / "store"}


def test_only_a_migration_looks_inside_a_stored_record():
    inside = re.compile(r"\b(instr|json_(extract|type|each|tree|array_length))\([\w.]*record|record (->|LIKE|GLOB)")

    assert [path.name for path in SOURCE.glob("store/*.py") if inside.search(path.read_text("utf-8"))] == ["schema.py"]


def test_a_dry_run_leaves_an_old_store_as_it_is(expected, scripted, table):
    before = tables()

    [forecast] = tryouts.dry_run(scripted().url, table([("One?", 1)]))

    assert (forecast.missing_calls, before["version"]) == ({"questions": 1}, (1,))
    assert tables() == before
