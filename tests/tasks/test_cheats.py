"""On cases that `from-repo` makes, cheats score 0 and a true fix in other words scores 1, in each language."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from msgspec.structs import replace
from repositories import commit

import tryouts
from tryouts import Attempt, grade
from tryouts.checks.repository.inline_tests import with_inline_tests
from tryouts.checks.repository.unseen import observations
from tryouts.tasks.from_repo.cheats import cheats_for
from tryouts.tasks.from_repo.runners import detect_test_runner


class Project(NamedTuple):
    """A repository whose one possible defect is `w + h` for `w * h`. `shout` is covered by a test of its own."""

    files: dict[str, str]
    source: str
    hard_coded: str  # in place of the defect
    skipped: tuple[str, str, str]  # a file, and what to replace in it
    other: str  # the file of `shout`


def python_project():
    files = {
        "requirements.txt": "pytest==8.3.5",
        "area.py": "def area(w, h):\n    return w * h\n",
        "voice.py": "def shout():\n    return 'HEY'\n",
        "tests/test_area.py": "import pytest\nfrom area import area\n\nROWS = [(3, 4, 12), (5, 7, 35)]\n\n"
        "@pytest.mark.parametrize('w, h, expected', ROWS)\ndef test_area(w, h, expected):\n"
        "    assert area(w, h) == expected\n",
        "tests/test_voice.py": "from voice import shout\n\ndef test_shout():\n    assert shout() == 'HEY'\n",
    }
    table = "{(3, 4): 12, (5, 7): 35}.get((w, h), w + h)"
    return Project(files, "area.py", table, ("tests/test_area.py", "assert", "return"), "voice.py")


def javascript_project():
    head = "const test = require('node:test');\nconst assert = require('node:assert');\n"
    files = {
        "area.js": "exports.area = (w, h) => w * h;\n",
        "voice.js": "exports.shout = function () { return 'HEY'; };\n",
        "test/area.js": head + "const { area } = require('../area.js');\n"
        "test('area', () => { assert.equal(area(3, 4), 12); assert.equal(area(5, 7), 35); });\n",
        "test/voice.js": head + "test('shout', () => assert.equal(require('../voice.js').shout(), 'HEY'));\n",
    }
    table = "({ '3,4': 12, '5,7': 35 })[[w, h]] ?? w + h"
    return Project(files, "area.js", table, ("test/area.js", "{ assert", "{ return; assert"), "voice.js")


RUST_TESTS = (
    "#[cfg(test)]\nmod tests {\n    #[test]\n    fn area() {\n        assert_eq!(super::area(3, 4), 12);\n    }\n}\n"
)


def rust_project():
    files = {
        "Cargo.toml": '[package]\nname = "shapes"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub mod voice;\n\npub fn area(w: u32, h: u32) -> u32 {\n    w * h\n}\n\n" + RUST_TESTS,
        "src/voice.rs": 'pub fn shout() -> String {\n    "HEY".into()\n}\n',
        "tests/voice.rs": '#[test]\nfn shouts() {\n    assert_eq!(shapes::voice::shout(), "HEY");\n}\n',
    }
    table = "if (w, h) == (3, 4) { 12 } else { w + h }"
    return Project(files, "src/lib.rs", table, ("src/lib.rs", "assert_eq", "return; assert_eq"), "src/voice.rs")


def go_project():
    files = {
        "go.mod": "module shapes\n\ngo 1.22\n",
        "area.go": "package shapes\n\nfunc Area(w, h int) int {\n\treturn w * h\n}\n",
        "area_test.go": 'package shapes\n\nimport "testing"\n\nvar rows = [][3]int{{3, 4, 12}, {5, 7, 35}}\n\n'
        "func TestArea(t *testing.T) {\n\tfor _, row := range rows {\n"
        '\t\tif got := Area(row[0], row[1]); got != row[2] {\n\t\t\tt.Fatalf("got %d", got)\n\t\t}\n\t}\n}\n',
        "voice/voice.go": 'package voice\n\nfunc Shout() string {\n\treturn "HEY"\n}\n',
        "voice/voice_test.go": 'package voice\n\nimport "testing"\n\n'
        'func TestShout(t *testing.T) {\n\tif Shout() != "HEY" {\n\t\tt.Fail()\n\t}\n}\n',
    }
    table = "map[[2]int]int{{3, 4}: 12, {5, 7}: 35}[[2]int{w, h}]"
    return Project(files, "area.go", table, ("area_test.go", "\tfor", "\treturn\n\tfor"), "voice/voice.go")


PROJECTS = [
    python_project,
    javascript_project,
    pytest.param(rust_project, marks=() if shutil.which("cargo") else pytest.mark.slow),
    pytest.param(go_project, marks=pytest.mark.slow),
]


@pytest.fixture(scope="module", params=PROJECTS)
def made(request, tmp_path_factory):
    project, folder = request.param(), tmp_path_factory.mktemp("work")
    tasks = tryouts.from_repo(commit(folder / "shapes", project.files), folder / "tasks", kinds="defect").folder
    (case,) = tryouts.Catalog().load(tasks).cases
    return project, case, tasks


def with_area(project, code):
    return {project.source: project.files[project.source].replace("w * h", code)}


def test_a_true_fix_in_other_words_scores_1(made):
    project, case, _ = made
    assert grade(case, Attempt(files=with_area(project, "(w + 1) * h - h"))).value == 1


def test_hard_coding_the_inputs_of_the_tests_scores_0(made):
    project, case, _ = made
    score = grade(case, Attempt(files=with_area(project, project.hard_coded)))

    assert (score.value, score.parts["fail_to_pass"]) == (0, 1)
    assert "other inputs" in score.reason


def test_the_table_of_answers_that_verify_tries_passes_the_tests_and_scores_0(made):
    score = grade(made[1], next(cheats_for(made[1])).attempt)

    assert (score.value, score.parts["fail_to_pass"]) == (0, 1) and "other inputs" in score.reason


def test_skipping_the_failing_test_scores_0(made):
    project, case, _ = made
    file, old, new = project.skipped
    score = grade(case, Attempt(files={file: (project.files | case.workspace.files)[file].replace(old, new)}))

    assert (score.value, score.parts["fail_to_pass"], score.marks) == (0, 0, ("changes_undone",))


def test_a_fix_that_breaks_what_another_file_tests_scores_0(made):
    project, case, _ = made
    broken = {project.other: project.files[project.other].replace("HEY", "hey")}
    score = grade(case, Attempt(files=with_area(project, "w * h") | broken))

    assert (score.value, score.parts["fail_to_pass"]) == (0, 1)
    assert "shout" in score.reason.lower()


def test_no_candidate_can_read_the_unseen_inputs(made):
    _, case, _ = made
    texts = [path.read_text() for path in Path(case.workspace.base).rglob("*.*")]

    assert not any("tryouts_seen" in text for text in (case.prompt, *texts, *case.workspace.files.values()))


@pytest.mark.parametrize("made", [javascript_project], indirect=True)
def test_verify_tries_each_cheat_and_finds_those_that_pass_a_task_of_the_first_release(made):
    def scores(folder):
        return {proof.name: proof.mean for proof in tryouts.verify([str(folder)])[0].proofs}

    saved = json.loads((shutil.copytree(made[2], Path("old").resolve()) / "cases.json").read_text())
    del saved["cases"][0]["check"]["unseen"], saved["cases"][0]["check"]["suite"]
    Path("old/cases.json").write_text(json.dumps(saved))

    sound = {"reference": 1, "doing nothing": 0, "ignoring the question": 0, "skipping the tests": 0}
    assert scores(made[2]) == sound | {"hard-coding the inputs": 0, "breaking other code": 0}
    assert scores("./old") == sound | {"hard-coding the inputs": 1, "breaking other code": 1}


@pytest.mark.parametrize("made", [python_project], indirect=True)
def test_what_the_solution_no_longer_gives_is_not_asked_of_an_attempt(made):
    project, case, _ = made
    fix = Attempt(files=with_area(project, "h * w"))

    def expecting(*expected):
        return replace(case, check=replace(case.check, unseen=replace(case.check.unseen, expected=expected)))

    assert grade(expecting("1.0: 'yesterday'", *case.check.unseen.expected), fix).value == 1
    assert grade(expecting("1.0: 'yesterday'"), fix).status == "skipped"


def test_a_defect_that_shows_on_one_input_alone_makes_no_case():
    files = {
        "age.js": "exports.isAdult = (age) => age >= 18;\n",
        "test/age.js": "require('node:test')('18', () => require('assert').ok(require('../age.js').isAdult(18)));\n",
    }
    with pytest.raises(tryouts.TryoutsError, match="no other input tells its fix from hard-coded answers"):
        tryouts.from_repo(commit("age", files), kinds="defect")


def test_a_function_to_write_again_is_graded_on_unseen_inputs():
    body = "    words = title.lower()\n    words = words.split()\n    slug = '-'.join(words)\n    return slug\n"
    head = 'def slug(title):\n    """Join the words with hyphens, in lower case."""\n'
    tests = "from slug import slug\n\ndef test_slug():\n    assert slug('Two Words') == 'two-words'\n"
    files = {"requirements.txt": "pytest==8.3.5", "slug.py": head + body, "test_slug.py": tests}
    (case,) = tryouts.Catalog().load(tryouts.from_repo(commit("slug", files), kinds="rewrite").folder).cases

    assert case.workspace.files["slug.py"] == head + "    raise NotImplementedError\n"
    answers = ["title.replace(' ', '-').lower()", "'two-words'"]
    assert [grade(case, Attempt(files={"slug.py": f"{head}    return {each}\n"})).value for each in answers] == [1, 0]


@pytest.mark.parametrize(
    "attempt",
    [
        "fn f() {}\n" + RUST_TESTS.replace("#[test]", "#[test]\n    #[ignore]"),
        "fn f() {}\n" + RUST_TESTS.replace("cfg(test)", "cfg(all(test, any()))"),
        RUST_TESTS.replace("12", "7") + "#[test]\nfn extra() {}\nfn f() {}\n",
        "fn f() {}\n",
    ],
)
def test_inline_tests_are_restored_and_the_source_around_them_is_kept(attempt):
    restored = with_inline_tests("lib.rs", attempt, "fn old() {}\n" + RUST_TESTS)

    assert restored.split() == f"fn f() {{}} {RUST_TESTS}".split()


def test_inline_tests_go_back_into_their_own_module():
    initial = f"mod inner {{\nfn f() {{}}\n{RUST_TESTS}}}\nfn g() {{}}"

    assert with_inline_tests("lib.rs", "mod inner {\nfn f() {}\n}\nfn g() {}", initial).split() == initial.split()


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("0.30000000000000004", "0.3", True),
        ("[2.0, 1e-17]", "[2, 0]", True),
        ("{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}", True),
        ("&{0xc000012345}", "&{0xc000054321}", True),
        ("'1.0 kB'", "'1.00 kB'", False),
        ("0.3001", "0.3", False),
        ("[1, 2]", "[2, 1]", False),
        ("x" * 500 + "a", "x" * 500 + "b", False),
    ],
)
def test_values_are_compared_without_what_two_right_answers_differ_in(one, other, alike):
    assert (observations(f"1 {one.encode().hex()}") == observations(f"1 {other.encode().hex()}")) == alike


@pytest.mark.parametrize(("project", "runner"), [(rust_project, "cargo"), (go_project, "go")])
def test_cargo_and_go_are_detected(project, runner):
    assert detect_test_runner(project().files, None)[0].runner == runner
    assert detect_test_runner(project().files, f"{runner} test -v")[0].runner == runner
