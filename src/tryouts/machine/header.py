"""Read what a GGUF file says of itself, and write a stand-in for it that takes no disk space.

The gguf package needs the whole file, and takes seconds over its tokenizer. This reads byte ranges, and skips that.
"""

import ctypes
import math
import struct
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from ..errors import UsageError
from ..records import Json
from .weights import shards

ReadRange = Callable[[int, int], bytes]  # takes an offset and a length
# Lists of a tokenizer that were read before, by their first bytes: the length of each, and its last bytes.
KnownLists = dict[bytes, tuple[int, bytes]]

_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_UINT32, _FLOAT32, _STRING, _ARRAY = 4, 6, 8, 9
_MAX_HEADER_BYTES = 128 << 20  # the largest real ones take 16 MiB
_MAX_ITEMS = 1 << 18  # of tensors, of fields, or in a list that is no part of the tokenizer
_FIRST_READ_BYTES, _MAX_READ_BYTES = 32 << 10, 2 << 20
_SAMPLE_BYTES = 64
_SET_SPARSE = 0x900C4  # Windows' FSCTL_SET_SPARSE


class Tensor(msgspec.Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    kind: int  # ggml's number for its type, such as 12 for Q4_K
    size: int  # in bytes

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class Header(msgspec.Struct, frozen=True):
    """A GGUF model without its weights and its tokenizer. The shards of a split model make one header."""

    fields: Json
    encoded: dict[str, bytes]  # each field's type and value, as in the file
    tensors: list[Tensor]
    file_bytes: int = 0
    tokenizer_entries: int = 0  # its tokens and merges

    def get(self, key: str, default: Any = None) -> Any:
        """Return a field of the model's architecture, such as block_count."""
        return self.fields.get(f"{self.fields.get('general.architecture')}.{key}", default)

    def with_fields(self, fields: Json) -> "Header":
        encoded = {key: _encode(value) for key, value in fields.items()}
        return replace(self, fields=self.fields | fields, encoded=self.encoded | encoded)


def read_header(path: Path) -> Header:
    """Read the header of a GGUF file on disk, with those of its other shards."""
    try:
        return join_shards([parse_header(str(p), p.stat().st_size, partial(_read_range, p), {}) for p in shards(path)])
    except OSError as error:
        raise UsageError(f"Could not read {error.filename}: {error.strerror}. Check the path.") from None


def _read_range(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def join_shards(parts: Sequence[Header]) -> Header:
    tensors = [tensor for part in parts for tensor in part.tensors]
    return replace(parts[0], tensors=tensors, file_bytes=sum(part.file_bytes for part in parts))


def parse_header(name: str, size: int, read: ReadRange, known: KnownLists) -> Header:
    """Parse one file's header. The quants of a model share a tokenizer, so with one `known` it is read only once."""
    try:
        return _Parser(size, read, known).header()
    except (ValueError, KeyError, TypeError, ArithmeticError, struct.error, RecursionError):
        raise UsageError(f"{name} is cut short, damaged, or not a GGUF file. Download it again.") from None


class _Parser:
    def __init__(self, size: int, read: ReadRange, known: KnownLists) -> None:
        self._size, self._read, self._known = size, read, known
        self._at = self._start = 0  # the next byte to parse, and the first in the buffer
        self._buffer = b""

    def header(self) -> Header:
        magic, version, tensor_count, field_count = self._unpack("4sIQQ")
        if magic != b"GGUF" or version not in (2, 3) or max(tensor_count, field_count) > _MAX_ITEMS:
            raise ValueError
        fields, encoded, lengths = {}, {}, {}
        for _ in range(field_count):
            key, kind = self._value(_STRING), self._unpack("I")[0]
            if kind == _ARRAY and key.startswith("tokenizer."):
                lengths[key.rpartition(".")[2]] = self._skip_list()
                continue
            kept = [struct.pack("<I", kind)]
            value = self._value(kind, kept)
            if not key.startswith("split."):
                fields[key], encoded[key] = value, b"".join(kept)
        tensors = self._tensors(tensor_count, fields.get("general.alignment", 32))
        header = Header(fields, encoded, tensors, self._size, lengths.get("tokens", 0) + lengths.get("merges", 0))
        vocabulary = (
            {f"{fields.get('general.architecture')}.vocab_size": lengths["tokens"]} if "tokens" in lengths else {}
        )
        return header.with_fields({"tokenizer.ggml.model": "no_vocab"} | vocabulary)

    def _tensors(self, count: int, alignment: int) -> list[Tensor]:
        """Parse the tensors' descriptions. Each ends where the next starts, so no table of types is needed."""
        found = []
        for _ in range(count):
            name, shape = self._value(_STRING), self._unpack(f"{self._unpack('I')[0]}Q")
            kind, offset = self._unpack("IQ")
            found.append((offset, name, shape, kind))
        found.sort()
        ends = [*(offset for offset, *_ in found), _round_up(self._size, alignment) - _round_up(self._at, alignment)]
        placed = zip(found, ends[1:], strict=True)
        tensors = [Tensor(name, shape, kind, end - offset) for (offset, name, shape, kind), end in placed]
        if any(tensor.size < 0 for tensor in tensors):
            raise ValueError
        return tensors

    def _value(self, kind: int, kept: list[bytes] | None = None) -> Any:
        if kind == _STRING:
            return self._take(self._unpack("Q", kept)[0], kept).decode(errors="replace")
        if kind == _ARRAY:
            item_kind, count = self._unpack("IQ", kept)
            if count > _MAX_ITEMS:
                raise ValueError
            return [self._value(item_kind, kept) for _ in range(count)]
        return self._unpack(_SCALARS[kind], kept)[0]

    def _skip_list(self) -> int:
        """Pass over a list, and return its length."""
        first, began = self._peek(_SAMPLE_BYTES), self._at
        kind, count = self._unpack("IQ")
        if kind != _STRING:
            self._at += count * struct.calcsize(_SCALARS[kind])
            return int(count)
        if known := self._known.get(first):
            self._at = began + known[0] - len(known[1])
            if self._at + len(known[1]) <= self._size and self._take(len(known[1])) == known[1]:
                return int(count)
            self._at = began + struct.calcsize("<IQ")
        if count * 8 > _MAX_HEADER_BYTES:
            raise ValueError
        for _ in range(count):
            length = int.from_bytes(self._peek(8), "little")
            self._at += 8 + length
        if (length := self._at - began) > _FIRST_READ_BYTES:
            self._at -= _SAMPLE_BYTES
            self._known[first] = length, self._take(_SAMPLE_BYTES)
        return int(count)

    def _unpack(self, layout: str, kept: list[bytes] | None = None) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self._take(struct.calcsize(f"<{layout}"), kept))

    def _take(self, length: int, kept: list[bytes] | None = None) -> bytes:
        if len(data := self._peek(length)) < length:
            raise ValueError
        self._at += length
        if kept is not None:
            kept.append(data)
        return data

    def _peek(self, length: int) -> bytes:
        """Return the next bytes, or fewer at the file's end. Reads grow while each follows on from the last."""
        offset = self._at - self._start
        if not 0 <= offset <= len(self._buffer) - length:
            if self._at >= self._size or self._at + length > _MAX_HEADER_BYTES:
                raise ValueError
            follows = 0 <= offset < len(self._buffer) + _SAMPLE_BYTES
            ahead = min(2 * len(self._buffer), _MAX_READ_BYTES) if follows else 0
            wanted = min(max(length, ahead, _FIRST_READ_BYTES), self._size - self._at)
            self._start, self._buffer, offset = self._at, self._read(self._at, wanted), 0
        return self._buffer[offset : offset + length]


def write_stand_in(header: Header, path: Path) -> None:
    """Write a model with this header, whose weights are all zero. It is a sparse file, so they take no space."""
    parts = [struct.pack("<4sIQQ", b"GGUF", 3, len(header.tensors), len(header.encoded))]
    parts += [_encode_string(key) + value for key, value in header.encoded.items()]
    offset = 0
    for tensor in header.tensors:
        rank = len(tensor.shape)
        parts += [_encode_string(tensor.name), struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, tensor.kind, offset)]
        offset += tensor.size
    with path.open("wb") as file:
        _make_sparse(file)
        file.write(b"".join(parts))
        file.seek(_round_up(file.tell(), header.fields.get("general.alignment", 32)) + offset - 1)
        file.write(b"\0")


def _make_sparse(file: BinaryIO) -> None:
    """Ask Windows for a sparse file. Other systems make one unasked."""
    if sys.platform == "win32":
        import msvcrt

        handle, returned = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno())), ctypes.byref(ctypes.c_ulong())
        if not ctypes.windll.kernel32.DeviceIoControl(handle, _SET_SPARSE, None, 0, None, 0, returned, None):
            raise ctypes.WinError()


def _encode(value: str | float | list[str]) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", _STRING) + _encode_string(value)
    if isinstance(value, list):
        return struct.pack("<IIQ", _ARRAY, _STRING, len(value)) + b"".join(map(_encode_string, value))
    return struct.pack("<II", _UINT32, value) if isinstance(value, int) else struct.pack("<If", _FLOAT32, value)


def _encode_string(text: str) -> bytes:
    return struct.pack("<Q", len(data := text.encode())) + data


def _round_up(size: int, alignment: int) -> int:
    return size + -size % alignment
