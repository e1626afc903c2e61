"""Estimate the memory that a model takes, and where. `fit`, `doctor` and the choice of slots all use this estimate.

Memory is what a server must hold to run at full speed: each weight once, the whole KV cache, and its buffers.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
import psutil
from msgspec.structs import replace

from ..errors import TryoutsError, Unavailable
from ..machine.hardware import APPLE, gpus, main_gpu, nvidia_gpus
from ..machine.header import Header, read_header
from ..machine.kv_cache import kv_cache_bound
from ..machine.slots import Demand, Slots, extra_slots_that_fit
from ..machine.weights import weights_bytes
from ..records import Settings
from ..records.settings import DEFAULT_CONTEXT
from .llama.limits import Command
from .llama.programs import find_any
from .llama.sizing import ask_llama, can_size
from .servers.llama_cpp import launch_environment

Placement = Literal["gpu", "split", "cpu", "unified"]

_PROGRAM_BYTES, _TOKENIZER_ENTRY_BYTES = 8 << 20, 150  # what llama-server takes beside its buffers
_UNKNOWN_BUFFERS_BYTES = 1 << 29
_MAX_SEPARATE_SLOTS = 8  # slots with a context each take time to set up, as well as memory
_SYSTEM_SHARE, _MAX_SYSTEM_BYTES = 0.25, 8 << 30  # the RAM that is left to the system and other programs


class MemoryEstimate(msgspec.Struct, frozen=True, kw_only=True):
    """The memory that a model would take, in bytes."""

    placement: Placement
    ram_bytes: int  # on unified memory this is all of it
    vram_bytes: int = 0
    kv_cache_bytes: int  # with any recurrent state; part of the two above
    slot_state_bytes: int = 0  # the part of the cache that every slot has for itself
    whole_layers: int = 0  # the layers that cache the whole context, and those that cache a window
    sliding_layers: int = 0
    gpu_weights_bytes: int = 0
    reclaimable_bytes: int = 0  # more RAM that the process seems to hold: pages of the file that it has copied
    overflows_gpu: bool = False
    is_rough: bool = False  # llama.cpp was not asked, and the cache may be smaller

    @property
    def total_bytes(self) -> int:
        return self.ram_bytes + self.vram_bytes

    @property
    def fits(self) -> bool:
        return self.ram_bytes <= usable_ram_bytes() and not self.overflows_gpu


def usable_ram_bytes() -> int:
    total = psutil.virtual_memory().total
    return total - min(int(total * _SYSTEM_SHARE), _MAX_SYSTEM_BYTES)


def total_vram_bytes() -> int:
    return sum(gpu.memory_bytes or 0 for gpu in gpus())


def estimate_memory(weights: Path, settings: Settings = Settings(), server: Command | None = None) -> MemoryEstimate:
    """Estimate a model's memory under these settings, `server_args` included. Nothing is loaded or installed.

    For a GGUF file llama.cpp is asked: `server`, or else the one that is here. Where none can tell, as for a folder
    of Transformers weights, the estimate is rough.
    """
    header = None
    with suppress(TryoutsError, OSError):
        if not weights.is_dir():
            header = read_header(weights)
            if server := server or find_any("server"):
                return llama_memory(server, header, settings)
    return rough_memory(weights_bytes(weights), header or weights, settings)


def llama_memory(server: Command, header: Header, settings: Settings) -> MemoryEstimate:
    """Return what llama.cpp says that a model would take, in the GPU memory that is free now."""
    if not can_size(server):
        raise Unavailable(f"{server[0]} is too old to tell a model's memory. Update it, or take it off your PATH.")
    environment = launch_environment(replace(settings, context=settings.context or DEFAULT_CONTEXT))
    found = ask_llama(server, header, settings.server_args or (), environment)
    is_unified = found.shares_ram or any(gpu.memory_bytes is None for gpu in nvidia_gpus())
    on_gpu: Placement = "split" if found.is_split else "unified" if is_unified else "gpu"
    vram = 0 if is_unified else found.gpu
    overhead = _PROGRAM_BYTES + _TOKENIZER_ENTRY_BYTES * header.tokenizer_entries
    return MemoryEstimate(
        placement=on_gpu if found.gpu_weights else "cpu",
        ram_bytes=found.host + found.gpu - vram + overhead,
        vram_bytes=vram,
        kv_cache_bytes=found.cache,
        slot_state_bytes=found.slot_state,
        whole_layers=found.whole_layers,
        sliding_layers=found.sliding_layers,
        gpu_weights_bytes=found.gpu_weights,
        reclaimable_bytes=found.copied,
        overflows_gpu=found.overflows,
    )


def rough_memory(size: int, model: Header | Path | None = None, settings: Settings = Settings()) -> MemoryEstimate:
    """Place weights of this size, filling the GPUs first. With a `model`, add the most that its cache can take."""
    kv_cache = ((model and kv_cache_bound(model, settings.context or DEFAULT_CONTEXT)) or 0) * (settings.slots or 1)
    total = size + kv_cache + _UNKNOWN_BUFFERS_BYTES
    vram = min(total, total_vram_bytes())
    placement: Placement = "gpu" if vram == total else "split" if vram else "unified" if main_gpu() == APPLE else "cpu"
    return MemoryEstimate(
        placement=placement, ram_bytes=total - vram, vram_bytes=vram, kv_cache_bytes=kv_cache, is_rough=True
    )


def separate_slots(demand: Demand, weights: Path | None, settings: Settings) -> Slots:
    """Choose the slots for a server that gives each a whole context: one, unless more are known to fit."""
    wanted = demand.at_once or min(_MAX_SEPARATE_SLOTS, demand.in_all or _MAX_SEPARATE_SLOTS)
    if wanted == 1 or not weights:
        return Slots(1)
    one = estimate_memory(weights, Settings(context=settings.context, slots=1))  # its flags are not llama.cpp's
    count = min(wanted, 1 + extra_slots_that_fit(one.total_bytes, one.kv_cache_bytes)) if one.kv_cache_bytes else 1
    return Slots(count, take_memory=count > 1 and not demand.timed)
