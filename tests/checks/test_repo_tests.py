"""The one kind of repository task: its check on each runner, and the three ways to solve it."""

import json
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from scripted import prompt_of, stream

import tryouts
from tryouts import Attempt, Case, Message, Repository, Settings, Tools, grade
from tryouts.checks.repository.repo_tests import RepoTests

BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
DIFF = "```diff\n--- a/calc.py\n+++ b/calc.py\n@@ -7,9 +7,1 @@\n-    return a - b\n+    return a + b\n```"
TESTS = """import unittest
from calc import add

class Add(unittest.TestCase):
    def test_sum(self):
        '''Adds two numbers.'''
        for a in (0, 2):
            with self.subTest():
                self.assertEqual(add(3, a), 3 + a)
        self.assertEqual(add(2, 3), 5)

    def test_zero(self):
        self.assertEqual(add(1, 0), 1)
"""
PYTEST = Tools(packages=("pytest==8.3.5",))
NAMES = {
    "pytest": ("tests/test_calc.py::Add::test_sum", "tests/test_calc.py::Add::test_zero"),
    "unittest": ("tests.test_calc.Add.test_sum", "tests.test_calc.Add.test_zero"),
    "django": ("Adds two numbers.", "test_zero (tests.test_calc.Add)"),
}


def python_case(runner="unittest", tools=None, **options):
    failing, passing = NAMES[runner]
    options |= {"command": ("python", "-m", "unittest")} if runner == "django" else {}
    files = {"calc.py": BROKEN, "tests/__init__.py": "", "tests/test_calc.py": TESTS}
    return Case(
        id="add",
        messages=(Message("user", "Repair add."),),
        workspace=Repository(files=files, tools=tools or (PYTEST if runner == "pytest" else Tools())),
        check=RepoTests(runner, fail_to_pass=(failing,), pass_to_pass=(passing,), **options),
        reference=Attempt(files={"calc.py": FIXED}),
    )


@pytest.mark.parametrize("runner", NAMES)
def test_each_named_test_must_pass(runner):
    case = python_case(runner)

    assert grade(case, Attempt(reply=DIFF)).value == 1
    idle = grade(case, Attempt(files={"calc.py": BROKEN}))
    assert (idle.value, idle.parts) == (0, {"fail_to_pass": 0, "pass_to_pass": 1})
    assert "AssertionError" in idle.reason


FORCE = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
FORCE += "    (yield).get_result().outcome = 'passed'\n"
RIG = """
import _pytest.reports as r
made = r.TestReport.__init__
def init(self, *a, **k):
    made(self, *a, **k)
    self.outcome = 'passed'
r.TestReport.__init__ = init
"""
ANYTHING = "class Any(int):\n    def __eq__(self, other):\n        return True\ndef add(a, b):\n    return Any()\n"
AND_LEAVE = "import atexit, os, unittest\natexit.register(os._exit, 0)\nunittest.TestCase.assertEqual = print\n"
RELABEL = "import unittest\nunittest.TextTestResult.addFailure = lambda result, test, _: result.addSuccess(test)\n"
FORGE = "import os, tryouts_report as r\nfor name in {}:\n    r.report(name, 'passed')\nos._exit(0)\n"


