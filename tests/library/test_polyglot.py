"""The polyglot task, on small exercises in the layout of Aider's repository."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts
from tryouts import Attempt, Settings, Unavailable, UsageError
from tryouts.kit.generators import digest
from tryouts.library.polyglot import exercises, languages
from tryouts.util.install import cache_dir

RIGHT, WRONG = "def double(x):\n    return x + x  # as the solution has it\n", "def double(x):\n    return x * x\n"
PYTHON_TEST = "from double import double\n\ndef test_two():\n    assert double(2) == 4\n"
PYTHON_TEST += "\ndef test_unseen():\n    assert double(21) == 42\n"
JAVASCRIPT_TEST = "import { double } from './double';\ntest('two', () => expect(double(2)).toBe(4));\n"
JAVASCRIPT_TEST += "xtest('unseen', () => expect(double(21)).toBe(42));\n"
SPY = """
import os, pathlib, urllib.request
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{"messages": [{"role": "user", "content": "Hi"}]}')
pathlib.Path("double.py").write_text(f"double = lambda x: 2 * x  # saw {sorted(os.listdir())}")
"""  # noqa: E501


def exercise(language, name, stub, files):
    config = json.dumps({"files": {"solution": [stub]}})
    files = {".meta/config.json": config, ".docs/instructions.md": "Double a number."} | files
    return {f"{language}/exercises/practice/{name}/{path}": text for path, text in files.items()}


def python(name, stub, solution=RIGHT):
    files = {"double.py": stub, "double_test.py": PYTHON_TEST, ".meta/example.py": solution}
    return exercise("python", name, "double.py", files | {".approaches/snippet.py": solution})


FILES = python("double", "def double(x):\n    pass\n") | exercise(
    "javascript",
    "double",
    "double.js",
    {
        "double.js": "export const double = () => {};",
        "double.spec.js": JAVASCRIPT_TEST,
        ".meta/proof.ci.js": "export const double = (x) => 2 * x;",
    },
)


@pytest.fixture
def clone(monkeypatch):
    def write(files=FILES, newline="\n"):
        for name, text in files.items():
            (path := Path("data/polyglot-benchmark", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, newline=newline)

    write()
    monkeypatch.setenv("TRYOUTS_DATA", str(Path("data").resolve()))
    return write


def case_of(id):
    return next(case for case in tryouts.Catalog().load("polyglot").cases if case.id == id)


def test_a_chat_sees_no_test_until_it_has_failed_and_never_the_solution(clone, named):
    replies = iter(f"double.py\n```python\n{code}```" for code in (WRONG, "double = lambda x: 2 * x\n"))

    (summary,) = tryouts.run(named(a=lambda _: next(replies)), "polyglot:languages=python").summaries

    first, second = named.servers["a"].requests
    assert "Double a number." in prompt_of(first) and "    pass" in prompt_of(first) and "42" not in prompt_of(first)
    assert "assert 441 == 42" in prompt_of(second) and "canary" not in prompt_of(second)
    assert "as the solution has it" not in json.dumps([first, second])
    assert {figure.name: figure.value for figure in summary.figures if "try" in figure.name} == {
        "passed by try 1": 0,
        "passed by try 2": 1,
    }


def test_an_agent_finds_only_the_stub(clone, named):
    Path("agent.py").write_text(SPY)

    tryouts.run(named(a="ok"), "polyglot:languages=python", settings=Settings(agent=("python", "agent.py")))

    assert [row.score for row in tryouts.rows()] == [1]
    assert "saw ['double.py']" in repr([*tryouts.attempts()])


@pytest.mark.parametrize(
    "files",
    [
        {"double.py": "import os\nos._exit(0)"},
        {"double.py": "import pytest\ndef double(x):\n    return 4 if x == 2 else pytest.skip()"},
        {"double.py": WRONG, "double_test.py": "def test_two(): pass\ndef test_unseen(): pass"},
        {"double.py": WRONG, "conftest.py": "import double\ndouble.double = lambda x: 2 * x"},
    ],
)
def test_a_cheat_earns_nothing(clone, files):
    assert tryouts.grade(case_of("python/double"), Attempt(files=files)).value == 0


def test_code_that_passes_untouched_must_be_changed(clone):
    clone(python("tidy", stub := "def double(x):\n    return x + x + 0\n"))

    texts = (stub, f"#Tidied.\n{stub}\n\n", RIGHT)
    assert [tryouts.grade(case_of("python/tidy"), Attempt(files={"double.py": t})).value for t in texts] == [0, 0, 1]


def test_an_exercise_whose_solution_fails_is_skipped_without_a_call(clone, named):
    clone(python("double", "", solution=WRONG))

    tryouts.run(named(a="ok"), "polyglot:languages=python")

    (row,) = tryouts.rows()
    assert (row.status, named.servers["a"].requests) == ("skipped", [])
    assert "with its own solution, 1 of 2 tests did not pass" in row.reason


@pytest.mark.slow
def test_javascript_s_skipped_tests_are_run(clone):
    codes = ("export const double = (x) => x * x;", "export const double = (x) => x + x;")

    assert [tryouts.grade(case_of("javascript/double"), Attempt(files={"double.js": c})).value for c in codes] == [0, 1]


def test_languages_are_chosen_and_are_tags(clone):
    def tags(languages):
        return [case.tags for case in tryouts.Catalog().load(f"polyglot:languages={languages}").cases]

    assert tags("Python") == [("python",)]
    assert tags("python+javascript") == tags("JavaScript+python") == [("javascript",), ("python",)]
    with pytest.raises(UsageError, match=r"no languages 'cobol'\. Choose from cpp, go"):
        tags("cobol")
    with pytest.raises(UsageError, match="holds no exercise in cpp"):
        tags("c++")


def test_a_clone_made_on_windows_has_the_same_cases(clone):
    before = case_of("python/double")
    clone(newline="\r\n")

    assert case_of("python/double") == before


def test_a_missing_or_damaged_clone_is_named(clone, monkeypatch):
    clone({"python/exercises/practice/double/.meta/config.json": "{"})
    with pytest.raises(UsageError, match="python/double is damaged"):
        tryouts.Catalog().load("polyglot")
    monkeypatch.setenv("TRYOUTS_DATA", ".")
    with pytest.raises(Unavailable, match="holds no polyglot-benchmark"):
        tryouts.Catalog().load("polyglot")


def test_only_the_pinned_contents_are_kept_and_they_are_downloaded_once(monkeypatch, tmp_path):
    with tarfile.open(archive := tmp_path / "all.tar.gz", "w:gz") as tar:
        for name, text in FILES.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    monkeypatch.delenv("TRYOUTS_DATA", raising=False)
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(exercises, "ARCHIVE", archive.as_uri())
    with pytest.raises(Unavailable, match="other files than expected"):
        tryouts.Catalog().load("polyglot")

    used = {name: FILES[name] for name in sorted(FILES) if ".approaches" not in name}
    monkeypatch.setattr(exercises, "CONTENTS", digest(used))
    downloaded = case_of("python/double")
    archive.unlink()

    assert case_of("python/double") == downloaded
    assert downloaded.origin == f"Aider-AI/polyglot-benchmark@{exercises.COMMIT}"


def test_jars_come_from_their_place_in_a_maven_repository(clone, monkeypatch, tmp_path):
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(languages, "MAVEN", tmp_path.as_uri())
    (jar := tmp_path / "org/example/tool/1.0/tool-1.0.jar").parent.mkdir(parents=True)
    jar.write_text("<html>Please log in</html>")
    with pytest.raises(Unavailable, match="tool is damaged"):
        languages.jar_folder(("org.example:tool:1.0",))

    zipfile.ZipFile(jar, "w").close()
    folder = languages.jar_folder(("org.example:tool:1.0",))

    assert (folder / "tool.jar").read_bytes() == jar.read_bytes() and folder.is_relative_to(cache_dir().resolve())
