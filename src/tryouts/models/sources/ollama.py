"""`ollama:NAME` uses the user's Ollama if that is running. `ollama:FILE.gguf` always starts an Ollama of our own."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import aiohttp
import msgspec

from ...errors import ServerError, Unavailable, UsageError
from ...machine.pretrained import read_json
from ...machine.slots import Demand
from ...machine.weights import SHARD, file_sha256, file_stamp
from ...records import Candidate, ServerInfo, digest
from ...util.downloads import progress_bar
from ...util.install import cache_dir, find_program, require_program
from ...util.secret import SECRET_NAME
from ...util.stopping import in_thread
from ..endpoint import Endpoint, is_loopback, open_endpoint, parse_url
from ..launch import Launch, free_port, is_listening
from ..memory import separate_slots
from ..server import Server
from ..servers.ollama import variables_affecting_replies
from ..source import ServerSource, local_path

PACKAGE = "ollama"  # install it in an environment of its own: beside llama.cpp it links the wrong ggml
_REGISTRY, _LIBRARY = "registry.ollama.ai", "library"
_SERVICE_MODELS = Path("/usr/share/ollama/.ollama/models")
_SLOTS_VARIABLE = "OLLAMA_NUM_PARALLEL"
_KV_CACHES = ("f16", "q8_0", "q4_0")  # Ollama silently uses f16 for any other type


def ollama_url() -> str:
    """Return the URL of the user's own Ollama, reading OLLAMA_HOST as Ollama does."""
    scheme, _, rest = os.environ.get("OLLAMA_HOST", "").strip("\"' ").rpartition("://")
    address, slash, path = rest.partition("/")
    address = f"[{address}]" if address.count(":") > 1 and "[" not in address else address
    host, port = found.groups() if (found := re.fullmatch(r"(.*):(\d{1,5})", address)) else (address, "")
    host = "127.0.0.1" if host in ("", "0.0.0.0", "[::]") else host
    url = f"{scheme or 'http'}://{host}:{port or {'': 11434, 'https': 443}.get(scheme, 80)}{slash}{path}"
    try:
        parse_url(url)
    except UsageError as error:
        raise UsageError(f"Correct or unset OLLAMA_HOST. {error}") from None
    return url


def models_folders() -> list[Path]:
    given = os.environ.get("OLLAMA_MODELS")
    return [Path(given)] if given else [Path.home() / ".ollama/models", _SERVICE_MODELS]


def stored_models() -> dict[str, Path]:
    """Return the path of each stored model's manifest, by the name that Ollama lists the model under."""
    found = {}
    for folder in reversed(models_folders()):
        if os.access(folder, os.R_OK | os.X_OK):
            for manifest in sorted(folder.glob("manifests/*/*/*/[!.]*")):
                *names, tag = manifest.parts[-4:]
                name = "/".join(names).removeprefix(f"{_REGISTRY}/").removeprefix(f"{_LIBRARY}/")
                found[f"{name}:{tag}"] = manifest
    return found


class _ManifestLayer(msgspec.Struct, rename="camel"):
    media_type: str = ""
    digest: str = ""
    size: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None


class _PullStep(msgspec.Struct):
    total: int = 0
    completed: int = 0
    error: str = ""


class StoredWeights(NamedTuple):
    path: Path
    size: int | None


def stored_weights(manifest: Path) -> StoredWeights | None:
    """Return the GGUF file that a model's manifest names, or None if it names none or is damaged."""
    with suppress(msgspec.ValidationError):
        for layer in msgspec.convert(read_json(manifest).get("layers"), list[_ManifestLayer]):
            if layer.media_type == "application/vnd.ollama.image.model":
                return StoredWeights(manifest.parents[4] / "blobs" / layer.digest.replace(":", "-"), layer.size)
    return None


