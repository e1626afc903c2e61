"""Make a task of an app's log: each reply in it is a case, and its reference."""

from pathlib import Path

from ...records import Task


def load_log(path: Path) -> Task | None:
    """Return the task that a log makes, or None if the file is a table."""
    from .entries import open_log

    if (entries := open_log(path)) is None:
        return None
    from .cases import log_task

    return log_task(path, entries)
