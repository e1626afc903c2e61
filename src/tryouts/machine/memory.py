"""What a server's processes take of this machine while they work: memory, energy, and the CPU left to others."""

import ctypes
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Self

import msgspec
import psutil

from . import nvidia
from .gpus import gpus

POWERCAP = Path("/sys/class/powercap")
_EVERY_S = 0.2
_SHORTEST_LOAD_S = 0.5  # CPU time is counted in ticks of 10 ms


class Memory(msgspec.Struct, frozen=True):
    mean_bytes: int
    peak_bytes: int


class Footprint(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All is None for a server whose processes are not on this machine."""

    ram: Memory | None = None
    vram: Memory | None = None  # on a machine with a GPU, None is unknown and not nothing
    energy_j: float | None = None  # of the CPU packages and GPUs that tell it, whoever used them
    background_cores: float | None = None  # kept busy by other programs


class ResourceMeter:
    """Samples in a thread of its own, from counters so cheap to read that streams in flight are not held up."""

    def __init__(self, find_processes: Callable[[], Sequence[psutil.Process]], stated_vram: int | None = None) -> None:
        """`stated_vram` is the runtime's own figure, for where the driver gives none."""
        self._stated_vram = stated_vram if stated_vram or gpus() else None
        self.footprint = Footprint()  # known on leaving
        self._find_processes, self._processes = find_processes, find_processes()
        self._ram: list[int] = []
        self._vram: list[int] = []
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if self._processes:
            self._began, self._others_s = time.monotonic(), _others_cpu_s(self._processes)
            self._marks, self._energy = _high_water_marks(self._processes), _Energy()
            self._sample()
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._thread.is_alive():
            return
        self._stop.set()
        self._thread.join()
        seconds, others_s = time.monotonic() - self._began, _others_cpu_s(self._processes) - self._others_s
        marks = _high_water_marks(self._processes)
        # A mark that has risen shows a peak that may have fallen between two samples.
        risen = {each: mark for each, mark in marks.items() if mark > self._marks.get(each, 0)}
        spike = sum(risen.values()) + _resident_bytes([each for each in self._processes if each not in risen])
        self._sample()
        timed = seconds >= _SHORTEST_LOAD_S and marks.keys() == self._marks.keys()
        self.footprint = Footprint(
            ram=_memory(self._ram, spike),
            vram=_memory(self._vram or ([] if self._stated_vram is None else [self._stated_vram])),
            energy_j=self._energy.used_j(),
            background_cores=round(max(0, others_s / seconds), 2) if timed else None,
        )

    def _watch(self) -> None:
        while not self._stop.wait(_EVERY_S):
            self._sample()

    def _sample(self) -> None:
        if not all(each.is_running() for each in self._processes):  # finding them reads the whole process table
            self._processes = self._find_processes()
        if ram := _resident_bytes(self._processes):
            self._ram.append(ram)
        if vram := nvidia.vram_bytes({each.pid for each in self._processes}):
            self._vram.append(vram)
        self._energy.add_packages()


class _Energy:
    def __init__(self) -> None:
        # Only packages: the other zones are parts of them, or hold them.
        self._zones = [zone for zone in POWERCAP.glob("intel-rapl:*") if _text(zone / "name").startswith("package")]
        self._counters_uj: dict[Path, int] = {}
        self._packages_uj, self._gpus_j = 0, nvidia.energy_j()

    def add_packages(self) -> None:
        """Called often, since a counter starts over within minutes."""
        for zone in self._zones:
            with suppress(ValueError):  # most systems let only root read it
                now = int(_text(zone / "energy_uj"))
                used = now - self._counters_uj.get(zone, now)
                self._packages_uj += used if used >= 0 else used + int(_text(zone / "max_energy_range_uj"))
                self._counters_uj[zone] = now

    def used_j(self) -> float | None:
        gpus_j = sum(after - before for before, after in zip(self._gpus_j, nvidia.energy_j(), strict=False))
        return self._packages_uj / 1e6 + gpus_j or None


def _memory(samples: Sequence[int], spike: int = 0) -> Memory | None:
    return Memory(round(fmean(samples)), max(spike, *samples)) if samples else None


def _resident_bytes(processes: Sequence[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += max(process.memory_info().rss, _apple_footprint(process.pid))
    return total


def _apple_footprint(pid: int) -> int:
    """What Activity Monitor shows. Unlike the resident size, it holds Metal's buffers and no mapped files."""
    usage = (ctypes.c_uint64 * 12)()  # rusage_info_v0
    if sys.platform == "darwin":
        ctypes.CDLL(None).proc_pid_rusage(pid, 0, usage)
    return int(usage[9])


def _high_water_marks(processes: Sequence[psutil.Process]) -> dict[psutil.Process, int]:
    """The most that each has ever held, where Linux tells it; otherwise 0."""
    found = {each: re.search(r"VmHWM:\s*(\d+)", _text(Path(f"/proc/{each.pid}/status"))) for each in processes}
    return {each: int(mark[1]) * 1024 if mark else 0 for each, mark in found.items()}


def _others_cpu_s(processes: Sequence[psutil.Process]) -> float:
    times = psutil.cpu_times()
    busy_s: float = sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "steal"))
    for process in {*processes, psutil.Process()}:
        with suppress(psutil.Error):
            busy_s -= sum(process.cpu_times()[:2])
    return busy_s


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
