"""Read untrusted JSON and ZIP files within size limits. A bad file raises ValueError."""

import copy
import io
import json
import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from ..util.text import MAX_FILE_BYTES, decode, read_bytes
from .bundle_schema import MAX_ATTEMPTS

T = TypeVar("T")

MAX_MEMBERS = 200_000
MAX_EXPANSION = 200  # times the size of the archive
ALLOWED_BYTES = 32 << 20  # any archive may expand to this size
MAX_VALUES = 50_000_000  # in one JSON text, since a parsed value takes up to 30 times its size in memory
_ZSTANDARD = 93
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_as_utf8(path: Path) -> bytes:
    return decode(read_bytes(path)).encode()


def check_json_size(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it holds over {MAX_FILE_BYTES >> 20} MB of JSON")
    if len(data) > MAX_VALUES and sum(map(data.count, b",[{")) > MAX_VALUES:
        raise ValueError(f"it holds over {MAX_VALUES:,} values")


def parse_json(data: bytes, shape: type[T]) -> T:
    """Parse JSON into `shape`. As Python writes them, NaN is read as None and a lone surrogate as U+FFFD."""
    check_json_size(data)
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        lenient = json.dumps(json.loads(data, parse_constant=lambda _: None), ensure_ascii=False)
        return msgspec.json.decode(_SURROGATE.sub("\ufffd", lenient), type=shape, strict=False)


def parse_json_lines(path: Path, shape: type[T]) -> Iterator[T]:
    data = read_as_utf8(path)
    if data.count(b"\n") > MAX_ATTEMPTS:
        raise ValueError(f"{path.name} has over {MAX_ATTEMPTS:,} lines")
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            if line.strip():
                yield parse_json(line, shape)
        except ValueError as error:
            raise ValueError(f"line {number} of {path.name}: {error}") from None


def is_bomb(expanded: int, size: int) -> bool:
    """Return whether a file of `size` bytes that expands to `expanded` bytes is over the limit."""
    return expanded > max(ALLOWED_BYTES, MAX_EXPANSION * size)


def check_relative(name: str) -> None:
    """Raise ValueError if a path is absolute or could lead out of its folder."""
    if re.search(r"^/|^[A-Za-z]:|\\|\x00", name) or ".." in name.split("/"):
        raise ValueError(f"the path {name[:200]!r} leads outside it")


def file_inside(folder: Path, name: str) -> Path:
    """Return the path of a file in `folder`. Raise ValueError if it is missing or leads outside, even by a link."""
    check_relative(name)
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"the path {name[:200]!r} leads outside it")
    if not (folder / name).is_file():
        raise ValueError(f"it has no file {name[:200]!r}")
    return folder / name


class Archive:
    """A ZIP file. Nothing is unpacked to disk, and no member yields more bytes than it declares."""

    def __init__(self, file: zipfile.ZipFile, size: int) -> None:
        self._file, self._size = file, size
        self.names = file.namelist()
        self._expanded = sum(member.file_size for member in file.infolist())

    def read(self, name: str) -> bytes:
        """Return a member's bytes. Limits are checked only here, so that an archive with no results is not refused."""
        if len(self.names) > MAX_MEMBERS:
            raise ValueError(f"it has over {MAX_MEMBERS:,} files")
        if is_bomb(self._expanded, self._size):
            raise ValueError(f"it would expand to {self._expanded >> 20:,} MB, over {MAX_EXPANSION} times its size")
        if name not in self._file.NameToInfo:
            raise ValueError(f"it has no file {name!r}")
        member = self._file.getinfo(name)
        if member.file_size > MAX_FILE_BYTES:
            raise ValueError(f"{name} would expand to over {MAX_FILE_BYTES >> 20} MB")
        if member.compress_type == _ZSTANDARD:
            data = self._read_zstandard(member)
        elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._file.open(member) as stream:
                data = stream.read(member.file_size)
        else:  # zipfile would expand these without bound
            raise ValueError(f"{name} is compressed with neither Deflate nor Zstandard")
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise ValueError(f"{name} is damaged")
        return data

    def _read_zstandard(self, member: zipfile.ZipInfo) -> bytes:
        """Decompress a member. zipfile reads no Zstandard before Python 3.14, and then only the first frame."""
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC
        try:
            with zstd.ZstdFile(io.BytesIO(self._file.read(raw))) as stream:
                return stream.read(member.file_size)
        except zstd.ZstdError:
            raise ValueError(f"{member.filename} is damaged") from None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(path) as file:
            yield Archive(file, path.stat().st_size)
    except RecursionError:
        raise
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, OSError) as error:
        raise ValueError(f"it is damaged or encrypted ({error})") from None
