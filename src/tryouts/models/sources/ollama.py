"""`ollama:NAME`, on the user's Ollama if it runs, and `ollama:FILE.gguf`, always on one that we start."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import aiohttp
import msgspec

from ...errors import ServerError, Unavailable, UsageError
from ...machine.pretrained import read_json
from ...machine.slots import Demand, separate_slots
from ...machine.weights import SHARD, file_sha256, file_stamp
from ...progress import notify
from ...records import Candidate, Json, ServerInfo, digest
from ...util.install import cache_dir, find_program, require_program
from ...util.secret import SECRET_NAME
from ..endpoint import Endpoint, checked_url, is_loopback, open_endpoint
from ..launch import Launch, free_port, is_listening
from ..server import Server
from ..servers.ollama import decisive_variables
from ..source import ServerSource, local_path

PACKAGE = "ollama"  # alone in its prefix: beside llama.cpp it links the wrong ggml
_REGISTRY, _LIBRARY = "registry.ollama.ai", "library"
_SERVICE_MODELS = Path("/usr/share/ollama/.ollama/models")
_SLOTS = "OLLAMA_NUM_PARALLEL"
_KV_CACHES = ("f16", "q8_0", "q4_0")  # Ollama takes any other for f16


def ollama_url() -> str:
    """Where the user's own Ollama would be, read as Ollama reads OLLAMA_HOST."""
    scheme, _, rest = os.environ.get("OLLAMA_HOST", "").strip("\"' ").rpartition("://")
    address, slash, path = rest.partition("/")
    address = f"[{address}]" if address.count(":") > 1 and "[" not in address else address
    host, port = found.groups() if (found := re.fullmatch(r"(.*):(\d{1,5})", address)) else (address, "")
    host = "127.0.0.1" if host in ("", "0.0.0.0", "[::]") else host
    url = f"{scheme or 'http'}://{host}:{port or {'': 11434, 'https': 443}.get(scheme, 80)}{slash}{path}"
    try:
        checked_url(url)
    except UsageError as error:
        raise UsageError(f"Correct or unset OLLAMA_HOST. {error}") from None
    return url


def models_folders() -> list[Path]:
    given = os.environ.get("OLLAMA_MODELS")
    return [Path(given)] if given else [Path.home() / ".ollama/models", _SERVICE_MODELS]


def stored_models() -> dict[str, Path]:
    """The manifest of each model on disk, by the name that Ollama lists it under."""
    found = {}
    for folder in reversed(models_folders()):
        if os.access(folder, os.R_OK | os.X_OK):
            for manifest in sorted(folder.glob("manifests/*/*/*/[!.]*")):
                *names, tag = manifest.parts[-4:]
                name = "/".join(names).removeprefix(f"{_REGISTRY}/").removeprefix(f"{_LIBRARY}/")
                found[f"{name}:{tag}"] = manifest
    return found


class _Layer(msgspec.Struct, rename="camel"):
    media_type: str = ""
    digest: str = ""
    size: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None


class StoredWeights(NamedTuple):
    path: Path
    size: int | None


def stored_weights(manifest: Path) -> StoredWeights | None:
    """The GGUF file that a model's manifest names. None if it names none, or is damaged."""
    with suppress(msgspec.ValidationError):
        for layer in msgspec.convert(read_json(manifest).get("layers"), list[_Layer]):
            if layer.media_type == "application/vnd.ollama.image.model":
                return StoredWeights(manifest.parents[4] / "blobs" / layer.digest.replace(":", "-"), layer.size)
    return None


