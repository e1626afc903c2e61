"""Carry a user's own task folder or table to a worker."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..records import Task, digest
from ..sandbox.files import LEFT_OUT
from ..tasks.catalog import Catalog
from ..util.install import build_once, cache_dir
from ..util.text import split_parameters

_MAX_BYTES = 2**29


class TaskRef(NamedTuple):
    """Enough to load a task again, on a machine that has its archive."""

    name: str  # a built-in task's id, or the name of the folder or table
    parameters: str
    seed: int
    digest: str | None  # None for a built-in task, which needs no archive


class PackedFile(NamedTuple):
    compressed: bytes
    is_program: bool
    is_link: bool = False  # if so, `compressed` holds its target


TaskArchive = dict[str, PackedFile]


def pack(task: Task) -> tuple[TaskRef, TaskArchive]:
    """Return what a worker needs to load a task. The archive of a built-in task is empty."""
    source = split_parameters(task.source)[0]
    if not (path := Path(source)).is_absolute():
        return TaskRef(task.source, "", task.seed or 0, None), {}
    files = [*_files_in(path)] if path.is_dir() else [path]
    if (size := sum(file.lstat().st_size for file in files)) > _MAX_BYTES:
        raise UsageError(
            f"{path} holds {size / 2**20:,.0f} MiB, and at most {_MAX_BYTES // 2**20} are sent to workers. "
            "Move out what the task does not need."
        )
    archive = {file.relative_to(path.parent).as_posix(): _pack_file(file, path) for file in files}
    return TaskRef(path.name, task.source.removeprefix(source), task.seed or 0, digest(archive)), archive


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield a task folder's files and links, leaving out what a workspace would."""
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.name not in (*LEFT_OUT, ".venv"):
            for parent, folders, names in os.walk(entry):
                folders[:] = sorted({*folders} - {*LEFT_OUT})
                paths = (Path(parent, name) for name in (*folders, *sorted(names)))
                yield from (path for path in paths if path.is_symlink() or path.is_file())


def _pack_file(path: Path, task: Path) -> PackedFile:
    """Compress one file. A link beside task.toml is followed; one further down is part of a workspace, and is kept."""
    if path.is_symlink() and task not in (path, path.parent):
        return PackedFile(zlib.compress(os.fsencode(path.readlink())), is_program=False, is_link=True)
    return PackedFile(zlib.compress(path.read_bytes(), 1), bool(path.stat().st_mode & 0o100))


def unpack(ref: TaskRef, archive: TaskArchive) -> Task:
    """Write an archive into the cache, unless it is there, and load its task."""
    if not ref.digest:
        return Catalog().load(ref.name, ref.seed)
    with build_once(folder := cache_dir("parcels") / ref.digest) as needed:
        for name, file in archive.items() if needed else ():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if file.is_link:
                (folder / name).symlink_to(os.fsdecode(zlib.decompress(file.compressed)))
            else:
                (folder / name).touch(0o700 if file.is_program else 0o600)
                (folder / name).write_bytes(zlib.decompress(file.compressed))
    return Catalog().load(f"{folder / ref.name}{ref.parameters}", ref.seed)
