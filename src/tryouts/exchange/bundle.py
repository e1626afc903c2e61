"""A bundle: a ZIP file of results, and a manifest with its format and their hash."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec

from ..errors import UsageError
from ..records.provenance import Claim
from ..store.database import DEFAULT_STORE, StorePath, open_store
from ..store.tasks import stored_tasks
from ..text import read_bytes
from .files import Archive, check_relative, inside, open_archive
from .privacy import for_sharing
from .sent import Sent
from .stores import read_store

FORMAT = 1
MANIFEST, RESULTS = "tryouts-bundle.json", "results.json"
DEFAULT_BUNDLE = "tryouts-bundle.zip"


class _Format(msgspec.Struct, frozen=True):
    format: int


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
    withheld: int  # Attempts that went in without their text


def bundle(
    out: StorePath = DEFAULT_BUNDLE,
    store: StorePath = DEFAULT_STORE,
    *,
    candidates: Sequence[str] = (),
    tasks: Sequence[str] = (),
    own_text: bool = False,
    claim: Claim = "self-reported",
) -> Bundled:
    """Write results to share. With `own_text`, the user's prompts and the replies to them go in too."""
    path = Path(out).expanduser()
    path = path / DEFAULT_BUNDLE if path.is_dir() else path
    if path.exists() and not _is_bundle(path):
        raise UsageError(f"{path} exists, and is not a bundle. Give another --out.")
    with open_store(store) as db:
        db.execute("BEGIN")  # one view of a store that a run may be writing to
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
    try:
        sent.validate()
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(partial, "w") as file:
            for name, data in {MANIFEST: msgspec.json.encode(manifest), RESULTS: results}.items():
                file.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # undated: same results, same bytes
        with open_archive(partial):
            pass  # so it is within the limits of whoever imports it
        partial.replace(path)
    except ValueError as error:
        raise UsageError(f"This bundle could not be imported: {error}. Choose fewer Candidates or --tasks.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Give another --out.") from None
    finally:
        if partial.exists():
            partial.unlink()


def read_bundle(archive: Archive) -> Sent:
    sent = _read(archive.read)  # first, since a later format may hold other files
    if sorted(archive.names) != sorted([MANIFEST, RESULTS]):
        raise ValueError(f"a bundle holds {MANIFEST} and {RESULTS}, and nothing else")
    return sent


def read_unpacked(folder: Path) -> Sent:
    """Some browsers unpack what they download."""
    return _read(lambda name: read_bytes(inside(folder, name)))


def _read(read: Callable[[str], bytes]) -> Sent:
    data = read(MANIFEST)
    if (found := msgspec.json.decode(data, type=_Format).format) != FORMAT:
        raise UsageError(f"This bundle is of format {found}, and this tryouts reads {FORMAT}. Upgrade tryouts.")
    manifest = msgspec.json.decode(data, type=_Manifest)
    for name in manifest.sha256:
        check_relative(name)
    if hashlib.sha256(results := read(RESULTS)).hexdigest() != manifest.sha256.get(RESULTS):
        raise ValueError(f"{RESULTS} does not have the hash that its manifest gives")
    return msgspec.json.decode(results, type=Sent)
