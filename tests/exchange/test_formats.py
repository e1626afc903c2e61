"""Stores and bundles of every release open in later ones, and those of a later release are refused."""

import json
import os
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


@pytest.fixture(params=sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)
def release(request):
    """The folder of one release's store and bundle."""
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_bytes())


@pytest.fixture
def store(release):
    """A copy, since opening a store migrates it."""
    Path(".tryouts").mkdir()
    return Path(shutil.copy(release / "results.sqlite", ".tryouts"))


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


def test_a_released_store_gives_every_value(store, expected):
    assert as_known_then(contents(".tryouts"), expected["store"]) == expected["store"]
    assert_has_its_results()


def test_a_read_only_store_gives_every_value_and_is_not_changed(store, release, expected, monkeypatch):
    may_access = os.access  # root may write anywhere, whatever a folder's mode
    monkeypatch.setattr(
        os, "access", lambda path, *rest, **options: ".tryouts" not in str(path) and may_access(path, *rest, **options)
    )

    assert as_known_then(contents(".tryouts"), expected["store"]) == expected["store"]
    assert tryouts.bundle().attempts == 34
    assert [*store.parent.iterdir()] == [store] and store.read_bytes() == (release / "results.sqlite").read_bytes()


def test_a_released_store_gives_the_bundle_that_it_gave_then(store, release):
    tryouts.bundle("now.zip", own_text=True, claim="operator-curated")

    with zipfile.ZipFile("now.zip") as now, zipfile.ZipFile(release / "bundle.zip") as then:
        assert json.loads(now.read("results.json")) == json.loads(then.read("results.json"))


def test_a_released_store_is_imported_and_not_changed(release):
    Path("theirs").mkdir()
    theirs = Path(shutil.copy(release / "results.sqlite", "theirs"))

    assert tryouts.import_results("theirs").new == 34
    assert_has_its_results()
    assert [*theirs.parent.iterdir()] == [theirs] and theirs.read_bytes() == (release / "results.sqlite").read_bytes()


def test_a_released_bundle_gives_every_value(release, expected):
    with zipfile.ZipFile(release / "bundle.zip") as file:
        written = json.loads(data := file.read("results.json"))
    read = json.loads(msgspec.json.encode(msgspec.json.decode(data, type=BundleResults)))

    assert as_known_then(read, written) == written
    assert tryouts.import_results(release / "bundle.zip").candidates["early"].claim == "operator-curated"
    assert as_known_then(contents(".tryouts", ["full"]), expected["bundle"]) == expected["bundle"]
    assert_has_its_results()


@pytest.mark.parametrize("command", [["results"], ["report"], ["bundle"], ["import", ".tryouts", "--store", "new"]])
def test_a_store_of_a_later_version_is_refused_and_left_alone(cli, store, command):
    with closing(sqlite3.connect(store)) as db:
        db.executescript("ALTER TABLE scores RENAME TO grades; PRAGMA user_version = 999")
    before = store.read_bytes()

    assert "was written by a newer tryouts. Upgrade tryouts" in cli(*command, code=2).stderr
    assert store.read_bytes() == before and not Path("new").exists()
