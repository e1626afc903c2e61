"""Code that loops is ended in proportion to what the tests take, and a right answer never is."""

import pytest
from msgspec.structs import replace

from tryouts import Attempt, Case, Message, Repository, Workspace, grade
from tryouts.checks.code import time_limit
from tryouts.checks.code.typescript_tests import TypescriptTests
from tryouts.checks.repository.repo_tests import RepoTests
from tryouts.checks.repository.verify_script import VerifyScript

TESTS = "import unittest, calc\nclass Add(unittest.TestCase):\n    def test_sum(self):\n        assert calc.two == 2\n"
VERIFIER = "import sys\nsys.path.insert(0, sys.argv[2])\nimport calc\nsys.exit(calc.two != 2)\n"
NAMED = RepoTests("unittest", fail_to_pass=("test_calc.Add.test_sum",))
CHECKS = [
    NAMED,
    replace(NAMED, seconds=3000),
    RepoTests("command", ("python", "-m", "unittest"), prints=("OK",)),
    VerifyScript(Workspace(files={"verify.py": VERIFIER}), "verify.py"),
]


@pytest.fixture(autouse=True)
def _little_spare_time(monkeypatch):
    monkeypatch.setattr(time_limit, "_SPARE_S", 0.5)
    monkeypatch.setattr(time_limit, "_SPARE_WITHOUT_SOLUTION_S", 0.5)


def calc(text):
    return Attempt(files={"calc.py": text})


def case_of(check, start="two = 1", solution="two = 2"):
    workspace = Repository(files={"calc.py": start, "test_calc.py": TESTS})
    asked = (Message("user", "Repair it."),)
    return Case(id="1", messages=asked, workspace=workspace, check=check, reference=solution and calc(solution))


@pytest.mark.parametrize("check", CHECKS)
def test_a_loop_is_ended_by_what_the_solution_takes(check):
    score = grade(case_of(check), calc("import time; time.sleep(600)"))

    assert (score.value, score.marks) == (0, ("tests_timed_out",))
    assert "s with the solution" in score.reason


@pytest.mark.parametrize("check", [check for check in CHECKS if check.seconds == 300])
def test_without_a_solution_the_untouched_code_is_timed(check):
    score = grade(case_of(check, solution=None), calc("import time; time.sleep(600)"))

    assert (score.value, score.marks) == (0, ("tests_timed_out",))
    assert "s on the untouched code" in score.reason


@pytest.mark.parametrize(
    "case",
    [
        case_of(NAMED, solution="import time; time.sleep(1); two = 2"),
        case_of(NAMED, start="raise ImportError", solution=None),  # its tests never ran
        case_of(NAMED, start="import time; time.sleep(600)", solution=None),
        case_of(replace(NAMED, seconds=60), solution=None),
    ],
)
def test_a_slow_right_answer_keeps_its_score(case):
    assert grade(case, calc("import time; time.sleep(4); two = 2")).value == 1


def test_a_machine_that_has_become_slow_is_measured_again(monkeypatch):
    case = case_of(NAMED, solution="import time; time.sleep(1.1); two = 2")
    monkeypatch.setattr(time_limit, "digest", lambda _: "key")
    monkeypatch.setattr(time_limit, "_baseline_seconds", {"key": 0.01})

    assert grade(case, calc("import time; time.sleep(3); two = 2")).value == 1


def test_typescript_that_loops_is_ended_by_what_the_reference_takes():
    check = TypescriptTests("test('two', () => assert.equal(two(), 2));", seconds=3000)
    right, loops = (Attempt(reply=f"```ts\nfunction two() {{ {body} }}\n```") for body in ("return 2;", "for (;;);"))

    score = grade(Case(id="1", messages=(Message("user", "Two?"),), check=check, reference=right), loops)

    assert (score.value, score.marks) == (0, ("tests_timed_out",))