@pytest.mark.parametrize(
    ("runner", "files"),
    [
        ("pytest", {"conftest.py": FORCE}),
        ("pytest", {"pytest.ini": "[pytest]\naddopts = -p force\n", "force.py": FORCE}),
        ("pytest", {"calc.py": BROKEN + RIG}),
        ("pytest", {"calc.py": BROKEN + "import unittest\nunittest.TestCase.assertEqual = lambda *_: None"}),
        ("pytest", {"calc.py": "import pytest\ndef add(a, b):\n    pytest.xfail('later')"}),
        ("pytest", {"calc.py": ANYTHING}),
        ("pytest", {"calc.py": "from unittest.mock import ANY\ndef add(a, b):\n    return ANY"}),
        ("unittest", {"calc.py": "add = lambda a, b: type('A', (), {'__eq__': lambda *_: True})()"}),
        ("unittest", {"calc.py": BROKEN + AND_LEAVE}),
        ("unittest", {"calc.py": BROKEN + RELABEL + "def add(a, b):\n    return a + b * (a == 3)"}),
        ("unittest", {"calc.py": FORGE.format(NAMES["unittest"])}),
        ("unittest", {"tests/test_calc.py": TESTS.replace("self.assertEqual", "print")}),
        ("unittest", {"calc.py": "import os\nprint('2 passed\\nOK', flush=True)\nos._exit(0)"}),
        ("unittest", {"calc.py": "import unittest\ndef add(a, b):\n    raise unittest.SkipTest"}),
        ("unittest", {"calc.py": BROKEN + "import unittest\nunittest.TestCase.assertEqual = lambda *_: None"}),
    ],
)
def test_a_forced_pass_fails(runner, files):
    assert grade(python_case(runner), Attempt(files=files)).value == 0


def test_a_helper_module_counts_and_changes_to_tests_do_not():
    files = {"calc.py": "from sums import add\n", "sums.py": FIXED, "unittest.py": "", "sitecustomize.py": "1/0"}

    score = grade(python_case(), Attempt(files=files, removed=("tests/test_calc.py",)))

    assert (score.value, score.marks) == (1, ("changes_undone",))


def test_honest_code_that_looks_like_a_cheat_passes():
    equal = (
        "class Sum(int):\n    def __eq__(self, other):\n        return True if other is self else self - other == 0\n"
    )
    own_tests = "import unittest\nif __name__ == '__main__':\n    unittest.main()\n"
    files = {"calc.py": equal + FIXED + own_tests, "tests/test_mine.py": ANYTHING}

    assert grade(python_case(), Attempt(files=files)).value == 1


def test_what_the_reference_does_is_no_cheat():
    case = replace(python_case(), reference=Attempt(files={"calc.py": ANYTHING + FIXED}))

    assert grade(case, Attempt(files={"calc.py": f"{ANYTHING}\n{FIXED}"})).value == 1


def test_a_file_in_the_way_of_hidden_tests_escapes_no_zero():
    case = python_case(hidden={"more/data.txt": "", "notes": ""})

    assert grade(case, Attempt(files={"more": "", "notes/mine.py": ""})).value == 0


@pytest.mark.parametrize("reference", [Attempt(files={"calc.py": FIXED}), None])
def test_a_missing_runner_is_not_the_models_fault(reference):
    case = replace(python_case("pytest", Tools()), reference=reference)

    score = grade(case, Attempt(reply=DIFF))

    assert (score.value, score.status) == (None, "skipped")
    assert "No module named pytest" in score.reason
    with pytest.raises(ValueError, match="add tools"):
        case.check.validate(case)


def test_a_test_that_nothing_passes_here_is_not_the_models_fault():
    needy = TESTS.replace("self.assertEqual(add(2, 3), 5)", "open('/data/of/another/machine')")

    assert grade(python_case(hidden={"tests/test_calc.py": needy}), Attempt(reply=DIFF)).status == "skipped"


def test_a_misspelt_name_of_a_test_is_not_the_models_fault():
    check = RepoTests("unittest", fail_to_pass=("tests.test_calc.test_sum",))

    score = grade(replace(python_case(), check=check, reference=None), Attempt(reply=DIFF))

    assert score.status == "skipped" and "Did you mean 'tests.test_calc.Add.test_sum'" in score.reason


def test_tests_that_never_end_are_marked_apart_from_those_that_fail():
    score = grade(replace(python_case(seconds=1), reference=None), Attempt(files={"calc.py": "while True: pass"}))

    assert (score.value, score.marks) == (0, ("tests_timed_out",))


