"""How callers name tasks, candidates and files."""

import os
import re
from collections.abc import Sequence

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[PathLike]  # where the API takes several, one will do


def listed(names: Names) -> list[str]:
    return [os.fspath(names)] if isinstance(names, str | os.PathLike) else [os.fspath(name) for name in names]


def split_parameters(task: str) -> tuple[str, str]:
    """NAME:key=value,... as its two parts. A path may hold colons, and so may a value."""
    found = None if os.path.lexists(task) else re.fullmatch(r"(.+?):(\w+=.*)", task, re.DOTALL)
    return (found[1], found[2]) if found else (task, "")
