"""Open a store's SQLite file, bring it up to date, and explain its failures."""

import os
import sqlite3
import urllib.parse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from ..errors import TryoutsError, UsageError
from .schema import MIGRATIONS

DEFAULT_STORE = ".tryouts"
FILE = "results.sqlite"
_REMEDIES = (
    dict.fromkeys(("NOTADB", "CORRUPT"), "Restore it from a backup, or give another --store.")
    | dict.fromkeys(
        ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM"),
        "Saved attempts are safe. See that the disk has room and is writable, then run the same command again.",
    )
    | dict.fromkeys(("BUSY", "PROTOCOL"), "Another program has held it for a minute. Close that, and run again.")
    | {"ERROR": "It is not a store as tryouts writes them. Give another --store."}
)

Database = sqlite3.Connection
StorePath = str | os.PathLike[str]


@contextmanager
def open_store(folder: StorePath = DEFAULT_STORE, *, create: bool = False) -> Iterator[Database]:
    path = Path(folder).expanduser() / FILE
    if not path.exists():
        if not create:
            raise UsageError(f"There are no results in {folder}. Use `tryouts run` first, or give --store.")
        try:
            _make_folder(path.parent)
        except OSError as error:
            raise UsageError(f"Cannot make the store {folder}: {error.strerror}. Give another --store.") from None
    try:
        with closing(sqlite3.connect(_address(path), uri=True, timeout=60, isolation_level=None)) as db:
            _migrate(db, path)
            db.execute("PRAGMA synchronous = NORMAL")  # with a write-ahead log, a crash still loses nothing
            yield db
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        if code not in _REMEDIES:
            raise
        raise TryoutsError(f"Cannot use {path}: {error}. {_REMEDIES[code]}") from None


@contextmanager
def empty_store() -> Iterator[Database]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript("".join(MIGRATIONS))
        yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    if db.in_transaction:  # part of a larger one, with which it stands or falls
        yield
        return
    db.execute("BEGIN IMMEDIATE")  # so that a second run waits its turn instead of failing
    with db:
        yield


def begin_snapshot(db: Database) -> None:
    """Make every later read on this connection see the same state, even while a run writes to the store."""
    db.execute("BEGIN")


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _address(path: Path) -> str:
    """SQLite reads a store in a read-only folder only if it is told that no writer has a log there."""
    is_at_rest = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return f"file:{urllib.parse.quote(os.fsencode(path))}" + "?immutable=1" * is_at_rest


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")  # it holds private prompts, and often lies in a repository


def _migrate(db: Database, path: Path) -> None:
    if _version(db, path) < len(MIGRATIONS):
        from filelock import FileLock

        with FileLock(f"{path}.lock"):
            db.execute("PRAGMA journal_mode = WAL")
            for done in range(_version(db, path), len(MIGRATIONS)):
                db.executescript(f"BEGIN IMMEDIATE; {MIGRATIONS[done]}; PRAGMA user_version = {done + 1}; COMMIT;")


def _version(db: Database, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise UsageError(f"{path} was written by a newer tryouts. Upgrade tryouts to open it.")
    return version
