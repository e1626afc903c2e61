"""Public data sets: downloaded from the Hugging Face Hub on first use, or read from the folder `TRYOUTS_DATA`."""

import gzip
import hashlib
import os
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec

from ..errors import TryoutsError, Unavailable, UsageError
from ..progress import notify
from ..records import digest
from ..util.install import build_once, cache_dir
from ..util.text import read_bytes, read_within_limit, user_path
from .tables.parquet import parquet_rows

T = TypeVar("T")

_REVISION = "revision"


class DataFiles(msgspec.Struct, frozen=True):
    """A data set's JSON Lines files on this machine."""

    origin: str  # REPO@REVISION, or a digest of the files where they are the user's
    paths: dict[str, Path]

    def rows(self, shape: type[T], name: str | None = None) -> list[T]:
        """Read each line of the file `name`, by default the first file, as the type `shape`."""
        path = self.paths[name or next(iter(self.paths))]
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                data = read_within_limit(file, path)
            if rows := msgspec.json.Decoder(shape, strict=False).decode_lines(data.removeprefix(b"\xef\xbb\xbf")):
                return rows
            raise ValueError("it is empty")
        except (ValueError, OSError, EOFError, zlib.error, RecursionError) as error:
            raise UsageError(f"{path} is not the data that this task needs: {error}. Get a fresh copy.") from None


class DataSet(msgspec.Struct, frozen=True):
    """A data set on the Hugging Face Hub, and which of its files a task needs. `open` gives them on this machine."""

    repo: str
    files: dict[str, str]  # the Hub's Parquet or JSON Lines files, by their names under TRYOUTS_DATA

    def open(self) -> DataFiles:
        """Return the files in `TRYOUTS_DATA` if that is set, and otherwise download them on first use."""
        if not (folder := offline_folder()):
            return self._open_cached()
        paths = {name: _offline_file(folder, name) for name in self.files}
        contents = digest([hashlib.sha256(read_bytes(path)).hexdigest() for path in paths.values()])
        return DataFiles(f"{self.repo}@offline-{contents[:12]}", paths)

    def _open_cached(self) -> DataFiles:
        """Return the cached files, downloading them only once, so that a run resumes offline and on one revision."""
        folder = cache_dir("datasets") / f"{self.repo.replace('/', '--')}-{digest(self.files)[:8]}"
        paths = {name: folder / name.removesuffix(".gz") for name in self.files}
        with build_once(folder) as needed:
            if needed:
                notify(f"Downloading {self.repo} from the Hugging Face Hub (once) ...")
                (folder / _REVISION).write_text(self._download(paths))
        return DataFiles(f"{self.repo}@{(folder / _REVISION).read_text()}", paths)

    def _download(self, paths: dict[str, Path]) -> str:
        """Download the files, write them to `paths` as JSON Lines, and return the revision."""
        from ..models.files.hub import download

        try:
            with TemporaryDirectory() as scratch:  # in the Hub's own cache, a spoilt file would be found again
                snapshot = download(self.repo, [*self.files.values()], "dataset", scratch)
                for name, remote in self.files.items():
                    paths[name].parent.mkdir(parents=True, exist_ok=True)
                    paths[name].write_bytes(_as_json_lines(snapshot / remote))
                return snapshot.name
        except TryoutsError as error:
            cause = str(error)
        except Exception as error:  # the disk's and the reader's errors share no base class
            cause = f"Could not download {self.repo}: {error}. Check the network and the disk."
        raise Unavailable(f"{cause} Or set TRYOUTS_DATA to a folder that holds a copy.")


def offline_folder() -> Path | None:
    """Return the folder that `TRYOUTS_DATA` names, or None if it is not set."""
    if not (name := os.environ.get("TRYOUTS_DATA")):
        return None
    if not (folder := user_path(name)).is_dir():
        raise UsageError(f"TRYOUTS_DATA is {name}, which is not a folder. Correct it, or unset it to download.")
    return folder


def _offline_file(folder: Path, name: str) -> Path:
    """Find the file `name` in `folder`, either plain or compressed by gzip."""
    plain = folder / name.removesuffix(".gz")
    for path in (plain, plain.with_name(f"{plain.name}.gz")):
        if path.is_file():
            return path
    raise Unavailable(f"TRYOUTS_DATA holds no {name}. Put it in {folder}, or unset TRYOUTS_DATA to download it.")


def _as_json_lines(file: Path) -> bytes:
    """Return a Parquet or JSON Lines file as JSON Lines. Anything else raises, so an error page is never cached."""
    if file.suffix == ".parquet":
        return msgspec.json.Encoder().encode_lines(list(parquet_rows(file, names_classes=False)))
    msgspec.json.Decoder(dict).decode_lines(data := file.read_bytes())
    return data