class _OllamaServed(ServerSource):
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
            _SLOTS: settings.slots,
            "OLLAMA_KV_CACHE_TYPE": settings.kv_cache,
            "OLLAMA_FLASH_ATTENTION": settings.kv_cache and 1,  # without it the type is ignored
        }
        self.variables = {name: str(value) for name, value in variables.items() if value}
        self.variables |= dict(word.split("=", 1) for word in settings.server_args or ())

    def describe(self) -> str:
        variables = [f"{name}={value}" for name, value in decisive_variables(self.variables).items()]
        return f"{shlex.join([*variables, 'ollama', 'serve'])}, with {self.target}"

    async def is_ready(self, endpoint: Endpoint) -> bool:
        return "version" in await endpoint.ask_object("/api/version")

    @asynccontextmanager
    async def started(
        self, models: Path, model: str, weights: Path | None, demand: Demand | None
    ) -> AsyncIterator[Server]:
        environment = {"OLLAMA_MODELS": str(models), "OLLAMA_NO_CLOUD": "1"} | self.variables
        # Pruning would delete what the user's own Ollama is downloading into the same folder.
        environment |= {"OLLAMA_HOST": f"127.0.0.1:{free_port()}", "OLLAMA_NOPRUNE": "1"}
        user_chose = _SLOTS in environment or _SLOTS in os.environ
        slots = None if user_chose else separate_slots(demand or Demand(1), weights, self.candidate.settings)
        tuning = {_SLOTS: str(slots.count)} if slots else {}
        command = [str(require_program("ollama", PACKAGE)), "serve"]
        async with self.start(command, environment, model=model, tuning=tuning) as server:
            server.chosen_slots = slots
            yield server

    def digest_with(self, file: Path | None) -> str | None:
        program = find_program("ollama", PACKAGE)
        return (
            digest(file_stamp(program), file_stamp(file), decisive_variables(os.environ)) if program and file else None
        )


class OllamaModel(_OllamaServed):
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
        return None if self.url else self.digest_with(self._manifest())

    def _manifest(self) -> Path | None:
        return next((path for name, path in stored_models().items() if name.lower() == self.model.lower()), None)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        if not self.url:
            folder = manifest.parents[4] if (manifest := self._manifest()) else models_folders()[0]
            weights = manifest and stored_weights(manifest)
            async with self.started(folder, self.model, weights and weights.path, demand) as server:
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
            listed = await self._listed(endpoint)
            return await (await super().server_at(endpoint, listed)).identify() if listed else None

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        if not await self._listed(endpoint):
            await self._pull(endpoint)
        return await super().server_at(endpoint, await self._listed(endpoint) or model, launch)

    async def _listed(self, endpoint: Endpoint) -> str | None:
        if not await self.is_ready(endpoint):
            raise ServerError(f"What answers at {endpoint.origin} is not Ollama. Set OLLAMA_HOST to Ollama's address.")
        await endpoint.read_listing()
        return next((each["id"] for each in endpoint.listing if each["id"].lower() == self.model.lower()), None)

    async def _pull(self, endpoint: Endpoint) -> None:
        notify(f"Pulling {self.model} with Ollama (once) ...")
        try:
            error = await _pulled(endpoint, self.model)
        except (aiohttp.ClientError, ValueError) as failure:
            error = str(failure)
        if error and re.search(r"does not exist|invalid model name|not found", error):
            known = ", ".join(each["id"] for each in endpoint.listing) or "none"
            raise UsageError(f"Ollama finds no model named {self.target!r}. Check the name. Those here are: {known}.")
        if error:
            raise Unavailable(f"Ollama could not pull {self.model}: {error}\nCheck the network and the disk.")


async def _pulled(endpoint: Endpoint, model: str) -> str | None:
    """The error, if there was one."""
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("", total=None)
        async with endpoint.http.post(f"{endpoint.root}/api/pull", json={"model": model}) as response:
            async for line in response.content:
                if error := (step := msgspec.json.decode(line, type=Json)).get("error"):
                    return str(error)
                progress.update(bar, total=step.get("total"), completed=step.get("completed"))
    return None


class OllamaFile(_OllamaServed):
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
        return self.digest_with(self.path)

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """In a models folder of its own, so that the user's list of models stays as it was."""
        with ExitStack() as stack:
            models = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cache_dir("ollama"))))
            (blob := models / "blobs" / f"sha256-{file_sha256(self.path)}").parent.mkdir()
            try:
                blob.symlink_to(self.path)
            except OSError:  # Windows allows links to few
                shutil.copyfile(self.path, blob)
            name = re.sub(r"[^a-z\d]+", "-", self.path.stem.lower())[:60].strip("-") or "model"
            async with self.started(models, name, self.path, demand) as server:
                yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        files = {"model.gguf": f"sha256:{file_sha256(self.path)}"}
        body = {"model": model, "files": files, "stream": False}
        await endpoint.command("/api/create", body, self.candidate.settings.load_timeout_s)
        await endpoint.read_listing()
        return await super().server_at(endpoint, model, launch)
