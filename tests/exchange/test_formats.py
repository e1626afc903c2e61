"""A store and a bundle of the first release open in every later one, and those of a later one are refused."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from make_exchange_fixtures import FOLDER, contents

import tryouts
from tryouts.exchange.bundle_schema import BundleResults

EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())


@pytest.fixture
def store():
    """A copy, since opening a store migrates it."""
    Path(".tryouts").mkdir()
    return Path(shutil.copy(FOLDER / "results.sqlite", ".tryouts"))


def as_known_then(found, expected):
    """Without the fields that were added since."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {name: as_known_then(each, expected[name]) for name, each in found.items() if name in expected}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [*map(as_known_then, found, expected)]
    return found


def assert_has_its_results():
    means = {(each.candidate, each.task.rpartition("/")[2]): each.score for each in tryouts.summaries()}
    assert means["early", "capitals"].mean == pytest.approx(1 / 30)
    assert means["full", "poems"].mean == pytest.approx((0.25 + 0.5) / 2)
    assert [(each.candidate, str(each.condition)) for each in tryouts.measurements()] == [("early", "short")]
    assert tryouts.write_report(images=False).problems == []


def test_a_store_of_the_first_release_gives_every_value(store):
    assert as_known_then(contents(".tryouts"), EXPECTED["store"]) == EXPECTED["store"]
    assert_has_its_results()


def test_a_store_of_the_first_release_is_imported(store):
    store.rename("theirs.sqlite")

    assert tryouts.import_results("theirs.sqlite").new == 34
    assert_has_its_results()


def test_a_bundle_of_the_first_release_gives_every_value():
    with zipfile.ZipFile(FOLDER / "bundle.zip") as file:
        written = json.loads(data := file.read("results.json"))
    read = json.loads(msgspec.json.encode(msgspec.json.decode(data, type=BundleResults)))

    assert as_known_then(read, written) == written
    assert tryouts.import_results(FOLDER / "bundle.zip").candidates["early"].claim == "operator-curated"
    assert as_known_then(contents(".tryouts", ["full"]), EXPECTED["bundle"]) == EXPECTED["bundle"]
    assert_has_its_results()


@pytest.mark.parametrize("command", [["results"], ["report"], ["bundle"], ["import", ".tryouts", "--store", "new"]])
def test_a_store_of_a_later_version_is_refused_and_left_alone(cli, store, command):
    with closing(sqlite3.connect(store)) as db:
        db.executescript("ALTER TABLE scores RENAME TO grades; PRAGMA user_version = 999")
    before = store.read_bytes()

    assert "was written by a newer tryouts. Upgrade tryouts" in cli(*command, code=2).stderr
    assert store.read_bytes() == before and not Path("new").exists()
