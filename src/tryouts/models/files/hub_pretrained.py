"""Get a Hub repository's weights, config and tokenizer for Transformers or MLX, from the cache if they are there."""

from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ...machine.pretrained import ADAPTER_CONFIG, is_adapter, is_pretrained, read_json
from .hub import download, list_files

_SUPPORT_FILE_SUFFIXES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")


def download_pretrained(repo: str) -> Path:
    """Return the folder of a repository's weights, config and tokenizer. A complete cached copy is used first."""
    return _cached_pretrained(repo) or download(repo, list(_pretrained_files(repo)))


def pretrained_download_bytes(repo: str) -> int:
    """Return the size of what `download_pretrained` would fetch."""
    return 0 if _cached_pretrained(repo) else sum(_pretrained_files(repo).values())


def _cached_pretrained(repo: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # a name that the Hub cannot have is reported when it is listed
        config = try_to_load_from_cache(repo, "config.json")
        if isinstance(config, str) and _is_fully_downloaded(Path(config).parent):
            return Path(config).parent
        if isinstance(config := try_to_load_from_cache(repo, ADAPTER_CONFIG), str) and is_adapter(Path(config).parent):
            return Path(config).parent
    return None


def _pretrained_files(repo: str) -> dict[str, int]:
    sizes = list_files(repo)
    names = [name for name in sizes if "/" not in name]
    weights = [name for name in names if name.endswith(".safetensors") and not name.startswith("consolidated")]
    weights = weights or [name for name in names if name.startswith("pytorch_model") and name.endswith(".bin")]
    if not weights or {"config.json", ADAPTER_CONFIG}.isdisjoint(names):
        raise UsageError(f"{repo} holds no config.json with weights beside it. For GGUF files, write hf:{repo}.")
    # The weights come last, so that a download which was cut short is never taken for complete.
    return {
        name: sizes[name] for name in [*(name for name in names if name.endswith(_SUPPORT_FILE_SUFFIXES)), *weights]
    }


def _is_fully_downloaded(folder: Path) -> bool:
    shards = {name for index in folder.glob("*.index.json") for name in read_json(index).get("weight_map", {}).values()}
    suffix = ".safetensors" if any(folder.glob("*.safetensors")) else ".bin"
    has_shards = all((folder / name).is_file() for name in shards if name.endswith(suffix))
    return is_pretrained(folder) and has_shards and any(folder.glob("tokenizer*"))