class _OllamaSource(ServerSource):
    def __init__(self, candidate: Candidate) -> None:
        if candidate.backend not in (None, "auto", "ollama", "ollama-generate"):
            raise UsageError(f"{candidate.source} is served by Ollama. Its --backend is ollama or ollama-generate.")
        backend = "ollama-generate" if candidate.backend == "ollama-generate" else "ollama"
        super().__init__(msgspec.structs.replace(candidate, backend=backend))
        self.target, settings = candidate.source.removeprefix("ollama:"), candidate.settings
        if wrong := [word for word in settings.server_args or () if not re.match(r"[A-Z][A-Z_\d]*=", word)]:
            raise UsageError(
                f"Ollama takes no argument {wrong[0]!r}. Give it variables, as in --server-args OLLAMA_VULKAN=1, "
                "and options, as in --extra num_thread=4."
            )
        if any(SECRET_NAME.search(word.partition("=")[0]) for word in settings.server_args or ()):
            raise UsageError("--server-args are stored with the results. Put a key in the environment instead.")
        if settings.kv_cache not in (None, *_KV_CACHES):
            raise UsageError(f"Ollama has no KV cache type {settings.kv_cache!r}. Use one of: {', '.join(_KV_CACHES)}.")
        variables = {
            _SLOTS_VARIABLE: settings.slots,
            "OLLAMA_KV_CACHE_TYPE": settings.kv_cache,
            "OLLAMA_FLASH_ATTENTION": settings.kv_cache and 1,  # without it the type is ignored
        }
        self.variables = {name: str(value) for name, value in variables.items() if value}
        self.variables |= dict(word.split("=", 1) for word in settings.server_args or ())

    def describe(self) -> str:
        variables = [f"{name}={value}" for name, value in variables_affecting_replies(self.variables).items()]
        return f"{shlex.join([*variables, 'ollama', 'serve'])}, with {self.target}"

    async def is_ready(self, endpoint: Endpoint) -> bool:
        return "version" in await endpoint.ask_object("/api/version")

    @asynccontextmanager
    async def _start_ollama(
        self, models: Path, model: str, weights: Path | None, demand: Demand | None
    ) -> AsyncIterator[Server]:
        environment = {"OLLAMA_MODELS": str(models), "OLLAMA_NO_CLOUD": "1"} | self.variables
        # Pruning would delete what the user's own Ollama is downloading into the same folder.
        environment |= {"OLLAMA_HOST": f"127.0.0.1:{free_port()}", "OLLAMA_NOPRUNE": "1"}
        user_chose = _SLOTS_VARIABLE in environment or _SLOTS_VARIABLE in os.environ
        slots = None if user_chose else separate_slots(demand or Demand(1), weights, self.candidate.settings)
        tuning = {_SLOTS_VARIABLE: str(slots.count)} if slots else {}
        command = [str(await in_thread(require_program, "ollama", PACKAGE)), "serve"]
        async with self.start(command, environment, model=model, tuning=tuning) as server:
            server.chosen_slots = slots
            yield server

    def _digest_with_program(self, file: Path | None) -> str | None:
        """Hash `file`, the Ollama program and its variables. None if the file or the program is missing."""
        if not (program := find_program("ollama", PACKAGE)) or not file:
            return None
        return digest(file_stamp(program), file_stamp(file), variables_affecting_replies(os.environ))


