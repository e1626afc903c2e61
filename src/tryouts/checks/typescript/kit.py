"""The pinned tools, and the JavaScript that drives them."""

from functools import cache
from pathlib import Path

from ...errors import Unavailable
from ...sandbox.toolchains import Toolchain, node, npm_packages

KIT = Path(__file__).with_name("typescript_kit")


def toolchains() -> tuple[Toolchain, Toolchain]:
    """Node and the packages. An install that failed is not tried again for every case."""
    if isinstance(installed := _install(), Unavailable):
        raise installed
    return installed


@cache
def _install() -> tuple[Toolchain, Toolchain] | Unavailable:
    try:
        return node(), npm_packages(KIT)
    except Unavailable as error:
        return error


def scripts(*names: str) -> dict[str, bytes]:
    return {name: (KIT / name).read_bytes() for name in names}
