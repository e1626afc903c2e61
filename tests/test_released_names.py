"""Every command, option, Python name and task of each release still exists."""

import tomllib

import pytest
from released_names import FOLDER, current_names, current_tasks


@pytest.fixture(params=sorted(FOLDER.glob("release-*.toml")), ids=lambda path: path.stem)
def release(request):
    return tomllib.loads(request.param.read_text(encoding="utf-8"))


def test_nothing_is_missing(release):
    for section, names in current_names().items():
        assert release[section].keys() - names.keys() == set()
        missing = {name: set(released.split()) - names[name] for name, released in release[section].items()}
        assert {name: lost for name, lost in missing.items() if lost} == {}


def test_every_built_in_task_and_suite_is_listed(release):
    assert set(release["tasks"].split()) <= current_tasks()
