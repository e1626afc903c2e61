"""Read a model folder in the Hugging Face layout, which both MLX and Transformers load."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..records import Json, ServerInfo, digest
from .weights import file_sha256, weight_files

ADAPTER_CONFIG = "adapter_config.json"
THINKING_TEMPLATE = re.compile(r"<think>|enable_thinking|reasoning_|\[THINK\]")


def is_pretrained(folder: Path) -> bool:
    """Return whether a folder holds a config.json and weights."""
    return (folder / "config.json").is_file() and bool(weight_files(folder))


def is_adapter(folder: Path) -> bool:
    """Return whether a folder holds a PEFT adapter, such as a LoRA, and no whole model."""
    files = weight_files(folder) if (folder / ADAPTER_CONFIG).is_file() else []
    return bool(files) and all(file.stem == "adapter_model" for file in files)


def tokenizer_folder(folder: Path, adapter: Path | None) -> Path:
    """Return where a model's tokenizer and chat template are. An adapter may bring its own."""
    return adapter if adapter and (adapter / "tokenizer_config.json").is_file() else folder


def folder_name(folder: Path) -> str:
    """Return a model folder's name. For a snapshot in the Hub's cache, that is the name of its repository."""
    return folder.parts[-3].rpartition("--")[2] if folder.parent.name == "snapshots" else folder.name


def read_json(path: Path) -> Json:
    """Read a JSON object, or return {} if the file is missing or damaged."""
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode(path.read_bytes(), type=Json)
    return {}


def trained_context(config: Json) -> int | None:
    fields = (config.get("text_config") or {}) | config
    return next((size for name in ("max_position_embeddings", "n_positions") if (size := fields.get(name))), None)


def chat_template(folder: Path) -> str:
    if (jinja := folder / "chat_template.jinja").is_file():
        return jinja.read_text("utf-8", "replace")
    return str(read_json(folder / "tokenizer_config.json").get("chat_template") or "")


def stated_sampling(folder: Path) -> Json:
    """Return the sampling that a model's makers state, under the names that requests use."""
    config = read_json(folder / "generation_config.json")
    names = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")
    return {name: config[name] for name in names if isinstance(config.get(name), int | float)}


def add_folder_info(served: ServerInfo, folder: Path, context: int, adapter: Path | None = None) -> ServerInfo:
    """Add the weights' hash, quant, context and template from a model folder. The trained length caps `context`."""
    config, files = read_json(folder / "config.json"), weight_files(folder)
    template, name = chat_template(tokenizer_folder(folder, adapter)), folder_name(adapter or folder)
    # The config and the tokenizer decide a reply as much as the tensors do.
    described = [folder / "config.json", tokenizer_folder(folder, adapter) / "tokenizer.json"]
    if adapter:
        files, described = files + weight_files(adapter), [*described, adapter / ADAPTER_CONFIG]
    parts = [*files, *filter(Path.is_file, described)]
    bits = (config.get("quantization") or {}).get("bits")
    return replace(
        served,
        model=name,
        weights=name,
        weights_sha256=hashlib.sha256(digest([file_sha256(path) for path in parts]).encode()).hexdigest(),
        weights_bytes=sum(path.stat().st_size for path in files),
        quant=f"{bits}bit" if bits else config.get("dtype") or config.get("torch_dtype"),
        context=min(context, trained_context(config) or context),
        template_sha256=hashlib.sha256(template.encode()).hexdigest(),
        thinks=bool(THINKING_TEMPLATE.search(template)),
        tools="tools" in template,
    )
