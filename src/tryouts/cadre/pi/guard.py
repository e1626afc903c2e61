"""Keep an agent's tools to its working folder. It catches mistakes, and is no sandbox."""

import os
import re
import sys
import tempfile
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ...util.folders import state_dir
from ..project.files import project_files
from .shell import Mention, paths_in

_SYSTEM = (
    *("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/proc", "/sys", "/nix", "/snap"),
    *("/System", "/Library", "/Applications", "/home/linuxbrew"),
)
_WINDOWS_SYSTEM = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")
_PIS_OUTPUT = re.compile(r"pi-(?:bash|powershell|mcp|codemode|clipboard)-[\da-f-]+\.\w+")
_MOST_HINTS = 5


class ToolUse(msgspec.Struct, frozen=True):
    tool: str
    folder: str
    path: str | None = None
    command: str = ""
    shown: list[str] = []  # what Pi tells the model that it may read: skills, and its own manual


def refusal(use: ToolUse) -> str | None:
    """What to tell the model. None if the tool may run."""
    folder = Path(use.folder).resolve()
    for mention in _mentions(use, Path(use.folder)):
        path = Path(os.path.realpath(mention.path))
        if path.is_relative_to(folder):
            continue
        if mention.is_written or not (_is_system(path, folder) or _is_offered(path, use.shown, folder)):
            return _explained(mention, path, folder)
    return None


def _mentions(use: ToolUse, folder: Path) -> list[Mention]:
    if use.tool in ("bash", "powershell"):
        return list(paths_in(use.command.replace("\\", "/") if use.tool == "powershell" else use.command, folder))
    text = use.path or "."
    return [Mention(text, _as_pi_reads(text, folder), is_written=use.tool in ("write", "edit"))]


def _as_pi_reads(text: str, folder: Path) -> Path:
    """Pi takes `..` out before it follows any link."""
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(urlsplit(text).path)
    elif re.match(r"~(?:$|[/\\])", text):
        text = f"{Path.home()}{text[1:]}"
    return Path(os.path.normpath(folder / text))


def _is_system(path: Path, folder: Path) -> bool:
    names = [os.environ.get(name) for name in _WINDOWS_SYSTEM] if sys.platform == "win32" else _SYSTEM
    private = [Path.home().resolve(), Path(tempfile.gettempdir()).resolve(), folder.parent]
    return not folder.is_relative_to(path) and any(
        path.is_relative_to(root) and not any(root in each.parents and path.is_relative_to(each) for each in private)
        for root in (Path(name).resolve() for name in names if name)
    )


def _is_offered(path: Path, shown: list[str], folder: Path) -> bool:
    """Whether Pi or the cadre sends a model there: for a skill, a pasted image, or the whole of a shortened result."""
    if _PIS_OUTPUT.fullmatch(path.name) and path.parent == Path(tempfile.gettempdir()).resolve():
        return True
    offered = [each.parent if each.name == "SKILL.md" else each for each in map(Path, shown)]
    roots = (each.resolve() for each in (*offered, state_dir("results")))
    wide = (folder, Path.home().resolve())
    return any(path.is_relative_to(root) and not any(each.is_relative_to(root) for each in wide) for root in roots)


def _explained(mention: Mention, path: Path, folder: Path) -> str:
    where = f"{mention.text} is" if str(path) == mention.text else f"{mention.text} leads to {path}, which is"
    advice = "Write inside it" if mention.is_written else "Use the files inside it, and keep scratch files there too"
    files = project_files(folder)
    names = get_close_matches(Path(mention.text).name, {Path(each).name for each in files}, _MOST_HINTS, cutoff=0.75)
    similar = [each for name in names for each in files if Path(each).name == name][:_MOST_HINTS]
    hint = f" Project files with such a name: {', '.join(similar)}." if similar else ""
    return f"Blocked: {where} outside the working folder {folder}. {advice}, by a path relative to it.{hint}"
