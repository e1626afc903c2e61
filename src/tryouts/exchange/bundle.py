"""A bundle: a ZIP file of results, and a manifest with its format and their hash."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import msgspec

from ..errors import UsageError
from ..records.names import Names
from ..records.provenance import Claim
from ..store.database import DEFAULT_STORE, StorePath, begin_snapshot, open_store
from ..store.tasks import stored_tasks
from ..util.text import read_bytes
from .bundle_schema import Sent
from .files import Archive, check_relative, check_size, decode, inside, is_bomb, open_archive
from .privacy import for_sharing
from .stores import read_store

FORMAT = 1
MANIFEST, RESULTS = "tryouts-bundle.json", "results.json"
DEFAULT_BUNDLE = "tryouts-bundle.zip"


class _Format(msgspec.Struct, frozen=True):
    format: Annotated[int, msgspec.Meta(ge=1)]


class _Manifest(_Format, frozen=True):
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
    withheld: int  # attempts that went in without their text


def bundle(
    out: StorePath = DEFAULT_BUNDLE,
    store: StorePath = DEFAULT_STORE,
    *,
    candidates: Names = (),
    tasks: Names = (),
    own_text: bool = False,
    claim: Claim = "self-reported",
) -> Bundled:
    """Write results to share. With `own_text`, the user's prompts, the replies to them and notes go in too."""
    path = Path(out).expanduser()
    path = path / DEFAULT_BUNDLE if path.is_dir() else path
    if path.exists() and not _is_bundle(path):
        raise UsageError(f"{path} exists, and is not a bundle. Give another --out.")
    with open_store(store) as db:
        begin_snapshot(db)
        paths = [str(Path(store).expanduser().resolve()), *(task.source for task in stored_tasks(db).values())]
        sent = for_sharing(read_store(db, candidates, tasks, claim), paths, own_text=own_text)
    if not sent.tasks:
        raise UsageError("There are no such results to bundle. `tryouts results` shows what the store holds.")
    _write(path, sent)
    with path.open("rb") as file:
        return Bundled(
            path=str(path),
            bytes=path.stat().st_size,
            sha256=hashlib.file_digest(file, "sha256").hexdigest(),
            candidates=[each.name for each in sent.candidates.values()],
            tasks=[each.name for each in sent.tasks],
            attempts=sent.attempts,
            withheld=sum(each.text == "withheld" for task in sent.tasks for run in task.runs for each in run.attempts),
        )


def _is_bundle(path: Path) -> bool:
    try:
        with open_archive(path) as archive:
            return MANIFEST in archive.names
    except ValueError:
        return False


def _write(path: Path, sent: Sent) -> None:
    results = msgspec.json.encode(sent)
    manifest = _Manifest(FORMAT, version("tryouts"), {RESULTS: hashlib.sha256(results).hexdigest()})
    partial = path.with_name(f".{path.name}.{os.getpid()}")

    def pack(method: int) -> None:
        with zipfile.ZipFile(partial, "w") as file:
            for name, data in {MANIFEST: msgspec.json.encode(manifest), RESULTS: results}.items():
                file.writestr(zipfile.ZipInfo(name), data, method)  # undated: same results, same bytes

    try:
        sent.validate()
        check_size(results)
        path.parent.mkdir(parents=True, exist_ok=True)
        pack(zipfile.ZIP_DEFLATED)
        if is_bomb(len(results) + (1 << 10), partial.stat().st_size):  # replies that go round in circles
            pack(zipfile.ZIP_STORED)
        partial.replace(path)
    except ValueError as error:
        raise UsageError(f"No bundle can hold these results: {error}. Choose fewer candidates or --tasks.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another --out.") from None
    finally:
        if partial.exists():
            partial.unlink()


def read_bundle(archive: Archive) -> Sent:
    for name in archive.names:
        check_relative(name)
    sent = _read(archive.read)  # first, since a later format may hold other files
    if sorted(archive.names) != sorted([MANIFEST, RESULTS]):
        raise ValueError(f"a bundle holds {MANIFEST} and {RESULTS}, and nothing else")
    return sent


def read_unpacked(folder: Path) -> Sent:
    """Some browsers unpack what they download."""
    return _read(lambda name: read_bytes(inside(folder, name)))


def _read(read: Callable[[str], bytes]) -> Sent:
    data = read(MANIFEST)
    if (found := decode(data, _Format).format) > FORMAT:
        raise UsageError(f"This bundle is of format {found}, and this tryouts reads {FORMAT}. Upgrade tryouts.")
    manifest = decode(data, _Manifest)
    for name in manifest.sha256:
        check_relative(name)
    if hashlib.sha256(results := read(RESULTS)).hexdigest() != manifest.sha256.get(RESULTS):
        raise ValueError(f"{RESULTS} does not have the hash that its manifest gives")
    try:
        return decode(results, Sent)
    except msgspec.ValidationError as error:  # a later version may have a setting or a status that this one lacks
        if _numbers(manifest.tryouts) <= _numbers(ours := version("tryouts")):
            raise
        raise UsageError(
            f"This bundle is from tryouts {manifest.tryouts[:40]}, and holds what {ours} does not know "
            f"({str(error)[:200]}). Upgrade tryouts."
        ) from None


def _numbers(release: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d{1,9}", release)[:3]]
