"""Run one command in fresh folders, enforce its limits, and kill all that it started. Subclasses add isolation."""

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
from ..util.processes import living_tree, shell_exit_code, stop_processes
from ..util.stopping import on_stop
from .toolchains import Toolchain

Exceeded = Literal["time", "memory", "processes", "disk", "output"]
MB = 1 << 20
SYSTEM_PATH = ("/usr/bin", "/bin")
NO_SANDBOX_HINT = "On a machine that you can afford to lose, --no-sandbox runs the code with your own rights."
_MARK_VARIABLE = "TRYOUTS_BOX"  # marks the command's processes, so that a daemon can be found
# Reads lists of process groups, and kills the last list when its input closes, as it does even after a `kill -9`.
# It is a shell script because starting Python for every command would be slow.
_GUARD = 'while read -r line; do groups=$line; done; for id in $groups; do kill -s KILL -- "-$id"; done 2>/dev/null'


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
    """Runs one command. This base class isolates nothing, which is what `--no-sandbox` asks for."""

    name: ClassVar[str] = "none"
    watch_interval_s = 0.1
    system_path: Sequence[str] = ()  # follows the toolchains on PATH; if empty, the user's own PATH does

    workspace: Path  # paths for tryouts' own use, valid also after the command has ended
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
        self._guard: subprocess.Popen[bytes] | None = None
        self._set_up()

    def listen(self) -> socket.socket:
        """Open a loopback socket that the command may connect to. Call this before `start`."""
        return self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))

    def start(self, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
        tmp = str(self.root / "tmp")
        path = [str(folder) for toolchain in self.toolchains for folder in toolchain.path]
        path += self.system_path or os.get_exec_path()
        environment = {"PATH": os.pathsep.join(path), "HOME": tmp, "TMPDIR": tmp, "LANG": "C.UTF-8", "TZ": "UTC"}
        environment |= {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
        for toolchain in self.toolchains:
            environment |= toolchain.env
        self._spawn(command, environment | dict(env))
        watcher = threading.Thread(target=self._enforce_limits, name="sandbox", daemon=True)
        watcher.start()
        self._cleanup.callback(watcher.join)
        self._cleanup.callback(self.kill)

    def poll(self) -> int | None:
        return shell_exit_code(self._process.poll())

    def wait(self, timeout: float | None = None) -> int | None:
        """Wait for the command, and return its exit code, or None if it is still running after `timeout` seconds."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self.poll()

    def terminate(self, grace_s: float) -> None:
        """Send SIGTERM to the command's processes, and kill any that are left after `grace_s`."""
        for process in self._find_processes():
            with suppress(psutil.Error):
                process.terminate()
        self.wait(grace_s)
        self.kill()

    def kill(self, exceeded: Exceeded | None = None) -> None:
        """Kill all of the command's processes and wait for them. `exceeded` records the limit that was the cause."""
        self.exceeded = self.exceeded or exceeded
        if not self._ended.is_set():
            self._kill_processes()
            self._process.wait()
            self._ended.set()

    def finish(self, stdin: bytes = b"", *, until: bytes | None = None) -> ProcessResult:
        """Send the input, close it, and collect output until the command ends, or a line begins with `until`."""
        with ThreadPoolExecutor(3, "sandbox") as threads:
            threads.submit(self._write_stdin, stdin)
            stdout = threads.submit(self._read_output, self.stdout, until)
            stderr = threads.submit(self._read_output, self.stderr)
            try:
                with on_stop(self.kill):
                    code = self.wait()
            finally:
                self.kill()  # a child may still hold the pipes
        assert code is not None
        return ProcessResult(code, stdout.result(), stderr.result(), self.exceeded == "time", self.exceeded)

    def _write_stdin(self, data: bytes) -> None:
        with suppress(OSError), self.stdin:
            self.stdin.write(data)

    def _read_output(self, stream: IO[bytes], until: bytes | None = None) -> str:
        data, max_bytes = bytearray(), self.limits.output_bytes
        while piece := (stream.readline if until else stream.read)(max_bytes + 1 - len(data)):
            data += piece
            if until and piece.startswith(until):
                self.kill()
        if len(data) > max_bytes:
            self.kill("output")
        return data[:max_bytes].decode(errors="replace")

    def _enforce_limits(self) -> None:
        """Kill the command when it exceeds a limit. Totals are polled, since an rlimit binds only one process."""
        began, limits = time.monotonic(), self.limits
        # Check less often as time passes, since an agent runs for minutes beside a model that needs the CPU.
        while not self._ended.wait(max(self.watch_interval_s, min((time.monotonic() - began) / 50, 0.2))):
            if self.poll() is not None:
                self.kill()
                break
            threads, memory_bytes = self._count_threads_and_memory()
            if limits.seconds is not None and time.monotonic() - began > limits.seconds:
                self.kill("time")
            elif memory_bytes > limits.memory_mb * MB:
                self.kill("memory")
            elif threads > limits.processes:
                self.kill("processes")
            elif self._exceeds_disk_limit():
                self.kill("disk")

    def _attach_process(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self.stdin, self.stdout, self.stderr = process, process.stdin, process.stdout, process.stderr
        self._cleanup.callback(self._close_pipes)

    def _close_pipes(self) -> None:
        for pipe in (self.stdin, self.stdout, self.stderr):
            with suppress(OSError):
                pipe.close()

    # Each kind of sandbox overrides some of the methods below.

    def _set_up(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="tryouts-", ignore_cleanup_errors=True)
        self.root = Path(self._cleanup.enter_context(folder)).resolve()
        self.workspace, self.tmp = self.root / "workspace", self.root / "tmp"
        self.workspace.mkdir()
        self.tmp.mkdir()

    def _wrap_command(self, command: list[str]) -> list[str]:
        return command

    def _spawn(self, command: Sequence[str], env: dict[str, str]) -> None:
        local = self.workspace / command[0]
        if not (program := shutil.which(command[0], path=env["PATH"]) or shutil.which(local)):
            raise missing_program_error(command[0])
        pipe, wrapped = subprocess.PIPE, self._wrap_command([str(program), *command[1:]])
        self._mark = env[_MARK_VARIABLE] = secrets.token_hex(8)
        self._attach_process(
            subprocess.Popen(
                wrapped, cwd=self.workspace, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        )
        with suppress(psutil.Error):
            self._seen = {psutil.Process(self._process.pid)}
        if sys.platform != "win32":
            self._guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=pipe, bufsize=0, start_new_session=True)
        self._find_processes()

    def _find_processes(self) -> list[psutil.Process]:
        """Return the command's live processes, including remembered orphans, and send their groups to the guard."""
        self._seen = living = living_tree(self._seen)
        if self._guard and self._guard.stdin:
            groups = {self._process.pid, *(process.pid for process in living)}  # a group has its first member's id
            with suppress(OSError, ValueError):
                self._guard.stdin.write(f"{' '.join(map(str, groups))}\n".encode())
        return list(living)

    def _count_threads_and_memory(self) -> tuple[int, int]:
        threads = memory_bytes = 0
        for process in self._find_processes():
            with suppress(psutil.Error):
                threads += process.num_threads()
                memory_bytes += process.memory_info().rss
        return threads, memory_bytes

    def _exceeds_disk_limit(self) -> bool:
        size = 0
        for folder, _, names in os.walk(self.root):
            for name in names:
                with suppress(OSError):
                    size += Path(folder, name).lstat().st_size
        return size > 2 * self.limits.disk_mb * MB

    def _kill_processes(self) -> None:
        members = self._find_processes()
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()
            self._guard.wait()
        # A daemon may have left both its parent and its process group since the last check.
        stop_processes(lambda: [*members, *filter(self._has_our_mark_variable, psutil.process_iter())])

    def _has_our_mark_variable(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            return process.environ().get(_MARK_VARIABLE) == self._mark
        return False


def missing_program_error(name: str) -> Unavailable:
    return Unavailable(f"The sandbox has no program named {name!r}. It sees only the system's and the task's own.")
