"""Read a folder that an agent is to start in."""

import hashlib
import os
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ..records import Workspace, digest
from ..sandbox.files import LEFT_OUT, MAX_FILE_BYTES

MOST_FILES = 50_000
MOST_BYTES = 200 << 20  # it has to fit a grader's sandbox
_ADVICE = "Give a folder that holds only what the work needs, without installed packages or data"

_Stamp = tuple[str, int, int, int]  # name, mode, size and time of change


def read_workspace(folder: Path, editable: tuple[str, ...]) -> Workspace:
    """Its text files are held as text. The folder itself is named too if it holds more than text can carry."""
    stamps = _stamps(folder)
    texts, whole_digest = _read(folder, stamps)
    is_plain = all(stat.S_ISREG(mode) and not mode & stat.S_IXUSR for _, mode, *_ in stamps)
    base = None if is_plain and not whole_digest else str(folder)
    return Workspace(
        files=texts, editable=tuple(_pattern(folder, each) for each in editable), base=base, base_digest=whole_digest
    )


def read_texts(folder: Path) -> dict[str, str]:
    return dict(read_workspace(folder, ()).files)


def _pattern(folder: Path, typed: str) -> str:
    """`./src/a.js`, `src\\a.js` and the folder `src` would otherwise match no file, and no work would be graded."""
    path = PurePosixPath(typed.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"the editable {typed!r} lies outside the workspace; give its path from {folder}")
    return str(path / "*" if (folder / path).is_dir() else path)


def _stamps(folder: Path) -> tuple[_Stamp, ...]:
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}; give its path from the task folder")
    stamps, total = [], 0
    for path in _paths(folder):
        status = path.lstat()
        if path.name == "task.toml":
            raise ValueError(f"{folder} holds {path}, so it would show the agent a task; give the files a folder apart")
        stamps.append((path.relative_to(folder).as_posix(), status.st_mode, status.st_size, status.st_ctime_ns))
        if len(stamps) > MOST_FILES or (total := total + status.st_size) > MOST_BYTES:
            raise ValueError(f"{folder} holds more than {MOST_FILES:,} files or {MOST_BYTES >> 20} MB. {_ADVICE}")
    return tuple(sorted(stamps, key=lambda stamp: stamp[0].split("/")))


def _paths(folder: Path) -> Iterator[Path]:
    """Files and links."""
    for parent, folders, names in os.walk(folder):
        folders[:] = (name for name in folders if name not in LEFT_OUT)
        paths = (Path(parent, name) for name in (*folders, *names) if name not in LEFT_OUT)
        yield from (path for path in paths if path.is_symlink() or path.is_file())


@lru_cache(maxsize=4)  # many cases may start in one folder
def _read(folder: Path, stamps: tuple[_Stamp, ...]) -> tuple[dict[str, str], str | None]:
    """The texts, and a digest of all the files if some are not text."""
    texts, hashes = {}, {}
    for name in (name for name, mode, *_ in stamps if stat.S_ISREG(mode)):
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise ValueError(f"{folder / name} cannot be read ({error.strerror}); remove it, or allow it") from None
        hashes[name.encode(errors="replace").decode()] = hashlib.sha256(content).hexdigest()
        if name.isprintable() and len(content) <= MAX_FILE_BYTES and (text := _text(content)) is not None:
            texts[name] = text
    return texts, None if len(texts) == len(hashes) else digest(hashes)


def _text(content: bytes) -> str | None:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None
