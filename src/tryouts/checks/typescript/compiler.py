"""Install TypeScript and ESLint, and run them in a long-lived sandbox, which never executes a model's code."""

import atexit
import threading
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import msgspec

from ...errors import Unavailable
from ...sandbox.run import Sandbox, SandboxLimits, sandboxed
from ...sandbox.toolchains import Toolchain, node, npm_packages
from ...util.stopping import on_stop

KIT = Path(__file__).with_name("typescript_kit")
_TIMEOUT_S = 120


class Diagnostic(msgspec.Struct, frozen=True, rename="camel"):
    code: int
    line: int
    message: str
    in_type: bool = False  # inside a type annotation, so it cannot affect the running code
    provider: str | None = None  # the module that exports the name which was not found
    on_promise: bool = False  # about a property of a Promise
    library_call: bool = False  # about a method called on a type that the code did not declare

    def __str__(self) -> str:
        return f"line {self.line}: TS{self.code} {self.message}"


class Lint(msgspec.Struct, frozen=True):
    rule: str
    line: int
    message: str
    error: bool  # False for a warning, which costs nothing, but may explain a failed test

    def __str__(self) -> str:
        return f"line {self.line}: {self.message.split('. ')[0].rstrip('.')} ({self.rule})"


class Compiled(msgspec.Struct, frozen=True, rename="camel"):
    syntax: tuple[Diagnostic, ...] = ()  # if there are any, the later steps were skipped
    tests_syntax: tuple[Diagnostic, ...] = ()
    types: tuple[Diagnostic, ...] = ()
    lint: tuple[Lint, ...] = ()
    exported: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()  # at the top level
    js: str = ""  # without comments
    tests_js: str = ""


class CompilerLimitError(Exception):
    """The code made a newly started compiler run out of time or memory."""


def toolchains() -> tuple[Toolchain, Toolchain]:
    """Return Node and the npm packages, installing them on first use. A failed install is not tried again."""
    if isinstance(installed := _install_once(), Unavailable):
        raise installed
    return installed


@cache
def _install_once() -> tuple[Toolchain, Toolchain] | Unavailable:
    try:
        return node(), npm_packages(KIT)
    except Unavailable as error:
        return error


def read_scripts(*names: str) -> dict[str, bytes]:
    return {name: (KIT / name).read_bytes() for name in names}


class _Compiler:
    def __init__(self) -> None:
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._sandbox: Sandbox | None = None
        atexit.register(self._cleanup.close)

    def compile(self, code: str, tests: str) -> Compiled:
        request = msgspec.json.encode({"code": code, "tests": tests}) + b"\n"
        with self._lock:
            while True:
                fresh, sandbox = not self._sandbox, self._sandbox or self._start()
                if answer := _send_request(sandbox, request):
                    return msgspec.json.decode(answer, type=Compiled)
                stderr = self._stop(sandbox)
                if fresh and (sandbox.exceeded or "heap out of memory" in stderr):
                    raise CompilerLimitError
                if fresh:  # an older process is restarted, since earlier code may have broken it
                    raise RuntimeError(f"the TypeScript compiler ended: {stderr[-600:]}")

    def _start(self) -> Sandbox:
        files, limits = read_scripts("compiler.cjs", "settings.json"), SandboxLimits(seconds=None, memory_mb=3072)
        command = ["node", "--max-old-space-size=2048", "compiler.cjs"]
        sandbox = self._cleanup.enter_context(sandboxed(command, files=files, toolchains=toolchains(), limits=limits))
        if not _send_request(sandbox, b""):
            raise RuntimeError(f"the TypeScript compiler did not start: {self._stop(sandbox)[-600:]}")
        self._sandbox = sandbox
        return sandbox

    def _stop(self, sandbox: Sandbox) -> str:
        sandbox.kill()
        stderr = sandbox.stderr.read().decode(errors="replace").strip()
        self._sandbox = None
        self._cleanup.close()
        return stderr


def _send_request(sandbox: Sandbox, request: bytes) -> bytes:
    """Send a request to the compiler and return its one-line answer, or b"" if it ends or times out first."""
    timer = threading.Timer(_TIMEOUT_S, sandbox.kill, ["time"])
    timer.start()
    try:
        with on_stop(sandbox.kill):
            with suppress(OSError):
                sandbox.stdin.write(request)
                sandbox.stdin.flush()
            line = sandbox.stdout.readline()
        return line if line.endswith(b"\n") else b""
    finally:
        timer.cancel()


compile_module = _Compiler().compile
