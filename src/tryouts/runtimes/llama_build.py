"""Whether a llama.cpp build can use this machine. One that cannot is several times slower, and says nothing."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import nvidia
from .launch import free_port

# As /proc/cpuinfo and llama.cpp name them. The first that the CPU has is the one that counts.
_VECTOR_INSTRUCTIONS = {"avx2": "AVX2", "avx": "AVX", "asimddp": "DOTPROD"}


@cache
def build_notes(program: Path) -> tuple[str, ...]:
    # It lists its instructions only on the way to loading a model, here one that is not there.
    start = ["-lv", "4", "-m", f"{os.devnull}/absent.gguf", "--host", "127.0.0.1", "--port", str(free_port())]
    gpu = machine_gpu()
    notes = (
        vector_note(_output(program, *start), _cpu_flags()),
        gpu and gpu_note(_output(program, "--list-devices"), gpu),
    )
    return tuple(note for note in notes if note)


def vector_note(log: str, cpu_flags: set[str]) -> str | None:
    line = re.search(r"system_info:.*CPU :.*", log)
    best = next((name for flag, name in _VECTOR_INSTRUCTIONS.items() if flag in cpu_flags), None)
    if not line or not best or f" {best} = 1" in line[0]:
        return None
    return f"this llama.cpp build does not use the CPU's {best} instructions, so it is slower than llama.cpp can be"


def gpu_note(listing: str, gpu: str) -> str | None:
    _, listed, devices = listing.partition("Available devices:")
    if not listed or re.search(r"(?m)^\s+(?!BLAS|CPU)\w+: ", devices):
        return None
    return f"this llama.cpp build cannot use the {gpu}, so it runs on the CPU"


def spill_note(log: str, vram_bytes: int | None, weights_bytes: int | None) -> str | None:
    """Newer builds keep the count of layers out of the log, but weights that are on the GPU take its memory."""
    if counts := re.findall(r"offloaded (\d+)/(\d+) layers to GPU", log):
        on_gpu, layers = map(int, counts[-1])
        return f"{layers - on_gpu} of its {layers} layers are on the CPU, not the GPU" if on_gpu < layers else None
    if vram_bytes and weights_bytes and vram_bytes < 0.8 * weights_bytes:  # the embeddings always stay behind
        return f"at least {1 - vram_bytes / weights_bytes:.0%} of its weights are on the CPU, not the GPU"
    return None


def machine_gpu() -> str | None:
    if gpus := nvidia.gpus():
        return gpus[0].name
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "Apple GPU"
    return "AMD GPU" if Path("/dev/kfd").exists() else None


def _cpu_flags() -> set[str]:
    with suppress(OSError):
        return set(Path("/proc/cpuinfo").read_text(errors="replace").split())
    return set()


def _output(program: Path, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=30
        )
        return (done.stdout + done.stderr).decode(errors="replace")
    return ""
