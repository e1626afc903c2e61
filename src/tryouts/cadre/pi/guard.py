"""Keep an agent's tools to its working folder. This catches mistakes, and is not a sandbox."""

import os
import re
import sys
import tempfile
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ...records import Json
from ...util.folders import state_dir
from ..project.files import project_files
from .shell import Mention, paths_in

_SYSTEM_FOLDERS = (
    *("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/proc", "/sys", "/nix", "/snap"),
    *("/System", "/Library", "/Applications", "/home/linuxbrew"),
)
_WINDOWS_VARIABLES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")
_PI_TEMP_FILE = re.compile(r"pi-(?:bash|powershell|mcp|codemode|clipboard)-[\da-f-]+\.\w+")
_MAX_HINTS = 5


class _GuardQuestion(msgspec.Struct, frozen=True):
    tool: str
    folder: str
    path: str | None = None
    command: str = ""
    shown: list[str] = []  # paths that Pi tells the model it may read: skills, and Pi's manual


def guard_hook(question: bytes) -> Json:
    """Say whether a tool call may run, and if not, what to tell the model."""
    try:
        reason = _reason_to_block(msgspec.json.decode(question, type=_GuardQuestion))
    except (ValueError, OSError, RecursionError) as error:
        reason = f"Blocked: the paths in this call could not be checked ({error}). Write it more simply."
    return {"allowed": reason is None, "reason": reason}


def _reason_to_block(call: _GuardQuestion) -> str | None:
    folder = Path(call.folder).resolve()
    for mention in _paths_in_call(call, Path(call.folder)):
        path = Path(os.path.realpath(mention.path))
        if path.is_relative_to(folder):
            continue
        if mention.is_written or not (_is_system_path(path, folder) or _is_offered(path, call.shown, folder)):
            return _block_message(mention, path, folder)
    return None


def _paths_in_call(call: _GuardQuestion, folder: Path) -> list[Mention]:
    if call.tool in ("bash", "powershell"):
        return list(paths_in(call.command.replace("\\", "/") if call.tool == "powershell" else call.command, folder))
    text = spelling = call.path or "."
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(urlsplit(text).path)
    elif re.match(r"~(?:$|[/\\])", text):
        text = f"{Path.home()}{text[1:]}"
    # Pi removes `..` before it follows any link.
    return [Mention(spelling, Path(os.path.normpath(folder / text)), is_written=call.tool in ("write", "edit"))]


def _is_system_path(path: Path, folder: Path) -> bool:
    """Return whether the path is under /usr or the like, but not in a home, temporary or projects folder there."""
    names = [os.environ.get(name) for name in _WINDOWS_VARIABLES] if sys.platform == "win32" else _SYSTEM_FOLDERS
    private = [Path.home().resolve(), Path(tempfile.gettempdir()).resolve(), folder.parent]
    return not folder.is_relative_to(path) and any(
        path.is_relative_to(root) and not any(root in area.parents and path.is_relative_to(area) for area in private)
        for root in (Path(name).resolve() for name in names if name)
    )


def _is_offered(path: Path, shown: list[str], folder: Path) -> bool:
    """Return whether Pi or the cadre points the model to this path: a skill, a pasted image or a saved result."""
    if _PI_TEMP_FILE.fullmatch(path.name) and path.parent == Path(tempfile.gettempdir()).resolve():
        return True
    offered = [file.parent if file.name == "SKILL.md" else file for file in map(Path, shown)]
    roots = (root.resolve() for root in (*offered, state_dir("results")))
    too_wide = {folder, *folder.parents, Path.home().resolve(), *Path.home().resolve().parents}
    return any(path.is_relative_to(root) and root not in too_wide for root in roots)


def _block_message(mention: Mention, path: Path, folder: Path) -> str:
    where = f"{mention.text} is" if str(path) == mention.text else f"{mention.text} leads to {path}, which is"
    advice = "Write inside it" if mention.is_written else "Use the files inside it, and keep scratch files there too"
    files = project_files(folder)
    names = get_close_matches(Path(mention.text).name, {Path(file).name for file in files}, _MAX_HINTS, cutoff=0.75)
    similar = [file for name in names for file in files if Path(file).name == name][:_MAX_HINTS]
    hint = f" Project files with such a name: {', '.join(similar)}." if similar else ""
    return f"Blocked: {where} outside the working folder {folder}. {advice}, by a path relative to it.{hint}"
