"""Carry a user's own task folder or table to a worker."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from filelock import FileLock

from ..errors import UsageError
from ..records import Task, digest
from ..sandbox.files import given_files
from ..sandbox.left_behind import ARCHIVES, left_behind
from ..tasks.catalog import Catalog
from ..tasks.workspaces import files_read, walk_files_and_links
from ..util import images
from ..util.install import cache_dir
from ..util.secret import is_secret_file
from ..util.text import split_parameters, with_parameters

_MAX_BYTES = 2**29
_MANIFESTS = ("task.toml", "benchpack.toml", "cases.json")
_PATH_SETTING = re.compile(r"""\b(?:cases|response_schema|schema|path|prompt_file|script) *= *["']([^"'\n]+)""")
_STRING = re.compile(r"""(?=["']([\w./ -]{1,200})["'])""")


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
    files = sorted({*_files_in(path), *_workspace_files(task, path)}) if path.is_dir() else [path]
    pictures = _image_files(task, path if path.is_dir() else path.parent)
    if (size := sum(file.lstat().st_size for file in {*files, *pictures})) > _MAX_BYTES:
        raise UsageError(
            f"{path} holds {size / 2**20:,.0f} MiB, and at most {_MAX_BYTES // 2**20} are sent to workers. "
            "Move out what the task does not need."
        )
    packed = {file: _pack_file(file, path) for file in files if file not in pictures}
    packed |= {file: _pack_file(file, file) for file in sorted(pictures)}  # a link to one is followed
    archive = {file.relative_to(path.parent).as_posix(): content for file, content in packed.items()}
    has_variables = task.cases[0].variables is not None
    parameters = with_parameters(task.source, {"variables": "true"} if has_variables else {}).removeprefix(source)
    return TaskRef(path.name, parameters, task.seed or 0, digest(archive)), archive


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield a task folder's files and links, without what stays behind."""
    named = _named_in(folder)
    for entry in walk_files_and_links(folder, left_behind(folder, named) | {".venv"}):
        if entry.parent != folder or not entry.is_symlink():
            yield entry
        elif entry.is_dir():  # a link beside task.toml is followed
            yield from walk_files_and_links(entry, left_behind(entry))
        elif entry.is_file() and (entry.name in named or not is_secret_file(entry.resolve().name, entry)):
            yield entry


def _named_in(folder: Path) -> set[str]:
    """Return the task's own files, the paths that its manifest gives, and those in its code that do not look secret."""
    code = [path.name for path in folder.glob("*.py") if (folder / "task.py").exists()]
    named = {*_MANIFESTS, "task.py"}
    for name in (*_MANIFESTS[:2], *code):
        with suppress(OSError):
            text = (folder / name).read_text("utf-8", "replace")
            if name in code:
                modules = re.findall(r"from \.(?: import )?(\w+)", text)
                strings = (*_STRING.findall(text), *modules, *(f"{module}.py" for module in modules))
                named |= {string for string in strings if not is_secret_file(string, folder / string)}
            else:
                named |= {*_PATH_SETTING.findall(text)}
    return {Path(name).as_posix() for name in named}


def _workspace_files(task: Task, folder: Path) -> Iterator[Path]:
    """Yield what the task's workspaces hold of `folder`, since they may lie in a part of it that Git ignores."""
    paths = [place / name for (place, _), names in files_read.items() for name in names]
    based = [case.workspace for case in task.cases if case.workspace and case.workspace.base]
    for base in {Path(str(workspace.base)) for workspace in based}:
        paths += walk_files_and_links(base, left_behind(base)) if base.is_relative_to(folder) else ()
    for workspace in based:
        paths += [Path(str(workspace.base), name) for name in given_files(workspace).keys() - workspace.files.keys()]
    inside = (path for path in paths if path.is_relative_to(folder) and ".." not in path.parts)
    yield from filter(os.path.lexists, inside)


def _image_files(task: Task, folder: Path) -> set[Path]:
    """Return the files of the task's images. Raise UsageError for one outside `folder`."""
    found = set[Path]()
    for name in {url for case in task.cases for url in case.images} & images.files.keys():
        paths = {Path(os.path.normpath(path)) for path in images.files[name]}
        if not (inside := {path for path in paths if path.is_relative_to(folder) and path.exists()}):
            raise UsageError(f"Workers get only the images inside {folder}. Move {min(paths)} there.")
        found |= inside
    return found


def _pack_file(path: Path, task: Path) -> PackedFile:
    """Compress one file. A link beside task.toml is followed; one further down is part of a workspace, and is kept."""
    if path.is_symlink() and task not in (path, path.parent):
        return PackedFile(zlib.compress(os.fsencode(path.readlink())), is_program=False, is_link=True)
    return PackedFile(zlib.compress(path.read_bytes(), 1), bool(path.stat().st_mode & 0o100))


def unpack(ref: TaskRef, archive: TaskArchive, until: ExitStack) -> Task:
    """Write an archive into the cache, and load its task. Its files are deleted when `until` closes."""
    if not ref.digest:
        return Catalog().load(ref.name, ref.seed)
    folder = cache_dir(ARCHIVES) / token_hex(8)
    until.callback(delete_unused_archives)
    until.enter_context(FileLock(f"{folder}.lock", thread_local=False))
    folder.mkdir(0o700)
    for name, file in archive.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file.is_link:
            (folder / name).symlink_to(os.fsdecode(zlib.decompress(file.compressed)))
        else:
            (folder / name).touch(0o700 if file.is_program else 0o600)
            (folder / name).write_bytes(zlib.decompress(file.compressed))
    return Catalog().load(f"{folder / ref.name}{ref.parameters}", ref.seed)


def delete_unused_archives() -> None:
    """Delete each unpacked archive that no worker holds the lock of, such as one that a killed worker left."""
    for folder in filter(Path.is_dir, cache_dir(ARCHIVES).iterdir()):
        with suppress(OSError):  # a lock that is held raises TimeoutError
            with FileLock(lock := f"{folder}.lock", timeout=0):
                shutil.rmtree(folder)
            Path(lock).unlink(missing_ok=True)
