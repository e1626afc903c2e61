"""Ollama, by its own API, since its /v1 cuts a long prompt without a word and cannot be given a context size."""

import asyncio
import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import ClassVar

import msgspec
import psutil
from msgspec.structs import replace

from ...errors import ServerError, UsageError
from ...machine.hardware import APPLE, main_gpu
from ...records import Json, Request, ServerInfo, Settings
from ...records.settings import DEFAULT_CONTEXT
from ...util.text import key_values
from ...wire.faults import Fault
from ...wire.ollama import OllamaStream, as_generate_request, encode_request
from ...wire.stream import ReplyStream, as_count
from ..endpoint import Endpoint, is_loopback
from ..server import RenamedFields, Server, shared_memory_notes

_KEEP_ALIVE = "20m"  # outlasts slow grading, and still frees the memory after a `kill -9`
_UNLOAD_S = 30
_ONE_AT_A_TIME = "does not currently support parallel requests"  # as it logs of some architectures
# Of Ollama's variables, these can change a reply.
_DECISIVE = re.compile(r"OLLAMA_(?:KV_CACHE_TYPE|FLASH_ATTENTION|NUM_PARALLEL|NEW_ENGINE|VULKAN|LLM_LIBRARY)")


def decisive_variables(environment: dict[str, str] | os._Environ[str]) -> dict[str, str]:
    return {name: value for name, value in sorted(environment.items()) if _DECISIVE.fullmatch(name) and value}


class _Model(msgspec.Struct):
    """One that is on disk, or in memory."""

    name: str = ""
    digest: str | None = None
    size: int | None = None
    size_vram: int = 0
    context_length: int | None = None


class _Models(msgspec.Struct):
    models: list[_Model] | None = None


class _Details(msgspec.Struct, frozen=True):
    quantization_level: str | None = None


class _Show(msgspec.Struct):
    modelfile: str = ""
    parameters: str = ""
    details: _Details = _Details()
    model_info: Json | None = None
    capabilities: list[str] | None = None


class _Version(msgspec.Struct):
    version: str | None = None


async def _models(endpoint: Endpoint, route: str) -> dict[str, _Model]:
    return {each.name: each for each in (await endpoint.read(route, _Models)).models or ()}


