"""`tasks from-repo`, on small repositories that the tests make."""

import json
import shutil
from pathlib import Path

import pytest
from repositories import commit
from scripted import prompt_of

import tryouts
from tryouts import Attempt, grade
from tryouts.tasks.from_repo import runners
from tryouts.tasks.from_repo.python_needs import python_needs

SHOP = '''\
def total(prices, discount):
    """Add up what the customer owes after the discount."""
    return sum(prices) - discount


def is_adult(age):
    return age >= 18
'''
TESTS = "from shop import total\n\n\ndef test_plain():\n    assert total([1, 2], 0) == 3\n"
NEW_TEST = "\n\ndef test_discount():\n    assert total([1, 2], 1) == 2\n"
COUNT = "count() {\n  first=$1\n  second=$2\n  echo $(( first + second ))\n}\n"
COUNT_TEST = '. ./count.sh\n[ "$(count 2 3)" = 5 ]\n'


def state(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work") / "shop"
    start = {"requirements.txt": "pytest==8.3.5  # runs the tests\n-e .\n", "tests/test_shop.py": TESTS}
    commit(folder, start | {"src/shop.py": SHOP.replace(" - discount", "")})
    commit(folder, {"src/shop.py": SHOP, "tests/test_shop.py": TESTS + NEW_TEST, "CHANGES.md": "Subtract it."})
    (folder / "src/shop.py").write_text("not committed")
    (folder / ".env").write_text("KEY=secret")
    before = state(folder)
    made = tryouts.from_repo(folder, folder.parent / "tasks/mine")
    return made, before == state(folder)


def cases_of(made):
    return {case.tags[0]: case for case in tryouts.Catalog().load(made.folder).cases}


def test_the_checkout_is_untouched_and_only_commits_are_copied(shop):
    made, untouched = shop
    assert untouched
    assert not {".git", ".env"} & {path.name for path in made.folder.rglob("*")}


def test_a_commit_becomes_tests_to_make_pass_from_its_parent(shop):
    case = cases_of(shop[0])["history"]
    start = Path(case.workspace.base)

    assert case.check.fail_to_pass == ("tests/test_shop.py::test_discount",)
    assert case.check.pass_to_pass == ("tests/test_shop.py::test_plain",)
    assert "test_discount" in case.prompt and "test_discount" in (start / "tests/test_shop.py").read_text()
    assert "- discount" not in (start / "src/shop.py").read_text() and not (start / "CHANGES.md").exists()
    assert grade(case, Attempt(files={"tests/test_shop.py": "def test_discount(): pass\n" + TESTS})).value == 0


def test_only_defects_that_the_tests_catch_are_kept(shop):
    harvest = next(each for each in shop[0].harvests if each.kind == "defect")
    assert (harvest.kept, harvest.dropped) == (1, {"no test fails without the fix": 1})
    assert "sum(prices) + discount" in cases_of(shop[0])["defect"].workspace.files["src/shop.py"]


@pytest.mark.parametrize(
    ("function", "file", "value"),
    [
        ("total", "src/shop.py", 1),
        ("shop.total()", "/workspace/src/shop.py", 1),
        ("total", "shop.py", 0),
        ("is_adult", "src/shop.py", 0),
        ("is_adult, total", "src/shop.py", 0),
    ],
)
def test_code_search_needs_both_the_function_and_its_file(shop, function, file, value):
    case = cases_of(shop[0])["search"]
    assert "what the customer owes" in case.prompt
    assert "customer" not in Path(case.workspace.base, "src/shop.py").read_text()
    assert grade(case, Attempt(reply=json.dumps({"function": function, "file": file}))).value == value


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "a.ts",
            "// const Old = (() => {\n//   return make(one, two, three);\n// })();\n\n/**\n * SAID\n */\nFUNCTION",
        ),
        ("a.ts", "// Helpers for all the parts of an address\n\n// SAID\n// eslint-disable-next-line\nFUNCTION"),
        ("a.rs", "// let old = make(one, two, three, four);\n/// SAID\n#[inline]\nfn parse() {}"),
        ("a.go", "package a\n\n// old := make(one, two, three, four)\n\n// SAID\nfunc parse() {}"),
    ],
)
def test_a_function_is_described_by_its_own_comment(file, text):
    said = "Turns a query string into an object."
    code = text.replace("SAID", said).replace("FUNCTION", "export function parse() {}")

    assert f"> {said}\n" in cases_of(tryouts.from_repo(commit("a", {file: code}), kinds="search"))["search"].prompt


def test_code_that_is_commented_out_describes_no_function():
    code = "// const old = make(one, two, three, four, five);\nfunction parse() {}"
    with pytest.raises(tryouts.TryoutsError, match="No case could be made"):
        tryouts.from_repo(commit("a", {"a.js": code}), kinds="search")


