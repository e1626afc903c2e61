"""The user's project, as far as a prompt may show it."""

import os
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ..context.tokens import estimate

_FRESH_S = 1.0  # for so long, one look at the files serves every request
_MOST_WALKED, _MOST_FILE_BYTES, _GIT_TIMEOUT_S = 2000, 1 << 20, 5
_NOT_SOURCE = {"node_modules", "__pycache__", "venv", "target", "dist", "build"}


@lru_cache(8)
def project_note(files: tuple[str, ...], today: date, tokens: int) -> str:
    listing = _listing(files, tokens)
    return f"Today is {today:%A}, {today.isoformat()}." + (f"\n\nThe project's files:\n{listing}" if listing else "")


def project_files(folder: Path) -> tuple[str, ...]:
    """What git does not ignore. Outside a repository, the first that a walk finds."""
    return _files(folder, int(time.monotonic() / _FRESH_S))


@lru_cache(8)
def _files(folder: Path, _period: int) -> tuple[str, ...]:
    names = _from_git(folder) or islice(_walk(folder), _MOST_WALKED)
    return tuple(sorted({name for name in names if name and name.isprintable()}))


def read_inside(folder: Path, name: str) -> str | None:
    """None for a path that leads out of the folder, by `..` or a link, and for all but a small text file."""
    with suppress(OSError, ValueError, RuntimeError):
        if not (folder / name).is_relative_to(folder.anchor):  # on Windows, resolving a share would connect to it
            return None
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.is_file() and path.stat().st_size <= _MOST_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
    return None


def find_on_path(program: str) -> str | None:
    """A relative entry of PATH would run what the project put there."""
    folders = [each for each in os.get_exec_path() if Path(each).is_absolute()]
    return next(filter(None, (shutil.which(Path(folder, program)) for folder in folders)), None)


def _from_git(folder: Path) -> list[str]:
    with suppress(OSError, subprocess.SubprocessError):
        if git := find_on_path("git"):
            # A repository's own settings can name a monitor, which is any command.
            command = [git, "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=_GIT_TIMEOUT_S)
            return done.stdout.decode(errors="replace").split("\0")
    return []


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in islice(os.walk(folder), _MOST_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SOURCE)
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in files if not name.startswith("."))


def _listing(files: Sequence[str], tokens: int) -> str:
    """As deep as fits. Folders below that are counted."""
    paths, lines = [name.split("/") for name in files], list[str]()
    for depth in range(min(max(map(len, paths), default=0), 8), 0, -1):
        counts = Counter("/".join(path[:depth]) + "/" * (len(path) > depth) for path in paths)
        lines = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
        if estimate("\n".join(lines)) <= tokens:
            return "\n".join(lines)
    lines.sort(key=lambda line: "/" not in line)
    shown = len(lines) * tokens // estimate("\n".join(lines))
    return "\n".join([*lines[:shown], f"and {len(lines) - shown} more"]) if lines else ""
