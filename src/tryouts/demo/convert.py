"""Turn SmolLM2 into an f16 GGUF without PyTorch. It reads that one architecture and tokenizer, and no other."""

import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from ..errors import Unavailable
from ..machine.pretrained import read_json
from ..records import Json

Weights = NDArray[np.float32]


def read_weights(path: Path) -> Iterator[tuple[str, Weights]]:
    """Yield float32 tensors. NumPy has no bf16, which is a float32's upper half."""
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    body = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:body].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise Unavailable(f"The demo model has changed: {name} is no longer BF16. Upgrade tryouts.")
        start, end = entry["data_offsets"]
        bits = raw[body + start : body + end].view("<u2").astype(np.uint32) << 16
        yield name, np.asarray(bits).view(np.float32).reshape(entry["shape"])


def interleave_rotary_rows(weights: Weights, heads: int) -> Weights:
    """Reorder each head's rows from two halves to the adjacent pairs llama.cpp rotates."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)


def add_architecture(out: gguf.GGUFWriter, config: Json) -> None:
    out.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    out.add_vocab_size(config["vocab_size"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(out: gguf.GGUFWriter, source: Path, config: Json) -> None:
    tokenizer = read_json(source / "tokenizer.json")
    vocab, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    tokens = sorted(vocab, key=vocab.get)
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_pad_token_id(config["pad_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])


def convert_to_gguf(source: Path, target: Path, model_name: str) -> None:
    config = read_json(source / "config.json")
    out = gguf.GGUFWriter(target, "llama")
    out.add_name(model_name)
    add_architecture(out, config)
    add_tokenizer(out, source, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_weights(source / "model.safetensors"):
        stem = name.removesuffix(".weight")
        if count := heads.get(stem.rpartition(".")[2]):
            weights = interleave_rotary_rows(weights, count)
        dtype = np.float32 if weights.ndim == 1 else np.float16  # norms stay float32
        out.add_tensor(f"{names[stem]}.weight", weights.astype(dtype))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
