"""One command in fresh folders, watched and ended whole. Subclasses add the walls."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, ClassVar, Literal

import msgspec
import psutil

from ..errors import Unavailable
from .toolchains import Toolchain

Exceeded = Literal["time", "memory", "processes", "disk", "output"]
MB = 1 << 20
SYSTEM_PATH = ("/usr/bin", "/bin")
WAY_OUT = "On a machine that you can afford to lose, --no-sandbox runs the code with your own rights."
_MARK = "TRYOUTS_BOX"  # a variable that tells the command's processes from all others
# Its input closes however tryouts ends, even by kill -9. It then kills the process groups that it was last told of.
_GUARD = 'while read -r line; do groups=$line; done; for each in $groups; do kill -s KILL -- "-$each"; done 2>/dev/null'


class SandboxLimits(msgspec.Struct, frozen=True):
    seconds: float | None = 60
    memory_mb: int = 2048  # of all its processes together
    processes: int = 256  # threads count
    disk_mb: int = 256  # in the workspace, and again in /tmp
    output_bytes: int = MB  # on each stream


class ProcessResult(msgspec.Struct, frozen=True):
    exit_code: int  # 128 plus the signal, if one ended it
    stdout: str
    stderr: str
    timed_out: bool = False
    exceeded: Exceeded | None = None  # the limit for which it was killed


class Sandbox:
    """On its own this isolates nothing, which is what `--no-sandbox` asks for."""

    name: ClassVar[str] = "none"
    watch_interval_s = 0.1

    workspace: Path  # as we reach them, also after the command has ended
    tmp: Path
    root: Path  # the parent of both, as the command sees it
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]

    def __init__(self, cleanup: ExitStack, toolchains: Sequence[Toolchain], limits: SandboxLimits) -> None:
        self.toolchains, self.limits, self._cleanup = toolchains, limits, cleanup
        self.exceeded: Exceeded | None = None
        self._seen: set[psutil.Process] = set()
        self._ended = threading.Event()
        self._open()

    def listen(self) -> socket.socket:
        """A loopback socket of ours that the command may connect to. Call it before `start`."""
        return self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))

    def start(self, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
        tmp = str(self.root / "tmp")
        path = [*(str(folder) for toolchain in self.toolchains for folder in toolchain.path), *self._system_path()]
        environment = {"PATH": os.pathsep.join(path), "HOME": tmp, "TMPDIR": tmp, "LANG": "C.UTF-8", "TZ": "UTC"}
        environment |= {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
        for toolchain in self.toolchains:
            environment |= toolchain.env
        self._run(command, environment | dict(env))
        watcher = threading.Thread(target=self._watch, name="sandbox", daemon=True)
        watcher.start()
        self._cleanup.callback(watcher.join)
        self._cleanup.callback(self.kill)

    def poll(self) -> int | None:
        code = self._process.poll()
        return 128 - code if code and code < 0 else code

    def wait(self, timeout: float | None = None) -> int | None:
        """The command's exit code, or None if it still runs after `timeout` seconds."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self.poll()

    def terminate(self, grace_s: float) -> None:
        """Ask every process to end, then kill what has not."""
        for process in self._members():
            with suppress(psutil.Error):
                process.terminate()
        self.wait(grace_s)
        self.kill()

    def kill(self, exceeded: Exceeded | None = None) -> None:
        """Once this returns, nothing that the command started is left."""
        self.exceeded = self.exceeded or exceeded
        if not self._ended.is_set():
            self._kill()
            self._process.wait()
            self._ended.set()

    def finish(self, stdin: bytes = b"", *, until: bytes | None = None) -> ProcessResult:
        """Send the input, close it, and collect output until the command ends, or a line begins with `until`."""
        with ThreadPoolExecutor(3, "sandbox") as threads:
            threads.submit(self._send, stdin)
            outputs = [threads.submit(self._collect, self.stdout, until), threads.submit(self._collect, self.stderr)]
            try:
                code = self.wait()
            finally:
                self.kill()  # a child may still hold the pipes
        assert code is not None
        return ProcessResult(code, outputs[0].result(), outputs[1].result(), self.exceeded == "time", self.exceeded)

    def _send(self, data: bytes) -> None:
        with suppress(OSError), self.stdin:
            self.stdin.write(data)

    def _collect(self, stream: IO[bytes], until: bytes | None = None) -> str:
        data, most = bytearray(), self.limits.output_bytes
        while piece := (stream.readline if until else stream.read)(most + 1 - len(data)):
            data += piece
            if until and piece.startswith(until):
                self.kill()
        if len(data) > most:
            self.kill("output")
        return data[:most].decode(errors="replace")

    def _watch(self) -> None:
        """Resource limits bind one process each, and on some systems none, so the totals are watched."""
        began, limits = time.monotonic(), self.limits
        # Less often as it goes on, since an agent runs for minutes beside a model that needs the processor.
        while not self._ended.wait(max(self.watch_interval_s, min((time.monotonic() - began) / 50, 0.2))):
            if self.poll() is not None:
                return self.kill()
            threads, memory_bytes = self._usage()
            if limits.seconds is not None and time.monotonic() - began > limits.seconds:
                self.kill("time")
            elif memory_bytes > limits.memory_mb * MB:
                self.kill("memory")
            elif threads > limits.processes:
                self.kill("processes")
            elif self._disk_is_overfull():
                self.kill("disk")
        return None

    def _adopt(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self.stdin, self.stdout, self.stderr = process, process.stdin, process.stdout, process.stderr
        self._cleanup.callback(self._close_pipes)

    def _close_pipes(self) -> None:
        for pipe in (self.stdin, self.stdout, self.stderr):
            with suppress(OSError):
                pipe.close()

    # What differs from one kind of sandbox to the next.

    def _open(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="tryouts-", ignore_cleanup_errors=True)
        self.root = Path(self._cleanup.enter_context(folder)).resolve()
        self.workspace, self.tmp = self.root / "workspace", self.root / "tmp"
        self.workspace.mkdir()
        self.tmp.mkdir()

    def _system_path(self) -> Sequence[str]:
        return os.get_exec_path()

    def _wrapped(self, command: list[str]) -> list[str]:
        return command

    def _run(self, command: Sequence[str], env: dict[str, str]) -> None:
        local = self.workspace / command[0]
        if not (program := shutil.which(command[0], path=env["PATH"]) or shutil.which(local)):
            raise missing_program(command[0])
        pipe, wrapped = subprocess.PIPE, self._wrapped([str(program), *command[1:]])
        self._mark = env[_MARK] = secrets.token_hex(8)
        self._adopt(
            subprocess.Popen(
                wrapped, cwd=self.workspace, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        )
        with suppress(psutil.Error):
            self._seen = {psutil.Process(self._process.pid)}
        self._guard = None
        if sys.platform != "win32":
            self._guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=pipe, bufsize=0, start_new_session=True)
        self._members()

    def _members(self) -> list[psutil.Process]:
        """Remembered from one look to the next, since an orphan is no longer found among the children."""
        living = set()
        for process in self._seen:
            with suppress(psutil.Error):
                if process not in living and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    living |= {process, *process.children(recursive=True)}
        self._seen = living
        if self._guard and self._guard.stdin:
            groups = {self._process.pid, *(process.pid for process in living)}  # a group has its first member's id
            with suppress(OSError, ValueError):
                self._guard.stdin.write(f"{' '.join(map(str, groups))}\n".encode())
        return list(living)

    def _usage(self) -> tuple[int, int]:
        threads = memory_bytes = 0
        for process in self._members():
            with suppress(psutil.Error):
                threads += process.num_threads()
                memory_bytes += process.memory_info().rss
        return threads, memory_bytes

    def _disk_is_overfull(self) -> bool:
        size = 0
        for folder, _, names in os.walk(self.root):
            for name in names:
                with suppress(OSError):
                    size += Path(folder, name).lstat().st_size
        return size > 2 * self.limits.disk_mb * MB

    def _kill(self) -> None:
        members = self._members()
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()
            self._guard.wait()
        # A daemon may have left both its parent and its group between two looks, and may fork while it is sought.
        while members := [*members, *filter(self._is_marked, psutil.process_iter())]:
            for process in members:
                with suppress(psutil.Error):
                    process.kill()
            members = []

    def _is_marked(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            return process.environ().get(_MARK) == self._mark and process.status() != psutil.STATUS_ZOMBIE
        return False


def missing_program(name: str) -> Unavailable:
    return Unavailable(f"The sandbox has no program named {name!r}. It sees only the system's and the task's own.")
