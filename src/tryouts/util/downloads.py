"""Fetch files over HTTP, and list a project's source releases on PyPI."""

import hashlib
import re
import shutil
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urljoin

import msgspec

from ..errors import Unavailable

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")

PYPI = "https://pypi.org/simple/"
MAX_DOWNLOAD_BYTES = 256 << 20  # of what is held in memory


def progress_bar(label: str, total: int | None = None, **options: Any) -> "tqdm[Any]":
    """A bar on standard error. Into a pipe or a log it is drawn only now and then."""
    from tqdm import tqdm

    every_s = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=label, total=total, mininterval=every_s, maxinterval=every_s, smoothing=0, **options)


@contextmanager
def _opened(url: str, accept: str = "*/*") -> Iterator[HTTPResponse]:
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers={"Accept": accept}), timeout=30) as response:
            yield response
    except (OSError, HTTPException, ValueError) as error:
        raise Unavailable(f"Could not download {url}: {error}. Check the network and run again.") from error


def fetch_bytes(url: str, accept: str = "*/*") -> bytes:
    with _opened(url, accept) as response:
        return response.read(MAX_DOWNLOAD_BYTES)


def fetch_json(url: str, shape: type[T], accept: str = "application/json") -> T:
    try:
        return msgspec.json.decode(fetch_bytes(url, accept), type=shape)
    except msgspec.DecodeError as error:
        raise Unavailable(f"{url} is not the list of releases that was expected: {error}. Check the network.") from None


def download_archive(url: str, name: str, sha256: str, folder: Path) -> Path:
    """Download the archive called `name`, check its digest, and unpack it in a new folder within `folder`.

    Returns the folder that holds its contents: the archive's own top folder, if it has one.
    """
    archive, digest = folder / name, hashlib.sha256()
    with (
        _opened(url) as response,
        archive.open("wb") as file,
        progress_bar(f"Downloading {name}", response.length, unit="B", unit_scale=True) as bar,
    ):
        while block := response.read(1 << 20):
            digest.update(block)
            bar.update(file.write(block))
    if digest.hexdigest() != sha256:
        raise Unavailable(f"The download of {name} does not match its published digest, so it was not used.")
    contents = folder / f"{name}.unpacked"
    shutil.unpack_archive(archive, contents)
    archive.unlink()
    first, *others = contents.iterdir()
    return first if first.is_dir() and not others else contents


class SourceRelease(msgspec.Struct, frozen=True, rename="kebab"):
    filename: str
    url: str
    hashes: dict[str, str]
    upload_time: str = ""
    yanked: bool | str = False

    @property
    def name(self) -> str:
        return self.filename.removesuffix(".tar.gz")


class _ProjectPage(msgspec.Struct):
    files: list[SourceRelease]


@cache
def source_releases(index: str, project: str) -> list[SourceRelease]:
    """The project's source archives on a package index, oldest first."""
    address = f"{index.rstrip('/')}/{project}/"
    page = fetch_json(address, _ProjectPage, "application/vnd.pypi.simple.v1+json, */*;q=0.1")
    sources = (each for each in page.files if re.fullmatch(r"[\w.-]+\.tar\.gz", each.filename))
    located = (msgspec.structs.replace(each, url=urljoin(address, each.url)) for each in sources)
    return sorted(located, key=lambda release: release.upload_time)
