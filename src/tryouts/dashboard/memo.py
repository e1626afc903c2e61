"""Keep what was worked out from a store, by a digest of all that it rests on."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ..records import digest

T = TypeVar("T")


class Cache:
    """Each value has a slot, so a newer one takes the place of the old."""

    def __init__(self, path: Path, edition: str) -> None:
        self._path, self._edition = path, edition
        self._slots: dict[str, tuple[str, msgspec.Raw]] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._slots = msgspec.msgpack.decode(path.read_bytes(), type=dict[str, tuple[str, msgspec.Raw]])

    def has(self, slot: str, basis: object) -> bool:
        return slot in self._slots and self._slots[slot][0] == digest(self._edition, basis)

    def get(self, slot: str, basis: object, kind: type[T], work: Callable[[], T]) -> T:
        if not self.has(slot, basis):
            self._slots[slot] = digest(self._edition, basis), msgspec.Raw(msgspec.msgpack.encode(work()))
        return msgspec.msgpack.decode(self._slots[slot][1], type=kind)  # a new one too, so that it is the same later

    def save(self) -> None:
        with suppress(OSError):  # it only saves time
            self._path.write_bytes(msgspec.msgpack.encode(self._slots))
