"""Give a name to each task of a call, be it a file, a built-in task or rows in memory."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..store.database import StorePath, make_folder
from ..tasks.tables.frames import Tasks
from ..util.text import listed, user_path


def are_given(tasks: Tasks) -> bool:
    return not isinstance(tasks, list | tuple) or len(tasks) > 0


def task_names(tasks: Tasks, store: StorePath | None, expected: str | None) -> AbstractContextManager[list[str]]:
    """Name each task for a block. Rows in memory become a table in the store, or a temporary file if there is none."""
    names: Any = tasks if isinstance(tasks, list | tuple) else [tasks]
    if all(isinstance(name, str | os.PathLike) for name in names):
        return nullcontext(listed(names))
    from ..tasks.in_memory import as_files

    if store is not None:
        make_folder(user_path(store))
    return as_files(tasks, None if store is None else user_path(store), expected)
