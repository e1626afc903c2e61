"""Time llama-server on blank models: made-up ones whose weights are zeros, which cost as much to run as any."""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec
import psutil

from ...machine.header import Header, Tensor, write_stand_in
from ...machine.meter import ResourceMeter
from ...records import Candidate, Json, Settings
from ..sources.gguf import GgufFile

LAYERS, HEAD_SIZE = 16, 64
BLOCK = 256  # weights; every type's block divides it
_WIDTH, _VOCABULARY = 1024, 65536
_F32, _F16 = 0, 1
_TIMINGS, _TIMING_S, _MIN_TOKENS, _MAX_TOKENS = 3, 0.25, 4, 32
_BUSY_SHARE = 0.2  # of the cores


class Blank(NamedTuple):
    """The shape of a blank model. By default it is as thin as can be, so that only its layers take time."""

    size: int = 0  # roughly the bytes of its weights
    kind: int = _F16
    block_bytes: int = 2 * BLOCK
    heads: int = 1
    kv_heads: int = 1
    depth: int = 0  # the tokens in its context while it is timed


class _Timings(msgspec.Struct):
    predicted_per_token_ms: float


class _Completion(msgspec.Struct):
    timings: _Timings


def blank_tensors(blank: Blank) -> list[Tensor]:
    width, queries, keys = _WIDTH if blank.size else HEAD_SIZE, blank.heads * HEAD_SIZE, blank.kv_heads * HEAD_SIZE
    layer_weights = (blank.size * BLOCK // blank.block_bytes - _VOCABULARY * width) // LAYERS
    inner = max(1, (layer_weights - 2 * width * (queries + keys)) // (3 * width * BLOCK)) * BLOCK
    layer = {"attn_q": (width, queries), "attn_k": (width, keys), "attn_v": (width, keys)}
    layer |= {"attn_output": (queries, width), "ffn_gate": (width, inner), "ffn_up": (width, inner)}
    layer |= {"ffn_down": (inner, width)}
    matrices = {f"blk.{index}.{name}": shape for index in range(LAYERS) for name, shape in layer.items()}
    norms = ["output_norm", *(f"blk.{index}.{name}_norm" for index in range(LAYERS) for name in ("attn", "ffn"))]
    return [
        Tensor(f"{name}.weight", shape, blank.kind, shape[0] * shape[1] * blank.block_bytes // BLOCK)
        for name, shape in (matrices | {"token_embd": (width, _VOCABULARY)}).items()
    ] + [Tensor(f"{name}.weight", (width,), _F32, 4 * width) for name in norms]


def _header(blank: Blank, context: int) -> Header:
    tensors = blank_tensors(blank)
    width, inner = next(tensor.shape for tensor in tensors if "ffn_up" in tensor.name)
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    fields: Json = {
        "general.architecture": "llama",
        "llama.block_count": LAYERS,
        "llama.context_length": context,
        "llama.embedding_length": width,
        "llama.feed_forward_length": inner,
        "llama.attention.head_count": blank.heads,
        "llama.attention.head_count_kv": blank.kv_heads,
        "llama.attention.key_length": HEAD_SIZE,
        "llama.attention.value_length": HEAD_SIZE,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": [*tokens, *(f"w{n}" for n in range(len(tokens), _VOCABULARY))],
    }
    return Header({}, {}, tensors).with_fields(fields)


async def time_blank(blank: Blank, arguments: tuple[str, ...]) -> tuple[float, bool]:
    """Return the seconds that a token takes, and whether other programs were busy meanwhile."""
    context, word = blank.depth + 2 * _MAX_TOKENS, _VOCABULARY - 1
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_stand_in(_header(blank, context), path := Path(folder, "blank.gguf"))
        settings = Settings(context=context, slots=1, server_args=(*arguments, "--fit", "off"))
        async with GgufFile(Candidate(source=str(path), settings=settings)).connect() as server:

            async def token_s(tokens: int) -> float:
                request = {"prompt": [word] * (blank.depth + 1), "n_predict": tokens, "logit_bias": [[word, 100]]}
                reply = await server.endpoint.post("/completion", request, _Completion)
                return reply.timings.predicted_per_token_ms / 1000

            with ResourceMeter(server.processes) as meter:
                tokens = min(max(round(_TIMING_S / await token_s(_MIN_TOKENS)), _MIN_TOKENS), _MAX_TOKENS)
                seconds, began = list[float](), time.monotonic()
                while len(seconds) < _TIMINGS or time.monotonic() - began < _TIMINGS * _TIMING_S:
                    seconds.append(await token_s(tokens))
    return median(seconds), (meter.footprint.background_cores or 0) > _BUSY_SHARE * (psutil.cpu_count() or 1)
