"""Download source code once, keep it in the cache, and undo patches in it."""

import hashlib
import io
import re
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ..errors import Unavailable
from ..progress import notify
from ..sandbox.files import read_regular_file, write_files
from ..tasks.datasets import offline_folder
from ..tasks.excerpts import around_changes
from ..util.downloads import MAX_DOWNLOAD_BYTES, SourceRelease, fetch_bytes, source_releases
from ..util.git import GitFailed, run_git
from ..util.install import build_once, cache_dir
from ..util.text import read_bytes

__all__ = [
    "SourceRelease", "around_changes", "cached_folder", "fetch_bytes", "notify", "offline_folder", "read_tar",
    "release_folder", "source_releases", "undo_patch",
]  # fmt: skip

# Release notes and manuals describe a fix, and built files may hold it.
_SPOILERS = re.compile(r"(docs?|build|changelog)/|(change|history|news|release)[^/]*$|.*\.pyc$", re.IGNORECASE)


def cached_folder(group: str, name: str, fill: Callable[[Path], object]) -> Path:
    """Return the folder `group/name` of the cache. `fill(folder)` makes its contents, unless it once succeeded."""
    folder = cache_dir(group) / name
    with build_once(folder) as needed:
        if needed:
            fill(folder)
    return folder


def read_tar(archive: bytes | Path, keep: Callable[[str], object]) -> dict[str, bytes]:
    """Return the files that `keep` accepts, by their paths in the archive's top folder, or raise ValueError."""
    stream = io.BytesIO(read_bytes(archive) if isinstance(archive, Path) else archive)
    files, total = {}, 0
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as tar:
            for member in tar:
                if (total := total + tarfile.BLOCKSIZE + member.size) > MAX_DOWNLOAD_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_DOWNLOAD_BYTES >> 20} MB")
                name = "/".join(PurePosixPath(member.name).parts[1:])
                if keep(name) and member.isfile() and (file := tar.extractfile(member)):
                    files[name] = file.read()
    except tarfile.TarError as error:
        raise ValueError(error) from None
    return files


def release_folder(release: SourceRelease) -> Path:
    """Return a cached folder of the release's files, without the notes, manuals and builds that reveal fixes."""

    def download(folder: Path) -> None:
        notify(f"Downloading {release.name} from PyPI (once) ...")
        archive = fetch_bytes(release.url)
        if hashlib.sha256(archive).hexdigest() != release.hashes["sha256"]:
            raise Unavailable(f"The download of {release.filename} is damaged. Run again.")
        write_files(folder / "tree", read_tar(archive, lambda name: not _SPOILERS.match(name)))

    return cached_folder("sources", f"{release.name}-{release.hashes['sha256'][:12]}", download) / "tree"


def undo_patch(name: str, text: str, patch: str) -> str | None:
    """Return the file's text as it was before a Git patch: empty if the patch created it, None if it does not fit."""
    with TemporaryDirectory() as scratch:
        write_files(folder := Path(scratch).resolve(), {name: text})
        undo = ("apply", "--reverse", "-C1", "--unidiff-zero", "--whitespace=nowarn")
        try:
            run_git(folder, *undo, stdin=patch.encode(), env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
        except GitFailed:
            return None
        return read_regular_file(folder, name, MAX_DOWNLOAD_BYTES) or ""
