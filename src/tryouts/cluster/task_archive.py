"""Carry a user's own task folder or table to a worker."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..records import Task, digest
from ..records.names import split_parameters
from ..sandbox.files import LEFT_OUT
from ..tasks.catalog import Catalog
from ..util.install import build_once, cache_dir

_MOST_BYTES = 2**29


class TaskRef(NamedTuple):
    """Enough to load a task again, on a machine that has its parcel."""

    name: str  # a built-in task's id, or the name of the folder or table
    parameters: str
    seed: int
    digest: str | None  # None for a built-in task, which needs no parcel


class File(NamedTuple):
    compressed: bytes
    is_program: bool
    is_link: bool = False  # then it holds the target


TaskArchive = dict[str, File]


def pack(task: Task) -> tuple[TaskRef, TaskArchive]:
    source = split_parameters(task.source)[0]
    if not (path := Path(source)).is_absolute():
        return TaskRef(task.source, "", task.seed or 0, None), {}
    files = [*_files_in(path)] if path.is_dir() else [path]
    if (size := sum(each.lstat().st_size for each in files)) > _MOST_BYTES:
        raise UsageError(
            f"{path} holds {size / 2**20:,.0f} MiB, and at most {_MOST_BYTES // 2**20} are sent to workers. "
            "Move out what the task does not need."
        )
    parcel = {each.relative_to(path.parent).as_posix(): _packed(each, path) for each in files}
    return TaskRef(path.name, task.source.removeprefix(source), task.seed or 0, digest(parcel)), parcel


def _files_in(folder: Path) -> Iterator[Path]:
    """Files and links, as a workspace has them."""
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.name not in (*LEFT_OUT, ".venv"):
            for parent, folders, names in os.walk(entry):
                folders[:] = sorted({*folders} - {*LEFT_OUT})
                paths = (Path(parent, name) for name in (*folders, *sorted(names)))
                yield from (path for path in paths if path.is_symlink() or path.is_file())


def _packed(path: Path, task: Path) -> File:
    """A link beside task.toml stands for its file. One further down is part of a workspace, and stays a link."""
    if path.is_symlink() and task not in (path, path.parent):
        return File(zlib.compress(os.fsencode(path.readlink())), is_program=False, is_link=True)
    return File(zlib.compress(path.read_bytes(), 1), bool(path.stat().st_mode & 0o100))


def unpack(label: TaskRef, parcel: TaskArchive) -> Task:
    if not label.digest:
        return Catalog().load(label.name, label.seed)
    with build_once(folder := cache_dir("parcels") / label.digest) as needed:
        for name, file in parcel.items() if needed else ():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if file.is_link:
                (folder / name).symlink_to(os.fsdecode(zlib.decompress(file.compressed)))
            else:
                (folder / name).touch(0o700 if file.is_program else 0o600)
                (folder / name).write_bytes(zlib.decompress(file.compressed))
    return Catalog().load(f"{folder / label.name}{label.parameters}", label.seed)
