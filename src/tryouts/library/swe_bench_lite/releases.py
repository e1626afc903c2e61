"""A project's source releases on PyPI, which stand in for its Git history."""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urljoin

import msgspec

from ...errors import Unavailable
from ...install import building, cache_dir
from ...sandbox.files import write_files
from .._archives import fetched, unpacked

INDEX = "https://pypi.org/simple/"
_MOST_SERIES = 3  # a pull request can stay open while releases go by
# Release notes and manuals describe the fix, and built files may hold it.
_TELLING = re.compile(r"(docs?|build|changelog)/|(change|history|news|release)[^/]*$|.*\.pyc$", re.IGNORECASE)


class Release(msgspec.Struct, frozen=True, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str]
    upload_time: str

    @property
    def name(self) -> str:
        return self.filename.removesuffix(".tar.gz")

    def tree(self) -> Path:
        """Its files, downloaded once, less those that tell of fixes."""
        folder = cache_dir("sources") / f"{self.name}-{self.hashes['sha256'][:12]}"
        with building(folder) as needed:
            if needed:
                print(f"Downloading {self.name} from PyPI (once) ...", file=sys.stderr)
                archive = fetched(self.url)
                if hashlib.sha256(archive).hexdigest() != self.hashes["sha256"]:
                    raise Unavailable(f"The download of {self.filename} is damaged. Run again.")
                write_files(folder / "tree", unpacked(archive, lambda name: not _TELLING.match(name)))
        return folder / "tree"


class _Page(msgspec.Struct):
    files: list[Release]


def series(version: str) -> tuple[int, int]:
    """(3, 1) for 3.1, 3.1a1 and Django-3.1.4."""
    found = re.search(r"(\d+)\.(\d+)", version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def releases_after(project: str, moment: str, version: str) -> list[Release]:
    """The first of each series from `version` on. Backports to older series lack the code around a fix."""
    firsts: dict[tuple[int, int], Release] = {}
    for release in _releases(INDEX, project):
        if release.upload_time > moment and series(release.name) >= series(version):
            firsts.setdefault(series(release.name), release)
    return [firsts[key] for key in sorted(firsts)[:_MOST_SERIES]]


@cache
def _releases(index: str, project: str) -> list[Release]:
    address = f"{index}{project}/"
    try:
        page = msgspec.json.decode(fetched(address, "application/vnd.pypi.simple.v1+json, */*;q=0.1"), type=_Page)
    except msgspec.DecodeError as error:
        raise Unavailable(f"{address} is not PyPI's list of releases: {error}. Check the network.") from None
    sources = (each for each in page.files if re.fullmatch(r"[\w.-]+\.tar\.gz", each.filename))
    located = (msgspec.structs.replace(each, url=urljoin(address, each.url)) for each in sources)
    return sorted(located, key=lambda release: release.upload_time)
