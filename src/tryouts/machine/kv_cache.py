"""Estimate the size of a model's KV cache from its headers, without loading it."""

import io
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from ..records import Json
from ..records.settings import DEFAULT_CONTEXT
from .pretrained import read_json, trained_context

_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_HEADER_BYTES = 1 << 20  # what comes before the tokenizer takes a few kilobytes
_UNSTATED_WINDOWS = {"llama4": 8192}
_RECURRENT = ("ssm.", "wkv.", "kda.", "shortconv.")  # header keys of layers that keep a state instead of a cache
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, ArithmeticError, struct.error, RecursionError)


def kv_cache_bytes(weights: Path, context: int = DEFAULT_CONTEXT) -> int | None:
    """Estimate the f16 KV cache for one request. It is too high if some layers attend to only part of the context."""
    with suppress(*_UNREADABLE):
        config = read_json(weights / "config.json") if weights.is_dir() else _to_hf_config(_read_gguf_header(weights))
        config |= config.get("text_config") or {}
        tokens = min(context, trained_context(config) or context)
        return size if 0 < (size := int(tokens) * _kv_bytes_per_token(config)) < 2**63 else None
    return None


def slot_state_bytes(weights: Path) -> int:
    """Estimate llama.cpp's extra memory per slot: 0 unless the model has sliding-window or recurrent layers."""
    with suppress(*_UNREADABLE):
        header = _read_gguf_header(weights)
        config, architecture = _to_hf_config(header), header["general.architecture"]
        fields = {key.removeprefix(f"{architecture}."): value for key, value in header.items()}
        window = fields.get("attention.sliding_window", _UNSTATED_WINDOWS.get(architecture, 0))
        size = window and int(window) * _kv_bytes_per_token(config)
        if any(key.startswith(_RECURRENT) for key in fields):
            width = max(fields.get("ssm.inner_size", 0), config["hidden_size"])
            size += 4 * config["num_hidden_layers"] * width * fields.get("ssm.state_size", 128)
        return int(size)
    return 0


def _kv_bytes_per_token(config: Json) -> int:
    """Count a key and a value, at two bytes a number, for each head of each layer."""
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads") or heads
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    all_heads = int(sum(kv_heads)) if isinstance(kv_heads, list) else int(kv_heads) * int(layers)
    return 2 * 2 * int(head_size) * all_heads


def _to_hf_config(header: Json) -> Json:
    names = {
        "num_hidden_layers": "block_count",
        "num_attention_heads": "attention.head_count",
        "num_key_value_heads": "attention.head_count_kv",
        "head_dim": "attention.key_length",
        "hidden_size": "embedding_length",
        "max_position_embeddings": "context_length",
    }
    return {name: header.get(f"{header['general.architecture']}.{key}") for name, key in names.items()}


def _read_gguf_header(path: Path) -> Json:
    """Read the metadata that precedes the tokenizer. The gguf package reads that too, which takes seconds."""
    with path.open("rb") as whole:
        file, header = io.BytesIO(whole.read(_HEADER_BYTES)), {}
    if file.read(4) != b"GGUF":
        raise ValueError("not a GGUF file")
    _, _, count = struct.unpack("<IQQ", file.read(20))
    for _ in range(count):
        if (key := _read_gguf_value(file, _STRING)) == "tokenizer.ggml.tokens":
            break
        header[key] = _read_gguf_value(file, _read_scalar(file, "I"))
    return header


def _read_gguf_value(file: BinaryIO, kind: int) -> Any:
    if kind == _STRING:
        return file.read(_read_scalar(file, "Q")).decode(errors="replace")
    if kind == _ARRAY:
        item_kind, length = _read_scalar(file, "I"), _read_scalar(file, "Q")
        return [_read_gguf_value(file, item_kind) for _ in range(length)]
    return _read_scalar(file, _SCALARS[kind])


def _read_scalar(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]
