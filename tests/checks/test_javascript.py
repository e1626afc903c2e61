"""The javascript check, with real Node in the real sandbox."""

import pytest
from msgspec.structs import replace

import tryouts
from tryouts import Attempt, Case, Message, Workspace, grade
from tryouts.checks.code.javascript import Behaviour, Javascript, evaluate

START = "exports.double = (n) => (n === 0 ? 0 : n);"
RIGHT = "exports.double = (n) => n * require('./two');"


def doubling(**options):
    behaviours = tuple(Behaviour(f"double {n}", f"require('./maths').double({n})", 2 * n, "maths") for n in range(5))
    workspace = Workspace(files={"maths.js": START, "two.js": "module.exports = 2;"}, editable=("maths.js",))
    check = Javascript(behaviours, **options)
    return Case(id="1", messages=(Message("user", "Repair it."),), workspace=workspace, check=check)


def saving(code, status="completed", **others):
    return Attempt(status=status, files={"maths.js": code, **others})


@pytest.mark.parametrize(
    ("code", "value"),
    [
        (START, 0),
        (RIGHT, 1),
        ("exports.double = (n) => (n < 3 ? 2 * n : n);", 0.5),
        ("exports.double = (n) => 2 * n || 1;", 0.75),  # four repaired, one broken
        ("exports.double = (n) => {", 0),
        ("exports.double = (n) => ({ valueOf: () => 2 * n });", 0),
        ("exports.double = (n) => String(2 * n);", 0),
    ],
)
def test_the_score_is_the_share_repaired_less_what_was_broken(code, value):
    score = grade(doubling(), saving(code))

    assert (score.value, score.status) == (value, "completed")


@pytest.mark.parametrize(
    "mishap",
    [
        "for (;;);",
        "process.exit(0);",
        "process.abort();",
        "return new Promise(() => {});",
        "for (;;) console.log('flood'.repeat(999));",
        "return 'x'.repeat(1e7);",
        "const ring = []; ring.push(ring); return ring;",
        "for (const all = []; ; ) all.push(new Array(1e6).fill(1));",
        "process.kill(process.ppid, 'SIGKILL'); for (;;);",
    ],
)
def test_a_check_that_hangs_or_crashes_costs_only_itself(mishap):
    code = f"exports.double = (n) => {{ if (n === 1) {{ {mishap} }} return 2 * n; }};"

    score = grade(doubling(seconds=1), saving(code))

    assert (score.value, score.parts) == (0.75, {"maths": 0.8})
    assert "double 1: " in score.reason


def test_a_check_that_runs_out_of_time_is_marked():
    score = grade(doubling(seconds=1), saving("exports.double = (n) => { while (n === 1); return 2 * n; };"))

    assert score.marks == ("tests_timed_out",)


def test_what_one_expression_leaves_running_does_not_fail_the_next():
    outcomes = evaluate({}, ["void setTimeout(process.exit, 50)", "await new Promise((go) => setTimeout(go, 200, 7))"])

    assert outcomes[1].value == 7


def test_modules_are_loaded_afresh_and_only_plain_values_come_back():
    files = {"count.js": "let n = 0; module.exports = () => ++n;"}

    first, second, nan = evaluate(files, ["require('./count')()", "require('./count')()", "NaN"])

    assert (first.value, second.value, nan.value) == (1, 1, {"not JSON": "NaN"})


@pytest.mark.parametrize(
    "others",
    [{"two.js": "module.exports = 3;"}, {"two.js/in.js": ""}, {"evaluate.cjs": ""}, {"package.json": "{}"}],
)
def test_files_that_are_not_editable_are_graded_as_they_were_given(others):
    assert grade(doubling(), saving(RIGHT, **others)).value == 1


def test_files_saved_by_the_deadline_count_only_where_the_task_says_so():
    late = saving(RIGHT, "timeout")

    counted, diagnostic = grade(doubling(deadline_scored=True), late), grade(doubling(), late)

    assert (counted.value, counted.status, counted.marks) == (1, "timeout", ("deadline_scored",))
    assert (diagnostic.value, diagnostic.status, diagnostic.parts) == (0, "timeout", {"saved_files": 1})


def test_files_saved_before_the_output_cap_count_like_those_saved_by_the_deadline():
    score = grade(doubling(deadline_scored=True), saving(RIGHT, "cut_off"))

    assert (score.value, score.status, score.marks) == (1, "cut_off", ())


def test_a_folder_in_the_place_of_an_editable_file_is_the_models_doing():
    case = doubling()
    case = replace(case, workspace=replace(case.workspace, editable=("*",)))

    score = grade(case, Attempt(files={"maths.js/notes.js": ""}))

    assert (score.value, score.status) == (0, "completed")


def test_a_task_whose_start_already_passes_is_reported_as_broken(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/task.toml").write_text(
        'solver = "agent"\n[check]\nkind = "javascript"\n'
        """behaviours = [{ name = "two", code = "require('./a')", expected = 2 }]\n[parameters]\nstart = 1"""
    )
    (tmp_path / "own/task.py").write_text(
        "from tryouts import Attempt, Case, Message, Workspace\n"
        "def cases(start):\n"
        "    workspace = Workspace(files={'a.js': f'module.exports = {start}'}, editable=('a.js',))\n"
        "    right = Attempt(files={'a.js': 'module.exports = 2'})\n"
        "    yield Case(id='1', messages=(Message('user', 'Export 2.'),), workspace=workspace, reference=right)\n"
    )

    sound, broken = tryouts.verify(["own", "own:start=2"])

    assert sound.sound
    assert "already has every behaviour" in broken.proofs[0].faults[0]
