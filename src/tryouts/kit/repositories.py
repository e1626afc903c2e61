"""Get a repository's tools ready, and read what an attempt changed in it."""

from pathlib import Path

from ..checks.patching.changes import Changes, changes_of
from ..checks.patching.hunks import PatchError
from ..checks.repository.runners import TestRun
from ..sandbox.languages import cpp
from ..sandbox.toolchains import run_installer
from ..util.install import conda_prefix

__all__ = ["Changes", "PatchError", "TestRun", "changes_of", "compile_cpp", "conda_prefix"]


def compile_cpp(folder: Path, *arguments: str) -> None:
    """Run the sandbox's C++ compiler in `folder`, but outside the sandbox: never on code that a model wrote."""
    run_installer("C++", [str(cpp().program), *arguments], cwd=folder)
