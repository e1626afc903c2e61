"""Read from llama-server's log where it put a model. The log says so on every system and for every make of GPU."""

import re
from collections import Counter

SPILL_NOTE = re.compile("on the CPU, not the GPU|in slower RAM")  # finds each of the notes of `spill_note`
_BUFFER = re.compile(
    r"(\w+)(?:\[\S*\])? +(model|KV|RS|compute|output|LoRA|\w+ \w+ state) buffer size = +(\d+\.\d+) MiB"
)
_ON_THE_CPU = re.compile(r"CPU|AMX|BLAS|\w+_Host$")
_REPACKED = re.compile(r"CPU_(?!Mapped)|AMX")
_SHARES_RAM = re.compile(r"MTL|Metal")
_MIB = 1 << 20


def vram_bytes(log: str) -> int | None:
    """Return the VRAM that the log says the model takes: 0 if it is all in RAM, None if the log does not say."""
    if not (buffers := _buffer_sizes(log)):
        return None
    return sum(
        size for (place, _), size in buffers.items() if not (_ON_THE_CPU.match(place) or _SHARES_RAM.match(place))
    )


def mapped_bytes(log: str) -> int | None:
    """Return the mapped memory that a server still reads, if it has repacked weights. Otherwise None."""
    buffers = _buffer_sizes(log)
    if not any(_REPACKED.match(place) for place, _ in buffers):
        return None
    return sum(size for (place, _), size in buffers.items() if place.endswith(("_Mapped", "_Host")))


def spill_note(log: str, weights_bytes: int | None, embedding_bytes: int) -> str | None:
    """Say what part of a model that was meant for the GPU is on the CPU.

    `embedding_bytes` is the most that its input embeddings take, which always stay on the CPU and cost no speed.
    """
    if not (counts := re.findall(r"offloaded (\d+)/(\d+) layers to GPU", log)):
        return None
    devices = re.findall(r"using device (\w+) .* - (\d+) MiB free", log)
    on_gpu, layers = map(int, counts[0])  # a draft model's come later
    if on_gpu < layers:
        return f"{layers - on_gpu} of its {layers} layers are on the CPU, not the GPU"

    # Every layer counts as offloaded even where its experts or feed-forward weights did not fit.
    # Only the last GPU is sure to overflow to the CPU: the others may overflow to the next.
    overflowing = re.findall(r"[1-9]\d* layers \( *(\d+) overflowing\)", log)
    if overflowing and (partial := int(overflowing[-1])):
        return f"parts of {partial} of its {layers} layers are on the CPU, not the GPU"
    buffers = _buffer_sizes(log)
    gpu_weights = sum(
        size for (place, kind), size in buffers.items() if kind == "model" and not _ON_THE_CPU.match(place)
    )
    left_behind = (weights_bytes or 0) - embedding_bytes - gpu_weights
    # Some models keep more embeddings than we reckon with. Work that moves to the CPU also splits the graph.
    splits = max(map(int, re.findall(r"graph.* splits = (\d+)", log)), default=0)
    if weights_bytes and left_behind > 0 and devices and splits > len(devices) + 1:
        return f"at least {left_behind / weights_bytes:.0%} of its weights are on the CPU, not the GPU"

    for device, free_mib in devices:
        used = sum(
            size for (place, _), size in buffers.items() if place in (device, f"{device}_Mapped", f"{device}_Private")
        )
        if (excess := used - int(free_mib) * _MIB) > 0:  # the driver then moves memory to RAM, without an error
            return f"it takes {excess // _MIB:,} MiB more than {device} had free, so part of it is in slower RAM"
    return None


def _buffer_sizes(log: str) -> Counter[tuple[str, str]]:
    """Return the logged buffer sizes in bytes, by place (such as CUDA0 or CPU_Mapped) and kind."""
    sizes = Counter[tuple[str, str]]()
    for place, kind, mib in _BUFFER.findall(log):
        if kind == "compute":  # it is reserved again, not added to, whenever the graph changes
            sizes[place, kind] = max(sizes[place, kind], round(float(mib) * _MIB))
        else:
            sizes[place, kind] += round(float(mib) * _MIB)
    return sizes
