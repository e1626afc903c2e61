"""A built-in task uses only public names, so a copy of its folder works anywhere."""

import ast
import importlib
import shutil
from pathlib import Path

import pytest

import tryouts
from tryouts.sandbox.toolchains import private_folders
from tryouts.tasks import task_code
from tryouts.tasks.task_code import KIT, LIBRARY

FOLDERS = sorted(manifest.parent.name for manifest in LIBRARY.glob("*/task.toml"))
NEED_DATA = "aime battery_described battery_symptom bfcl gsm8k humaneval ifeval mmlu_pro swe_bench_lite"
NEED_DATA += " mmlu piqa winogrande"
LACK_DATA = ("arc_challenge", "arc_easy", "hellaswag", "polyglot")  # their default data is not among the shared files


def copy_of(name):
    shutil.copytree(LIBRARY / name, "my-copy", ignore=shutil.ignore_patterns("__pycache__"))
    return "my-copy"


def private_imports(source):
    """Yield each import that reaches outside the task's folder for something that is not public."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("tryouts."))
        elif isinstance(node, ast.ImportFrom) and node.level > 1:
            yield ast.unparse(node)
        elif isinstance(node, ast.ImportFrom) and not node.level and node.module.split(".")[0] == "tryouts":
            is_public = node.module == "tryouts" or node.module.startswith("tryouts.kit.")
            public = importlib.import_module(node.module).__all__ if is_public else ()
            yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name not in public)


@pytest.mark.parametrize(
    "line",
    [
        "from ..needle import task",
        "import tryouts.records",
        "from tryouts import records",
        "from tryouts.records import Case",
        "def late():\n    from tryouts.kit.packs import inject_defects",
    ],
)
def test_a_private_import_is_noticed(line):
    assert list(private_imports(line))


def test_the_library_imports_only_public_names():
    modules = [path for path in LIBRARY.rglob("*.py") if "fixtures" not in path.relative_to(LIBRARY).parts]

    assert len(modules) > 50
    assert [(path, name) for path in modules for name in private_imports(path.read_bytes())] == []


@pytest.mark.parametrize("name", [name for name in FOLDERS if name not in LACK_DATA])
def test_a_copy_under_another_name_has_the_same_cases(name, request, monkeypatch):
    if name in NEED_DATA.split():
        monkeypatch.setenv("TRYOUTS_DATA", str(request.getfixturevalue("shared") / "datasets"))

    def contents(task):
        return [(case.id, case.content_hash(task.defaults), case.expected, case.tags) for case in task.cases]

    original, copy = (tryouts.Catalog().load(task) for task in (name.replace("_", "-"), copy_of(name)))

    assert (original.id, copy.id) == (name.replace("_", "-"), "my-copy")
    assert contents(copy) == contents(original)
    assert copy.code_digest == original.code_digest


@pytest.mark.parametrize(
    "name", ["needle", "tool_json", "creativity", "dialogue_customs", "regression_tests", "patch_from_failure"]
)
def test_a_copy_proves_itself(name):
    (verification,) = tryouts.verify([copy_of(name)], limit=3)

    assert verification.sound, verification


def test_an_edit_to_the_kit_changes_the_digest_of_the_tasks_that_use_it(monkeypatch):
    def digests():
        return [
            tryouts.Catalog().load(name).code_digest for name in ("prose-characters:count=1", "my-copy", "creativity")
        ]

    copy_of("needle")
    monkeypatch.setattr(task_code, "KIT", Path(shutil.copytree(KIT, "kit")))
    before = digests()
    Path("kit/prose.py").write_text("# graded in another way")

    assert [old == new for old, new in zip(before, digests(), strict=True)] == [False, False, True]


def test_the_sandbox_hides_the_kit_and_the_library():
    assert KIT.parent == LIBRARY.parent
    assert KIT.parent in private_folders()


@pytest.mark.parametrize("name", ["patch_from_failure", "bugfix_history"])
def test_a_fixture_saved_by_notepad_reads_the_same(name):
    for path in Path(copy_of(name), "fixtures").glob("*.toml"):
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")

    original, copy = (tryouts.Catalog().load(task).cases[0] for task in (name.replace("_", "-"), "my-copy"))

    assert (copy.messages, copy.workspace) == (original.messages, original.workspace)
