"""Open a store's SQLite file, migrate it, and explain its failures."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import TryoutsError, UsageError
from ..progress import notify
from ..records import Case, Settings
from ..util.text import user_path
from .schema import MIGRATIONS

DEFAULT_STORE = ".tryouts"
FILE = "results.sqlite"
_CANNOT_WRITE = ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM")
_COPY_CACHE_KIB = 1 << 20
_REMEDIES = {  # by SQLite's error codes
    ("NOTADB", "CORRUPT"): "Restore it from a backup, or give another --store.",
    _CANNOT_WRITE: (
        "Saved attempts are safe. See that the disk has room and is writable, then run the same command again."
    ),
    ("BUSY", "PROTOCOL"): "Another program has held it for a minute. Close that, and run again.",
    ("ERROR",): "It is not a store as tryouts writes them. Give another --store.",
}

T = TypeVar("T")
Database = sqlite3.Connection
StorePath = str | os.PathLike[str]


@contextmanager
def open_store(folder: StorePath = DEFAULT_STORE, *, create: bool = False, upgrade: bool = True) -> Iterator[Database]:
    """Open the store in `folder`. An old one is migrated in place if it is writable and `upgrade`, else as a copy.

    Without `create`, a store that cannot be written, for want of permission or room, is opened for reading.
    """
    path = user_path(folder) / FILE
    if not os.path.exists(path) and not create:  # noqa: PTH110 (pathlib raises for a name that is too long)
        raise UsageError(f"There are no results in {folder}. Use `tryouts run` first, or give --store.")
    make_folder(path.parent)
    try:
        with ExitStack() as stack:
            db = None
            if os.access(path.parent, os.W_OK) and (not path.exists() or os.access(path, os.W_OK)):
                try:
                    db = stack.enter_context(_open_for_writing(path, upgrade))
                except (sqlite3.Error, OSError) as error:
                    if create or (isinstance(error, sqlite3.Error) and _error_code(error) not in _CANNOT_WRITE):
                        raise
            db = db or stack.enter_context(_open_for_reading(path))
            if _schema_version(db, path) < len(MIGRATIONS):
                db = stack.enter_context(open_copy(path))
            yield db
    except sqlite3.DatabaseError as error:
        for codes, remedy in _REMEDIES.items():
            if _error_code(error) in codes:
                raise TryoutsError(f"Cannot use {path}: {error}. {remedy}") from None
        raise


@contextmanager
def _open_for_writing(path: Path, upgrade: bool) -> Iterator[Database]:
    with _connect(path.absolute().as_uri()) as db:
        if _schema_version(db, path) < len(MIGRATIONS) and upgrade:
            from filelock import FileLock

            with FileLock(f"{path}.lock"):  # a second process waits here, and then finds nothing to migrate
                db.execute("PRAGMA journal_mode = WAL")
                _migrate(db, _schema_version(db, path))
        db.execute("PRAGMA synchronous = NORMAL")  # with a write-ahead log, a crash still loses nothing
        yield db


@contextmanager
def _open_for_reading(path: Path) -> Iterator[Database]:
    """Open a store's file, with the writes in its log, where no file can be made or changed."""
    uri = f"{path.resolve().as_uri()}?mode=ro"
    has_log = Path(f"{path.resolve()}-wal").exists()  # as it has while a run writes, or after one was killed
    with _connect(uri if has_log else f"{uri}&immutable=1") as db:
        try:
            fetch_value(db, "PRAGMA user_version")
        except sqlite3.Error as error:
            if _error_code(error) not in _CANNOT_WRITE:
                raise
        else:
            yield db
            return
    # The log's index cannot be made, so no run is writing. Without locks, SQLite keeps an index in memory.
    with _connect(f"{uri}&vfs={'win32' if os.name == 'nt' else 'unix'}-none") as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        yield db


@contextmanager
def open_copy(path: Path) -> Iterator[Database]:
    """Open a migrated, read-only copy of a store's file, and leave the file itself unchanged."""
    with _connect("") as copy:  # SQLite keeps a nameless database in its cache, and the rest in a temporary file
        copy.executescript(f"PRAGMA cache_size = -{_COPY_CACHE_KIB}; PRAGMA journal_mode = MEMORY")
        with _open_for_reading(path) as original:
            version = _schema_version(original, path)
            original.backup(copy)
        if fetch_value(copy, "SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger') OR rootpage = 0"):
            raise UsageError(f"{path} holds views or triggers, which tryouts never writes. Use another store.")
        _migrate(copy, version)
        copy.execute("PRAGMA query_only = ON")  # so that a write fails, and is not lost with the copy
        yield copy


def open_if_any(folder: StorePath) -> AbstractContextManager[Database]:
    """Open the store in `folder` without upgrading it, or if there is none, an empty one in memory."""
    return open_store(folder, upgrade=False) if (user_path(folder) / FILE).exists() else empty_store()


@contextmanager
def empty_store() -> Iterator[Database]:
    with _connect(":memory:") as db:
        _migrate(db, 0)
        yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Commit all the writes of the block, or none. A nested transaction joins the outer one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")  # so that a second run waits its turn instead of failing
    with db:
        yield


def begin_snapshot(db: Database) -> None:
    """Make every later read on this connection see the same state, even while a run writes to the store."""
    db.execute("BEGIN")


def fetch_value(db: Database, query: str, *parameters: object) -> Any | None:
    """Run a query and return the first column of its first row, or None if it has no rows."""
    rows = db.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def folder_of(db: Database) -> Path | None:
    """Return the folder of an open store, or None if it is in memory or is a temporary copy."""
    file = fetch_value(db, "SELECT file FROM pragma_database_list")
    return Path(file).parent if file else None


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def from_json(record: str | bytes, kind: type[T]) -> T | None:
    """Decode a stored record, or return None if it is damaged."""
    try:
        return msgspec.json.decode(record, type=kind)
    except (ValueError, TypeError, RecursionError):
        return None


def write_whole(path: Path, content: bytes) -> None:
    """Write a file of the store, so that no reader ever finds a part of it."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def note_damage(what: str, remedy: str) -> None:
    """Tell the user of a damaged record, once."""
    notify(f"The store's record of {what} is damaged. {remedy}")


def _connect(uri: str) -> closing[Database]:
    db = sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None)
    db.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")  # so one bad record fails no query
    return closing(db)


def _error_code(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]


def make_folder(folder: Path) -> None:
    try:
        if not folder.is_dir():
            folder.mkdir(0o700, parents=True, exist_ok=True)  # a store holds private prompts
            (folder / ".gitignore").write_text("*\n")  # and often lies in a repository
    except OSError as error:
        raise UsageError(f"Cannot make the store {folder}: {error.strerror}. Give another --store.") from None


def _migrate(db: Database, version: int) -> None:
    """Apply the migrations after `version` in one transaction, so that an interrupted one changes nothing."""
    if pending := MIGRATIONS[version:]:
        db.create_function("question_hash", 2, recorded_question)
        db.executescript(f"BEGIN IMMEDIATE; {''.join(pending)} PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;")


def recorded_question(record: str | bytes, content_hash: str) -> str | None:
    """Return a stored case's `question_hash`, if its record holds all that the model saw. It lacks any workspace."""
    case = from_json(record, Case)
    return case.question_hash() if case and case.content_hash(Settings()) == content_hash else None


def _schema_version(db: Database, path: Path) -> int:
    """Return how many migrations the store has had. Raise UsageError if this release does not know them all."""
    if (version := fetch_value(db, "PRAGMA user_version") or 0) > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer tryouts. Upgrade tryouts to open it.")
    return version
