"""Find the models that are already on this machine: served on the usual loopback ports, or on disk."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ..errors import TryoutsError, UsageError
from ..machine.pretrained import is_pretrained, read_json
from ..machine.weights import shards, weights_bytes
from ..util.install import cache_dir
from .endpoint import is_loopback, open_endpoint
from .files.hub_ggufs import names_beside
from .files.quants import gguf_label, is_helper
from .server import detect_runtime
from .sources.ollama import ollama_url, stored_models, stored_weights

# llama-server (two defaults) and MLX, Ollama, LM Studio, vLLM, Jan, KoboldCpp, SGLang
USUAL_PORTS = (8080, 9931, 11434, 1234, 8000, 1337, 5001, 30000)
_PROBE_TIMEOUT_S = 2
_NOT_FOR_CHAT = re.compile(r"mmproj|embed|rerank|whisper|minilm|\bbge\b", re.IGNORECASE)


class FoundModel(msgspec.Struct, frozen=True):
    candidate: str  # as it is written on the command line
    place: str
    weights_bytes: int | None = None
    kv_cache_bytes: int | None = None  # set by `doctor`
    path: str | None = None  # of its weights: a file or a folder


async def find_models() -> list[FoundModel]:
    served = [model for found in await asyncio.gather(*map(_models_served_at, _ports_to_probe())) for model in found]
    # A model of Ollama's may be in both lists, and the one on disk knows more.
    return [*{model.candidate: model for model in [*filter(_is_for_chat, served), *models_on_disk()]}.values()]


def models_on_disk() -> list[FoundModel]:
    stored = [*_models_in_ollama(), *_models_in_lm_studio(), *_models_in_hub_cache()]
    stored += [_model_on_disk(str(path), "tryouts demo", path) for path in _ggufs_under(cache_dir() / "demo")]
    return [*{model.candidate: model for model in stored if _is_for_chat(model)}.values()]


def models_in(folder: Path, place: str) -> list[FoundModel]:
    """Return the GGUF models in a folder, without looking into its folders."""
    paths = (path for path in sorted(folder.glob("*.gguf")) if _is_first_shard(path))
    return [*filter(_is_for_chat, (_model_on_disk(str(path), place, path) for path in paths))]


def _is_for_chat(model: FoundModel) -> bool:
    return not _NOT_FOR_CHAT.search(re.split(r"[/\\#]", model.candidate)[-1])


def _ports_to_probe() -> list[int]:
    if (given := os.environ.get("TRYOUTS_PORTS")) is None:
        ollama = urlsplit(ollama_url()).port if is_loopback(ollama_url()) else None
        return [*dict.fromkeys([*USUAL_PORTS, *([ollama] if ollama else [])])]
    words = given.replace(",", " ").split()
    if not all(word.isdecimal() and 0 < int(word) < 65536 for word in words):
        raise UsageError(f"TRYOUTS_PORTS holds {given!r}. Write it like 8080,1234, or leave it empty to try no port.")
    return [int(word) for word in words]


async def _models_served_at(port: int) -> list[FoundModel]:
    url = f"http://127.0.0.1:{port}"
    with suppress(TryoutsError, TimeoutError):
        async with asyncio.timeout(_PROBE_TIMEOUT_S), open_endpoint(url) as endpoint:
            await endpoint.read_listing()
            runtime = await detect_runtime(endpoint) if endpoint.listing else ""
            names = [entry["id"] for entry in endpoint.listing]
            if runtime == "ollama" and is_loopback(ollama_url()) and urlsplit(ollama_url()).port == port:
                return [FoundModel(f"ollama:{name.removesuffix(':latest')}", "Ollama") for name in names]
            return [FoundModel(f"{endpoint.base}#{name}", f"{runtime} server") for name in names]
    return []


def _models_in_ollama() -> Iterator[FoundModel]:
    for name, manifest in stored_models().items():
        if weights := stored_weights(manifest):
            yield FoundModel(f"ollama:{name.removesuffix(':latest')}", "Ollama", weights.size, path=str(weights.path))


def _models_in_lm_studio() -> Iterator[FoundModel]:
    chosen = read_json(Path.home() / ".lmstudio/settings.json").get("downloadsFolder")
    roots = [Path(str(chosen or Path.home() / ".lmstudio/models")), Path.home() / ".cache/lm-studio/models"]
    for path in _ggufs_under(*roots):
        yield _model_on_disk(str(path), "LM Studio", path)
    for config in (config for root in roots for config in sorted(root.glob("*/*/config.json"))):
        if is_pretrained(config.parent):
            yield _model_on_disk(f"mlx:{config.parent}", "LM Studio", config.parent)


def _ggufs_under(*roots: Path) -> Iterator[Path]:
    """Return the GGUF files under these folders. Of a split model, return only the first shard."""
    return filter(_is_first_shard, sorted(path for root in roots for path in root.rglob("*.gguf")))


def _is_first_shard(path: Path) -> bool:
    return path.is_file() and [path] == shards(path)[:1]


def _models_in_hub_cache() -> Iterator[FoundModel]:
    from huggingface_hub.constants import HF_HUB_CACHE

    place = "Hugging Face cache"
    for snapshot in sorted(Path(HF_HUB_CACHE).glob("models--*/snapshots/*")):
        repo = snapshot.parts[-3].removeprefix("models--").replace("--", "/")
        names = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*.gguf")]
        names = names_beside(repo, names) or names
        for path in _ggufs_under(snapshot):
            if not is_helper(name := path.relative_to(snapshot).as_posix()):
                yield _model_on_disk(f"hf:{repo}:{gguf_label(name, names)}", place, path)
        config = read_json(snapshot / "config.json")
        generates_text = re.search(r"CausalLM|LMHead|ConditionalGeneration", str(config.get("architectures")))
        if generates_text and is_pretrained(snapshot):
            runtime = "mlx" if "quantization" in config or "mlx" in repo.lower() else "transformers"
            yield _model_on_disk(f"{runtime}:{repo}", place, snapshot)


def _model_on_disk(candidate: str, place: str, weights: Path) -> FoundModel:
    return FoundModel(candidate, place, weights_bytes(weights), path=str(weights))
