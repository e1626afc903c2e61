import importlib
import os
import pkgutil
import subprocess
import sys

import pytest

import tryouts.checks
from tryouts import Check
from tryouts.checks.kinds import BUILT_IN, built_in_class
from tryouts.util.plugins import defined_in

PLUGIN = """
from tryouts import Check, Score

class Shouts(Check, frozen=True):
    marks: int = 1

    def score(self, case, attempt):
        return Score.of(attempt.answer.endswith("!" * self.marks), "too quiet")

def helper(): ...
"""
GRADE = """
import sys, tryouts
from tryouts.checks.grading import grading_digest
try:
    task = tryouts.Catalog().load(sys.argv[1])
except tryouts.UsageError as error:
    sys.exit(str(error))
for case in task.cases:
    print(tryouts.grade(case, tryouts.Attempt(reply="Oslo!")).value, grading_digest(task, case))
"""


@pytest.fixture
def install(tmp_path):
    """Return a function that puts a package with one entry point into a folder that `python` has on its path."""

    def install(entry="shouts = loud:Shouts", version="1.0", code=PLUGIN):
        info = tmp_path / "site/loud-1.0.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: loud\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[tryouts.checks]\n{entry}\n")
        (tmp_path / "site/loud.py").write_text(code)

    return install


@pytest.fixture
def python(tmp_path):
    def python(code, *arguments):
        path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
        command, env = [sys.executable, "-c", code, *arguments], os.environ | {"PYTHONPATH": path}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    return python


def test_every_check_in_the_package_is_listed_under_its_kind():
    modules = pkgutil.walk_packages(tryouts.checks.__path__, "tryouts.checks.")
    found = {check for module in modules for check in defined_in(importlib.import_module(module.name), Check)}
    bases = {base for check in found for base in check.__bases__}

    assert {check.__struct_config__.tag: check for check in found - bases} == {
        kind: built_in_class(kind) for kind in BUILT_IN
    }


def test_a_built_in_kind_loads_no_other_check_and_reads_no_entry_points(python):
    code = """
import sys
from tryouts.checks.inference import infer_check
from tryouts.checks.kinds import CheckKinds, plugin_digests, plugins
assert plugin_digests(CheckKinds().build("number")) == plugin_digests(infer_check("2+2?", "4")) == []
loaded = {name.split(".checks.")[1] for name in sys.modules if ".checks." in name and ".extraction" not in name}
print(plugins.cache_info().misses, *sorted(loaded))
"""

    assert python(code).stdout.split() == [
        "0",
        "common",
        "inference",
        "kinds",
        "short_answers",
        "short_answers.base",
        "short_answers.number",
    ]


def test_a_package_adds_a_kind_for_tables_task_folders_and_composites(tmp_path, install, python):
    install()
    (tmp_path / "t.csv").write_text("prompt,check\nShout.,shouts\nLouder.,\"{kind = 'shouts', marks = 2}\"\n")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/task.toml").write_text(
        'check = "shouts"\n[[cases]]\nprompt = "Shout."\n[[cases]]\nprompt = "Shout Rome."\nexpected = "Rome"\n'
        'check = {kind = "composite", parts = [{kind = "shouts", weight = 3}, {kind = "contains"}]}\n'
    )

    assert python(GRADE, "t.csv").stdout.split()[::2] == ["1.0", "0.0"]
    assert python(GRADE, "./own").stdout.split()[::2] == ["1.0", "0.75"]


def test_an_edit_or_upgrade_of_the_package_regrades_only_its_own_cases(tmp_path, install, python):
    (tmp_path / "t.csv").write_text(
        "prompt,expected,check\nA?,,shouts\nB?,,\"{kind = 'composite', parts = [{kind = 'shouts'}]}\"\nC?,4,number\n"
    )
    digests = []
    for change in ({}, {}, {"version": "1.1"}, {"code": f"{PLUGIN}# edited\n"}):
        install(**change)
        digests.append(python(GRADE, "t.csv").stdout.split()[1::2])

    assert digests[0] == digests[1]
    assert [len(set(of_case)) for of_case in zip(*digests, strict=True)] == [3, 3, 1]


@pytest.mark.parametrize(
    ("entry", "kind", "message"),
    [
        ("shouts = loud:helper", "shouts", "'loud:helper' is not a subclass of tryouts.Check"),
        (
            "yells = loud:Shouts",
            "yells",
            "has the kind 'shouts'. Name the entry point after",
        ),
        ("Shouts = loud:Shouts", "shouts", "has the kind 'shouts'. Name the entry point after"),
        ("shouts = missing:Shouts", "shouts", "The package loud could not load 'shouts'"),
        ("shouts = loud:Shouts", "shoutz", "Did you mean shouts?"),
    ],
)
def test_a_bad_entry_point_or_name_is_explained(tmp_path, install, python, entry, kind, message):
    install(entry)
    (tmp_path / "t.csv").write_text(f"prompt,check\nShout.,{kind}\n")

    error = python(GRADE, "t.csv").stderr

    assert message in error
    assert "Traceback" not in error
