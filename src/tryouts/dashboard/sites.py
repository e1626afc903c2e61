"""Remember where a store's site was written, so that it is found again also after the project has moved."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from ..records import digest
from . import SITES
from .folder import owner_of

_Entries = dict[str, bool | tuple[bool, str]]  # by folder: whether it has images, and where the store then was


def store_id(home: Path) -> str:
    return digest(os.fsencode(home))


def known_sites(home: Path) -> dict[Path, bool]:
    """Return the folders that still hold this store's site, and whether each has images."""
    return {Path(out): images for out, (images, _) in _current_entries(home).items()}


def remember_site(home: Path, site: Path, *, images: bool) -> None:
    entries = _current_entries(home) | {os.fspath(site): (images, os.fspath(home))}
    with suppress(OSError):  # a store that cannot be written gets no more runs, so there is nothing to refresh
        (home / SITES).write_bytes(msgspec.json.encode(entries))


def _current_entries(home: Path) -> dict[str, tuple[bool, str]]:
    found = {}
    with suppress(OSError, msgspec.DecodeError):
        for out, entry in msgspec.json.decode((home / SITES).read_bytes(), type=_Entries).items():
            images, was = (entry, os.fspath(home)) if isinstance(entry, bool) else entry
            if place := _find_site(Path(out), Path(was), home):
                found[os.fspath(place)] = images, was
    return found


def _find_site(site: Path, was: Path, home: Path) -> Path | None:
    """Return where a site is, given that its store was at `was` and is at `home`.

    A site that moved with its store is found at the same relative path. A copy of a store does not take over the
    original's site.
    """
    places = [site] if was == home or not was.exists() else []
    with suppress(ValueError):  # they were on different drives
        if (moved := Path(os.path.normpath(home / os.path.relpath(site, was)))) != site:
            places.insert(0, moved)
    return next((place for place in places if owner_of(place) == store_id(was)), None)
