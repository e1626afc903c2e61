"""Read a folder that an agent is to start in."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from ..progress import notify
from ..records import Workspace, digest
from ..sandbox.files import MAX_FILE_BYTES
from ..sandbox.left_behind import INCLUDE_FILE, NEVER_COPIED, left_behind

MAX_FILES = 50_000
MAX_BYTES = 200 << 20  # it has to fit a grader's sandbox
_ADVICE = "Give a folder that holds only what the work needs, without installed packages or data"

_Stamp = tuple[str, int, int, int]  # name, mode, size and time of change

# What was read of each folder, by the paths that were named. A worker needs these files, whatever Git says of them.
files_read: dict[tuple[Path, frozenset[str]], list[str]] = {}


def read_workspace(folder: Path, editable: tuple[str, ...] = (), named: Iterable[str] = ()) -> Workspace:
    """Read a folder's text files. The workspace also refers to the folder if it holds binaries, links or programs.

    What is ignored or looks secret stays behind, unless `editable` or `named` spells out its path.
    """
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}; give its path from the task folder")
    globs = tuple(_editable_glob(folder, typed) for typed in editable)
    named = frozenset((*named, *(glob.removesuffix("/*") for glob in globs)))
    _tell_once(folder, behind := left_behind(folder, named))
    stamps = _stat_files(folder, behind)
    files_read[folder, named] = [name for name, *_ in stamps]
    texts, whole_digest = _read_files(folder, stamps)
    is_plain = all(stat.S_ISREG(mode) and not mode & stat.S_IXUSR for _, mode, *_ in stamps)
    base = None if is_plain and not whole_digest else str(folder)
    return Workspace(files=texts, editable=globs, base=base, base_digest=whole_digest)


@cache
def _tell_once(folder: Path, behind: frozenset[str]) -> None:
    if names := sorted(behind):
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
        notify(f"Left out of {folder.name}, as ignored by Git or secret: {listed}. {INCLUDE_FILE} names exceptions.")


def _editable_glob(folder: Path, typed: str) -> str:
    """Turn an `editable` entry such as `./src/a.js`, `src\\a.js` or the folder `src` into a glob that matches."""
    path = PurePosixPath(typed.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"the editable {typed!r} lies outside the workspace; give its path from {folder}")
    return str(path / "*" if (folder / path).is_dir() else path)


def _stat_files(folder: Path, behind: frozenset[str]) -> tuple[_Stamp, ...]:
    """List the folder's files and links. Raises ValueError if it is too large or holds a task."""
    stamps, total = [], 0
    for path in walk_files_and_links(folder, behind):
        status = path.lstat()
        if path.name == "task.toml":
            raise ValueError(f"{folder} holds {path}, so it would show the agent a task; use a separate folder")
        stamps.append((path.relative_to(folder).as_posix(), status.st_mode, status.st_size, status.st_ctime_ns))
        if len(stamps) > MAX_FILES or (total := total + status.st_size) > MAX_BYTES:
            raise ValueError(f"{folder} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MB. {_ADVICE}")
    return tuple(sorted(stamps, key=lambda stamp: stamp[0].split("/")))


def walk_files_and_links(folder: Path, behind: frozenset[str]) -> Iterator[Path]:
    skipped = {folder / name for name in behind}
    for parent, folders, names in os.walk(folder):
        paths = {name: Path(parent, name) for name in (*folders, *names) if name not in NEVER_COPIED}
        paths = {name: path for name, path in paths.items() if path not in skipped}
        folders[:] = filter(paths.__contains__, folders)
        yield from (path for path in paths.values() if path.is_symlink() or path.is_file())


@lru_cache(maxsize=4)  # many cases may start in one folder
def _read_files(folder: Path, stamps: tuple[_Stamp, ...]) -> tuple[dict[str, str], str | None]:
    """Return the text files by name, and a digest of all files if some are not text."""
    texts, hashes = {}, {}
    for name in (name for name, mode, *_ in stamps if stat.S_ISREG(mode)):
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise ValueError(f"{folder / name} cannot be read ({error.strerror}); remove it, or allow it") from None
        hashes[name.encode(errors="replace").decode()] = hashlib.sha256(content).hexdigest()
        if name.isprintable() and len(content) <= MAX_FILE_BYTES:
            with suppress(UnicodeDecodeError):
                texts[name] = content.decode()
    return texts, None if len(texts) == len(hashes) else digest(hashes)
