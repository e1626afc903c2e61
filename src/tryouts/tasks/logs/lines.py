"""Read the lines of a log, which may be gzipped, and refuse one that is too large before much of it is parsed."""

import gzip
from collections.abc import Iterator
from io import BufferedReader, RawIOBase
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...util.text import MAX_FILE_BYTES, read_within_limit

MAX_LINES = 5_000_000
_MAX_EXPANSION = 500  # of gzip. A real log shrinks by 5 to 50 times, and no file by more than 1,032
_ESTIMATES = 1000  # how often the number of lines is estimated on the way to MAX_LINES
_BLOCK_BYTES = 1 << 20


class LogFile:
    """A file's content, unpacked if it is gzipped. `raw` is the file on disk. Each method reads from its start."""

    def __init__(self, path: Path, raw: BufferedReader) -> None:
        self._path, self._raw = path, raw
        self._file = BufferedReader(_Unpacked(path, raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw

    def whole(self) -> bytes:
        self._file.seek(0)
        return read_within_limit(self._file, self._path)

    def first_lines(self, count: int) -> list[bytes]:
        """Return the first lines that are not blank."""
        return list(islice((line for line in islice(self._lines(), MAX_LINES) if not line.isspace()), count))

    def numbered_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the lines that are not blank, with their numbers. Raises UsageError if there are over `MAX_LINES`.

        Parsing that many would take minutes. So if the latest lines suggest that there are too many, the rest are
        counted at once. An ordinary log is never counted.
        """
        size, step = self._path.stat().st_size, max(1, MAX_LINES // _ESTIMATES)
        last_position, is_counted = 0, False
        for number, line in enumerate(self._lines(), 1):
            total = number
            if number % step == 0 and not is_counted:
                position = self._raw.tell()
                estimated_rest = step * (size - position) / max(1, position - last_position)
                last_position = position
                if number + estimated_rest > MAX_LINES:
                    total, is_counted = number + self._count_remaining_lines(), True
            if total > MAX_LINES:
                raise UsageError(f"{self._path} holds more than {MAX_LINES:,} lines. Split it into smaller files.")
            if not line.isspace():
                yield number, line

    def _lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        while line := self._file.readline(MAX_FILE_BYTES):
            if len(line) == MAX_FILE_BYTES:
                raise UsageError(
                    f"{self._path} holds more than {MAX_FILE_BYTES >> 20} MB in one line. Split it into smaller ones."
                )
            yield line

    def _count_remaining_lines(self) -> int:
        """Count the unread lines, and leave them unread. It stops counting once there are too many."""
        start, lines, is_unterminated = self._file.tell(), 0, False
        while lines <= MAX_LINES and (block := self._file.read(_BLOCK_BYTES)):
            lines, is_unterminated = lines + block.count(b"\n"), not block.endswith(b"\n")
        self._file.seek(start)
        return lines + is_unterminated


class _Unpacked(RawIOBase):
    """The content of a gzip file. Reading raises UsageError once it has grown more than that of any real log."""

    def __init__(self, path: Path, raw: BufferedReader) -> None:
        self._path, self._raw, self._gzip = path, raw, gzip.GzipFile(fileobj=raw)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._gzip.seek(offset, whence)

    def readinto(self, buffer: Any, /) -> int:
        size = self._gzip.readinto(buffer)
        if self._gzip.tell() > max(_BLOCK_BYTES, _MAX_EXPANSION * self._raw.tell()):
            raise UsageError(
                f"{self._path} unpacks to over {_MAX_EXPANSION} times its size. If you trust it, unpack it first."
            )
        return size
