"""Report which programs this machine has and lacks, and which of its models should fit in memory."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from ..machine.hardware import this_machine
from ..records.machine import Machine
from ..sandbox.toolchains import CONDA_NODE
from ..util.event_loop import run_sync
from ..util.install import find_program, pip_install_command, update_conda
from .inventory import FoundModel, find_models
from .llama.limits import handicaps
from .llama.programs import find_any, update_llama
from .memory import Placement, estimate_memory, rough_memory
from .sources.ollama import PACKAGE as OLLAMA
from .sources.pretrained import MLX, TRANSFORMERS, mlx_command, transformers_command

Fit = Literal["on the GPU", "in memory", "partly on the GPU", "with a smaller --context", "no"]

_FROM_CONDA = "tryouts installs it from conda-forge when it is first needed"
_LLAMA_REMEDY = "tryouts downloads or compiles it when it is first needed"
_PLACES: dict[Placement, Fit] = {
    "gpu": "on the GPU",
    "split": "partly on the GPU",
    "cpu": "in memory",
    "unified": "in memory",
}


class Program(msgspec.Struct, frozen=True):
    name: str
    needed_for: str
    found: str | None  # its path, or a package's version
    remedy: str
    notes: tuple[str, ...] = ()


class SizedModel(msgspec.Struct, frozen=True):
    found: FoundModel
    needs_bytes: int | None  # an estimate; None where a server does not tell its size
    fits: Fit | None


class Checkup(msgspec.Struct, frozen=True):
    """What `doctor` found."""

    machine: Machine
    programs: list[Program]
    models: list[SizedModel]


def doctor() -> Checkup:
    """Say what this machine has, what it lacks, and which of its models should fit.

    Installs nothing, and loads no model.
    """
    return Checkup(this_machine(), _find_programs(), [estimate_fit(found) for found in run_sync(find_models())])


def update_runtimes() -> dict[str, str]:
    """Update the llama.cpp and the Ollama that tryouts installed, and say what became of each.

    The user's own are left alone. A new build is another candidate, whose cases are run afresh.
    """
    outcomes = {"llama.cpp": update_llama(), "Ollama": update_conda(OLLAMA)}
    return {runtime: outcome for runtime, outcome in outcomes.items() if outcome}


def estimate_fit(found: FoundModel) -> SizedModel:
    """Estimate the memory that a model needs, and whether it fits on this machine's GPUs or in its RAM."""
    if not found.weights_bytes:
        return SizedModel(found, None, None)
    without_cache = rough_memory(found.weights_bytes)
    memory = estimate_memory(Path(found.path)) if found.path and Path(found.path).exists() else without_cache
    fits: Fit = _PLACES[memory.placement] if memory.fits else "with a smaller --context" if without_cache.fits else "no"
    return SizedModel(replace(found, kv_cache_bytes=memory.kv_cache_bytes or None), memory.total_bytes, fits)


def _find_programs() -> list[Program]:
    llama, mlx = find_any("server"), mlx_command()
    lms = shutil.which("lms") or shutil.which("lms", path=Path.home() / ".lmstudio/bin")
    mlx_found = (version("mlx-lm") if mlx[1:] else mlx[0]) if mlx else None
    llama_found = llama[0] if llama else None
    transformers = version("transformers") if transformers_command() else None
    programs = [
        Program("llama.cpp", ".gguf files, hf:", llama_found, _LLAMA_REMEDY, handicaps(llama) if llama else ()),
        _conda_program("Ollama", "ollama:", "ollama", OLLAMA),
        Program("MLX", "mlx:", mlx_found, pip_install_command(*MLX)),
        Program("Transformers", "transformers:", transformers, pip_install_command(*TRANSFORMERS)),
        Program("LM Studio", "its URL", lms, "get it from lmstudio.ai, then run `lms server start`"),
        Program("vLLM", "its URL, or a script", shutil.which("vllm"), "pip install vllm"),
        _conda_program("Node", "agents, JavaScript tasks", "node", CONDA_NODE),
    ]
    if sys.platform == "linux":
        programs.append(_conda_program("bubblewrap", "running code", "bwrap", "bubblewrap"))
    return programs


def _conda_program(name: str, needed_for: str, command: str, package: str) -> Program:
    """Describe a program that tryouts can install from conda-forge, with its path if it is already here."""
    path = find_program(command, package)
    return Program(name, needed_for, str(path) if path else None, _FROM_CONDA)
