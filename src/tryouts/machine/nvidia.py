"""NVIDIA GPUs, through their driver. On a machine with none, nothing is imported and nothing is known."""

import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_THERMAL_SLOWDOWN = 0x20 | 0x40  # by the driver, by the hardware


class Gpu(msgspec.Struct, frozen=True):
    name: str
    memory_bytes: int | None  # None where it shares the machine's


def gpus() -> list[Gpu]:
    return _each(_gpu)


def cuda_version() -> tuple[int, int]:
    """The newest CUDA that the driver supports, or (0, 0)."""
    number = max(_each(lambda nvml, _: nvml.nvmlSystemGetCudaDriverVersion()), default=0)
    return number // 1000, number % 1000 // 10


def compute_capabilities() -> list[tuple[int, int]]:
    return _each(lambda nvml, device: tuple(nvml.nvmlDeviceGetCudaComputeCapability(device)))


def free_bytes() -> list[int]:
    return _each(lambda nvml, device: nvml.nvmlDeviceGetMemoryInfo(device).free)


def temperatures_c() -> list[float]:
    return _each(lambda nvml, device: nvml.nvmlDeviceGetTemperature(device, nvml.NVML_TEMPERATURE_GPU))


def throttled() -> list[bool]:
    return _each(lambda nvml, device: bool(nvml.nvmlDeviceGetCurrentClocksThrottleReasons(device) & _THERMAL_SLOWDOWN))


def energy_j() -> list[float]:
    """Since the driver was loaded."""
    return _each(lambda nvml, device: nvml.nvmlDeviceGetTotalEnergyConsumption(device) / 1000)


def vram_bytes(pids: Collection[int]) -> int | None:
    """None where the driver does not tell it by process, as on Windows and in containers."""

    def by_process(nvml: Any, device: Any) -> dict[int, int | None]:
        users = nvml.nvmlDeviceGetComputeRunningProcesses(device) + nvml.nvmlDeviceGetGraphicsRunningProcesses(device)
        return {user.pid: user.usedGpuMemory for user in users}  # one process can be in both lists

    return sum(used or 0 for users in _each(by_process) for pid, used in users.items() if pid in pids) or None


def _gpu(nvml: Any, device: Any) -> Gpu:
    name = nvml.nvmlDeviceGetName(device)
    with suppress(nvml.NVMLError):
        return Gpu(name, nvml.nvmlDeviceGetMemoryInfo(device).total)
    return Gpu(name, None)


def _each(read: Callable[[Any, Any], T]) -> list[T]:
    """Of the GPUs that can answer."""
    nvml, devices = _driver()
    answers = []
    for device in devices:
        with suppress(nvml.NVMLError, AttributeError):  # old drivers lack new calls, and new bindings drop old ones
            answers.append(read(nvml, device))
    return answers


@cache
def _driver() -> tuple[Any, list[Any]]:
    if shutil.which("nvidia-smi"):
        import pynvml

        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return pynvml, [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    return None, []
