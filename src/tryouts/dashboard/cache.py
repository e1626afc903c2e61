"""Cache what was computed from a store, under a digest of everything that it depends on."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ..records import digest

T = TypeVar("T")


class Cache:
    """Named slots of one value each, so a newer value replaces the old. A new `code_hash` invalidates them all.

    A value's basis is everything that it was computed from.
    """

    def __init__(self, path: Path, code_hash: str) -> None:
        self._path, self.code_hash = path, code_hash
        self._slots: dict[str, tuple[str, msgspec.Raw]] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._slots = msgspec.msgpack.decode(path.read_bytes(), type=dict[str, tuple[str, msgspec.Raw]])

    def has(self, slot: str, basis: object) -> bool:
        """Return whether the slot holds a value that was computed from `basis`."""
        return slot in self._slots and self._slots[slot][0] == digest(self.code_hash, basis)

    def get(self, slot: str, basis: object, kind: type[T], compute: Callable[[], T]) -> T:
        """Return the slot's value, after computing it again unless it was computed from `basis`."""
        if not self.has(slot, basis):
            self._slots[slot] = digest(self.code_hash, basis), msgspec.Raw(msgspec.msgpack.encode(compute()))
        return msgspec.msgpack.decode(self._slots[slot][1], type=kind)  # so a new value equals a cached one

    def save(self) -> None:
        with suppress(OSError):  # a cache that cannot be written only costs time
            self._path.write_bytes(msgspec.msgpack.encode(self._slots))
