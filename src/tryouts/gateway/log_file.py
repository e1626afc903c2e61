"""Append exchanges to a private file of JSON Lines, without ever holding up or failing the app that makes them."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ..errors import UsageError
from ..progress import notify
from ..util.text import user_path
from .exchanges import HttpExchange, log_entry


class LogFile:
    """Writes in a thread of its own. The file is opened for each line, so it may be moved or deleted at any time."""

    def __init__(self, path: Path) -> None:
        self._path = user_path(path).absolute()
        self._thread = ThreadPoolExecutor(1)
        self._warning: str | None = None  # the latest warning, which is forgotten once a line is written
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open() as file:
                if (status := os.fstat(file.fileno())).st_size and not _starts_as_log(file):
                    raise UsageError(f"{path} exists, and is not a log of JSON Lines. Give another --out.")
                if stat.S_ISREG(status.st_mode):
                    self._path.chmod(0o600)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Give another --out.") from None

    def add(self, exchange: HttpExchange) -> None:
        self._thread.submit(self._write, exchange)

    def warn(self, text: str) -> None:
        """Tell the user of trouble, but not again while it lasts."""
        if text != self._warning:
            self._warning = text
            with suppress(OSError):  # standard error may be on the full disk
                notify(text)

    def close(self) -> None:
        self._thread.shutdown()

    def _open(self) -> FileIO:
        return FileIO(self._path, "a+", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _write(self, exchange: HttpExchange) -> None:
        try:
            if entry := log_entry(exchange):
                # Half of a surrogate pair has no UTF-8, and becomes the escape that JSON has for it.
                self._append(json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
                self._warning = None
        except (ValueError, RecursionError) as error:
            self.warn(f"An exchange was passed on, but not recorded: {error}.")
        except OSError as error:
            self.warn(f"Cannot write {self._path}: {error.strerror}. Requests still pass, but are not recorded.")

    def _append(self, line: bytes) -> None:
        """Append the whole line, or else nothing of it."""
        with self._open() as file:
            if size := os.fstat(file.fileno()).st_size:
                file.seek(size - 1)
                line = line if file.read(1) == b"\n" else b"\n" + line
            if (written := file.write(line)) < len(line):
                start = file.tell() - written
                try:
                    while written < len(line):  # writing the rest raises the error that cut it short
                        written += file.write(line[written:])
                except OSError:
                    file.truncate(start)
                    raise


def _starts_as_log(file: FileIO) -> bool:
    file.seek(0)
    return file.read(5).removeprefix(b"\xef\xbb\xbf").startswith(b'{"')
