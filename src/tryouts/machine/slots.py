"""Choose how many slots a server that we start gets: the requests that it works on at once.

Each step of decoding reads all the weights once, however many replies it advances. So more slots finish a run sooner,
until the processor and not the memory is the limit. They may also take memory, which must never push out the weights.
"""

from typing import NamedTuple

import msgspec
import psutil

from .hardware import gpus, main_gpu, nvidia_free_bytes

_MAX_CPU_SLOTS, _MAX_GPU_SLOTS = 16, 32
_SHARE_FOR_SLOTS = 0.5  # of the memory that the model leaves; the rest covers buffers and our estimates' errors


class Demand(NamedTuple):
    """The load that a server is started for."""

    at_once: int | None = None  # the requests that will be sent together; None for as many as finish the work soonest
    timed: bool = False  # its speed and memory are measured with just these slots
    in_all: int = 0  # the attempts of the whole job, where that is known
    has_images: bool = False


class Slots(msgspec.Struct, frozen=True):
    """The slots that tryouts chose for a server."""

    count: int
    shared_tokens: int | None = None  # the context that they share, unless each has its own
    take_memory: bool = False  # whether they make the server use more memory than it would in daily use


def max_slots(demand: Demand) -> int:
    """Return how many requests a server should work on at once: as demanded, or else our cap for a CPU or a GPU."""
    return demand.at_once or (_MAX_GPU_SLOTS if main_gpu() else _MAX_CPU_SLOTS)


def extra_slots_that_fit(model_bytes: int, slot_bytes: int) -> int:
    """Return how many more slots of `slot_bytes` fit in free memory, beside a model of `model_bytes`."""
    return max(0, int(_SHARE_FOR_SLOTS * (free_bytes() - model_bytes) / slot_bytes))


def free_bytes() -> int:
    """Return the memory available to a model: that of the discrete GPUs, or else free RAM."""
    return nvidia_free_bytes() or sum(gpu.memory_bytes or 0 for gpu in gpus()) or psutil.virtual_memory().available
