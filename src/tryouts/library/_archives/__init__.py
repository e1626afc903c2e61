"""Source archives that built-in Tasks fetch from a registry."""

import io
import tarfile
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import PurePosixPath

from ...errors import Unavailable

_MOST_BYTES = 256 << 20


def fetched(url: str, accept: str = "*/*") -> bytes:
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers={"Accept": accept}), timeout=60) as response:
            return bytes(response.read(_MOST_BYTES))
    except (OSError, HTTPException) as error:
        raise Unavailable(f"Could not download {url}: {error}. Check the network and run again.") from None


def unpacked(archive: bytes, keep: Callable[[str], object]) -> dict[str, bytes]:
    """Its files, by their paths inside its one folder. Raises ValueError for a bad archive."""
    files, total = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r|*") as tar:
            for member in tar:
                if (total := total + tarfile.BLOCKSIZE + member.size) > _MOST_BYTES:
                    raise ValueError(f"it unpacks to more than {_MOST_BYTES >> 20} MB")
                name = "/".join(PurePosixPath(member.name).parts[1:])
                if keep(name) and member.isfile() and (file := tar.extractfile(member)):
                    files[name] = file.read()
    except tarfile.TarError as error:
        raise ValueError(error) from None
    return files
