"""Ollama, through its own API: its /v1 silently cuts a long prompt, and cannot be given a context size."""

import asyncio
import hashlib
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import NoReturn

import msgspec
import psutil
from msgspec.structs import replace

from ...errors import ServerError, UsageError
from ...machine.hardware import APPLE, main_gpu
from ...records import Continuation, Json, Request, ServerInfo, Settings
from ...records.settings import DEFAULT_CONTEXT
from ...util.text import json_or_text
from ...wire.faults import Fault
from ...wire.ollama import OllamaStream, as_generate_request, encode_request
from ...wire.stream import as_count
from ..endpoint import is_loopback
from ..server import RenamedFields, Server, shared_memory_notes
from ..template import NO_TEMPLATE

_KEEP_ALIVE = "20m"  # outlasts slow grading, and still frees the memory after a `kill -9`
_UNLOAD_TIMEOUT_S = 30
_BARE_TEMPLATE = "TEMPLATE {{ .Prompt }}"  # all that a Modelfile says of prompts, if it has no template or renderer
_ONE_AT_A_TIME = "does not currently support parallel requests"  # logged for some architectures
_REPLY_VARIABLE = re.compile(r"OLLAMA_(?:KV_CACHE_TYPE|FLASH_ATTENTION|NUM_PARALLEL|NEW_ENGINE|VULKAN|LLM_LIBRARY)")


def variables_affecting_replies(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in sorted(environment.items()) if _REPLY_VARIABLE.fullmatch(name) and value}


class _OllamaEntry(msgspec.Struct):
    """A model in /api/tags (on disk) or /api/ps (in memory)."""

    name: str = ""
    digest: str | None = None
    size: int | None = None
    size_vram: int = 0
    context_length: int | None = None


class _ShowDetails(msgspec.Struct, frozen=True):
    quantization_level: str | None = None


class _Show(msgspec.Struct):
    modelfile: str = ""
    parameters: str = ""
    details: _ShowDetails = _ShowDetails()
    model_info: Json | None = None
    capabilities: list[str] | None = None


