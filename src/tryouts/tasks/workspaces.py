"""Read a folder that an agent is to start in."""

import hashlib
from pathlib import Path

from ..records import Workspace, digest

_LEFT_OUT = {".git", "__pycache__", ".DS_Store"}  # the history may hold the solution


def read_workspace(folder: Path, editable: tuple[str, ...]) -> Workspace:
    files = _read(folder)
    texts = {name: text for name, content in files.items() if (text := _text(content)) is not None}
    workspace = Workspace(files=texts, editable=editable)
    if len(texts) == len(files):
        return workspace
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return Workspace(files=texts, editable=editable, base=str(folder), base_digest=digest(hashes))


def read_texts(folder: Path) -> dict[str, str]:
    return read_workspace(folder, ()).files


def _read(folder: Path) -> dict[str, bytes]:
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}; give its path from the task folder")
    if (folder / "task.toml").exists():
        raise ValueError(f"{folder} would show the agent the Task itself; put its files in a folder of their own")
    names = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if not path.is_symlink()}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in names.items()
        if path.is_file() and _LEFT_OUT.isdisjoint(name.parts)
    }


def _text(content: bytes) -> str | None:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None
