"""The compiler and the linter, kept warm in a sandbox of their own that never runs a model's code."""

import atexit
import threading
from contextlib import ExitStack, suppress

import msgspec

from ...sandbox.run import Sandbox, SandboxLimits, sandboxed
from .kit import scripts, toolchains

_PATIENCE_S = 120


class Diagnostic(msgspec.Struct, frozen=True, rename="camel"):
    code: int
    line: int
    message: str
    in_type: bool = False  # so it cannot matter when the code runs
    provider: str | None = None  # the module that exports the name which was not found
    on_promise: bool = False  # about a property of a Promise
    library_call: bool = False  # about a method called on a type that the code did not declare

    def __str__(self) -> str:
        return f"line {self.line}: TS{self.code} {self.message}"


class Lint(msgspec.Struct, frozen=True):
    rule: str
    line: int
    message: str
    error: bool  # a mere warning costs nothing, but may explain a failed test

    def __str__(self) -> str:
        return f"line {self.line}: {self.message.split('. ')[0].rstrip('.')} ({self.rule})"


class Compiled(msgspec.Struct, frozen=True, rename="camel"):
    syntax: tuple[Diagnostic, ...] = ()  # with any of these, nothing else was tried
    tests_syntax: tuple[Diagnostic, ...] = ()
    types: tuple[Diagnostic, ...] = ()
    lint: tuple[Lint, ...] = ()
    exported: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()  # at the top level
    js: str = ""  # without comments
    tests_js: str = ""


class Overwhelmed(Exception):
    """The code took a fresh compiler past its limit of time or memory."""


class _Compiler:
    def __init__(self) -> None:
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._box: Sandbox | None = None
        atexit.register(self._cleanup.close)

    def compile(self, code: str, tests: str) -> Compiled:
        request = msgspec.json.encode({"code": code, "tests": tests}) + b"\n"
        with self._lock:
            while True:
                fresh, box = not self._box, self._box or self._start()
                if answer := _exchange(box, request):
                    return msgspec.json.decode(answer, type=Compiled)
                complaint = self._stop(box)
                if fresh and (box.exceeded or "heap out of memory" in complaint):
                    raise Overwhelmed
                if fresh:  # otherwise, earlier work may be to blame
                    raise RuntimeError(f"the TypeScript compiler ended: {complaint[-600:]}")

    def _start(self) -> Sandbox:
        files, limits = scripts("compiler.cjs", "settings.json"), SandboxLimits(seconds=None, memory_mb=3072)
        command = ["node", "--max-old-space-size=2048", "compiler.cjs"]
        box = self._cleanup.enter_context(sandboxed(command, files=files, toolchains=toolchains(), limits=limits))
        if not _exchange(box, b""):
            raise RuntimeError(f"the TypeScript compiler did not start: {self._stop(box)[-600:]}")
        self._box = box
        return box

    def _stop(self, box: Sandbox) -> str:
        box.kill()
        complaint = box.stderr.read().decode(errors="replace").strip()
        self._box = None
        self._cleanup.close()
        return complaint


def _exchange(box: Sandbox, request: bytes) -> bytes:
    """The line that it answers with, or nothing if it ends first."""
    timer = threading.Timer(_PATIENCE_S, box.kill, ["time"])
    timer.start()
    try:
        with suppress(OSError):
            box.stdin.write(request)
            box.stdin.flush()
        line = box.stdout.readline()
        return line if line.endswith(b"\n") else b""
    finally:
        timer.cancel()


compile_module = _Compiler().compile
