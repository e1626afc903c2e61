"""What downloaded and compiled builds of llama.cpp have in common."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from ...errors import Unavailable
from ...machine.hardware import main_gpu

Backend = Literal["cuda", "rocm", "vulkan", "metal", "cpu"]


class BuildOffer(NamedTuple):
    """A build that can be installed."""

    name: str  # of its folder in the cache; a newer build has another
    install: Callable[[Path, Path], None]  # puts its programs in the first folder, and may work in the second


class UnusableBuild(Unavailable):
    """A build that does not compile or run here. It is not tried again until the user asks for an update."""


def wanted_backends() -> list[list[Backend]]:
    """Return the backends that suit this machine, in groups from best to worst.

    An NVIDIA GPU gets no CPU group, since even conda-forge's generic build can use that GPU.
    """
    match main_gpu():
        case ("Apple", _):
            return [["metal"]]
        case ("NVIDIA", _):
            return [["cuda", "vulkan"]]
        case ("AMD", _) if sys.platform == "linux" and (shutil.which("rocminfo") or Path("/opt/rocm").is_dir()):
            return [["rocm", "vulkan"], ["cpu"]]
        case None:
            return [["cpu"]]
        case _:
            return [["vulkan"], ["cpu"]]
