"""Write files into a sandbox's workspace, and read them back safely."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError
from ..records import Workspace
from ..records.task import split_shown
from .left_behind import NEVER_COPIED, is_left_behind, is_within, left_behind

_TOOL_FOLDERS = {".git", ".venv", "node_modules", "__pycache__"}
_MAX_DEPTH = 30
MAX_FILE_BYTES = 4 << 20  # the largest file that can be changed


def write_files(folder: Path, files: Mapping[str, str | bytes], base: Path | str | None = None) -> None:
    """Write `files` on top of a copy of `base`, without what stays behind. Nothing is written through a link."""
    if base:
        behind = {Path(base, name) for name in left_behind(Path(base))}

        def ignore(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if name in NEVER_COPIED or (behind and Path(parent, name) in behind)]

        shutil.copytree(base, folder, symlinks=True, dirs_exist_ok=True, ignore=ignore, copy_function=_copy_writable)
        for path in (folder, *(inner for inner in folder.rglob("*") if inner.is_dir() and not inner.is_symlink())):
            path.chmod(0o755)
    for name, content in files.items():
        *parents, target = _path_steps(folder, name)
        for link in filter(Path.is_symlink, (*parents, target)):
            link.unlink()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _copy_writable(source: str, target: str) -> None:
    if stat.S_ISREG(mode := Path(source).stat().st_mode):  # not a socket that some server has left
        shutil.copyfile(source, target)
        Path(target).chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def list_regular_files(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yield the relative paths of regular files, skipping links and tools' folders such as .git and node_modules."""
    try:
        entries = list(os.scandir(folder / prefix))
    except OSError:
        return
    for entry in entries:
        if not entry.name.isprintable():
            continue
        if entry.is_file(follow_symlinks=False):
            yield prefix + entry.name
        elif entry.is_dir(follow_symlinks=False) and entry.name not in _TOOL_FOLDERS and prefix.count("/") < _MAX_DEPTH:
            yield from list_regular_files(folder, f"{prefix}{entry.name}/")


def read_regular_file(folder: Path, name: str, max_bytes: int) -> str | None:
    """Return a file's text, or None if it is missing, too large, special or behind a link. Stop the command first."""
    relative = Path(name)
    with suppress(OSError):
        if any((folder / part).is_symlink() for part in (relative, *relative.parents[:-1])):
            return None
        status = (folder / relative).lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes:
            return (folder / relative).read_bytes().decode(errors="replace")
    return None


def read_initial_file(workspace: Workspace, name: str) -> str | None:
    """Return a file's text as the workspace has it before any change, or None if it has no such file."""
    if name in workspace.files or not workspace.base:
        return workspace.files.get(name)
    if is_left_behind(Path(workspace.base), name) and name not in _named_paths(workspace):
        return None
    return read_regular_file(Path(workspace.base), name, MAX_FILE_BYTES)


def given_files(workspace: Workspace) -> dict[str, str]:
    """Return what is laid over the workspace's `base`: its `files`, and any ignored or secret ones that it names."""
    base = workspace.base
    named = [name for name in _named_paths(workspace) if base and is_left_behind(Path(base), name)]
    return {name: text for name in named if (text := read_initial_file(workspace, name)) is not None} | workspace.files


def _named_paths(workspace: Workspace) -> list[str]:
    return [*workspace.editable, *(split_shown(entry)[0] for entry in getattr(workspace, "shown", None) or ())]


def write_changes(folder: Path, changes: Mapping[str, str | None]) -> None:
    """Write each changed file, replacing any file or folder in its way. A text of None deletes the file."""
    for name, text in changes.items():
        *parents, target = _path_steps(folder, name)
        for path in (*parents, target):
            # A file that is only rewritten stays, and so keeps its mode.
            must_go = text is None if path == target else text is not None
            if path.is_symlink() or (must_go and path.is_file()):
                path.unlink()
        if text is not None:
            shutil.rmtree(target, ignore_errors=True)
            write_files(folder, {name: text})


def _path_steps(folder: Path, name: str) -> list[Path]:
    """Return each folder on the way to the file `name`, then the file. Raise if `name` leads outside `folder`."""
    relative = Path(name)
    if relative.anchor or ".." in relative.parts or not relative.parts:
        raise UsageError(f"{name!r} lies outside the workspace. Give a path relative to it.")
    return [folder / step for step in (*reversed(relative.parents[:-1]), relative)]


def list_initial_files(workspace: Workspace) -> set[str]:
    if not workspace.base:
        return set(workspace.files)
    behind = left_behind(base := Path(workspace.base))
    return {*given_files(workspace), *(name for name in list_regular_files(base) if not is_within(name, behind))}
