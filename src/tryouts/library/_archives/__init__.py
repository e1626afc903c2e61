"""Source archives that built-in tasks fetch from a registry."""

import io
import tarfile
from collections.abc import Callable
from pathlib import PurePosixPath

from ...util.downloads import MAX_DOWNLOAD_BYTES


def unpacked(archive: bytes, keep: Callable[[str], object]) -> dict[str, bytes]:
    """Its files, by their paths inside its one folder. Raises ValueError for a bad archive."""
    files, total = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r|*") as tar:
            for member in tar:
                if (total := total + tarfile.BLOCKSIZE + member.size) > MAX_DOWNLOAD_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_DOWNLOAD_BYTES >> 20} MB")
                name = "/".join(PurePosixPath(member.name).parts[1:])
                if keep(name) and member.isfile() and (file := tar.extractfile(member)):
                    files[name] = file.read()
    except tarfile.TarError as error:
        raise ValueError(error) from None
    return files
