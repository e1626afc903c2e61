"""Read the images that a row names."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...records import Image
from ...util.images import add_file
from ...util.text import user_path

MAX_IMAGES = 100  # in one row
_SEPARATOR = re.compile(r"""(?i)[|\n]|(?:(?<=["'])|(?<=\.png|\.jpg|\.gif|\.bmp)|(?<=\.jpeg|\.webp))[;,]""")


def row_images(cell: str | Sequence[str], folder: Path) -> list[Image]:
    """Return the images whose paths, from `folder`, a cell lists. Raise ValueError for a file that is no image."""
    if isinstance(cell, str):
        cell = _SEPARATOR.split(cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell)
    if len(paths := [path for written in cell if (path := written.strip().strip("\"'"))]) > MAX_IMAGES:
        raise ValueError(f"it names {len(paths)} images; give a row at most {MAX_IMAGES}")
    return [_read_image(path, folder) for path in paths]


def _read_image(written: str, folder: Path) -> Image:
    # A server would fetch a link, and Windows would log in to a share, wherever a stranger's table pointed.
    if re.match(r"[a-zA-Z]+://|data:|[/\\]{2}", written):
        raise ValueError(f"the image {written:.80} is not a local file; save it, and give its path")
    path = folder / user_path(written.replace("\\", "/"))
    try:
        return Image(add_file(path.absolute()))
    except ValueError as error:
        remedy = "give the path of an image, or rename the column if it holds none"
        raise ValueError(f"the image {path!s:.300} cannot be used, as {error}; {remedy}") from None
