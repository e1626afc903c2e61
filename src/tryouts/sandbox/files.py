"""Files on their way into a sandbox, and out of it."""

import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from ..errors import UsageError


def write_files(folder: Path, files: Mapping[str, str | bytes], base: Path | str | None = None) -> None:
    """Copy the `base` folder, and lay `files` over it. Links are copied as links, and never written through."""
    if base:
        shutil.copytree(base, folder, symlinks=True, dirs_exist_ok=True, copy_function=_copy_writable)
        for path in (folder, *(each for each in folder.rglob("*") if each.is_dir() and not each.is_symlink())):
            path.chmod(0o755)
    for name, content in files.items():
        relative = Path(name)
        if relative.anchor or ".." in relative.parts or not relative.parts:
            raise UsageError(f"{name!r} lies outside the workspace. Give a path relative to it.")
        for part in (*reversed(relative.parents[:-1]), relative):
            if (folder / part).is_symlink():
                (folder / part).unlink()
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _copy_writable(source: str, target: str) -> None:
    shutil.copyfile(source, target)
    Path(target).chmod(0o755 if Path(source).stat().st_mode & stat.S_IXUSR else 0o644)