def test_the_folder_verifies_and_runs_after_it_is_moved(shop, scripted, tmp_path):
    shutil.copytree(shop[0].folder, tmp_path / "own/mine")
    (verification,) = tryouts.verify(["mine"], tasks_dir="own")
    assert verification.sound

    def respond(request):
        if "Which function" in prompt_of(request):
            assert "def total" in prompt_of(request) and "diff" not in prompt_of(request)
            return '{"function": "total", "file": "src/shop.py"}'
        return f"src/shop.py\n```python\n{SHOP}```"

    tryouts.run([scripted(respond).url], ["mine"], tasks_dir="own")
    assert [row.score for row in tryouts.rows()] == [1, 1, 1]
    assert len(tryouts.Catalog("own").load("mine:kind=search").cases) == 1


def test_a_folder_of_the_first_release_still_loads():
    check = {"kind": "repo-tests", "runner": "command", "command": ["sh", "t.sh"], "prints": ["ok"]}
    case = {"id": "d", "kind": "defect", "prompt": "Fix.", "tree": "t", "check": check, "fix": {"a.sh": "a=2"}}
    Path("old/trees/t").mkdir(parents=True)
    for name, text in {
        "trees/t/t.sh": ". ./a.sh; [ $a = 2 ] && echo ok",
        "cases.json": json.dumps({"tools": {}, "cases": [case | {"files": {"a.sh": "a=1"}, "shown": ["a.sh"]}]}),
        "task.toml": 'parameters = { kind = "all" }',
        "task.py": "from pathlib import Path\nfrom tryouts import from_repo_cases\n"
        "def cases(kind):\n    return from_repo_cases(Path(__file__).parent, kind)",
    }.items():
        Path("old", name).write_text(text)

    assert [each.sound for each in tryouts.verify(["./old"])] == [True]


def test_javascript_works_unaided():
    source = "exports.area = (w, h) => Math.abs(Math.round(Number(w))) * h;\n"
    test = "require('node:test')('area', () => require('assert').equal(require('../area.js').area(2, 3), 6));\n"
    cases = cases_of(tryouts.from_repo(commit("js", {"area.js": source, "test/area.js": test})))

    assert cases["defect"].check.fail_to_pass == ("test/area.js::area",)
    assert "`Number`, `abs`, `round`" in cases["search"].prompt


def test_another_language_works_with_a_test_command_and_the_folder_goes_beside_the_checkout(cli):
    repo = commit("count", {"count.sh": COUNT, "run_tests.sh": COUNT_TEST})
    assert "--test-command" in cli("tasks", "from-repo", repo, code=2).stderr

    done = cli("tasks", "from-repo", ".", "--test-command", "sh run_tests.sh", cwd=repo)
    assert "defect: 1 kept" in done.stdout
    (case,) = tryouts.Catalog().load("count-tasks").cases
    assert grade(case, case.reference).value == 1
    assert grade(case, Attempt(files={"run_tests.sh": "true"})).value == 0
    assert "2 3" not in case.prompt and not Path(case.workspace.base, "run_tests.sh").exists()


def test_a_command_that_the_changed_code_ends_early_does_not_pass():
    timed = COUNT_TEST.rstrip() + ' && echo "1 test ok in 0.$$ s"\n'
    made = tryouts.from_repo(commit("count", {"count.sh": COUNT, "t.sh": timed}), test_command="sh t.sh")
    case = cases_of(made)["defect"]

    assert [grade(case, each).value for each in (case.reference, Attempt(files={"count.sh": "exit 0"}))] == [1, 0]


@pytest.mark.parametrize(
    ("command", "runner", "words"),
    [
        ("uv run pytest tests/unit -q", "pytest", "pytest tests/unit -q"),
        ("python manage.py test shop", "django", "python manage.py test shop"),
        ("npm test -- --silent", "jest", "jest src --silent"),
        ("yarn all", "command", "sh -c eslint . && jest src"),
    ],
)
def test_a_test_command_is_read_as_its_runner_and_needs_no_package_manager(command, runner, words):
    scripts = {"test": "npm run unit", "unit": "jest src", "all": "npx eslint . && npm test"}

    check, _ = runners.detect_test_runner({"package.json": json.dumps({"scripts": scripts})}, command)

    assert (check.runner, " ".join(check.command)) == (runner, words)


def test_a_linter_in_the_test_script_is_left_out():
    check, _ = runners.detect_test_runner(
        {"package.json": '{"scripts": {"test": "xo && ava && tsd"}}', "test.js": ""}, None
    )

    assert check.command == ("ava",)


def test_the_needs_of_tests_are_gathered_from_each_kind_of_manifest():
    pyproject = """\ufeff
    project = { name = "My_Shop", dependencies = ["a>=1"], optional-dependencies = { web = ["b"], docs = ["no"] } }
    dependency-groups = { test = ["my-shop[web]", { include-group = "more" }], more = ["c==1"], dev = ["no"] }
    """
    setup = "tests = ['no']\nmore = {'install_requires': ['d>=%s' % low, 'no-' + name], 'test': ['no']}\n"
    setup += "setup(extras_require={'test': ['e']}, **more)"
    texts = {"pyproject.toml": pyproject, "setup.py": setup, "uv.lock": "package = [{ name = 'A', version = '2' }]"}

    assert python_needs(texts, ["c==3"]).packages == ("a==2", "b", "d", "e", "c==3")


