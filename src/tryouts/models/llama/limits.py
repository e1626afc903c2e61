"""Check whether a llama.cpp build can use this CPU and GPU. One that cannot is several times slower, silently."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...machine.hardware import main_gpu, output_of
from ...records.candidate import HANDICAP
from ..launch import free_port

Command = tuple[str, ...]  # starts one of llama.cpp's tools: ("llama-server",) or ("llama", "serve"), with its path

BETTER_BUILD = (
    "Put a llama.cpp that suits this machine on your PATH. With none there, tryouts gets one by itself if it can reach "
    "GitHub, or else PyPI with a C++ compiler and any GPU's toolkit installed. "
    "`tryouts doctor --update` tries again. "
    "To time the CPU of a machine with a GPU, add --server-args '--device none'."
)
# As /proc/cpuinfo and llama.cpp name them. The first that the CPU has is the one that counts.
_VECTOR_INSTRUCTIONS = {"avx2": "AVX2", "avx": "AVX", "asimddp": "DOTPROD"}
_WINDOWS_FEATURES = {"avx2": 40, "avx": 39, "asimddp": 43}  # for IsProcessorFeaturePresent


def handicaps(server: Command, *, with_gpu: bool = True) -> tuple[str, ...]:
    """Return notes on what keeps this build from running at full speed here: unused CPU instructions or GPU."""
    notes = [vector_note(_startup_log(server), cpu_flags())]
    if with_gpu and (gpu := main_gpu()):
        notes.append(gpu_note(llama_output(*server, "--list-devices"), gpu.name))
    return tuple(note for note in notes if note)


def vector_note(log: str, flags: set[str]) -> str | None:
    """Return a note if a build's log shows that it does not use the best vector instructions in the CPU's `flags`."""
    line = re.search(r"system_info:.*CPU :.*", log)
    best = next((name for flag, name in _VECTOR_INSTRUCTIONS.items() if flag in flags), None)
    if not line or not best or f" {best} = 1" in line[0]:
        return None
    return f"{HANDICAP} does not use the CPU's {best} instructions, so it is slower than llama.cpp can be"


def gpu_note(listing: str, gpu: str) -> str | None:
    """Return a note if a build's `--list-devices` output shows no GPU."""
    _, listed, devices = listing.partition("Available devices:")
    if not listed or re.search(r"(?m)^\s+(?!BLAS|CPU)\w+: ", devices):
        return None
    return f"{HANDICAP} cannot use the {gpu}, so it runs on the CPU"


def why_unusable(server: Command, *, with_gpu: bool) -> str | None:
    """Run a newly installed build, and return what is wrong with it, or None."""
    if "system_info:" not in (log := _startup_log(server)):
        return f"it does not run here: {log.strip()[-300:] or 'it printed nothing'}"
    return next(iter(handicaps(server, with_gpu=with_gpu)), None)


def cpu_flags() -> set[str]:
    if sys.platform == "win32":
        has = ctypes.windll.kernel32.IsProcessorFeaturePresent
        return {flag for flag, feature in _WINDOWS_FEATURES.items() if has(feature)}
    if sys.platform == "darwin":  # only Intel Macs have these keys, and every build for Apple's own CPUs is fast
        features = output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.features", "machdep.cpu.leaf7_features")
        return set(features.lower().replace("avx1.0", "avx").split())
    with suppress(OSError):
        listed = re.search(r"(?m)^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(errors="replace"))
        return set(listed[1].split()) if listed else set()
    return set()


@cache
def _startup_log(server: Command) -> str:
    """Return the log in which a server lists its CPU instructions, by starting it on a model that does not exist."""
    absent = f"{os.devnull}/absent.gguf"
    return llama_output(*server, "-lv", "4", "-m", absent, "--host", "127.0.0.1", "--port", str(free_port()))


@cache
def llama_output(*command: str) -> str:
    """Return all that a short llama.cpp command prints, when run without the user's LLAMA_ variables."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=120)
    except (OSError, subprocess.SubprocessError) as error:
        return str(error)
    return (result.stdout + result.stderr).decode(errors="replace")
