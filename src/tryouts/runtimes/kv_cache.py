"""How much memory a model's KV cache should take, from its headers and without loading it."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from ..records import Json
from .pretrained import read_json, trained_context
from .server import DEFAULT_CONTEXT

_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_LONGEST = 1 << 20


def kv_cache_bytes(weights: Path) -> int | None:
    """In f16, at the default context. Too high for models whose layers do not all attend to the whole of it."""
    with suppress(OSError, ValueError, KeyError, TypeError, ZeroDivisionError, struct.error, RecursionError):
        config = read_json(weights / "config.json") if weights.is_dir() else _as_config(_gguf_header(weights))
        config |= config.get("text_config") or {}
        layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
        kv_heads = config.get("num_key_value_heads") or heads
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        tokens = min(DEFAULT_CONTEXT, trained_context(config) or DEFAULT_CONTEXT)
        return 2 * 2 * tokens * int(head_size) * int(sum(kv_heads) if isinstance(kv_heads, list) else kv_heads * layers)
    return None


def _as_config(header: Json) -> Json:
    names = {
        "num_hidden_layers": "block_count",
        "num_attention_heads": "attention.head_count",
        "num_key_value_heads": "attention.head_count_kv",
        "head_dim": "attention.key_length",
        "hidden_size": "embedding_length",
        "max_position_embeddings": "context_length",
    }
    return {name: header.get(f"{header['general.architecture']}.{key}") for name, key in names.items()}


def _gguf_header(path: Path) -> Json:
    """Up to the tokenizer. The gguf package reads that too, which takes seconds a file."""
    header = {}
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError("not a GGUF file")
        _, _, count = struct.unpack("<IQQ", file.read(20))
        for _ in range(count):
            if (key := _value(file, _STRING)) == "tokenizer.ggml.tokens":
                break
            header[key] = _value(file, _scalar(file, "I"))
    return header


def _value(file: BinaryIO, kind: int) -> Any:
    if kind not in (_STRING, _ARRAY):
        return _scalar(file, _SCALARS[kind])
    of = _scalar(file, "I") if kind == _ARRAY else None
    if (length := _scalar(file, "Q")) > _LONGEST:
        raise ValueError("a damaged header")
    return file.read(length).decode(errors="replace") if of is None else [_value(file, of) for _ in range(length)]


def _scalar(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]