class Ollama(Server):
    runtime = "ollama"
    stream_type = OllamaStream
    launch_settings = frozenset({"slots", "kv_cache"})
    parses_reasoning = True
    reasoning_parser = "Ollama's parser, which the Modelfile's PARSER or TEMPLATE sets"
    _capabilities: list[str] | None = None  # None before `identify`, and for an old Ollama
    _resident: _OllamaEntry | None = None  # its entry in /api/ps, once we have loaded it

    def choose_model(self, wanted: str | None) -> Json:
        if not self.endpoint.listing:
            raise UsageError(f"The Ollama at {self.endpoint.origin} has no models. Name one as ollama:NAME to get it.")
        return super().choose_model(wanted)

    @cached_property
    def owner(self) -> psutil.Process | None:
        """The server's process. On Linux it is often another user's service with hidden ports, found by its name."""
        if (owner := super().owner) or not is_loopback(self.endpoint.origin):
            return owner
        fields = ["name", "cmdline", "num_fds"] if psutil.POSIX else ["name", "cmdline"]
        named = (process for process in psutil.process_iter(fields) if process.info["name"] == "ollama")
        servers = (process for process in named if (process.info["cmdline"] or [])[1:] == ["serve"])
        hidden = [process for process in servers if process.info.get("num_fds") is None]
        return hidden[0] if len(hidden) == 1 else None

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        await self._read_details()
        try:
            await self.endpoint.load_model("/api/chat", self._loading_request(), self.settings.load_timeout_s)
            self._resident = (await self._list_models("/api/ps")).get(self.model)
            yield
        finally:
            if not self.launch:
                with suppress(ServerError):
                    await self._unload()

    def _loading_request(self) -> Json:
        """Return an empty chat that loads the model with the options of later requests, so that none reloads it."""
        return Ollama.encode(self, Request(messages=(), settings=self.settings, max_tokens=1)) | {"stream": False}

    async def _unload(self) -> None:
        await self.endpoint.ask_object("/api/generate", {"model": self.model, "keep_alive": 0})
        due = time.monotonic() + _UNLOAD_TIMEOUT_S
        while self.model in await self._list_models("/api/ps") and time.monotonic() < due:
            await asyncio.sleep(0.05)

    async def _list_models(self, route: str) -> dict[str, _OllamaEntry]:
        listed = (await self.endpoint.ask_object(route)).get("models") or []
        return {model.name: model for model in self.endpoint.convert(listed, list[_OllamaEntry])}

    async def _read_details(self) -> _Show:
        show = self.endpoint.convert(await self.endpoint.ask_object("/api/show", {"model": self.model}), _Show)
        self._capabilities = show.capabilities
        return show

    def _has_capability(self, name: str) -> bool | None:
        return None if self._capabilities is None else name in self._capabilities

    async def identify(self) -> ServerInfo:
        show = await self._read_details()
        tag = (await self._list_models("/api/tags")).get(self.model, _OllamaEntry())
        modelfile, facts = show.modelfile, show.model_info or {}
        # A single weights file gets the same hash as under any runtime. For several files, use the manifest's digest.
        blobs = re.findall(r"(?m)^(?:FROM|ADAPTER) .*sha256[-:]([0-9a-f]{64})", modelfile)
        prompting = re.sub(r"(?m)^(?:#|FROM |ADAPTER |PARAMETER ).*\n?", "", modelfile).strip()
        asked = as_count(self._loading_request()["options"]["num_ctx"]) or DEFAULT_CONTEXT
        trained = as_count(facts.get(f"{facts.get('general.architecture')}.context_length")) or asked
        variables = self._server_variables()
        recorded = self.launch.without_tuning(variables).items() if self.launch else None
        return replace(
            await super().identify(),
            build=str((await self.endpoint.ask_object("/api/version")).get("version") or "") or None,
            weights=self.model,
            weights_sha256=blobs[0] if len(blobs) == 1 else tag.digest,
            weights_bytes=tag.size,
            quant=show.details.quantization_level,
            context=(self._resident or _OllamaEntry()).context_length or min(asked, trained),
            template_sha256=hashlib.sha256(prompting.encode()).hexdigest(),
            sampling=_parse_parameters(show.parameters),
            arguments=None if recorded is None else tuple(f"{name} {value}" for name, value in recorded),
            slots=self._usable_slots(variables.get("OLLAMA_NUM_PARALLEL", "")),
            thinks=self._has_capability("thinking"),
            tools=self._has_capability("tools"),
            sees=self._has_capability("vision"),
            notes=(*[NO_TEMPLATE] * (prompting == _BARE_TEMPLATE), *await self._memory_notes()),
        )

    def _usable_slots(self, asked: str) -> int:
        if not asked.isdigit() or (self.launch and _ONE_AT_A_TIME in self.launch.log()):
            return 1
        return int(asked) or 1

    def vram_bytes(self) -> int | None:
        if main_gpu() == APPLE:  # which shares the RAM
            return 0
        return self._resident.size_vram if self._resident else None

    def _server_variables(self) -> dict[str, str]:
        for process in self.processes():
            with suppress(psutil.Error):
                if process.name().lower().startswith("ollama"):
                    return variables_affecting_replies(process.environ())
        return {}

    async def _memory_notes(self) -> tuple[str, ...]:
        if not self._resident:
            return ()
        notes = []
        on_gpu, size = self._resident.size_vram, self._resident.size or 0
        if 0 < on_gpu < size:
            notes.append(f"{1 - on_gpu / size:.0%} of it spilled from the GPU to the CPU; a smaller --context may fit")
        elif size and not on_gpu and is_loopback(self.endpoint.origin) and (gpu := main_gpu()):
            notes.append(f"all of it runs on the CPU, not the {gpu.name}; Ollama's log tells why")
        others = [name for name in await self._list_models("/api/ps") if name != self.model]
        return (*notes, *shared_memory_notes(others))

    async def likelihoods(self, continuations: Sequence[Continuation], at_once: int) -> NoReturn:
        raise Fault("rejected", "Ollama has no way to score a given text")  # asking its /v1 would reload the model

    def chat_url(self, body: Json) -> str:
        return f"{self.endpoint.root}/api/{'chat' if 'messages' in body else 'generate'}"

    def unsupported(self, settings: Settings) -> list[str]:
        cannot_think = settings.thinking and self._has_capability("thinking") is False
        return super().unsupported(settings) + (["thinking"] if cannot_think else [])

    def load_settings(self) -> frozenset[str]:
        return super().load_settings() | {"context"}

    def encode(self, request: Request) -> Json:
        body = encode_request(request, self.model, self.runtime_fields(request.settings))
        if self._has_capability("thinking") is False:
            body.pop("think", None)
        body["options"] = {"num_ctx": self.settings.context or DEFAULT_CONTEXT} | body["options"]
        return {"keep_alive": _KEEP_ALIVE} | body | {"truncate": False, "shift": False}

    def rejected_field(self, body: Json, fault: Fault) -> RenamedFields:
        return {}  # it ignores unknown fields, and without `truncate` or `options` it would cut prompts


class OllamaGenerate(Ollama):
    """Sends a single question to /api/generate. That takes no history or tools, so those go to /api/chat."""

    runtime = "ollama-generate"

    def encode(self, request: Request) -> Json:
        return as_generate_request(super().encode(request))


def _parse_parameters(text: str) -> Json:
    """Parse a Modelfile's default parameters, except the context size, which we set."""
    values = defaultdict(list)
    for name, value in sorted(re.findall(r"(?m)^(\w+)\s+(.*)$", text)):
        values[name].append(json_or_text(value))
    return {name: given if name == "stop" else given[0] for name, given in values.items() if name != "num_ctx"}