class OllamaModel(_OllamaSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        if not re.fullmatch(r"\w[\w./:-]*", self.target):
            raise UsageError(f"{candidate.source!r} names no model. Write it like ollama:qwen3:4b.")
        self.model = self.target if ":" in self.target.rpartition("/")[2] else f"{self.target}:latest"
        # A running Ollama cannot be given variables. One on another machine is never replaced by one here.
        url = ollama_url()
        self.url = url if not self.variables and (not is_loopback(url) or is_listening(url)) else None

    def default_name(self) -> str:
        return self.candidate.source.removesuffix(":latest")

    def origin(self) -> str | None:
        return self.url and self.url.partition("://")[2]

    def describe(self) -> str:
        return f"{self.url}#{self.model}" if self.url else super().describe()

    def content_digest(self) -> str | None:
        return None if self.url else self._digest_with_program(self._find_manifest())

    def _find_manifest(self) -> Path | None:
        return next((path for name, path in stored_models().items() if name.lower() == self.model.lower()), None)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        if not self.url:
            folder = manifest.parents[4] if (manifest := self._find_manifest()) else models_folders()[0]
            weights = manifest and stored_weights(manifest)
            async with self._start_ollama(folder, self.model, weights and weights.path, demand) as server:
                yield server
            return
        async with open_endpoint(self.url, self.api_key()) as endpoint:
            server = await self.server_at(endpoint, self.model)
            async with server.loaded():
                yield server

    async def preview(self) -> ServerInfo | None:
        if not self.url:
            return None
        async with open_endpoint(self.url, self.api_key()) as endpoint:
            listed = await self._find_listed_name(endpoint)
            return await (await super().server_at(endpoint, listed)).identify() if listed else None

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        if not await self._find_listed_name(endpoint):
            await self._pull(endpoint)
        return await super().server_at(endpoint, await self._find_listed_name(endpoint) or model, launch)

    async def _find_listed_name(self, endpoint: Endpoint) -> str | None:
        """Return the model's name as this Ollama spells it, or None if it does not have the model."""
        if not await self.is_ready(endpoint):
            raise ServerError(f"What answers at {endpoint.origin} is not Ollama. Set OLLAMA_HOST to Ollama's address.")
        await endpoint.read_listing()
        return next((item["id"] for item in endpoint.listing if item["id"].lower() == self.model.lower()), None)

    async def _pull(self, endpoint: Endpoint) -> None:
        """Have Ollama download the model, and show its progress."""
        error = ""
        try:
            with progress_bar(f"Pulling {self.model} with Ollama", unit="B", unit_scale=True) as bar:
                async with endpoint.http.post(f"{endpoint.root}/api/pull", json={"model": self.model}) as response:
                    async for line in response.content:
                        step = msgspec.json.decode(line, type=_PullStep)
                        error, bar.total = error or step.error, step.total or bar.total
                        bar.update(step.completed - bar.n if step.total else 0)  # each file starts from 0
        except (aiohttp.ClientError, ValueError) as failure:
            error = error or str(failure)
        if re.search(r"does not exist|invalid model name|not found", error):
            known = ", ".join(entry["id"] for entry in endpoint.listing) or "none"
            raise UsageError(f"Ollama finds no model named {self.target!r}. Check the name. Those here are: {known}.")
        if error:
            raise Unavailable(f"Ollama could not pull {self.model}: {error}\nCheck the network and the disk.")


class OllamaFile(_OllamaSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.path = local_path(self.target)
        if not self.path.is_file():
            raise UsageError(f"There is no file {self.target}. Check the path.")
        if SHARD.search(self.path.name):
            raise UsageError("Ollama cannot read a split model. Join it with `llama-gguf-split --merge`.")

    def default_name(self) -> str:
        return f"ollama:{self.path.stem}"

    def content_digest(self) -> str | None:
        return self._digest_with_program(self.path)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """Start Ollama on a temporary models folder, so that the user's list of models stays as it was."""
        with tempfile.TemporaryDirectory(dir=cache_dir("ollama")) as models:
            (blob := Path(models, "blobs", f"sha256-{file_sha256(self.path)}")).parent.mkdir()
            try:
                blob.symlink_to(self.path)
            except OSError:  # on Windows, few users may create links
                shutil.copyfile(self.path, blob)
            name = re.sub(r"[^a-z\d]+", "-", self.path.stem.lower())[:60].strip("-") or "model"
            async with self._start_ollama(Path(models), name, self.path, demand) as server:
                yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        body = {"model": model, "files": {"model.gguf": f"sha256:{file_sha256(self.path)}"}, "stream": False}
        await endpoint.load_model("/api/create", body, self.candidate.settings.load_timeout_s)
        await endpoint.read_listing()
        return await super().server_at(endpoint, model, launch)
