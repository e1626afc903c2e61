"""Recognise a stored task whose file or folder was renamed, moved or copied, so that it keeps its results."""

import filecmp
import os
from collections.abc import Collection, Container, Mapping
from pathlib import Path

from ..records import Task
from ..util.text import split_parameters
from .database import FILE, Database, folder_of


def recognise(db: Database, task: Task, sources: Mapping[str, str], beside: Collection[str]) -> str | None:
    """Return the name under which the store holds the task: from its own place, an earlier one, or an exact copy.

    `sources` gives the source of each stored name, and `beside` are the sources of the tasks that run with this one.
    """
    # A stored name may have a folder's name before the id, or a number after it, which sets it apart from another.
    if own := [name for name, source in sources.items() if source == task.source and task.id in name]:
        return own[0]
    path, parameters = split_source(task.source)
    others = {
        name: source
        for name, source in sources.items()
        if source not in beside and split_source(source)[1] == parameters
    }
    if moved := [name for name, source in others.items() if has_moved(db, source, task.source)]:
        hashes = {case.content_hash(task.defaults) for case in task.cases}
        shares = {name: _share_still_asked(db, name, hashes) for name in moved}
        for name in sorted(moved, key=shares.__getitem__, reverse=True):
            # The same name is enough for a folder, whose cases may differ with the seed. A table must also share a
            # case, since any table may be called questions.csv.
            is_namesake = split_source(sources[name])[0].name == path.name and (path.is_dir() or shares[name] > 0)
            if shares[name] > 0.5 or is_namesake:
                return name
    if sum(split_source(source)[0].name == path.name for source in beside) > 1:
        return None  # two tasks of one run are never stored as one
    return next((name for name, source in others.items() if is_exact_copy(split_source(source)[0], path)), None)


def split_source(source: str) -> tuple[Path, str]:
    path, parameters = split_parameters(source)
    return Path(path), parameters


def has_moved(db: Database, source: str, new_source: str) -> bool:
    """Return whether a stored task may now lie at `new_source`, since it is no longer anywhere else.

    If the store was copied with its project, the task's place in the copy counts, whatever became of the original.
    """
    old, new = split_source(source)[0], split_source(new_source)[0]
    if not (old.is_absolute() and new.is_absolute()):
        return False
    store = folder_of(db) or Path()
    if project := next((folder for folder in store.parents if folder in new.parents), None):
        stores = ((folder, folder / store.relative_to(project) / FILE) for folder in old.parents)
        if original := next((folder for folder, file in stores if os.path.lexists(file)), None):
            old = project / old.relative_to(original)
    return (old == new and source != new_source) or not os.path.lexists(old)


def _share_still_asked(db: Database, name: str, hashes: Container[str]) -> float:
    """Return the share of the task's stored cases that have one of these hashes."""
    query = """SELECT hash FROM cases
        WHERE task = (SELECT id FROM tasks WHERE name = ? ORDER BY used_at DESC LIMIT 1) AND NOT retired"""
    found = [hash in hashes for (hash,) in db.execute(query, (name,))]
    return sum(found) / max(1, len(found))


def is_exact_copy(old: Path, new: Path) -> bool:
    """Return whether two tables, or two task folders, have one name and the same bytes."""
    if not (old.is_absolute() and new.is_absolute() and old.name == new.name):
        return False
    try:
        paths = ((root, path) for root in (old, new) for path in (root, *root.rglob("*")))
        files = {path.relative_to(root) for root, path in paths if path.is_file() and "__pycache__" not in path.parts}
        return bool(files) and all(filecmp.cmp(old / file, new / file, shallow=False) for file in files)
    except OSError:
        return False
