"""Run a command with no network, no home folder and no sight of its grader.

It starts in a fresh workspace. Name files relative to that: only on Linux is its path /workspace.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import Unavailable
from .base import WAY_OUT, ProcessResult, Sandbox, SandboxLimits
from .files import write_files
from .toolchains import Toolchain

__all__ = ["ProcessResult", "Sandbox", "SandboxLimits", "open_sandbox", "run_sandboxed", "sandboxed"]

NO_SANDBOX = "TRYOUTS_NO_SANDBOX"  # what --no-sandbox sets, so that it reaches every grader


def is_sandbox_disabled() -> bool:
    return os.environ.get(NO_SANDBOX) == "1"


def run_sandboxed(
    command: Sequence[str],
    *,
    files: Mapping[str, str | bytes] = {},
    base: Path | str | None = None,
    stdin: bytes = b"",
    toolchains: Sequence[Toolchain] = (),
    limits: SandboxLimits = SandboxLimits(),  # noqa: B008 (frozen)
    env: Mapping[str, str] = {},
) -> ProcessResult:
    """The workspace holds `files`, laid over a copy of the `base` folder."""
    with sandboxed(command, files=files, base=base, toolchains=toolchains, limits=limits, env=env) as box:
        return box.finish(stdin)


@contextmanager
def sandboxed(
    command: Sequence[str],
    *,
    files: Mapping[str, str | bytes] = {},
    base: Path | str | None = None,
    toolchains: Sequence[Toolchain] = (),
    limits: SandboxLimits = SandboxLimits(seconds=None),  # noqa: B008 (frozen)
    env: Mapping[str, str] = {},
) -> Iterator[Sandbox]:
    """A running command, with binary pipes `stdin`, `stdout` and `stderr`, of which the caller bounds what it reads.
    Any thread may use it. All of it is killed when the block ends."""
    with open_sandbox(toolchains, limits) as box:
        write_files(box.workspace, files, base)
        box.start(command, env)
        yield box


@contextmanager
def open_sandbox(toolchains: Sequence[Toolchain], limits: SandboxLimits) -> Iterator[Sandbox]:
    """An empty sandbox, to fill and then `start`. Raises `Unavailable` where none works."""
    with ExitStack() as cleanup:
        yield _kind()(cleanup, toolchains, limits)


def _kind() -> type[Sandbox]:
    if is_sandbox_disabled():
        return Sandbox
    if sys.platform == "linux":
        from .bubblewrap import Bubblewrap

        return Bubblewrap
    if sys.platform == "darwin":
        from .seatbelt import Seatbelt, self_test

        self_test(Seatbelt)
        return Seatbelt
    raise Unavailable(f"Code that a model wrote needs a sandbox, and this system has none: use WSL 2. {WAY_OUT}")
