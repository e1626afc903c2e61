"""A project's source releases on PyPI, which stand in for its Git history."""

import hashlib
import re
from pathlib import Path

from ...errors import Unavailable
from ...progress import notify
from ...sandbox.files import write_files
from ...util.downloads import PYPI, SourceRelease, fetch_bytes, source_releases
from ...util.install import build_once, cache_dir
from .._archives import unpacked

INDEX = PYPI
_MOST_SERIES = 3  # a pull request can stay open while releases go by
# Release notes and manuals describe the fix, and built files may hold it.
_TELLING = re.compile(r"(docs?|build|changelog)/|(change|history|news|release)[^/]*$|.*\.pyc$", re.IGNORECASE)


def tree_of(release: SourceRelease) -> Path:
    """Its files, downloaded once, less those that tell of fixes."""
    folder = cache_dir("sources") / f"{release.name}-{release.hashes['sha256'][:12]}"
    with build_once(folder) as needed:
        if needed:
            notify(f"Downloading {release.name} from PyPI (once) ...")
            archive = fetch_bytes(release.url)
            if hashlib.sha256(archive).hexdigest() != release.hashes["sha256"]:
                raise Unavailable(f"The download of {release.filename} is damaged. Run again.")
            write_files(folder / "tree", unpacked(archive, lambda name: not _TELLING.match(name)))
    return folder / "tree"


def series(version: str) -> tuple[int, int]:
    """(3, 1) for 3.1, 3.1a1 and Django-3.1.4."""
    found = re.search(r"(\d+)\.(\d+)", version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def releases_after(project: str, moment: str, version: str) -> list[SourceRelease]:
    """The first of each series from `version` on. Backports to older series lack the code around a fix."""
    firsts: dict[tuple[int, int], SourceRelease] = {}
    for release in source_releases(INDEX, project):
        if release.upload_time > moment and series(release.name) >= series(version):
            firsts.setdefault(series(release.name), release)
    return [firsts[key] for key in sorted(firsts)[:_MOST_SERIES]]
