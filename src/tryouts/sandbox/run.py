"""Run a command with no network, no home folder and no sight of its grader.

It starts in a fresh workspace. Name files relative to that: only on Linux is its path /workspace.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..errors import Unavailable
from .base import NO_SANDBOX_HINT, ProcessResult, Sandbox, SandboxLimits
from .files import write_files
from .toolchains import Toolchain

__all__ = ["ProcessResult", "Sandbox", "SandboxLimits", "open_sandbox", "run_sandboxed", "sandboxed"]


def is_sandbox_disabled() -> bool:
    return os.environ.get("TRYOUTS_NO_SANDBOX") == "1"  # --no-sandbox sets it


def run_sandboxed(
    command: Sequence[str], *, stdin: bytes = b"", limits: SandboxLimits = SandboxLimits(), **options: Any
) -> ProcessResult:
    """Run a command to its end in a sandbox. The other options are those of `sandboxed`."""
    with sandboxed(command, limits=limits, **options) as sandbox:
        return sandbox.finish(stdin)


@contextmanager
def sandboxed(
    command: Sequence[str],
    *,
    files: Mapping[str, str | bytes] = {},
    base: Path | str | None = None,
    toolchains: Sequence[Toolchain] = (),
    limits: SandboxLimits = SandboxLimits(seconds=None),
) -> Iterator[Sandbox]:
    """Start a command in a sandbox, with `files` on top of a copy of `base`, and kill it when the block ends.

    Any thread may use its binary pipes `stdin`, `stdout` and `stderr`. The caller must limit how much it reads.
    """
    with open_sandbox(toolchains, limits) as sandbox:
        write_files(sandbox.workspace, files, base)
        sandbox.start(command)
        yield sandbox


@contextmanager
def open_sandbox(toolchains: Sequence[Toolchain], limits: SandboxLimits) -> Iterator[Sandbox]:
    """Open an empty sandbox, for the caller to fill and `start`. Raise `Unavailable` if none works here."""
    with ExitStack() as cleanup:
        yield _sandbox_class()(cleanup, toolchains, limits)


def _sandbox_class() -> type[Sandbox]:
    if is_sandbox_disabled():
        return Sandbox
    if sys.platform == "linux":
        from .bubblewrap import Bubblewrap

        return Bubblewrap
    if sys.platform == "darwin":
        from .seatbelt import Seatbelt, self_test

        self_test(Seatbelt)
        return Seatbelt
    raise Unavailable(
        f"Code that a model wrote needs a sandbox, and this system has none: use WSL 2. {NO_SANDBOX_HINT}"
    )
