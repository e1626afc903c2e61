"""Measure a server's memory, the energy used, and the CPU load of other programs."""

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

import psutil

from ..records.machine import Footprint, Memory
from .hardware import gpus, nvidia_energy_j, nvidia_vram_bytes

POWERCAP = Path("/sys/class/powercap")
_SAMPLE_INTERVAL_S = 0.2
_MIN_LOAD_WINDOW_S = 0.5  # CPU time is counted in ticks of 10 ms, so a shorter window would be noise


class ResourceMeter:
    """Measures a server's footprint during a `with` block, by sampling cheap counters in a background thread."""

    def __init__(
        self,
        find_processes: Callable[[], Sequence[psutil.Process]],
        stated_vram: int | None = None,
        stated_mapped: int | None = None,
    ) -> None:
        """`stated_vram` is the runtime's own figure, which is used if the driver reports none.

        `stated_mapped` is how much of its mapped files the runtime reads. Pages beyond that are not counted: they
        hold weights that it has copied, and the system takes them back at no cost.
        """
        self._stated_mapped = stated_mapped
        self._stated_vram = stated_vram if stated_vram or gpus() else None
        self.footprint = Footprint()  # set when the block ends
        self._find_processes, self._processes = find_processes, find_processes()
        self._ram: list[int] = []
        self._vram: list[int] = []
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._sample_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        if self._processes:
            self._began, self._others_s = time.monotonic(), _other_programs_cpu_s(self._processes)
            self._peaks, self._energy = _peak_resident_bytes(self._processes), _EnergyMeter()
            self._take_sample()
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._thread.is_alive():
            return
        self._stop.set()
        self._thread.join()
        seconds, others_s = time.monotonic() - self._began, _other_programs_cpu_s(self._processes) - self._others_s
        peaks = _peak_resident_bytes(self._processes)
        # If the kernel's peak for a process has risen, it shows a spike that may have fallen between two samples.
        risen = {process: peak for process, peak in peaks.items() if peak > self._peaks.get(process, 0)}
        spike = sum(risen.values()) + _resident_bytes([process for process in self._processes if process not in risen])
        spike -= self._reclaimable_bytes()
        self._take_sample()
        load_is_known = seconds >= _MIN_LOAD_WINDOW_S and peaks.keys() == self._peaks.keys()
        self.footprint = Footprint(
            ram=_mean_and_peak(self._ram, spike),
            vram=_mean_and_peak(self._vram or ([] if self._stated_vram is None else [self._stated_vram])),
            energy_j=self._energy.used_j(),
            background_cores=round(max(0, others_s / seconds), 2) if load_is_known else None,
        )

    def _sample_until_stopped(self) -> None:
        while not self._stop.wait(_SAMPLE_INTERVAL_S):
            self._take_sample()

    def _take_sample(self) -> None:
        if not all(process.is_running() for process in self._processes):  # finding them reads the whole process table
            self._processes = self._find_processes()
        if ram := _resident_bytes(self._processes):
            self._ram.append(ram - self._reclaimable_bytes())
        if vram := nvidia_vram_bytes({process.pid for process in self._processes}):
            self._vram.append(vram)
        self._energy.read_cpu_counters()

    def _reclaimable_bytes(self) -> int:
        """Return the resident pages of files that the runtime does not read. Only Linux tells them apart."""
        if self._stated_mapped is not None:
            with suppress(psutil.Error):
                from_files = sum(getattr(process.memory_info(), "shared", 0) for process in self._processes)
                return max(0, from_files - self._stated_mapped)
        return 0


class _EnergyMeter:
    def __init__(self) -> None:
        # Only package zones count: every other zone is part of a package, or contains one.
        zones = POWERCAP.glob("intel-rapl:*")
        self._zones = [zone for zone in zones if _read_or_empty(zone / "name").startswith("package")]
        self._counters_uj: dict[Path, int] = {}
        self._packages_uj, self._gpus_j = 0, nvidia_energy_j()

    def read_cpu_counters(self) -> None:
        """Add the energy that the CPUs have used since the last call. Call it often: a counter wraps in minutes."""
        for zone in self._zones:
            with suppress(ValueError):  # most systems let only root read it
                now = int(_read_or_empty(zone / "energy_uj"))
                used = now - self._counters_uj.get(zone, now)
                self._packages_uj += used if used >= 0 else used + int(_read_or_empty(zone / "max_energy_range_uj"))
                self._counters_uj[zone] = now

    def used_j(self) -> float | None:
        """Return the joules that the CPUs and GPUs have used so far, or None if none of them reports it."""
        gpus_j = sum(after - before for before, after in zip(self._gpus_j, nvidia_energy_j(), strict=False))
        return self._packages_uj / 1e6 + gpus_j or None


def _mean_and_peak(samples: Sequence[int], spike: int = 0) -> Memory | None:
    return Memory(round(fmean(samples)), max(spike, *samples)) if samples else None


def _resident_bytes(processes: Sequence[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += max(process.memory_info().rss, _macos_footprint_bytes(process.pid))
    return total


def _macos_footprint_bytes(pid: int) -> int:
    """Return the figure in Activity Monitor, which includes Metal's buffers and no mapped files. 0 except on macOS."""
    usage = (ctypes.c_uint64 * 12)()  # rusage_info_v0
    if sys.platform == "darwin":
        ctypes.CDLL(None).proc_pid_rusage(pid, 0, usage)
    return int(usage[9])


def _peak_resident_bytes(processes: Sequence[psutil.Process]) -> dict[psutil.Process, int]:
    """Return the most RAM that each process has ever held. Only Linux reports it; elsewhere it is 0."""
    found = {p: re.search(r"VmHWM:\s*(\d+)", _read_or_empty(Path(f"/proc/{p.pid}/status"))) for p in processes}
    return {process: int(peak[1]) * 1024 if peak else 0 for process, peak in found.items()}


def _other_programs_cpu_s(processes: Sequence[psutil.Process]) -> float:
    """Return the CPU seconds used since boot by everything except `processes` and tryouts itself."""
    times = psutil.cpu_times()
    busy_s: float = sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "steal"))
    for process in {*processes, psutil.Process()}:
        with suppress(psutil.Error):
            busy_s -= sum(process.cpu_times()[:2])
    return busy_s


def _read_or_empty(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
