"""Run Git so that nothing around the caller changes what it does."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from .install import require_program

_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a hook, they name another repository
_SETTINGS = ("-c", "core.autocrlf=false", "-c", "core.excludesFile=")


class GitFailed(Exception):
    """With the end of what Git said."""


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", into: IO[bytes] | None = None, env: Mapping[str, str] = {}
) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in _PLACES}
    done = subprocess.run(
        [require_program("git", "git"), "-C", folder, *_SETTINGS, *arguments],
        input=stdin,
        stdout=into or subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**inherited, "GIT_TERMINAL_PROMPT": "0", **env},
    )
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")[-400:])
    return done.stdout
