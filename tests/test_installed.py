"""The wheel is the whole product, and needs nothing from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
UNIX_ONLY = ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder with spaces")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder)
    return folder


def test_the_wheel_holds_every_file_of_the_package(unpacked):
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT / "src", text=True).split("\0")
    assert [name for name in tracked if not (unpacked / name).exists()] == []


def test_a_run_from_the_wheel_needs_no_extra_and_no_unix_module(unpacked, scripted, table):
    program = f"""
import asyncio, sys, click, filelock, psutil, shutil, subprocess  # these choose by platform as they are imported
sys.modules.update(dict.fromkeys({("dask", "distributed", "torch", "transformers", *UNIX_ONLY)}))
import tryouts
assert tryouts.__file__.startswith({str(unpacked)!r})
tryouts.pick(["a={scripted("1").url}", "b={scripted("2").url}"], "questions.csv")
tryouts.write_report()
print(tryouts.compare("a", "b").verdict)
"""
    table([(f"Question {n}", 1) for n in range(30)])
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(unpacked)}, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("a\n", ""), done.stderr
