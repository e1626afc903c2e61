"""Which process serves a port, and which processes use it, by notes in the state folder.

A note outlives a kill -9, and its id may since have gone to another process. So each also says when its process began.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, Self

import msgspec
import psutil
from filelock import FileLock

from ..util.folders import state_dir

_WATCH_S = 0.2
_STOP_TIMEOUT_S = 15


class Note(msgspec.Struct, frozen=True):
    pid: int
    began: float
    lineup: str = ""  # a digest of what a cadre serves
    key: str | None = None  # that a cadre has made up for the servers that it starts

    @classmethod
    def of(cls, pid: int, lineup: str = "", key: str | None = None) -> Self:
        return cls(pid, _began(psutil.Process(pid)), lineup, key)


@contextmanager
def recorded(port: int, note: Note) -> Iterator[None]:
    (path := state_dir("running") / str(port)).write_bytes(msgspec.json.encode(note))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def running() -> dict[int, Note]:
    """The cadres, by port."""
    return _living(state_dir("running"))


def add_user(port: int, pid: int) -> None:
    """The cadre on that port then runs for as long as that process. This waits for one that has begun to stop."""
    with _lock(port, "users"):
        (state_dir("users", str(port)) / str(pid)).write_bytes(msgspec.json.encode(Note.of(pid)))


def starting(port: int) -> FileLock:
    """Held by whoever starts a cadre, so that two at once share one."""
    return _lock(port, "starting")


def end_when_unused(port: int) -> NoReturn:
    """Ends this process once its last user has ended. It keeps the lock until then, so that none joins too late."""
    folder = state_dir("users", str(port))
    while True:
        time.sleep(_WATCH_S)
        if not _living(folder):
            with _lock(port, "users"):
                if not _living(folder):
                    for path in folder.glob("*"):
                        path.unlink(missing_ok=True)
                    end(os.getpid())


def end(pid: int) -> None:
    """Returns once all that it had started has ended too."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        family, due = [process, *process.children(recursive=True)], time.monotonic() + _STOP_TIMEOUT_S
        process.terminate()
        while any(map(_is_alive, family)) and time.monotonic() < due:
            time.sleep(0.02)
        process.kill()  # the guards of its servers then end them


def _lock(port: int, name: str) -> FileLock:
    return FileLock(state_dir("locks") / f"{port}-{name}")


def _living(folder: Path) -> dict[int, Note]:
    found = {}
    for path in folder.glob("*"):
        with suppress(psutil.Error, OSError, ValueError):
            note = msgspec.json.decode(path.read_bytes(), type=Note)
            process = psutil.Process(note.pid)
            if abs(_began(process) - note.began) < 2 and _is_alive(process):
                found[int(path.name)] = note
    return found


def _began(process: psutil.Process) -> float:
    """Linux works it out from the time of boot, which moves whenever the clock is set."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
