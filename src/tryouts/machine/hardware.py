"""Read this machine's hardware and its state: the CPU, the GPUs of any maker, power and temperature."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import psutil

from ..records.machine import Gpu, Machine

T = TypeVar("T")


class Card(NamedTuple):
    maker: Literal["NVIDIA", "AMD", "Intel", "Apple"]
    name: str


APPLE = Card("Apple", "Apple GPU")
DRM, DEVICES = Path("/sys/class/drm"), Path("/dev/dri")
_VIDEO_OUTPUTS = r"HARDWARE\DEVICEMAP\VIDEO"  # Windows rebuilds this key at each boot, so it lists no removed card
_PCI_MAKERS = {"0x1002": "AMD", "0x8086": "Intel"}
_INTEL_INTEGRATED = "0000:00:02.0"  # the PCI address of an Intel CPU's integrated graphics
_MIN_VRAM_BYTES = 3 << 30  # integrated graphics report less, and are seldom faster than the CPU itself
_THERMAL_SLOWDOWN = 0x20 | 0x40  # NVML's flags for a slowdown by the driver and by the hardware


def this_machine() -> Machine:
    """Return this machine's hardware, with its current power source, temperature and load."""
    temperatures, throttled = _read_thermal_sensors()
    return Machine(
        system=f"{platform.system()} {platform.machine()}",
        cpu=_cpu_name(),
        cores=psutil.cpu_count(),
        ram_bytes=psutil.virtual_memory().total,
        gpus=(*gpus(),),
        power=_power_source(),
        temperature_c=max(temperatures, default=None),
        throttled=max(throttled, default=None),
        load=round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None,
    )


@cache
def _cpu_name() -> str:
    if sys.platform == "darwin":
        return output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model")))
        return next(names, platform.machine())
    return platform.processor() or platform.machine()


def _power_source() -> Literal["mains", "battery"] | None:
    with suppress(AttributeError, OSError, RuntimeError):
        if (battery := psutil.sensors_battery()) is None or battery.power_plugged:
            return "mains"
        return None if battery.power_plugged is None else "battery"
    return None


def _read_thermal_sensors() -> tuple[list[float], list[bool]]:
    """Return the temperature of each sensor, and whether each part that has a thermal limit has reached it."""
    temperatures = _query_nvidia(lambda nvml, gpu: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU))
    slowdowns = _query_nvidia(lambda nvml, gpu: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu))
    throttled = [bool(flags & _THERMAL_SLOWDOWN) for flags in slowdowns]
    if sys.platform == "darwin":  # macOS shows temperatures only to root, but anyone may read the thermal pressure
        level = re.search(r"\d+$", output_of("/usr/bin/notifyutil", "-g", "com.apple.system.thermalpressurelevel"))
        throttled += [int(level[0]) >= 2] if level else []
    elif sys.platform == "linux":
        with suppress(OSError):
            sensors = [sensor for chip in psutil.sensors_temperatures().values() for sensor in chip]
            temperatures += [sensor.current for sensor in sensors]
            throttled += [sensor.current >= sensor.critical - 2 for sensor in sensors if sensor.critical]
    return temperatures, throttled


def output_of(*command: str) -> str:
    """Return a quick command's standard output, or "" if it cannot be run."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
    return ""


def gpus() -> list[Gpu]:
    """Return every NVIDIA GPU, and the AMD and Intel ones that have their own memory. Apple's is not listed."""
    return [*nvidia_gpus(), *_other_gpus()]


def main_gpu() -> Card | None:
    """Return the GPU that a model should run on. One that CUDA_VISIBLE_DEVICES hides does not count."""
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return APPLE
    if (cards := nvidia_gpus()) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        return Card("NVIDIA", cards[0].name)
    return next((Card("Intel" if "Intel" in gpu.name else "AMD", gpu.name) for gpu in _other_gpus()), None)


@cache
def _other_gpus() -> list[Gpu]:
    """Return the discrete AMD and Intel GPUs."""
    found = _gpus_in_windows_registry() if sys.platform == "win32" else _gpus_in_sysfs()
    return [gpu for gpu in found if gpu.memory_bytes is None or gpu.memory_bytes >= _MIN_VRAM_BYTES]


def _gpus_in_sysfs() -> Iterator[Gpu]:
    for node in sorted(DRM.glob("renderD*")):
        device = node / "device"
        with suppress(OSError, KeyError, ValueError):
            maker = _PCI_MAKERS[(device / "vendor").read_text().strip()]
            # A container sees the host's cards in /sys, but has a device file only for those that it was given.
            if (DEVICES / node.name).exists() and device.resolve().name != _INTEL_INTEGRATED:
                memory_bytes = int((device / "mem_info_vram_total").read_text()) if maker == "AMD" else None
                yield Gpu(f"{maker} GPU", memory_bytes)


def _gpus_in_windows_registry() -> Iterator[Gpu]:
    if sys.platform == "win32":
        import winreg

        adapters = set()  # each output's value is the key of its adapter, followed by the output's number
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


def nvidia_gpus() -> list[Gpu]:
    def describe_gpu(nvml: Any, gpu: Any) -> Gpu:
        name = nvml.nvmlDeviceGetName(gpu)
        with suppress(nvml.NVMLError):
            return Gpu(name, nvml.nvmlDeviceGetMemoryInfo(gpu).total)
        return Gpu(name, None)

    return _query_nvidia(describe_gpu)


def cuda_version() -> tuple[int, int]:
    """Return the newest CUDA version that the driver supports, or (0, 0) if there is no driver."""
    number = max(_query_nvidia(lambda nvml, _: nvml.nvmlSystemGetCudaDriverVersion()), default=0)
    return number // 1000, number % 1000 // 10


def cuda_compute_capabilities() -> list[tuple[int, int]]:
    return _query_nvidia(lambda nvml, gpu: tuple(nvml.nvmlDeviceGetCudaComputeCapability(gpu)))


def nvidia_free_bytes() -> int:
    return sum(_query_nvidia(lambda nvml, gpu: nvml.nvmlDeviceGetMemoryInfo(gpu).free))


def nvidia_energy_j() -> list[float]:
    """Return the energy that each NVIDIA GPU has used since the driver was loaded."""
    return _query_nvidia(lambda nvml, gpu: nvml.nvmlDeviceGetTotalEnergyConsumption(gpu) / 1000)


def nvidia_vram_bytes(pids: Collection[int]) -> int | None:
    """Return the VRAM that these processes use. None if the driver does not say, as on Windows and in containers."""

    def vram_by_pid(nvml: Any, gpu: Any) -> dict[int, int | None]:
        users = nvml.nvmlDeviceGetComputeRunningProcesses(gpu) + nvml.nvmlDeviceGetGraphicsRunningProcesses(gpu)
        return {user.pid: user.usedGpuMemory for user in users}  # one process can be in both lists

    return sum(used or 0 for users in _query_nvidia(vram_by_pid) for pid, used in users.items() if pid in pids) or None


def _query_nvidia(query: Callable[[Any, Any], T]) -> list[T]:
    """Return `query(nvml, device)` for each NVIDIA GPU, leaving out those for which it fails."""
    nvml, devices = _load_nvml()
    answers = []
    for device in devices:
        with suppress(nvml.NVMLError, AttributeError):  # old drivers lack new calls, and new bindings drop old ones
            answers.append(query(nvml, device))
    return answers


@cache
def _load_nvml() -> tuple[Any, list[Any]]:
    """Return NVIDIA's management library and its device handles. Without a driver, nothing is imported."""
    if shutil.which("nvidia-smi"):
        import pynvml

        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return pynvml, [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    return None, []