def test_a_project_whose_version_file_is_built_can_be_imported():
    settings = "[tool.setuptools_scm]\nwrite_to = 'src/_version.py'\n"
    source = f"from _version import __version__\n{SHOP}"
    files = {"pyproject.toml": settings, "requirements.txt": "pytest==8.3.5", "src/shop.py": source}
    made = tryouts.from_repo(
        commit("shop", files | {"tests/test_shop.py": TESTS + NEW_TEST}), kinds=["defect"], limit=1
    )

    assert [each.kept for each in made.harvests] == [1]


@pytest.mark.parametrize("text", ["project = 3", "[project]\ndependencies = [3]", "a = " + "[" * 9999, "[a"])
def test_a_faulty_manifest_is_refused(text):
    with pytest.raises(tryouts.UsageError, match=r"pyproject\.toml cannot be read"):
        tryouts.from_repo(commit("shop", {"pyproject.toml": text, "test_shop.py": TESTS}))


def test_too_large_a_repository_is_refused(monkeypatch):
    monkeypatch.setattr("tryouts.tasks.from_repo.git._MAX_FILES", 1)
    with pytest.raises(tryouts.UsageError, match="Give a folder inside it"):
        tryouts.from_repo(commit("shop", {"shop.py": SHOP, "test_shop.py": TESTS}))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"dist/count.txt": COUNT.replace("  ", "\t")}, "the answer can be read from the workspace"),
        ({"run_tests.sh": "echo no such tool >&2; exit 1"}, "no test passes even with the fix.*no such tool"),
    ],
)
def test_a_case_that_proves_nothing_is_dropped_and_no_folder_is_left(files, reason):
    repo = commit("count", {"count.sh": COUNT, "run_tests.sh": COUNT_TEST} | files)
    with pytest.raises(tryouts.TryoutsError, match=reason):
        tryouts.from_repo(repo, test_command="sh run_tests.sh")
    assert not Path("count-tasks").exists()


def test_a_test_that_fails_only_the_first_time_makes_no_case(monkeypatch):
    monkeypatch.setenv("TRYOUTS_NO_SANDBOX", "1")  # so that the test can remember its first failure
    flaky = COUNT_TEST.rstrip() + ' || [ -e "$SEEN" ] || { touch "$SEEN"; exit 1; }\n'
    repo = commit("count", {"count.sh": COUNT, "run_tests.sh": flaky})
    with pytest.raises(tryouts.TryoutsError, match="flaky"):
        tryouts.from_repo(repo, test_command="sh run_tests.sh", env={"SEEN": str(Path("seen").resolve())})


def test_tests_that_never_end_do_not_outlast_the_budget():
    repo = commit("count", {"count.sh": COUNT, "run_tests.sh": "sleep 600"})
    with pytest.raises(tryouts.TryoutsError, match="the time was up"):
        tryouts.from_repo(repo, test_command="sh run_tests.sh", budget_s=1.2)


def test_ctrl_c_keeps_the_cases_found_so_far():
    class Interrupting(tryouts.Progress):
        def note(self, text):
            raise KeyboardInterrupt

    made = tryouts.from_repo(commit("shop", {"shop.py": SHOP}), kinds="search", progress=Interrupting())

    assert list(cases_of(made)) == ["search"]


def test_a_command_that_cannot_run_leaves_no_folder_in_the_way_of_the_next_try():
    with pytest.raises(tryouts.TryoutsError, match="no program named 'nosuch'"):
        tryouts.from_repo(commit("shop", {"shop.py": SHOP}), test_command="nosuch")
    assert not Path("shop-tasks").exists()


def test_bad_input_is_refused_and_nothing_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    Path("plain").mkdir()
    Path("plain/notes.txt").write_text("mine")
    for path, out, cause in [("nowhere", None, "no folder"), ("plain", None, "Git"), ("plain", "plain", "exists")]:
        with pytest.raises(tryouts.UsageError, match=cause):
            tryouts.from_repo(path, out)
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["plain", "notes.txt"]


@pytest.mark.slow
def test_a_slow_test_file_is_narrowed_to_the_tests_that_the_commit_changed():
    slow = "def test_slow():\n    __import__('time').sleep(600)\n" + "\n" * 9
    commit("shop", {"shop.py": SHOP.replace(" - discount", ""), "test_shop.py": slow + TESTS})
    commit("shop", {"shop.py": SHOP, "test_shop.py": slow + TESTS + NEW_TEST})
    case = cases_of(tryouts.from_repo("shop", kinds=["history"]))["history"]
    assert case.check.arguments == ("test_shop.py::test_plain", "test_shop.py::test_discount")
