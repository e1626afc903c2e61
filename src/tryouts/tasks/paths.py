"""Paths as users type them."""

import os
from pathlib import Path

from ..util.text import PathLike


def typed_path(name: PathLike) -> Path:
    """Return the path with ~ expanded. `Path.expanduser` raises for a name such as ~draft.csv, which this keeps."""
    return Path(os.path.expanduser(name))  # noqa: PTH111
