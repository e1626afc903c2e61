"""Ask a llama.cpp build what it can use. One that cannot use this machine is several times slower, and says nothing."""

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
    """What keeps this build from showing a model's true speed here, as notes for the user."""
    gpu = main_gpu() if with_gpu else None
    notes = (vector_note(_start_log(server), cpu_flags()), gpu and gpu_note(ask(*server, "--list-devices"), gpu.name))
    return tuple(note for note in notes if note)


def vector_note(log: str, flags: set[str]) -> str | None:
    line = re.search(r"system_info:.*CPU :.*", log)
    best = next((name for flag, name in _VECTOR_INSTRUCTIONS.items() if flag in flags), None)
    if not line or not best or f" {best} = 1" in line[0]:
        return None
    return f"{HANDICAP} does not use the CPU's {best} instructions, so it is slower than llama.cpp can be"


def gpu_note(listing: str, gpu: str) -> str | None:
    _, listed, devices = listing.partition("Available devices:")
    if not listed or re.search(r"(?m)^\s+(?!BLAS|CPU)\w+: ", devices):
        return None
    return f"{HANDICAP} cannot use the {gpu}, so it runs on the CPU"


def why_unusable(server: Command, *, with_gpu: bool) -> str | None:
    """Prove a build that we got by running it. Returns what is wrong with it, if anything."""
    if "system_info:" not in (log := _start_log(server)):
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
def _start_log(server: Command) -> str:
    """A server lists its instructions only on the way to loading a model, so it is given one that is not there."""
    return ask(
        *server, "-lv", "4", "-m", f"{os.devnull}/absent.gguf", "--host", "127.0.0.1", "--port", str(free_port())
    )


@cache
def ask(*command: str) -> str:
    """All that a short command prints, with none of the user's settings for llama.cpp in effect."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=120)
    except (OSError, subprocess.SubprocessError) as error:
        return str(error)
    return (done.stdout + done.stderr).decode(errors="replace")
