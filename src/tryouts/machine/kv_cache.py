"""Bound the size of a model's KV cache by its configuration, for where llama.cpp cannot be asked."""

from contextlib import suppress
from pathlib import Path

from ..records import Json
from .header import Header
from .pretrained import read_json, trained_context

_GGUF_NAMES = {
    "num_hidden_layers": "block_count",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "hidden_size": "embedding_length",
    "max_position_embeddings": "context_length",
    "sliding_window": "attention.sliding_window",
    "layer_types": "attention.sliding_window_pattern",
}
_SLIDING = ("sliding_attention", True)  # as config.json and GGUF mark such a layer
_RECURRENT = ("linear_attention", "mamba", "conv")


def kv_cache_bound(model: Header | Path, context: int) -> int | None:
    """Return the most that an f16 KV cache for one request takes, for a GGUF header or a model's folder."""
    with suppress(ValueError, LookupError, TypeError, ArithmeticError):
        if isinstance(model, Header):
            config = {name: model.get(key) for name, key in _GGUF_NAMES.items()}
        else:
            config = read_json(model / "config.json")
            config |= config.get("text_config") or {}
        size = _cache_bytes(config, int(min(context, trained_context(config) or context)))
        return size if 0 < size < 2**63 else None
    return None


def _cache_bytes(config: Json, tokens: int) -> int:
    """Count a key and a value, at two bytes a number, for each head of each layer and each token that it sees."""
    heads = config.get("num_key_value_heads") or config["num_attention_heads"]
    head_size = int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])
    if not isinstance(kinds := config.get("layer_types"), list):
        all_heads = sum(heads) if isinstance(heads, list) else int(heads) * int(config["num_hidden_layers"])
        return 2 * 2 * head_size * int(all_heads) * tokens
    window = min(tokens, int(config.get("sliding_window") or tokens))
    seen = [0 if kind in _RECURRENT else window if kind in _SLIDING else tokens for kind in kinds]
    by_layer = heads if isinstance(heads, list) else [heads] * len(seen)
    return 2 * 2 * head_size * sum(int(count) * length for count, length in zip(by_layer, seen, strict=True))