class Ollama(Server):
    runtime: ClassVar[str] = "ollama"
    stream_type: ClassVar[type[ReplyStream]] = OllamaStream
    launch_settings: ClassVar[frozenset[str]] = frozenset({"slots", "kv_cache"})
    _capabilities: list[str] | None = None  # unknown before `identify`, and to an old Ollama
    _resident: _Model | None = None  # its entry in /api/ps, once we have loaded it

    def choose_model(self, wanted: str | None) -> Json:
        if not self.endpoint.listing:
            raise UsageError(f"The Ollama at {self.endpoint.origin} has no models. Name one as ollama:NAME to get it.")
        return super().choose_model(wanted)

    @cached_property
    def owner(self) -> psutil.Process | None:
        """On Linux it is often a service of another user, whose ports we may not see."""
        if (owner := super().owner) or not is_loopback(self.endpoint.origin):
            return owner
        hidden = [
            each
            for each in psutil.process_iter(["name", "cmdline", "num_fds"] if psutil.POSIX else ["name", "cmdline"])
            if each.info["name"] == "ollama" and each.info["cmdline"] and each.info["cmdline"][1:] == ["serve"]
            if each.info.get("num_fds") is None
        ]
        return hidden[0] if len(hidden) == 1 else None

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        await self._show()
        try:
            await self.endpoint.command("/api/chat", self._loading_request(), self.settings.load_timeout_s)
            self._resident = (await self._residents()).get(self.model)
            yield
        finally:
            if not self.launch:
                with suppress(ServerError):
                    await self._unload()

    def _loading_request(self) -> Json:
        """With the options of the requests to come, or the first of them would load the model again."""
        return Ollama.encode(self, Request(messages=(), settings=self.settings, max_tokens=1)) | {"stream": False}

    async def _unload(self) -> None:
        await self.endpoint.ask(f"{self.endpoint.root}/api/generate", {"model": self.model, "keep_alive": 0})
        due = time.monotonic() + _UNLOAD_S
        while self.model in await self._residents() and time.monotonic() < due:
            await asyncio.sleep(0.05)

    async def _residents(self) -> dict[str, _Model]:
        return await _models(self.endpoint, "/api/ps")

    async def _show(self) -> _Show:
        show = await self.endpoint.read("/api/show", _Show, {"model": self.model})
        self._capabilities = show.capabilities
        return show

    def _can(self, what: str) -> bool | None:
        return None if self._capabilities is None else what in self._capabilities

    async def identify(self) -> ServerInfo:
        show, tag = await self._show(), (await _models(self.endpoint, "/api/tags")).get(self.model, _Model())
        modelfile, facts = show.modelfile, show.model_info or {}
        # One file has the hash that it has under any runtime. The digest stands in where there are several.
        blobs = re.findall(r"(?m)^(?:FROM|ADAPTER) .*sha256[-:]([0-9a-f]{64})", modelfile)
        prompting = re.sub(r"(?m)^(?:#|FROM |ADAPTER |PARAMETER ).*\n?", "", modelfile).strip()
        asked = as_count(self._loading_request()["options"]["num_ctx"]) or DEFAULT_CONTEXT
        trained = as_count(facts.get(f"{facts.get('general.architecture')}.context_length")) or asked
        variables = self._variables()
        recorded = self.launch.without_tuning(variables).items() if self.launch else None
        return replace(
            await super().identify(),
            build=(await self.endpoint.read("/api/version", _Version)).version,
            weights=self.model,
            weights_sha256=blobs[0] if len(blobs) == 1 else tag.digest,
            weights_bytes=tag.size,
            quant=show.details.quantization_level,
            context=(self._resident or _Model()).context_length or min(asked, trained),
            template_sha256=hashlib.sha256(prompting.encode()).hexdigest(),
            sampling=_parameters(show.parameters),
            arguments=None if recorded is None else tuple(f"{name} {value}" for name, value in recorded),
            slots=self._slots(variables.get("OLLAMA_NUM_PARALLEL", "")),
            thinks=self._can("thinking"),
            tools=self._can("tools"),
            notes=await self._notes(),
        )

    def _slots(self, asked: str) -> int:
        if not asked.isdigit() or (self.launch and _ONE_AT_A_TIME in self.launch.log()):
            return 1
        return int(asked) or 1

    def vram_bytes(self) -> int | None:
        if main_gpu() == APPLE:  # which shares the RAM
            return 0
        return self._resident.size_vram if self._resident else None

    def _variables(self) -> dict[str, str]:
        for process in self.processes():
            with suppress(psutil.Error):
                if process.name().lower().startswith("ollama"):
                    return decisive_variables(process.environ())
        return {}

    async def _notes(self) -> tuple[str, ...]:
        if not self._resident:
            return ()
        notes = []
        on_gpu, size = self._resident.size_vram, self._resident.size or 0
        if 0 < on_gpu < size:
            notes.append(f"{1 - on_gpu / size:.0%} of it spilled from the GPU to the CPU; a smaller --context may fit")
        elif size and not on_gpu and is_loopback(self.endpoint.origin) and (gpu := main_gpu()):
            notes.append(f"all of it runs on the CPU, not the {gpu.name}; Ollama's log tells why")
        return (*notes, *shared_memory_notes([name for name in await self._residents() if name != self.model]))

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.root}/api/{'chat' if 'messages' in body else 'generate'}"

    def unsupported(self, settings: Settings) -> list[str]:
        return super().unsupported(settings) + ["thinking"] * bool(settings.thinking and self._can("thinking") is False)

    def load_settings(self) -> frozenset[str]:
        return super().load_settings() | {"context"}

    def encode(self, request: Request) -> Json:
        body: Json = {"keep_alive": _KEEP_ALIVE} | encode_request(
            request, self.model, self.runtime_fields(request.settings)
        )
        if self._can("thinking") is False:
            body.pop("think", None)
        body["options"] = {"num_ctx": self.settings.context or DEFAULT_CONTEXT} | body["options"]
        return body | {"truncate": False, "shift": False}

    def rejected_field(self, body: Json, fault: Fault) -> RenamedFields:
        return {}  # it ignores what it does not know, and without `truncate` or `options` input would be lost


class OllamaGenerate(Ollama):
    """/api/generate for a single question. It has no place for history or tools, so those go to /api/chat."""

    runtime: ClassVar[str] = "ollama-generate"

    def encode(self, request: Request) -> Json:
        return as_generate_request(super().encode(request))


def _parameters(text: str) -> Json:
    """The Modelfile's defaults, less the context size, which we set."""
    values = defaultdict(list)
    for name, value in sorted(re.findall(r"(?m)^(\w+)\s+(.*)$", text)):
        values[name].append(key_values([f"{name}={value}"])[name])
    return {name: each if name == "stop" else each[0] for name, each in values.items() if name != "num_ctx"}
