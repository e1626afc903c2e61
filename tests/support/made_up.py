"""GGUF models of made-up shapes in llama.cpp's architectures, written by the gguf package.

Each function returns an architecture's name, fields and tensor shapes.
"""

import math
from pathlib import Path

import gguf
import numpy as np

WIDTH, HEADS, VOCABULARY = 256, 4, 512
_SPECIAL = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def _attention(kv_heads, head=64, width=WIDTH, heads=HEADS):
    projections = {"q": heads * head, "k": kv_heads * head, "v": kv_heads * head}
    return {f"attn_{name}": (width, size) for name, size in projections.items()} | {
        "attn_output": (heads * head, width)
    }


def _head_norms(head=64):
    return {"attn_q_norm": (head,), "attn_k_norm": (head,)}


def _feed_forward(suffix="", *experts, width=WIDTH, inner=512):
    shapes = {"gate": (width, inner), "up": (width, inner), "down": (inner, width)}
    return {f"ffn_{name}{suffix}": (*shape, *experts) for name, shape in shapes.items()} | {"ffn_norm": (width,)}


def _model(name, layers, fields, width=WIDTH, last_norm="output_norm"):
    tensors = {last_norm: (width,)}
    for index, layer in enumerate(layers):
        tensors |= {f"blk.{index}.{key}": shape for key, shape in ({"attn_norm": (width,)} | layer).items()}
    common = {"block_count": len(layers), "context_length": 131072, "embedding_length": width}
    common |= {"feed_forward_length": 512, "attention.head_count": HEADS, "attention.layer_norm_rms_epsilon": 1e-5}
    return name, common | fields, tensors


def plain(layers=4):
    return _model("llama", [_attention(2) | _feed_forward()] * layers, {"attention.head_count_kv": 2})


def experts(count=8, inner=512):
    layer = (
        _attention(2) | _head_norms() | _feed_forward("_exps", count, inner=inner) | {"ffn_gate_inp": (WIDTH, count)}
    )
    fields = {"expert_count": count, "expert_used_count": 2, "expert_feed_forward_length": inner}
    return _model("qwen3moe", [layer] * 4, fields | {"attention.head_count_kv": 2})


def sliding_window():
    """Five layers in six slide, which its header does not say."""
    layer = (
        _attention(2) | _head_norms() | _feed_forward() | {"post_attention_norm": (WIDTH,), "post_ffw_norm": (WIDTH,)}
    )
    return _model("gemma3", [layer] * 6, {"attention.head_count_kv": 2, "attention.sliding_window": 512})


def gemma_4_31b():
    """50 sliding layers with 16 heads of 256, and 10 whole ones with 4 heads of 512."""
    slides, width = [index % 6 < 5 for index in range(60)], 5376
    rest = _feed_forward(width=width, inner=21504) | {"post_attention_norm": (width,), "post_ffw_norm": (width,)}
    shapes = [(16, 256) if sliding else (4, 512) for sliding in slides]
    layers = [_attention(heads, head, width, 32) | _head_norms(head) | rest for heads, head in shapes]
    attention = {"head_count": 32, "head_count_kv": [heads for heads, _ in shapes], "sliding_window": 1024}
    attention |= {"key_length": 512, "value_length": 512, "key_length_swa": 256, "value_length_swa": 256}
    fields = {f"attention.{key}": value for key, value in (attention | {"sliding_window_pattern": slides}).items()}
    fields |= {"feed_forward_length": 21504, "embedding_length_per_layer_input": 0}
    name, fields, tensors = _model("gemma4", layers, fields, width)
    return name, fields, tensors | {"rope_freqs": (256,)}


