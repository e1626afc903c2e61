"""Run a configuration's scripts, if the user allows that: in the sandbox, where they see only its folder.

One process for each language stays for all calls, since starting it takes a hundred times as long as most scripts.
"""

import atexit
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from ...errors import Unavailable
from ...sandbox.run import Sandbox, sandboxed
from ...sandbox.toolchains import Toolchain, node, python
from ...sandbox.unconfined import SCRIPTS, missing_permission
from ...util.stopping import on_stop
from .assertion import Script

_MAX_SECONDS, _MAX_RESULT_BYTES = 30, 64 << 20
_DRIVERS = {"javascript": ("node", node, "call.cjs"), "python": ("python", python, "call.py")}
_starter = ThreadPoolExecutor(1, "scripts")  # a sandbox ends with the thread that started it


class ScriptRaised(ValueError):
    """The script ran and raised an exception, which fails its assertion."""


class _Process:
    def __init__(self, language: str) -> None:
        self._language, self._lock, self._cleanup = language, threading.Lock(), ExitStack()
        self._running: tuple[str, Sandbox] | None = None  # with the folder that it sees

    def ask(self, folder: str, request: bytes) -> bytes:
        with self._lock:
            if not self._running or self._running[0] != folder:
                self._stop()
                self._running = folder, _starter.submit(self._start, folder).result()
            sandbox, line = self._running[1], b""
            (timer := threading.Timer(_MAX_SECONDS, sandbox.kill)).start()
            try:
                with on_stop(sandbox.kill), suppress(OSError):
                    sandbox.stdin.write(request + b"\n")
                    sandbox.stdin.flush()
                    line = sandbox.stdout.readline(_MAX_RESULT_BYTES)
            finally:
                timer.cancel()
                if not line.endswith(b"\n"):
                    self._stop()
        if not line.endswith(b"\n"):
            raise RuntimeError(f"the script ended its process, or gave no result within {_MAX_SECONDS} s")
        return line

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _start(self, folder: str) -> Sandbox:
        program, toolchain, driver = _DRIVERS[self._language]
        files = {driver: (Path(__file__).parents[1] / "fixtures/promptfoo" / driver).read_bytes()}
        toolchains = [toolchain(), Toolchain(folders=(Path(folder),))]
        return self._cleanup.enter_context(sandboxed([program, driver], files=files, toolchains=toolchains))

    def _stop(self) -> None:
        self._running = None
        self._cleanup.close()


_processes = {language: _Process(language) for language in _DRIVERS}


@atexit.register
def forget_scripts() -> None:
    """End the processes, so that the next call reads the files anew."""
    for process in _processes.values():
        process.close()


def call(script: Script, **arguments: Any) -> Any:
    """Return what the script gives. Raises RuntimeError if it cannot run here, as when it lacks a package."""
    if reason := missing_permission("This task", [SCRIPTS]):
        raise Unavailable(reason)
    request = json.dumps(msgspec.structs.asdict(script) | {"arguments": arguments}).encode()
    answer = json.loads(_processes[script.language].ask(script.folder, request))
    if "broken" in answer:
        raise RuntimeError(f"{script.file or 'the script'} cannot run in the sandbox: {answer['broken']:.300}")
    if "raised" in answer:
        raise ScriptRaised(f"the script raised {answer['raised']:.300}")
    return answer.get("value")
