"""Images as files, as `data:` URLs, and as names that are made of their hash.

A case holds a file's name, so that a table of photographs need not fit in memory. The store keeps every image under
such a name. Pillow is imported only where an image is opened.
"""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Unavailable

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_BYTES = 32 << 20
MAX_PIXELS = 120_000_000
FOLDER = "images"

_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "webp": rb"RIFF....WEBP", "gif": rb"GIF8", "bmp": rb"BM"}
_NAME = re.compile(rf"{FOLDER}/[0-9a-f]{{32}}\.(?:{'|'.join(_SIGNATURES)})")
_NOT_AN_IMAGE = "it is not a PNG, JPEG, WebP, GIF or BMP image"
_SHARED_SIZE = (1600, 1600)
_ORIENTATION = 0x0112  # an Exif tag
_ABOUT_PIXELS = re.compile(r"jfif\w*|dpi|aspect|progressi\w+|transparency|gamma|srgb|chromaticity|interlace")

# By an image's name: the files of tasks that hold it, with the one that was read last at the end.
files: dict[str, list[Path]] = {}


def is_name(url: str) -> bool:
    return bool(_NAME.fullmatch(url))


def name_of(content: bytes) -> str:
    return f"{FOLDER}/{hashlib.sha256(content).hexdigest()[:32]}.{_format_of(content)}"


def add_file(path: Path) -> str:
    """Return the name of the image in a file, by which it can then be sent. Raise ValueError if it holds none."""
    with _opened(content := read_file(path)) as picture:
        picture.verify()
    name = name_of(content)
    files[name] = [*(other for other in files.get(name, ()) if other != path), path]
    return name


def read_file(path: Path) -> bytes:
    """Return the bytes of a file that is small enough for an image. Raise ValueError for anything else."""
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(str(error.strerror).lower()) from None


def content_of(url: str) -> bytes:
    """Return the image in a `data:` URL, or that of a task's file by its name. Raise ValueError if there is none."""
    if url.startswith("data:"):
        return base64.b64decode(url.partition(",")[2])
    for path in reversed(files.get(url, ())):
        with suppress(ValueError):
            if name_of(content := read_file(path)) == url:
                return content
    raise ValueError("its image was changed or deleted during the run")


@lru_cache(64)  # the turns of a conversation repeat their images
def for_storing(url: str) -> str:
    """Return the name of the image in a `data:` URL, and a name or a link as it is."""
    try:
        return name_of(content_of(url)) if url.startswith("data:") else url
    except ValueError:
        return url.partition(",")[0][:100]


def origin_of(url: str) -> str:
    """Return the file that an image was last read from, or else its link or its name."""
    return str(files[url][-1]) if url in files else for_storing(url)


def for_sending(url: str) -> str:
    """Return a task's file as a `data:` URL, and a URL as it is. Raise Unavailable if the file can't be used now.

    Not every server turns a photograph upright, or reads more than PNG and JPEG, so that is done here.
    """
    if not is_name(url):
        return url
    try:
        with _opened(content := content_of(url)) as picture:
            kind = _format_of(content)
            if kind not in ("png", "jpeg") or picture.getexif().get(_ORIENTATION, 1) != 1:
                content = _encoded(picture, "jpeg" if kind == "jpeg" else "png")
    except ValueError as error:
        raise Unavailable(str(error)) from None
    return as_data_url(content)


def for_sharing(content: bytes) -> bytes:
    """Return an image at a size for a screen, and without metadata such as where a photograph was taken."""
    with _opened(content) as picture:
        size = picture.size
        picture.thumbnail(_SHARED_SIZE)
        picture.load()  # a PNG may have metadata after its pixels
        segments = {name for name, _ in getattr(picture, "applist", ())} - {"APP0"}  # of a JPEG
        is_bare = not segments and all(map(_ABOUT_PIXELS.fullmatch, map(str, picture.info)))
        return content if is_bare and picture.size == size else _encoded(picture, _format_of(content))


def as_data_url(content: bytes) -> str:
    return f"data:image/{_format_of(content)};base64,{base64.b64encode(content).decode()}"


def _format_of(content: bytes) -> str:
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return kind
    raise ValueError(_NOT_AN_IMAGE)


@contextmanager
def _opened(content: bytes) -> Iterator["Picture"]:
    """Open an image for the block, and turn any fault in it into a ValueError."""
    from PIL import Image

    formats, too_large = [_format_of(content)], f"it has over {MAX_PIXELS:,} pixels"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=formats) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except Image.DecompressionBombError:
        raise ValueError(too_large) from None
    except Exception:  # Pillow's decoders raise many kinds
        raise ValueError(f"{_NOT_AN_IMAGE}, or is damaged") from None


def _encoded(picture: "Picture", kind: str) -> bytes:
    """Return the pixels alone, turned upright."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(picture)
    upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    upright.info.clear()
    upright.save(buffer := io.BytesIO(), kind, quality=92)
    return buffer.getvalue()
