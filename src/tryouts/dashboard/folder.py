"""Write into a folder that may also hold the user's files, which are never overwritten or deleted."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TextIO

from ..errors import UsageError

LEDGER = ".tryouts-files"  # the owner, and then a line for each file that was written: hash, size, basis and name


class Folder:
    """A file is ours while it holds what the ledger says that we wrote.

    A file's basis is a digest of what it was made from, or "-", so that `keep` can spare making it again.
    In a `refresh`, a file or a folder that the user has deleted is not written again.
    """

    def __init__(self, path: Path, ledger: TextIO, *, refresh: bool) -> None:
        self.path, self._ledger = path, ledger
        self._lines: dict[str, list[list[str]]] = defaultdict(list)
        self._wanted: dict[str, list[str]] = {}
        ledger.seek(0)
        for line in ledger:
            if len(fields := line.split()) == 4:
                self._lines[fields[3]].append(fields)
        self.deleted = {name for name in self._lines if refresh and not os.path.lexists(f"{path}/{name}")}
        self._wanted |= {name: self._lines[name][-1] for name in self.deleted}  # so that the next refresh knows

    @property
    def names(self) -> list[str]:
        return list(self._lines)

    def is_unwanted(self, name: str) -> bool:
        """Return whether the user has deleted this file, or the folder that it would be in."""
        parent = PurePosixPath(name).parent
        is_folder_gone = not (self.path / parent).exists() and any(old.startswith(f"{parent}/") for old in self.deleted)
        return name in self.deleted or is_folder_gone

    def keep(self, name: str, basis: str = "-") -> bool:
        """Keep the file if it is there and was made from `basis`, and return whether it was."""
        for line in self._lines.get(name, [])[-1:]:
            with suppress(OSError):
                if line[2] == basis and line[1] == str(os.lstat(f"{self.path}/{name}").st_size):
                    self._wanted[name] = line
                    return True
        return False

    def write(self, name: str, content: bytes, basis: str = "-") -> None:
        if self.deleted and self.is_unwanted(name):
            return
        path, line = self.path / name, [_hash(content), str(len(content)), basis, name]
        self.check_writable(name)
        # The ledger comes first, and the file arrives whole, so a killed report leaves nothing that looks foreign.
        print(*line, file=self._ledger, flush=True)
        self._lines[name].append(line)
        draft = self.path / f"{LEDGER}.draft"
        draft.write_bytes(content)
        try:
            draft.replace(path)
        except FileNotFoundError:
            path.parent.mkdir()
            draft.replace(path)
        self._wanted[name] = line

    def check_writable(self, name: str) -> None:
        """Raise `UsageError` if a file of this name exists and is not ours."""
        if os.path.lexists(path := self.path / name) and not self._is_ours(name):
            raise UsageError(f"{path} is not as tryouts wrote it, so it is left alone. Move it, or give another --out.")

    def delete_stale(self, owner: str) -> None:
        """Delete our files that were neither written nor kept, and rewrite the ledger."""
        for name in self._lines.keys() - self._wanted.keys():
            if self._is_ours(name):
                (self.path / name).unlink()
        self._ledger.truncate(0)
        self._ledger.writelines([f"{owner}\n", *(" ".join(line) + "\n" for line in self._wanted.values())])

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        if name not in self._lines or not path.is_file() or not path.resolve().is_relative_to(self.path):
            return False
        return _hash(path.read_bytes()) in (line[0] for line in self._lines[name])


@contextmanager
def open_folder(path: Path, owner: str, *, refresh: bool = False) -> Iterator[Folder]:
    path.mkdir(parents=True, exist_ok=True)
    try:
        with (path / LEDGER).open("a+", encoding="utf-8", errors="replace") as ledger:
            yield (folder := Folder(path, ledger, refresh=refresh))
            folder.delete_stale(owner)
    finally:
        if not (path / LEDGER).stat().st_size:
            (path / LEDGER).unlink()


def clear_folder(path: Path) -> bool:
    """Delete our files from a folder, and then the folder. Return False if it holds others, and so is still there."""
    if path.is_dir():
        with open_folder(path, ""):
            pass
        for name in (LEDGER, f"{LEDGER}.draft"):
            (path / name).unlink(missing_ok=True)
        with suppress(OSError):
            path.rmdir()
    return not os.path.lexists(path)


def owner_of(path: Path) -> str | None:
    """Return the id of the store that last wrote to this folder."""
    with suppress(OSError), (path / LEDGER).open(encoding="utf-8", errors="replace") as ledger:
        return ledger.readline().strip()
    return None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
