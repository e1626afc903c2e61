"""Estimate a model's decode speed from short timings of llama-server on this machine.

A token costs a time for each layer, for each byte of weights that it reads, and for each earlier token that a head
attends to. A byte's time depends on its type, since a CPU is often slower to unpack weights than to fetch them.
"""

import os
import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil

from ...machine.hardware import gpus
from ...machine.header import Header
from ...machine.pretrained import read_json
from ...machine.weights import file_stamp
from ...progress import notify
from ...records import Settings, digest
from ...util.event_loop import run_sync
from ...util.install import cache_dir
from ..memory import MemoryEstimate
from .blanks import BLOCK, HEAD_SIZE, LAYERS, Blank, blank_tensors, time_blank
from .limits import Command

_CPU_BLANK, _GPU_BLANK = (256 << 20, 1024), (1 << 30, 16384)  # bytes of weights and depth: more than a cache holds
_HEADS, _ATTENDING_HEADS = 16, 48
_EXCHANGE_TOKENS = 128  # in the context, on average, while a short question is answered
_MINOR_SHARE = 0.05  # a type with less than this of the commonest type's bytes is not timed
_THREADS, _VARIABLES = ("-t", "--threads"), re.compile(r"LLAMA_ARG_|GGML_|\w+_VISIBLE_DEVICES")
_UNREAD = re.compile(r"per_layer_token_embd|(?:v|a|mm)\.")  # a table that is looked up, and encoders of images or sound


class _Device(NamedTuple):
    """What a timing is made with."""

    build: str
    arguments: tuple[str, ...]
    blank_bytes: int
    blank_depth: int


class _Share(NamedTuple):
    """The part of a token's work that falls to one device."""

    bytes_by_type: Counter[int]
    layers: set[int]


class Calibration:
    """Timings of llama.cpp on this machine. Each is made when it is first needed, and kept in the cache."""

    def __init__(self) -> None:
        self._seconds: dict[Path, float] = {}
        self._has_timed = self.was_busy = False  # a timing on a busy machine is used, but not cached

    def decode_tps(
        self, server: Command, header: Header, memory: MemoryEstimate, settings: Settings, depth: int = 0
    ) -> float:
        """Return the tokens a second of one stream, after `depth` tokens of conversation."""
        flags = pairwise(settings.server_args or ())
        threads, build = [word for pair in flags if pair[0] in _THREADS for word in pair], file_stamp(Path(server[0]))
        gpu = _Device(build, (*threads, "-ngl", "999"), *_GPU_BLANK)
        cpu = _Device(build, (*threads, "--device", "none"), *_CPU_BLANK)
        attended, seconds = _attended(header, memory, depth + _EXCHANGE_TOKENS), 0.0
        for device, (types, layers) in zip((gpu, cpu), _shares(header, memory), strict=True):
            if types:
                seconds += types.total() * self._byte_s(device, header, types)
                seconds += len(layers) * self._token_s(device, Blank()) / LAYERS
            if layers and attended:
                seconds += attended * len(layers) / header.get("block_count") * self._attend_s(device, header, settings)
        return 1 / seconds

    def _byte_s(self, device: _Device, header: Header, types: Counter[int]) -> float:
        """Return the mean time for a byte of weights, in this mix of types."""
        major = {kind: count for kind, count in types.items() if count >= _MINOR_SHARE * max(types.values())}
        seconds = 0.0
        for kind, count in major.items():
            sample = max((tensor for tensor in header.tensors if tensor.kind == kind), key=lambda tensor: tensor.size)
            blank = Blank(device.blank_bytes, kind, round(BLOCK * sample.size / sample.elements), _HEADS)
            seconds += (
                count * self._extra_s(device, blank, Blank()) / sum(tensor.size for tensor in blank_tensors(blank))
            )
        return seconds / sum(major.values())

    def _attend_s(self, device: _Device, header: Header, settings: Settings) -> float:
        """Return the time that attention takes for one dimension of one head and one earlier token."""
        heads, kv_heads = (_most(header.get(f"attention.{key}", 0)) for key in ("head_count", "head_count_kv"))
        group = min(max(heads // (kv_heads or heads), 1), _HEADS)  # heads that share their keys read them only once
        empty = Blank(heads=_ATTENDING_HEADS // group * group, kv_heads=_ATTENDING_HEADS // group)
        deep = empty._replace(depth=device.blank_depth)
        if kind := settings.kv_cache:
            device = device._replace(arguments=(*device.arguments, "-ctk", kind, "-ctv", kind))
        return self._extra_s(device, deep, empty) / (LAYERS * deep.heads * HEAD_SIZE * deep.depth)

    def _extra_s(self, device: _Device, blank: Blank, base: Blank) -> float:
        """Return how much longer a token takes in one model than in another. Noise cannot make it negative."""
        seconds = self._token_s(device, blank)
        return max(seconds - self._token_s(device, base), seconds / 10)

    def _token_s(self, device: _Device, blank: Blank) -> float:
        variables = {name: value for name, value in os.environ.items() if _VARIABLES.match(name)}
        path = cache_dir("speeds") / digest(device, psutil.cpu_count(), gpus(), variables, blank)
        if path in self._seconds:
            return self._seconds[path]
        if not isinstance(seconds := read_json(path).get("token_s"), float):
            if not self._has_timed:
                notify("Timing llama.cpp on this machine, once for each type of weights ...")
            self._has_timed = True
            seconds, was_busy = run_sync(time_blank(blank, device.arguments))
            self.was_busy |= was_busy
            if not was_busy:
                with suppress(OSError):
                    path.write_bytes(msgspec.json.encode({"token_s": seconds}))
        return self._seconds.setdefault(path, seconds)


def _shares(header: Header, memory: MemoryEstimate) -> tuple[_Share, _Share]:
    """Return the GPU's share of a token's work, and the CPU's."""
    layers = header.get("block_count") - header.get("nextn_predict_layers", 0)
    has_output = any(tensor.name == "output.weight" for tensor in header.tensors)
    used = min(1, _most(header.get("expert_used_count", 1)) / (header.get("expert_count") or 1))
    room = {"cpu": 0, "split": memory.gpu_weights_bytes}.get(memory.placement, header.file_bytes)
    gpu, cpu = _Share(Counter(), set()), _Share(Counter(), set())
    for tensor in sorted(header.tensors, key=lambda tensor: "_exps" in tensor.name):  # experts are the first to spill
        layer = int(found[1]) if (found := re.match(r"blk\.(\d+)", tensor.name)) else -1
        if _UNREAD.match(tensor.name) or layer >= layers or (has_output and tensor.name == "token_embd.weight"):
            continue
        room -= tensor.size
        share = gpu if room >= 0 else cpu
        share.bytes_by_type[tensor.kind] += round(tensor.size * (used if "_exps" in tensor.name else 1))
        if layer >= 0 and layer not in gpu.layers:
            share.layers.add(layer)
    return gpu, cpu


def _attended(header: Header, memory: MemoryEstimate, tokens: int) -> int:
    """Return the work of attention for one token: head dimensions times earlier tokens, over all heads and layers."""
    if not (heads := _most(header.get("attention.head_count", 0))):
        return 0
    size = header.get("attention.key_length") or header.get("embedding_length") // heads
    window = min(tokens, header.get("attention.sliding_window") or tokens)
    sliding = memory.sliding_layers * window * header.get("attention.key_length_swa", size)
    return int(heads * (memory.whole_layers * tokens * size + sliding))


def _most(count: int | list[int]) -> int:
    """Return the largest value of a field that may be given layer by layer."""
    return max(count) if isinstance(count, list) else count
