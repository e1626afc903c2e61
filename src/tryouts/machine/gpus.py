"""The graphics cards of this machine, whoever made them."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from . import nvidia
from .nvidia import Gpu


class Card(NamedTuple):
    maker: Literal["NVIDIA", "AMD", "Intel", "Apple"]
    name: str


APPLE = Card("Apple", "Apple GPU")
DRM, DEVICES = Path("/sys/class/drm"), Path("/dev/dri")
_VIDEO_OUTPUTS = r"HARDWARE\DEVICEMAP\VIDEO"  # made anew at each boot, so it holds no card that has been removed
_PCI_MAKERS = {"0x1002": "AMD", "0x8086": "Intel"}
_INTEL_INTEGRATED = "0000:00:02.0"  # the PCI address of the graphics that are part of an Intel CPU
_LEAST_BYTES = 3 << 30  # graphics that are part of a CPU report less, and are seldom faster than the CPU itself


def gpus() -> list[Gpu]:
    """Those with memory of their own, and NVIDIA's that share the machine's. Apple's is part of its CPU."""
    return [*nvidia.gpus(), *_other_gpus()]


def main_gpu() -> Card | None:
    """The GPU that a model should run on. One that the user has hidden does not count."""
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return APPLE
    if (cards := nvidia.gpus()) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        return Card("NVIDIA", cards[0].name)
    return next((Card("Intel" if "Intel" in gpu.name else "AMD", gpu.name) for gpu in _other_gpus()), None)


@cache
def _other_gpus() -> list[Gpu]:
    found = _in_windows_registry() if sys.platform == "win32" else _in_sysfs()
    return [gpu for gpu in found if gpu.memory_bytes is None or gpu.memory_bytes >= _LEAST_BYTES]


def _in_sysfs() -> Iterator[Gpu]:
    for node in sorted(DRM.glob("renderD*")):
        device = node / "device"
        with suppress(OSError, KeyError, ValueError):
            maker = _PCI_MAKERS[(device / "vendor").read_text().strip()]
            # A container sees the host's cards in /sys, but has a device file only for those that it was given.
            if (DEVICES / node.name).exists() and device.resolve().name != _INTEL_INTEGRATED:
                memory_bytes = int((device / "mem_info_vram_total").read_text()) if maker == "AMD" else None
                yield Gpu(f"{maker} GPU", memory_bytes)


def _in_windows_registry() -> Iterator[Gpu]:
    if sys.platform == "win32":
        import winreg

        adapters = set()  # each output names the key of its adapter, and ends in its own number
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _VIDEO_OUTPUTS) as outputs:
            for index in range(winreg.QueryInfoKey(outputs)[1]):
                adapters.update(re.findall(r"(?i)System\\.*\}", str(winreg.EnumValue(outputs, index)[1])))
        for key in sorted(adapters):
            with (
                suppress(OSError, TypeError, ValueError),
                winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{key}\0000") as adapter,
            ):
                name = winreg.QueryValueEx(adapter, "DriverDesc")[0]
                if any(maker in name for maker in ("AMD", "Radeon", "Intel")):
                    yield Gpu(name, int(winreg.QueryValueEx(adapter, "HardwareInformation.qwMemorySize")[0]))
    yield from ()