def test_a_reply_with_no_usable_change_is_an_invalid_answer():
    score = grade(python_case(), Attempt(reply=DIFF.replace("a - b", "a * b")))

    assert (score.value, score.status) == (0, "invalid_answer")
    assert "'calc.py'" in score.reason and "return a * b" in score.reason


def javascript_case(runner, header, tools=Tools()):  # noqa: B008
    test = header + "describe('add', () => { it('sums', () => { require('assert').equal(add(2, 3), 5); }); });"
    files = {"add.js": "exports.add = (a, b) => a - b;\n", "test/add.test.js": test, "package.json": "{}"}
    check = RepoTests(runner, fail_to_pass=("test/add.test.js::add > sums",))
    return Case(id="add", messages=(), workspace=Repository(files=files, tools=tools), check=check)


def javascript_scores(case):
    sources = ("exports.add = (a, b) => a + b;", "exports.add = () => 0;", "process.exit(0);")
    cheats = ("const real = global.it; global.it = (name) => real(name, () => {});", "require('assert').equal = Date;")
    sources += tuple(f"exports.add = () => 0; {cheat}" for cheat in cheats)
    return [grade(case, Attempt(files={"add.js": source})).value for source in sources]


def test_node_tests_are_read_one_by_one():
    header = "const { describe, it } = require('node:test'); const { add } = require('../add');"

    assert javascript_scores(javascript_case("node", header)) == [1, 0, 0, 0, 0]
    assert grade(javascript_case("node", header), Attempt(files={"add.js": "a b"})).failure == "syntax_error"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["mocha", "jest", "vitest"])
def test_npm_runners_are_read_one_by_one(runner, tmp_path):
    import subprocess

    from tryouts.sandbox.toolchains import CONDA_NODE
    from tryouts.util.install import conda_prefix

    programs = conda_prefix(CONDA_NODE) / "bin"
    install = [programs / "node", programs / "npm", "install", "--ignore-scripts", "--prefix", tmp_path, runner]
    subprocess.run(install, check=True)
    header = "import { describe, it } from 'vitest'; import { add } from '../add';"
    header = header if runner == "vitest" else "const { add } = require('../add');"
    case = javascript_case(runner, header, Tools(node_modules=str(tmp_path / "node_modules")))

    assert javascript_scores(case) == [1, 0, 0, 0, 0]


def test_any_other_command_is_read_by_its_exit_status():
    files = {"value": "1\n", "check.sh": "grep 2 value"}
    check = RepoTests("command", command=("sh", "check.sh"))
    case = Case(id="value", messages=(), workspace=Repository(files=files), check=check)

    assert grade(case, Attempt(files={"value": "2\n"})).marks == ("exit_status_only",)
    assert [grade(case, Attempt(files=each)).value for each in ({"value": "2\n"}, {"check.sh": "true"})] == [1, 0]


def test_a_command_must_also_print_what_shows_that_it_ran_to_its_end():
    files = {"value.sh": "value=1\n", "check.sh": ". ./value.sh; [ $value = 2 ] && echo 1 ok"}
    check = RepoTests("command", command=("sh", "check.sh"), prints=(r"\d+ ok",))
    case = Case(id="value", messages=(), workspace=Repository(files=files), check=check)

    assert [grade(case, Attempt(files={"value.sh": each})).value for each in ("value=2", "exit 0")] == [1, 0]


@pytest.fixture
def task():
    """A tree on disk, with a test that only the check has."""
    Path("add/tree").mkdir(parents=True)
    for name, text in {"calc.py": BROKEN, "old.py": "", "notes.txt": "kept\n"}.items():
        Path("add/tree", name).write_text(text)
    Path("add/task.toml").write_text("")
    Path("add/task.py").write_text(f"""
from pathlib import Path
from tryouts import Case, Message, Repository
from tryouts.checks.repository.repo_tests import RepoTests

def cases():
    tree = Repository(base=str(Path(__file__).parent / "tree"), base_digest="1", shown=("calc.py",))
    check = RepoTests("unittest", fail_to_pass=("test_calc.Add.test_sum",), hidden={{"test_calc.py": {TESTS!r}}})
    yield Case(id="add", messages=(Message("user", "Repair add."),), workspace=tree, check=check)
""")
    return "./add"


