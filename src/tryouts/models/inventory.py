"""The models that are already on this machine: served on the usual loopback ports, or on disk."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ..errors import TryoutsError, UsageError
from ..machine.kv_cache import kv_cache_bytes
from ..machine.pretrained import is_pretrained, read_json, weight_files
from ..machine.weights import SHARD
from ..util.install import cache_dir
from .endpoint import is_loopback, open_endpoint
from .server import detect_runtime
from .sources.ollama import ollama_url, stored_models, stored_weights

# llama-server (two defaults) and MLX, Ollama, LM Studio, vLLM, Jan, KoboldCpp, SGLang
USUAL_PORTS = (8080, 9931, 11434, 1234, 8000, 1337, 5001, 30000)
_ANSWER_S = 2
_NOT_FOR_CHAT = re.compile(r"mmproj|embed|rerank|whisper|minilm|\bbge\b", re.IGNORECASE)


class FoundModel(msgspec.Struct, frozen=True):
    candidate: str  # as it is written on the command line
    place: str
    weights_bytes: int | None = None
    kv_cache_bytes: int | None = None


async def find_models() -> list[FoundModel]:
    served = [each for found in await asyncio.gather(*map(_served_at, _ports())) for each in found]
    stored = [*_in_ollama(), *_ggufs("LM Studio", _lm_studio_folders()), *_folders_in_lm_studio(), *_in_hub_cache()]
    stored += _ggufs("tryouts demo", [cache_dir() / "demo"])
    # A model of Ollama's may be in both lists, and the one on disk knows more.
    found = {each.candidate: each for each in [*served, *stored]}
    return [each for each in found.values() if not _NOT_FOR_CHAT.search(re.split(r"[/\\#]", each.candidate)[-1])]


def _ports() -> list[int]:
    if (given := os.environ.get("TRYOUTS_PORTS")) is None:
        ollama = urlsplit(ollama_url()).port if is_loopback(ollama_url()) else None
        return [*dict.fromkeys([*USUAL_PORTS, *([ollama] if ollama else [])])]
    words = given.replace(",", " ").split()
    if not all(word.isdecimal() and 0 < int(word) < 65536 for word in words):
        raise UsageError(f"TRYOUTS_PORTS holds {given!r}. Write it like 8080,1234, or leave it empty to try no port.")
    return [int(word) for word in words]


async def _served_at(port: int) -> list[FoundModel]:
    url = f"http://127.0.0.1:{port}"
    with suppress(TryoutsError, TimeoutError):
        async with asyncio.timeout(_ANSWER_S), open_endpoint(url) as endpoint:
            await endpoint.read_listing()
            runtime = (await detect_runtime(endpoint)).runtime if endpoint.listing else ""
            names = [entry["id"] for entry in endpoint.listing]
            if runtime == "ollama" and is_loopback(ollama_url()) and urlsplit(ollama_url()).port == port:
                return [FoundModel(f"ollama:{name.removesuffix(':latest')}", "Ollama") for name in names]
            return [FoundModel(f"{endpoint.base}#{name}", f"{runtime} server") for name in names]
    return []


def _in_ollama() -> Iterator[FoundModel]:
    for name, manifest in stored_models().items():
        if weights := stored_weights(manifest):
            yield FoundModel(
                f"ollama:{name.removesuffix(':latest')}", "Ollama", weights.size, kv_cache_bytes(weights.path)
            )


def _lm_studio_folders() -> list[Path]:
    chosen = read_json(Path.home() / ".lmstudio/settings.json").get("downloadsFolder")
    return [Path(str(chosen or Path.home() / ".lmstudio/models")), Path.home() / ".cache/lm-studio/models"]


def _folders_in_lm_studio() -> Iterator[FoundModel]:
    for root in _lm_studio_folders():
        for config in sorted(root.glob("*/*/config.json")):
            if is_pretrained(config.parent):
                yield _folder(f"mlx:{config.parent}", "LM Studio", config.parent)


def _ggufs(place: str, roots: Iterable[Path]) -> Iterator[FoundModel]:
    paths = sorted(path for root in roots for path in root.rglob("*.gguf") if path.is_file())
    sizes = Counter[str]()  # of each model, with all its shards
    for path in paths:
        sizes[SHARD.sub("", str(path))] += path.stat().st_size
    for path in paths:
        if not (shard := SHARD.search(path.name)) or shard[0].startswith("-00001"):
            yield FoundModel(str(path), place, sizes[SHARD.sub("", str(path))], kv_cache_bytes(path))


def _in_hub_cache() -> Iterator[FoundModel]:
    from huggingface_hub.constants import HF_HUB_CACHE

    from .hub import gguf_label

    place = "Hugging Face cache"
    for snapshot in sorted(Path(HF_HUB_CACHE).glob("models--*/snapshots/*")):
        repo = snapshot.parts[-3].removeprefix("models--").replace("--", "/")
        names = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*.gguf")]
        for found in _ggufs(place, [snapshot]):
            if "mmproj" not in (name := Path(found.candidate).relative_to(snapshot).as_posix()):
                yield msgspec.structs.replace(found, candidate=f"hf:{repo}:{gguf_label(name, names)}")
        config = read_json(snapshot / "config.json")
        writes = re.search(r"CausalLM|LMHead|ConditionalGeneration", str(config.get("architectures")))
        if writes and is_pretrained(snapshot):
            runtime = "mlx" if "quantization" in config or "mlx" in repo.lower() else "transformers"
            yield _folder(f"{runtime}:{repo}", place, snapshot)


def _folder(candidate: str, place: str, folder: Path) -> FoundModel:
    size = sum(path.stat().st_size for path in weight_files(folder) if path.is_file())
    return FoundModel(candidate, place, size, kv_cache_bytes(folder))
