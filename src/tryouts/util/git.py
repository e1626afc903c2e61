"""Run Git, unaffected by the caller's repository variables, line-ending setting and global ignore file."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from .install import require_program
from .stopping import run_program

_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a hook, they name another repository


class GitFailed(Exception):
    """Git exited with an error. The message is the end of its standard error."""


def run_git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    into: IO[bytes] | None = None,
    env: Mapping[str, str] = {},
    with_global_ignores: bool = False,
) -> bytes:
    """Run Git in `folder` and return its output, or write the output `into` a file. Raise `GitFailed` on an error."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    settings = ("-c", "core.autocrlf=false", *(() if with_global_ignores else ("-c", "core.excludesFile=")))
    result = run_program(
        [require_program("git", "git"), "-C", folder, *settings, *arguments],
        input=stdin,
        stdout=into or subprocess.PIPE,
        env={**inherited, "GIT_TERMINAL_PROMPT": "0", **env},
    )
    if result.returncode:
        raise GitFailed(result.stderr.decode(errors="replace").strip().removeprefix("fatal: ")[-400:])
    return result.stdout
