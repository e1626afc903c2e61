"""Start a server process, inspect it while it runs, and always stop it."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import psutil

from ..machine.ports import url_port
from ..util import processes
from .arguments import Start, pair_flags_with_values

_OUT_OF_MEMORY = re.compile(r"out of memory|failed to allocate|unable to allocate|bad_alloc|OutOfMemory", re.IGNORECASE)
TOO_NEW = re.compile(r"unknown (?:model architecture|pre-tokenizer type): '[^'\n]{0,80}'|invalid ggml type \d+")
_LOG_LINES, _LOG_BYTES = 15, 1 << 20
_GUARD = processes.__file__


class Launch:
    """A command that `launched` has started, with its processes and its log."""

    def __init__(self, guard: subprocess.Popen[bytes], log: IO[bytes], tuning: Mapping[str, str], began: float) -> None:
        self._guard, self._log, self._tuning = guard, log, tuning
        self._began = began
        self.folder = Path()  # the server's working folder
        self.key: str | None = None
        self.arguments: tuple[str, ...] = ()
        self.takes_arguments = True  # a script may ignore those that it is given

    @property
    def exit_status(self) -> int | None:
        return self._guard.poll()

    @property
    def alive(self) -> bool:
        return self.exit_status is None

    def processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            guard = psutil.Process(self._guard.pid)
            if sys.platform == "win32":  # a virtual environment's python.exe only starts the real one
                guard = next((child for child in guard.children() if _GUARD in child.cmdline()), guard)
            return guard.children(recursive=True)
        return []

    def listeners(self) -> dict[str, psutil.Process]:
        """Return the URLs that the launched processes listen on, so that no other program is measured by mistake."""
        found = {}
        for process in self.processes():
            with suppress(psutil.Error):
                for tcp in process.net_connections("tcp"):
                    if tcp.status == psutil.CONN_LISTEN and tcp.laddr:
                        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(tcp.laddr.ip, tcp.laddr.ip)
                        found[f"http://{f'[{host}]' if ':' in host else host}:{tcp.laddr.port}"] = process
        return found

    def without_tuning(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Drop the variables that tryouts set for speed. They vary by machine and job, so no fingerprint has them."""
        return {name: value for name, value in environment.items() if self._tuning.get(name) != value}

    def inspect(self, server: psutil.Process, script: str) -> None:
        """Record the server's real folder, API key and arguments, which the text of a `script` may have changed."""
        with suppress(psutil.Error):
            variables = self.without_tuning(server.environ())
            environment = sorted(f"{k}={v}" for k, v in variables.items() if k.startswith("LLAMA_A"))
            command = server.cmdline()
            is_subcommand = [Path(word).stem for word in command[:2]] == ["llama", "serve"]
            flags = pair_flags_with_values([*environment, *command[1 + is_subcommand :]])
            self.folder = Path(server.cwd())
            keys = [value for flag, value in flags if re.search(r"(?i)api.key$", flag)]
            self.key = keys[-1].split(",")[0] if keys else None
            ports = {str(url_port(url)) for url in self.listeners()}
            pids = {str(self._guard.pid), *(str(process.pid) for process in self.processes())}
            start = Start(f"{self._guard.args!r}\n{script}", self.folder, self._began, ports, pids)
            self.arguments = start.lasting_arguments(flags)

    def log(self) -> str:
        """Return the server's log with keys hidden. Of a long log, return only the start and the end."""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(0)
        start = self._log.read(_LOG_BYTES)
        self._log.seek(max(len(start), size - _LOG_BYTES))
        text = (start + self._log.read(_LOG_BYTES)).decode(errors="replace")
        self._log.seek(0, os.SEEK_END)  # on Windows the server writes wherever we leave off
        text = re.sub(r"(?i)((?:api.key|hf.token)\W{1,4})[^\s'\"]+", r"\1[hidden]", text)
        return text.replace(self.key, "[hidden]") if self.key else text

    def report(self, what: str) -> str:
        """Return an error message: `what` happened, the likely cause, and the end of the log."""
        log, code = self.log()[-20_000:], self.exit_status
        ending = "" if code is None else f" (exit status {code})"
        short_of_memory = _OUT_OF_MEMORY.search(log) or code == 128 + 9
        advice = " It may have run out of memory: try a smaller quant or --context." if short_of_memory else ""
        if unknown := TOO_NEW.search(log):
            advice = f" {newer_than_runtime(unknown[0])}"
        tail = "".join(f"\n  {line[:300]}" for line in log.strip().splitlines()[-_LOG_LINES:])
        return f"{what}{ending}.{advice} {f'The end of its log:{tail}' if tail else 'Its log is empty.'}"


def newer_than_runtime(sign: str) -> str:
    return (
        f"The model is newer than this runtime ({sign}). "
        "Update it: `tryouts doctor --update` does so for one that tryouts installed."
    )


def is_listening(url: str) -> bool:
    with suppress(OSError), socket.create_connection((urlsplit(url).hostname, url_port(url)), timeout=2):
        return True
    return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@asynccontextmanager
async def launched(
    command: Sequence[str],
    environment: Mapping[str, str] = {},
    folder: Path | None = None,
    kept: Path | None = None,
    tuning: Mapping[str, str] = {},
) -> AsyncIterator[Launch]:
    """Run a command during the block, then stop all that it started. Its log is saved only if `kept` names a file.

    `tuning` holds variables that affect speed but not replies. The user's own values override them.
    """
    tuning = {name: value for name, value in tuning.items() if name not in os.environ}
    with kept.open("a+b") if kept else tempfile.TemporaryFile("a+b") as log:
        log.truncate(0)
        began = os.fstat(log.fileno()).st_mtime  # files are dated by a clock that lags behind `time.time`
        guard = subprocess.Popen(
            [sys.executable, "-P", _GUARD, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=folder,
            env={**os.environ, **environment, **tuning},
            # Keep Ctrl-C from the guard, which would otherwise die before it has stopped the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            yield Launch(guard, log, tuning, began)
        finally:
            assert guard.stdin is not None
            guard.stdin.close()
            await asyncio.to_thread(guard.wait)  # its memory must be free before the next model loads
