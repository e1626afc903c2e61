"""Time `from-repo`, reading a diff and grading an attempt, on a generated repository and on one ten times its size.

Each module has 20 functions and its own test file. Usage: python benchmarks/repositories.py [modules]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tryouts
from tryouts.checks.patching.changes import apply_patch
from tryouts.sandbox.diffs import diff

FUNCTION = '''\
def fee_{0}_{1}(amount):
    """Work out fee number {1} of the tariff number {0}."""
    total = max(amount, {1}) + {0}
    return total * 2

'''
TEST = "def test_{1}():\n    assert fee_{0}_{1}(99) == (99 + {0}) * 2\n\n"


def make_repository(folder: Path, modules: int) -> None:
    (folder / "tests").mkdir(parents=True)
    for at in range(modules):
        source, tests = ("".join(text.format(at, n) for n in range(20)) for text in (FUNCTION, TEST))
        (folder / f"tariff{at}.py").write_text(source)
        (folder / f"tests/test_tariff{at}.py").write_text(f"from tariff{at} import *\n\n{tests}")
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(
        f"  {what:<26}{time.perf_counter() - wall:7.2f} s, with {time.process_time() - cpu:.2f} s of tryouts' own CPU"
    )


def main(modules: int = 100) -> None:
    for size in (modules, 10 * modules):
        print(f"{2 * size} files")
        with tempfile.TemporaryDirectory() as name:
            make_repository(repository := Path(name, "repository"), size)
            with timed("20 search cases"):
                tryouts.from_repo(repository, Path(name, "search"), kinds=["search"])
            with timed("2 defect cases"):
                made = tryouts.from_repo(repository, Path(name, "defect"), kinds=["defect"], limit=2)
            case = tryouts.Catalog().load(made.folder).cases[0]
            ((path, fixed),) = case.reference.files.items()
            reply = f"```diff\n{diff(path, case.workspace.files[path], fixed)}```"
            with timed("reading one reply's diff"):
                apply_patch(case.workspace, reply)
            with timed("grading that reply"):
                assert tryouts.grade(case, tryouts.Attempt(reply=reply)).value == 1


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
