"""Fetch files over HTTP, and list a project's source releases on PyPI."""

import hashlib
import io
import re
import shutil
import sys
import tarfile
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.client import HTTPException, HTTPResponse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec

from ..errors import Unavailable
from .tls import tls_context

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")

PYPI = "https://pypi.org/simple/"
MAX_DOWNLOAD_BYTES = 256 << 20  # of a response that is read into memory


def progress_bar(label: str, total: int | None = None, **options: Any) -> "tqdm[Any]":
    """Return a progress bar on standard error. In a pipe or a log it is redrawn only every 30 s."""
    from tqdm import tqdm

    interval_s = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=label, total=total, mininterval=interval_s, maxinterval=interval_s, smoothing=0, **options)


@contextmanager
def _open_url(url: str, accept: str = "*/*") -> Iterator[HTTPResponse]:
    try:
        request = urllib.request.Request(url, headers={"Accept": accept})
        with urllib.request.urlopen(request, timeout=30, context=tls_context()) as response:
            yield response
    except (OSError, HTTPException, ValueError) as error:
        raise Unavailable(f"Could not download {url}: {error}. Check the network and run again.") from error


def fetch_bytes(url: str, accept: str = "*/*") -> bytes:
    """Download a URL into memory, cut off at 256 MB. Raise `Unavailable` if that fails."""
    with _open_url(url, accept) as response:
        return response.read(MAX_DOWNLOAD_BYTES)


def fetch_json(url: str, shape: type[T], accept: str = "application/json") -> T:
    try:
        return msgspec.json.decode(fetch_bytes(url, accept), type=shape)
    except msgspec.DecodeError as error:
        raise Unavailable(f"{url} is not the list of releases that was expected: {error}. Check the network.") from None


def download_archive(url: str, sha256: str, folder: Path) -> Path:
    """Download an archive, check its digest, unpack it under `folder`, and return the folder with its contents."""
    name = Path(urlsplit(url).path).name
    archive, digest = folder / name, hashlib.sha256()
    with (
        _open_url(url) as response,
        archive.open("wb") as file,
        progress_bar(f"Downloading {name}", response.length, unit="B", unit_scale=True) as bar,
    ):
        while block := response.read(1 << 20):
            digest.update(block)
            bar.update(file.write(block))
    if digest.hexdigest() != sha256:
        raise Unavailable(f"The download of {name} does not match its published digest, so it was not used.")
    contents = folder / f"{name}.unpacked"
    (_unpack_conda_package if name.endswith(".conda") else shutil.unpack_archive)(archive, contents)
    archive.unlink()
    first, *others = contents.iterdir()
    return first if first.is_dir() and not others else contents


def _unpack_conda_package(archive: Path, folder: Path) -> None:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    packed = zipfile.Path(archive, f"pkg-{archive.stem}.tar.zst").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(zstd.decompress(packed))) as files:
        files.extractall(folder)


class SourceRelease(msgspec.Struct, frozen=True, rename="kebab"):
    """A project's source archive on a package index such as PyPI, with its address and its hashes by algorithm."""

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
    """Return the project's source archives on a package index, oldest first."""
    address = f"{index.rstrip('/')}/{project}/"
    page = fetch_json(address, _ProjectPage, "application/vnd.pypi.simple.v1+json, */*;q=0.1")
    sources = (file for file in page.files if re.fullmatch(r"[\w.-]+\.tar\.gz", file.filename))
    located = (msgspec.structs.replace(file, url=urljoin(address, file.url)) for file in sources)
    return sorted(located, key=lambda release: release.upload_time)
