"""Which process serves a port, by a note that it leaves in the state folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from .config import state_dir


@contextmanager
def recorded(port: int) -> Iterator[None]:
    note, process = state_dir("running") / str(port), psutil.Process()
    note.write_text(f"{process.pid} {process.create_time()}")
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def running() -> dict[int, psutil.Process]:
    """By port. A note outlives a kill -9, and its id may since have gone to another process."""
    found = {}
    for note in state_dir("running").iterdir():
        with suppress(psutil.Error, OSError, ValueError):
            pid, created = note.read_text().split()
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(created)) < 2 and is_alive(process):  # the clock may have been set
                found[int(note.name)] = process
    return found


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
