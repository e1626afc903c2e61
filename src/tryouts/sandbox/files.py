"""Files on their way into a sandbox, and out of it."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import UsageError
from ..records import Workspace

LEFT_OUT = (".git", ".tryouts", "__pycache__", ".DS_Store")  # the history and the store may hold the solution
_NOT_WORK = {".git", ".venv", "node_modules", "__pycache__"}
_DEEPEST = 30
MAX_FILE_BYTES = 4 << 20  # the largest file that can be changed


def write_files(folder: Path, files: Mapping[str, str | bytes], base: Path | str | None = None) -> None:
    """Lay `files` over a copy of `base`, less what is `LEFT_OUT`. Links stay links, and are never written through."""
    if base:
        shutil.copytree(
            base,
            folder,
            symlinks=True,
            dirs_exist_ok=True,
            ignore=shutil.ignore_patterns(*LEFT_OUT),
            copy_function=_copy_writable,
        )
        for path in (folder, *(each for each in folder.rglob("*") if each.is_dir() and not each.is_symlink())):
            path.chmod(0o755)
    for name, content in files.items():
        relative = _inside(name)
        for part in (*reversed(relative.parents[:-1]), relative):
            if (folder / part).is_symlink():
                (folder / part).unlink()
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _copy_writable(source: str, target: str) -> None:
    if stat.S_ISREG(mode := Path(source).stat().st_mode):  # not a socket that some server has left
        shutil.copyfile(source, target)
        Path(target).chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def list_regular_files(folder: Path, prefix: str = "") -> Iterator[str]:
    """The regular files, but none behind a link or in a folder that tools keep for themselves."""
    try:
        entries = list(os.scandir(folder / prefix))
    except OSError:
        return
    for entry in entries:
        if not entry.name.isprintable():
            continue
        if entry.is_file(follow_symlinks=False):
            yield prefix + entry.name
        elif entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_WORK and prefix.count("/") < _DEEPEST:
            yield from list_regular_files(folder, f"{prefix}{entry.name}/")


def read_regular_file(folder: Path, name: str, most_bytes: int) -> str | None:
    """None unless it is a regular file, small enough, and reached through no link. The command must have ended."""
    relative = Path(name)
    try:
        if any((folder / part).is_symlink() for part in (relative, *relative.parents[:-1])):
            return None
        status = (folder / relative).lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes:
            return (folder / relative).read_bytes().decode(errors="replace")
    except OSError:
        pass
    return None


def read_initial_file(workspace: Workspace, name: str) -> str | None:
    """A file as the workspace has it before any change."""
    if name in workspace.files or not workspace.base:
        return workspace.files.get(name)
    return read_regular_file(Path(workspace.base), name, MAX_FILE_BYTES)


def write_changes(folder: Path, changes: Mapping[str, str | None]) -> None:
    """None deletes a file. A later file takes the place of any file or folder that is in its way."""
    for name, text in changes.items():
        for part in (folder / each for each in (*reversed(_inside(name).parents[:-1]), Path(name))):
            doomed = text is None if part == folder / name else text is not None  # one that is rewritten keeps its mode
            if part.is_symlink() or (doomed and part.is_file()):
                part.unlink()
        if text is not None:
            shutil.rmtree(folder / name, ignore_errors=True)
            write_files(folder, {name: text})


def _inside(name: str) -> Path:
    relative = Path(name)
    if relative.anchor or ".." in relative.parts or not relative.parts:
        raise UsageError(f"{name!r} lies outside the workspace. Give a path relative to it.")
    return relative


def list_initial_files(workspace: Workspace) -> set[str]:
    return {*workspace.files, *(list_regular_files(Path(workspace.base)) if workspace.base else ())}