def latent_attention():
    layer = {"attn_q_a": (WIDTH, 128), "attn_q_a_norm": (128,), "attn_q_b": (128, HEADS * 192)}
    layer |= {"attn_kv_a_mqa": (WIDTH, 576), "attn_kv_a_norm": (512,), "attn_output": (HEADS * 128, WIDTH)}
    layer |= {"attn_k_b": (128, 512, HEADS), "attn_v_b": (512, 128, HEADS)} | _feed_forward()
    attention = {"head_count_kv": 1, "q_lora_rank": 128, "kv_lora_rank": 512, "key_length": 576, "value_length": 512}
    attention |= {"key_length_mla": 192, "value_length_mla": 128}
    fields = {f"attention.{key}": value for key, value in attention.items()} | {"rope.dimension_count": 64}
    fields |= {"leading_dense_block_count": 4, "expert_feed_forward_length": 512, "expert_shared_count": 1}
    return _model("deepseek2", [layer] * 4, fields)


def hybrid():
    """Three layers in four are linear attention."""
    linear = {"attn_qkv": (WIDTH, 512), "attn_gate": (WIDTH, 256), "ssm_conv1d": (4, 512), "ssm_norm": (64,)}
    linear |= {"ssm_dt.bias": (4,), "ssm_a.": (4,), "ssm_beta": (WIDTH, 4), "ssm_alpha": (WIDTH, 4)}
    linear |= {"ssm_out": (256, WIDTH)}
    whole = _attention(2) | _head_norms() | {"attn_q": (WIDTH, 2 * WIDTH)}
    rest = {key.replace("ffn_norm", "post_attention_norm"): shape for key, shape in _feed_forward().items()}
    state = {"conv_kernel": 4, "inner_size": 256, "state_size": 64, "time_step_rank": 4, "group_count": 2}
    fields = {f"ssm.{key}": value for key, value in state.items()} | {"rope.dimension_sections": [11, 11, 10, 0]}
    return _model("qwen35", ([linear | rest] * 3 + [whole | rest]) * 2, fields | {"attention.head_count_kv": 2})


def recurrent():
    layer = {"ssm_in": (WIDTH, 1024), "ssm_conv1d": (4, 512), "ssm_conv1d.bias": (512,), "ssm_x": (512, 64)}
    layer |= {
        "ssm_dt": (32, 512),
        "ssm_dt.bias": (512,),
        "ssm_a.": (16, 512),
        "ssm_d.": (512,),
        "ssm_out": (512, WIDTH),
    }
    fields = {"ssm.conv_kernel": 4, "ssm.inner_size": 512, "ssm.state_size": 16, "ssm.time_step_rank": 32}
    return _model("mamba", [layer] * 4, fields | {"attention.head_count": 0, "feed_forward_length": 0})


SMALL = (plain, experts, sliding_window, latent_attention, hybrid, recurrent)


def write(path, model, quant="F16", *, vocabulary=VOCABULARY, word="a made-up word", random=False, tensors_a_shard=0):
    """Write a model and return its files. Its weights are random F16, or else the zeros of a sparse file."""
    name, fields, shapes = model
    writer = gguf.GGUFWriter(path, name, split_max_tensors=tensors_a_shard)
    for key, value in fields.items():
        add = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}[type(value)]
        add(f"{name}.{key}", value)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*_SPECIAL, *(f"{word} {n}" for n in range(vocabulary - len(_SPECIAL)))])
    writer.add_token_scores([0.0] * vocabulary)
    generator = np.random.default_rng(0)
    for key, shape in ({"token_embd": (fields["embedding_length"], vocabulary)} | shapes).items():
        is_matrix = len(shape) > 1 and shape[0] >= 32
        kind = gguf.GGMLQuantizationType[quant if is_matrix else "F32"]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        full_name = key.removesuffix(".") if key.endswith((".", ".bias")) else f"{key}.weight"
        size = math.prod(shape) // block * block_bytes
        if random:
            writer.add_tensor(full_name, generator.normal(0, 0.02, shape[::-1]).astype("f2" if is_matrix else "f4"))
        else:
            writer.add_tensor_info(full_name, shape[::-1], np.dtype("f4"), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    if random:
        writer.write_tensors_to_file()
    else:
        writer.write_ti_data_to_file()
        for file, tensors in zip(writer.fout, writer.tensors, strict=True):
            file.truncate(sum(n + -n % 32 for n in (file.tell(), *(each.nbytes for each in tensors.values()))))
    files = [Path(file.name) for file in writer.fout]
    writer.close()
    return files
