"""This machine and its state, so that a timing can be judged later. It names no host and no user."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from . import nvidia
from .gpus import gpus


class Machine(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the machine does not tell is None."""

    system: str
    cpu: str
    cores: int | None  # logical
    ram_bytes: int
    gpus: tuple[nvidia.Gpu, ...] = ()
    power: Literal["mains", "battery"] | None = None
    temperature_c: float | None = None  # of the hottest sensor
    throttled: bool | None = None  # slowed by heat
    load: float | None = None  # the last minute's load average

    @property
    def hardware(self) -> str:
        cards = (
            f"{gpu.name} ({gpu.memory_bytes / 2**30:.0f} GiB)" if gpu.memory_bytes else gpu.name for gpu in self.gpus
        )
        return ", ".join([self.cpu, f"{self.cores} cores", f"{self.ram_bytes / 2**30:.0f} GiB", *cards, self.system])


def this_machine() -> Machine:
    temperatures, throttled = _heat()
    return Machine(
        system=f"{platform.system()} {platform.machine()}",
        cpu=_cpu(),
        cores=psutil.cpu_count(),
        ram_bytes=psutil.virtual_memory().total,
        gpus=(*gpus(),),
        power=_power(),
        temperature_c=max(temperatures, default=None),
        throttled=max(throttled, default=None),
        load=round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None,
    )


@cache
def _cpu() -> str:
    if sys.platform == "darwin":
        return output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model")))
        return next(names, platform.machine())
    return platform.processor() or platform.machine()


def _power() -> Literal["mains", "battery"] | None:
    with suppress(AttributeError, OSError, RuntimeError):
        if (battery := psutil.sensors_battery()) is None or battery.power_plugged:
            return "mains"
        return None if battery.power_plugged is None else "battery"
    return None


def _heat() -> tuple[list[float], list[bool]]:
    """The temperature of each sensor, and whether each part that knows its limit has reached it."""
    temperatures, throttled = nvidia.temperatures_c(), nvidia.throttled()
    if sys.platform == "darwin":  # it shows temperatures only to root, but anyone may ask for the thermal pressure
        level = re.search(r"\d+$", output_of("/usr/bin/notifyutil", "-g", "com.apple.system.thermalpressurelevel"))
        throttled += [int(level[0]) >= 2] if level else []
    elif sys.platform == "linux":
        with suppress(OSError):
            sensors = [sensor for chip in psutil.sensors_temperatures().values() for sensor in chip]
            temperatures += [sensor.current for sensor in sensors]
            throttled += [sensor.current >= sensor.critical - 2 for sensor in sensors if sensor.critical]
    return temperatures, throttled


def output_of(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
    return ""
