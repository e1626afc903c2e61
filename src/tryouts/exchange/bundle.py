"""Write and read a bundle: a ZIP file with results, and a manifest that gives its format and their hash."""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import msgspec

from ..errors import UsageError
from ..records.candidate import Claim
from ..store.database import DEFAULT_STORE, StorePath, begin_snapshot, open_store
from ..store.images import read_shared_image
from ..store.tasks import stored_tasks
from ..util.text import Names, read_bytes, user_path
from .bundle_schema import BundleResults
from .files import Archive, check_json_size, check_relative, file_inside, is_bomb, open_archive, parse_json
from .images import with_stored_images
from .privacy import redact_results
from .store_reading import read_store

FORMAT = 1
MANIFEST, RESULTS = "tryouts-bundle.json", "results.json"
DEFAULT_BUNDLE = "tryouts-bundle.zip"


class _BundleFormat(msgspec.Struct, frozen=True):
    format: Annotated[int, msgspec.Meta(ge=1)]


class _BundleManifest(_BundleFormat, frozen=True):
    tryouts: str  # the version that wrote it
    sha256: dict[str, str]  # by file


class Bundled(msgspec.Struct, frozen=True, kw_only=True):
    """What `bundle` wrote."""

    path: str
    bytes: int
    sha256: str  # of the whole file, to publish beside it
    candidates: list[str]
    tasks: list[str]
    attempts: int
    withheld: int  # attempts whose text was left out


def bundle(
    out: StorePath = DEFAULT_BUNDLE,
    store: StorePath = DEFAULT_STORE,
    *,
    candidates: Names = (),
    tasks: Names = (),
    own_text: bool = False,
    claim: Claim = "self-reported",
) -> Bundled:
    """Write results to share. With `own_text`, the user's prompts and images, the replies and notes go in too."""
    path = user_path(out)
    path = path / DEFAULT_BUNDLE if path.is_dir() else path
    if path.exists() and not _is_bundle(path):
        raise UsageError(f"{path} exists, and is not a bundle. Give another --out.")
    with open_store(store) as db:
        begin_snapshot(db)
        paths = [str(user_path(store).resolve()), *(task.source for task in stored_tasks(db).values())]
        results = redact_results(read_store(db, candidates, tasks, claim), paths, own_text=own_text)
    if not results.tasks:
        raise UsageError("There are no such results to bundle. `tryouts results` shows what the store holds.")
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        data = _encode_bundle(with_stored_images(results, user_path(store), read_shared_image))
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except ValueError as error:
        raise UsageError(f"No bundle can hold these results: {error}. Choose fewer candidates or --tasks.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another --out.") from None
    finally:
        if partial.exists():
            partial.unlink()
    return Bundled(
        path=str(path),
        bytes=len(data),
        sha256=hashlib.sha256(data).hexdigest(),
        candidates=[candidate.name for candidate in results.candidates.values()],
        tasks=[task.name for task in results.tasks],
        attempts=results.attempt_count,
        withheld=sum(result.text == "withheld" for task in results.tasks for result in task.attempts),
    )


def _is_bundle(path: Path) -> bool:
    try:
        with open_archive(path) as archive:
            return MANIFEST in archive.names
    except ValueError:
        return False


def _encode_bundle(results: BundleResults, compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Return the bytes of a bundle. Raise ValueError if an import would refuse it."""
    results.validate()
    check_json_size(encoded := msgspec.json.encode(results))
    manifest = _BundleManifest(FORMAT, version("tryouts"), {RESULTS: hashlib.sha256(encoded).hexdigest()})
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, data in {MANIFEST: msgspec.json.encode(manifest), RESULTS: encoded}.items():
            file.writestr(zipfile.ZipInfo(name), data, compression)  # undated, so the same results give the same bytes
    if is_bomb(len(encoded) + 1024, buffer.tell()):  # repetitive replies can compress too well to be imported
        return _encode_bundle(results, zipfile.ZIP_STORED)
    return buffer.getvalue()


def read_bundle(archive: Archive) -> BundleResults:
    for name in archive.names:
        check_relative(name)
    results = _read_verified(archive.read)  # before the next check, since a later format may hold other files
    if sorted(archive.names) != sorted([MANIFEST, RESULTS]):
        raise ValueError(f"a bundle holds {MANIFEST} and {RESULTS}, and nothing else")
    return results


def read_unpacked(folder: Path) -> BundleResults:
    """Read a bundle that was unpacked into a folder, as some browsers do with a download."""
    return _read_verified(lambda name: read_bytes(file_inside(folder, name)))


def _read_verified(read: Callable[[str], bytes]) -> BundleResults:
    """Check a bundle's format and hash, and return its results. `read` returns the bytes of one of its files."""
    data = read(MANIFEST)
    if (found := parse_json(data, _BundleFormat).format) > FORMAT:
        raise UsageError(f"This bundle is of format {found}, and this tryouts reads {FORMAT}. Upgrade tryouts.")
    manifest = parse_json(data, _BundleManifest)
    for name in manifest.sha256:
        check_relative(name)
    if hashlib.sha256(encoded := read(RESULTS)).hexdigest() != manifest.sha256.get(RESULTS):
        raise ValueError(f"{RESULTS} does not have the hash that its manifest gives")
    try:
        return parse_json(encoded, BundleResults)
    except msgspec.ValidationError as error:  # a later version may have a setting or a status that this one lacks
        if _version_numbers(manifest.tryouts) <= _version_numbers(ours := version("tryouts")):
            raise
        raise UsageError(
            f"This bundle is from tryouts {manifest.tryouts[:40]}, and holds what {ours} does not know "
            f"({str(error)[:200]}). Upgrade tryouts."
        ) from None


def _version_numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", release)[:3]]
