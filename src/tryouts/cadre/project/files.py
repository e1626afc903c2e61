"""List and read the files of the user's project."""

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

_CACHE_S = 1.0  # how long a listing of the files is cached
_MAX_WALKED, _MAX_FILE_BYTES, _GIT_TIMEOUT_S = 2000, 1 << 20, 5
_NOT_SOURCE = {"node_modules", "__pycache__", "venv", "target", "dist", "build"}


@lru_cache(8)
def project_note(files: tuple[str, ...], today: date, tokens: int) -> str:
    """Return the text for the system message that gives the date, and lists the files in at most `tokens`."""
    listing = _format_listing(files, tokens)
    return f"Today is {today:%A}, {today.isoformat()}." + (f"\n\nThe project's files:\n{listing}" if listing else "")


def project_files(folder: Path) -> tuple[str, ...]:
    """Return the files that git does not ignore, or outside a repository the first 2,000 that a walk finds."""
    return _cached_files(folder, int(time.monotonic() / _CACHE_S))


@lru_cache(8)
def _cached_files(folder: Path, _period: int) -> tuple[str, ...]:
    names = _git_files(folder) or islice(_walk_files(folder), _MAX_WALKED)
    return tuple(sorted({name for name in names if name and name.isprintable()}))


def read_inside(folder: Path, name: str) -> str | None:
    """Return the text of a small file in the folder. Return None for any other file, or if `..` or a link leads out."""
    with suppress(OSError, ValueError, RuntimeError):
        if not (folder / name).is_relative_to(folder.anchor):  # on Windows, resolving a share would connect to it
            return None
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
    return None


def find_on_path(program: str) -> str | None:
    """Return the path of a program. Relative entries of PATH are skipped, as they would run a project's file."""
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    return next(filter(None, (shutil.which(Path(folder, program)) for folder in folders)), None)


def _git_files(folder: Path) -> list[str]:
    with suppress(OSError, subprocess.SubprocessError):
        if git := find_on_path("git"):
            # A repository's own config could set core.fsmonitor to any command.
            command = [git, "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=_GIT_TIMEOUT_S)
            return done.stdout.decode(errors="replace").split("\0")
    return []


def _walk_files(folder: Path) -> Iterator[str]:
    for parent, folders, files in islice(os.walk(folder), _MAX_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SOURCE)
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in files if not name.startswith("."))


def _format_listing(files: Sequence[str], tokens: int) -> str:
    """List the files to the greatest depth that fits in `tokens`. Deeper folders show only their number of files."""
    paths, lines = [name.split("/") for name in files], list[str]()
    for depth in range(min(max(map(len, paths), default=0), 8), 0, -1):
        counts = Counter("/".join(path[:depth]) + ("/" if len(path) > depth else "") for path in paths)
        lines = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
        if estimate("\n".join(lines)) <= tokens:
            return "\n".join(lines)
    lines.sort(key=lambda line: "/" not in line)
    shown = len(lines) * tokens // estimate("\n".join(lines))
    return "\n".join([*lines[:shown], f"and {len(lines) - shown} more"]) if lines else ""
