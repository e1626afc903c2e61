"""Run commands that need the network or credentials, with the user's own rights, if `--allow` permits it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import Unavailable
from ..util.secret import is_secret_variable
from .base import Sandbox, SandboxLimits
from .toolchains import Toolchain, node_program, python

SCRIPTS = "scripts"  # the permission to run a promptfoo configuration's code, which stays in the sandbox


def is_allowed(permission: str) -> bool:
    return permission in os.environ.get("TRYOUTS_ALLOW", "").replace(",", " ").split()  # --allow sets it


def missing_permission(what: str, needs: Sequence[str] = ("network", "credentials")) -> str | None:
    """Return a message that `what` cannot run because `--allow` does not grant its `needs`, or None if it can."""
    if all(map(is_allowed, needs)):
        return None
    if SCRIPTS in needs:
        return f"{what} has scripts, in JavaScript or Python. To run them in the sandbox, give --allow {SCRIPTS}."
    return (
        f"{what} needs your {' and '.join(needs)}, so it runs code that a model wrote with no sandbox and with your "
        f"own rights. On a machine that you can afford to lose, allow that with --allow {','.join(needs)}."
    )


@contextmanager
def open_unconfined(
    root: Path, seconds: float | None, toolchains: Sequence[Toolchain] = (), *, keys: bool
) -> Iterator[Sandbox]:
    """Open a sandbox without isolation in `root`, which is kept. Secret variables are passed on only with `keys`."""
    if reason := missing_permission("This task"):
        raise Unavailable(reason)
    node_folder = node_program().parent
    npm = Toolchain(folders=(), path=() if str(node_folder) in os.get_exec_path() else (node_folder,))
    limits = SandboxLimits(seconds, memory_mb=1 << 20, processes=1 << 14, output_bytes=256 << 20)
    with ExitStack() as cleanup:
        yield _UnconfinedSandbox(cleanup, [*toolchains, npm], limits, root, keys)


class _UnconfinedSandbox(Sandbox):
    watch_interval_s = 0.25

    def __init__(
        self, cleanup: ExitStack, toolchains: Sequence[Toolchain], limits: SandboxLimits, root: Path, keys: bool
    ) -> None:
        self.root, self._keys = root, keys
        self.system_path = [*os.get_exec_path(), *map(str, python().path)]
        super().__init__(cleanup, toolchains, limits)

    def _set_up(self) -> None:
        self.workspace, self.tmp = self.root / "workspace", self.root / "tmp"
        self.tmp.mkdir(exist_ok=True)

    def start(self, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
        super().start(command, {"HOME": str(Path.home()), **env})

    def _spawn(self, command: Sequence[str], env: dict[str, str]) -> None:
        inherited = {name: value for name, value in os.environ.items() if self._keys or not is_secret_variable(name)}
        super()._spawn(command, inherited | env)

    def _exceeds_disk_limit(self) -> bool:
        return False
