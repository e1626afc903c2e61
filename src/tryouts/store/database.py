"""Open a store's SQLite file, migrate it, and explain its failures."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ..errors import TryoutsError, UsageError
from ..records import Case, Settings
from .schema import MIGRATIONS

DEFAULT_STORE = ".tryouts"
FILE = "results.sqlite"
_REMEDIES = {  # by SQLite's error codes
    ("NOTADB", "CORRUPT"): "Restore it from a backup, or give another --store.",
    ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM"): (
        "Saved attempts are safe. See that the disk has room and is writable, then run the same command again."
    ),
    ("BUSY", "PROTOCOL"): "Another program has held it for a minute. Close that, and run again.",
    ("ERROR",): "It is not a store as tryouts writes them. Give another --store.",
}

Database = sqlite3.Connection
StorePath = str | os.PathLike[str]


@contextmanager
def open_store(folder: StorePath = DEFAULT_STORE, *, create: bool = False, upgrade: bool = True) -> Iterator[Database]:
    """Open the store in `folder`. An old one is migrated in place if it is writable and `upgrade`, else as a copy."""
    path = Path(folder).expanduser() / FILE
    if not path.exists() and not create:
        raise UsageError(f"There are no results in {folder}. Use `tryouts run` first, or give --store.")
    _make_folder(path.parent)
    try:
        with ExitStack() as stack:
            is_writable = os.access(path.parent, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))
            db = stack.enter_context(_connect(path.absolute().as_uri() if is_writable else _read_only_uri(path)))
            is_old = _schema_version(db, path) < len(MIGRATIONS)
            if is_old and is_writable and upgrade:
                from filelock import FileLock

                with FileLock(f"{path}.lock"):  # a second process waits here, and then finds nothing to migrate
                    db.execute("PRAGMA journal_mode = WAL")
                    _migrate(db, _schema_version(db, path))
            elif is_old:
                db = stack.enter_context(open_copy(path))
            db.execute("PRAGMA synchronous = NORMAL")  # with a write-ahead log, a crash still loses nothing
            yield db
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        for codes, remedy in _REMEDIES.items():
            if code in codes:
                raise TryoutsError(f"Cannot use {path}: {error}. {remedy}") from None
        raise


@contextmanager
def open_copy(path: Path) -> Iterator[Database]:
    """Open a migrated, read-only copy of a store's file, and leave the file itself unchanged."""
    with _connect("") as copy:  # SQLite keeps a nameless database in a temporary file
        with _connect(_read_only_uri(path)) as original:
            version = _schema_version(original, path)
            original.backup(copy)
        if fetch_value(copy, "SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger') OR rootpage = 0"):
            raise UsageError(f"{path} holds views or triggers, which tryouts never writes. Use another store.")
        _migrate(copy, version)
        copy.execute("PRAGMA query_only = ON")  # so that a write fails, and is not lost with the copy
        yield copy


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


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _connect(uri: str) -> closing[Database]:
    return closing(sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None))


def _read_only_uri(path: Path) -> str:
    # SQLite reads a file in a read-only folder only as immutable, which is safe if no writer has a log beside it.
    path = path.resolve()
    return path.as_uri() + ("?mode=ro" if Path(f"{path}-wal").exists() else "?mode=ro&immutable=1")


def _make_folder(folder: Path) -> None:
    try:
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")  # a store holds private prompts, and often lies in a repository
    except OSError as error:
        raise UsageError(f"Cannot make the store {folder}: {error.strerror}. Give another --store.") from None


def _migrate(db: Database, version: int) -> None:
    """Apply the migrations after `version` in one transaction, so that an interrupted one changes nothing."""
    if pending := MIGRATIONS[version:]:
        db.create_function("question_hash", 2, recorded_question)
        db.executescript(f"BEGIN IMMEDIATE; {''.join(pending)} PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;")


def recorded_question(record: str, content_hash: str) -> str | None:
    """Return a stored case's `question_hash`, if its record holds all that the model saw. It lacks any workspace."""
    try:
        case = msgspec.json.decode(record, type=Case)
    except (msgspec.DecodeError, TypeError, RecursionError):
        return None
    return case.question_hash() if case.content_hash(Settings()) == content_hash else None


def _schema_version(db: Database, path: Path) -> int:
    """Return how many migrations the store has had. Raise UsageError if this release does not know them all."""
    if (version := fetch_value(db, "PRAGMA user_version") or 0) > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer tryouts. Upgrade tryouts to open it.")
    return version
