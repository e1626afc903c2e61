"""Commands that need the network or the user's credentials, and so run with the user's own rights, if allowed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import Unavailable
from ..util.secret import is_secret_variable
from .base import Sandbox, SandboxLimits
from .toolchains import Toolchain, node, python

ALLOWED = "TRYOUTS_ALLOW"  # what --allow sets, so that it reaches every grader


def missing_permission(what: str, needs: Sequence[str] = ("network", "credentials")) -> str | None:
    if {*needs} <= {*os.environ.get(ALLOWED, "").replace(",", " ").split()}:
        return None
    return (
        f"{what} needs your {' and '.join(needs)}, so it runs code that a model wrote with no sandbox and with your "
        f"own rights. On a machine that you can afford to lose, allow that with --allow {','.join(needs)}."
    )


@contextmanager
def open_unconfined(
    root: Path, seconds: float | None, toolchains: Sequence[Toolchain] = (), *, keys: bool
) -> Iterator[Sandbox]:
    """A Box in `root`, which outlasts it. Variables that look like keys are passed on only with `keys`."""
    if reason := missing_permission("This task"):
        raise Unavailable(reason)
    program = node().program
    assert program
    npm = Toolchain(folders=(), path=() if _on_path(program.parent) else (program.parent,))
    limits = SandboxLimits(seconds, memory_mb=1 << 20, processes=1 << 14, output_bytes=256 << 20)
    with ExitStack() as cleanup:
        yield _Unconfined(cleanup, [*toolchains, npm], limits, root, keys)


def _on_path(folder: Path) -> bool:
    return str(folder) in os.get_exec_path()


class _Unconfined(Sandbox):
    watch_interval_s = 0.25

    def __init__(
        self, cleanup: ExitStack, toolchains: Sequence[Toolchain], limits: SandboxLimits, root: Path, keys: bool
    ) -> None:
        self.root, self._keys = root, keys
        super().__init__(cleanup, toolchains, limits)

    def _open(self) -> None:
        self.workspace, self.tmp = self.root / "workspace", self.root / "tmp"
        self.tmp.mkdir(exist_ok=True)

    def _system_path(self) -> Sequence[str]:
        return [*os.get_exec_path(), *map(str, python().path)]

    def _run(self, command: Sequence[str], env: dict[str, str]) -> None:
        own = {name: value for name, value in os.environ.items() if self._keys or not is_secret_variable(name)}
        super()._run(command, own | env | {"HOME": str(Path.home())})

    def _disk_is_overfull(self) -> bool:
        return False
