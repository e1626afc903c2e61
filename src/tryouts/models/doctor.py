"""Report which programs this machine has and lacks, and which of its models should fit in memory."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec

from ..machine.hardware import this_machine
from ..records.machine import Machine
from ..sandbox.toolchains import CONDA_NODE
from ..util.event_loop import run_sync
from ..util.install import find_program, pip_install_command, update_conda
from .inventory import FoundModel, find_models
from .llama.limits import handicaps
from .llama.programs import find_generic, find_llama, update_llama
from .sources.ollama import PACKAGE as OLLAMA
from .sources.pretrained import MLX, TRANSFORMERS, mlx_command, transformers_command

Fit = Literal["on the GPU", "in memory", "partly on the GPU", "with a smaller --context", "no"]

_FROM_CONDA = "tryouts installs it from conda-forge when it is first needed"
_LLAMA_REMEDY = "tryouts downloads or compiles it when it is first needed"
_BUFFERS_BYTES = 1 << 29
_USABLE_RAM = 0.75  # the system needs the rest, and macOS gives a GPU no more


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
    machine = this_machine()
    return Checkup(machine, _find_programs(), [estimate_fit(found, machine) for found in run_sync(find_models())])


def update_runtimes() -> dict[str, str]:
    """Update the llama.cpp and the Ollama that tryouts installed, and say what became of each.

    The user's own are left alone. A new build is another candidate, whose cases are run afresh.
    """
    outcomes = {"llama.cpp": update_llama(), "Ollama": update_conda(OLLAMA)}
    return {runtime: outcome for runtime, outcome in outcomes.items() if outcome}


def estimate_fit(found: FoundModel, machine: Machine) -> SizedModel:
    """Estimate the memory that a model needs, and whether it fits on this machine's GPUs or in its RAM."""
    if not found.weights_bytes:
        return SizedModel(found, None, None)
    without_cache = found.weights_bytes + _BUFFERS_BYTES
    needs = without_cache + (found.kv_cache_bytes or 0)
    ram, vram = machine.ram_bytes * _USABLE_RAM, sum(gpu.memory_bytes or 0 for gpu in machine.gpus)
    verdicts: dict[Fit, bool] = {
        "on the GPU": needs <= vram,
        "partly on the GPU": vram > 0 and needs <= ram + vram,
        "in memory": needs <= ram,
        "with a smaller --context": without_cache <= ram + vram,
        "no": True,
    }
    return SizedModel(found, needs, next(verdict for verdict, holds in verdicts.items() if holds))


def _find_programs() -> list[Program]:
    llama, mlx = find_llama("server") or find_generic("server"), mlx_command()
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
