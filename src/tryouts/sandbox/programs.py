"""Make a user's own agent command visible in the sandbox, with as little else as possible."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..agents.presets import built_in_names
from ..errors import UsageError
from ..util.text import user_path
from .toolchains import Toolchain

_ALWAYS_AVAILABLE = ("python", "python3", "node")


def resolve_agent_command(words: Sequence[str], folders: Sequence[str]) -> tuple[list[str], Toolchain]:
    """Return the command with absolute paths, and a toolchain of its program, its file arguments and `folders`."""
    shown = set(agent_folders(folders))
    found = shutil.which(os.path.expanduser(words[0]))  # noqa: PTH111 (Path would drop a leading ./)
    program = _absolute_path(found) if found else None
    if program and (words[0] not in _ALWAYS_AVAILABLE or _venv_of(program)):
        program = program if _venv_of(program) else program.resolve()
        shown |= set(_paths_needed_by(program))
        command = [str(program)]
        if (first := _read_shebang(program))[:1] == ["/usr/bin/env"] and len(first) == 2 and first[1] != program.name:
            before, interpreter = resolve_agent_command(first[1:], ())  # found on the user's PATH, not on the sandbox's
            command, shown = [*before, *command], {*shown, *interpreter.folders}
    elif words[0] in _ALWAYS_AVAILABLE:
        command = [words[0]]
    else:
        raise UsageError(
            f"The agent {words[0]!r} is not a program. Give its path, or put its interpreter before it. "
            f"Or name one of: pi, {', '.join(built_in_names())}."
        )
    for word in words[1:]:
        if is_file := os.path.isfile(path := _absolute_path(word)):  # noqa: PTH113 (it never raises)
            shown.add(path)
        command.append(str(path) if is_file else word)
    return command, Toolchain(folders=tuple(sorted(shown)))


def agent_folders(folders: Sequence[str]) -> tuple[Path, ...]:
    shown = tuple(map(_absolute_path, folders))
    if missing := [folder for folder in shown if not folder.exists()]:
        raise UsageError(f"There is no {missing[0]} to show the agent. Correct --agent-folders.")
    return shown


def _paths_needed_by(program: Path) -> Iterator[Path]:
    if venv := _venv_of(program):
        yield from (venv, *venv.glob("lib/python*/site-packages"))
        for line in (venv / "pyvenv.cfg").read_text().splitlines():
            name, _, value = map(str.strip, line.partition("="))
            if name == "home":  # the folder of the interpreter that the venv was made from
                homes = (Path(value), (venv / "bin/python").resolve().parent)
                yield from filter(_exists_outside_system, [*homes, *(home.parent / "lib" for home in homes)])
        return
    modules = [folder for folder in program.parents if folder.name == "node_modules"]
    yield modules[-1] if modules else program
    for interpreter in map(Path, _read_shebang(program)[:1]):
        if interpreter.is_absolute() and _exists_outside_system(interpreter) and interpreter != program:
            yield from _paths_needed_by(interpreter)


def _read_shebang(program: Path) -> list[str]:
    with program.open("rb") as file:
        line = os.fsdecode(file.readline(512))
    return line[2:].split() if line.startswith("#!") else []


def _venv_of(program: Path) -> Path | None:
    """Return the Python virtual environment that a program belongs to, if any."""
    return program.parent.parent if (program.parent.parent / "pyvenv.cfg").exists() else None


def _exists_outside_system(path: Path) -> bool:
    return path.exists() and not any(map(path.is_relative_to, ("/bin", "/lib", "/usr/bin", "/usr/lib")))


def _absolute_path(word: str) -> Path:
    return Path(os.path.abspath(user_path(word)))  # noqa: PTH100 (links stay)
