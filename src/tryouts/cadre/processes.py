"""Track which process serves a port, and which processes use it, through PID files in the state folder.

A PID file outlives `kill -9`, and its id may be reused. So each file also holds the start time of its process.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import msgspec
import psutil
from filelock import FileLock

from ..util.folders import state_dir
from ..util.processes import is_alive, kill_process_tree

_POLL_S = 0.2
STOP_TIMEOUT_S = 15


class PidFile(msgspec.Struct, frozen=True):
    pid: int
    began: float
    config_digest: str = msgspec.field(default="", name="lineup")  # of a cadre's `CadreConfig`
    key: str | None = None  # the API key that a cadre generated for the servers that it starts


@contextmanager
def keep_pid_file(port: int, config_digest: str, key: str | None) -> Iterator[None]:
    """Record this process as the cadre on this port until the block ends."""
    _write_pid_file(path := state_dir("running") / str(port), os.getpid(), config_digest, key)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def running() -> dict[int, PidFile]:
    """Return the PID files of the running cadres, by port."""
    return _live_pid_files(state_dir("running"))


def add_user(port: int, pid: int) -> None:
    """Keep the cadre on this port running while this process lives. If it is already stopping, wait for that."""
    with port_lock(port, "users"):
        _write_pid_file(state_dir("users", str(port)) / str(pid), pid)


def exit_when_unused(port: int) -> NoReturn:
    """Stop this process once its last user has ended. It holds the lock as it stops, so nobody joins too late."""
    folder = state_dir("users", str(port))
    while True:
        time.sleep(_POLL_S)
        if not _live_pid_files(folder):
            with port_lock(port, "users"):
                if not _live_pid_files(folder):
                    for path in folder.glob("*"):
                        path.unlink(missing_ok=True)
                    kill_process_tree(os.getpid(), STOP_TIMEOUT_S)


def port_lock(port: int, purpose: str) -> FileLock:
    return FileLock(state_dir("locks") / f"{port}-{purpose}")


def _write_pid_file(path: Path, pid: int, config_digest: str = "", key: str | None = None) -> None:
    path.write_bytes(msgspec.json.encode(PidFile(pid, _start_time(psutil.Process(pid)), config_digest, key)))


def _live_pid_files(folder: Path) -> dict[int, PidFile]:
    """Return the PID files in the folder whose processes are alive, by the number in their names."""
    found = {}
    for path in folder.glob("*"):
        with suppress(psutil.Error, OSError, ValueError):
            record = msgspec.json.decode(path.read_bytes(), type=PidFile)
            process = psutil.Process(record.pid)
            if abs(_start_time(process) - record.began) < 2 and is_alive(process):
                found[int(path.name)] = record
    return found


def _start_time(process: psutil.Process) -> float:
    """Return when the process started. On Linux that is counted from boot, so setting the clock does not move it."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