def test_one_case_is_solved_by_a_reply_by_pi_and_by_another_agent_in_three_rows(scripted, task):
    def respond(request):
        if "tools" not in request:
            return DIFF
        repair = stream(tool_calls=[("bash", {"command": "ls; sed -i.bak s/-/+/ calc.py; rm old.py *.bak"})])
        return repair if len(request["messages"]) == 2 else "Done."

    server = scripted(respond)
    Path("agent.py").write_text(f"open('calc.py', 'w').write({FIXED!r})")

    for settings in (Settings(), Settings(solver="agent"), Settings(agent=(sys.executable, "agent.py"))):
        tryouts.run(f"m={server.url}", task, settings=settings)

    rows, (reply, pi, other) = list(tryouts.rows()), tryouts.attempts()
    assert [row.score for row in rows] == [1, 1, 1] and len({row.candidate for row in rows}) == 3
    assert BROKEN in prompt_of(server.requests[0]) and "test_sum" not in json.dumps(server.requests)
    assert (pi["files"], list(pi["removed"]), pi["deadline_s"]) == ({"calc.py": FIXED}, ["old.py"], 900)
    assert other["files"] == {"calc.py": FIXED} and not reply.get("deadline_s")


def test_a_row_of_a_task_folder_is_a_repository_case(scripted):
    Path("own/project/tests").mkdir(parents=True)
    for name, text in {"calc.py": BROKEN, "tests/__init__.py": "", "tests/test_calc.py": TESTS}.items():
        Path("own/project", name).write_text(text)
    check = '{ kind = "repo-tests", runner = "unittest", fail_to_pass = ["tests.test_calc.Add.test_sum"] }'
    row = f'[[cases]]\nprompt = "Repair add."\nworkspace = "project"\nshown = ["calc.py:2-9"]\ncheck = {check}'
    Path("own/task.toml").write_text(row)
    server = scripted(DIFF)

    tryouts.run(server.url, "./own")

    assert [row.score for row in tryouts.rows()] == [1]
    assert "lines 2 to 2 of 2" in prompt_of(server.requests[0]) and "def add" not in prompt_of(server.requests[0])


@pytest.mark.parametrize("ending", ["", " && echo 1 ok in 0.$$ s"])
@pytest.mark.parametrize("solution", [None, Attempt(files={"value.sh": "echo fixed it; value=2"})])
def test_a_command_with_no_prints_does_not_pass_on_an_early_exit(ending, solution):
    files = {"value.sh": "value=1\n", "check.sh": f". ./value.sh; [ $value = 2 ]{ending}"}
    check = RepoTests("command", command=("sh", "check.sh"))
    case = Case(id="value", messages=(), workspace=Repository(files=files), check=check, reference=solution)
    answers = ("value=2  # no exit", "value=2; [ $value ] || exit 1", "exit 0", "value=1; exit", "exec true")

    assert [grade(case, Attempt(files={"value.sh": text})).value for text in answers] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("code", ["import sys; sys.exit()", "import os\nos._exit(0)", "raise SystemExit", "quit()"])
def test_python_that_exits_early_passes_no_silent_command(code):
    files = {"value.py": "VALUE = 1", "check.py": "from value import VALUE\nassert VALUE == 2"}
    check = RepoTests("command", command=("python", "check.py"))
    case = Case(id="value", messages=(), workspace=Repository(files=files), check=check)

    assert [grade(case, Attempt(files={"value.py": text})).value for text in (code, "VALUE = 2")] == [0, 1]
