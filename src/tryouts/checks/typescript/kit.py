"""Install the pinned TypeScript packages, and read the scripts that drive them."""

from functools import cache
from pathlib import Path

from ...errors import Unavailable
from ...sandbox.toolchains import Toolchain, node, npm_packages

KIT = Path(__file__).with_name("typescript_kit")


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
