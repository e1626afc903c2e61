"""Show a user's own command to the sandbox, with as little as possible around it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import UsageError
from .toolchains import Toolchain

_ALWAYS_THERE = ("python", "python3", "node")


def resolve_agent_command(words: Sequence[str], folders: Sequence[str]) -> tuple[list[str], Toolchain]:
    """The command with absolute paths, and what it needs to see: its program, the files that it names, `folders`."""
    shown = {_absolute(folder) for folder in folders}
    if missing := [folder for folder in shown if not folder.exists()]:
        raise UsageError(f"There is no {missing[0]} to show the agent. Correct --agent-folders.")
    found = shutil.which(os.path.expanduser(words[0]))  # noqa: PTH111 (Path would drop a leading ./)
    program = _absolute(found) if found else None
    if program and (words[0] not in _ALWAYS_THERE or _environment(program)):
        program = program if _environment(program) else program.resolve()
        shown |= set(_needs(program))
        command = [str(program)]
        if (first := _shebang(program))[:1] == ["/usr/bin/env"] and len(first) == 2 and first[1] != program.name:
            before, interpreter = resolve_agent_command(first[1:], ())  # found on the user's PATH, not on the sandbox's
            command, shown = [*before, *command], {*shown, *interpreter.folders}
    elif words[0] in _ALWAYS_THERE:
        command = [words[0]]
    else:
        raise UsageError(f"The agent {words[0]!r} is not a program. Give its path, or put its interpreter before it.")
    for word in words[1:]:
        is_file = os.path.isfile(path := _absolute(word))  # noqa: PTH113 (it never raises)
        shown |= {path} if is_file else set()
        command.append(str(path) if is_file else word)
    return command, Toolchain(folders=tuple(sorted(shown)))


def _needs(program: Path) -> Iterator[Path]:
    if environment := _environment(program):
        yield from (environment, *environment.glob("lib/python*/site-packages"))
        for line in (environment / "pyvenv.cfg").read_text().splitlines():
            name, _, value = map(str.strip, line.partition("="))
            if name == "home":  # of the interpreter that its own links to
                homes = (Path(value), (environment / "bin/python").resolve().parent)
                yield from (each for home in homes for each in (home, home.parent / "lib") if _is_users(each))
        return
    modules = [folder for folder in program.parents if folder.name == "node_modules"]
    yield modules[-1] if modules else program
    for interpreter in map(Path, _shebang(program)[:1]):
        if interpreter.is_absolute() and _is_users(interpreter) and interpreter != program:
            yield from _needs(interpreter)


def _shebang(program: Path) -> list[str]:
    with program.open("rb") as file:
        line = os.fsdecode(file.readline(512))
    return line[2:].split() if line.startswith("#!") else []


def _environment(program: Path) -> Path | None:
    """The Python virtual environment that the program belongs to."""
    return program.parent.parent if (program.parent.parent / "pyvenv.cfg").exists() else None


def _is_users(path: Path) -> bool:
    return path.exists() and not any(map(path.is_relative_to, ("/bin", "/lib", "/usr/bin", "/usr/lib")))


def _absolute(word: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(word)))  # noqa: PTH100, PTH111 (links stay, and ~x never raises)
