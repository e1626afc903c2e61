"""llama.cpp's llama-server."""

import asyncio
import hashlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import ClassVar

import msgspec
import psutil
from msgspec.structs import replace

from ...errors import ServerError
from ...install import find_program, require_program
from ...records import Json, Served, Settings
from .. import nvidia
from ..endpoint import LOAD_TIMEOUT_S, Endpoint
from ..launch import free_port
from ..llama_build import build_notes, spill_note
from ..pretrained import THINKING_TEMPLATE
from ..server import Server, shared_memory_notes
from ..stream import as_count
from ..weights import quant_in, weights_sha256

_PACKAGE = "llama.cpp"  # conda-forge picks the build for the GPU that it finds
_SAMPLING = re.compile(r"temperature|top_\w+|\w+_p|\w+_penalty|dry_multiplier|mirostat|xtc_probability|dynatemp_range")
_BUDGET, _BUDGET_MESSAGE = "LLAMA_ARG_THINK_BUDGET", "LLAMA_ARG_THINK_BUDGET_MESSAGE"


def find_llama(program: str) -> Path | None:
    return find_program(program, _PACKAGE)


def require_llama(program: str) -> Path:
    return require_program(program, _PACKAGE)


def launch_environment(settings: Settings) -> dict[str, str]:
    values = {
        "LLAMA_ARG_HOST": "127.0.0.1",
        "LLAMA_ARG_PORT": free_port(),
        "LLAMA_ARG_CTX_SIZE": settings.context and settings.context * (settings.slots or 1),  # the slots divide it
        "LLAMA_ARG_N_PARALLEL": settings.slots,
        "LLAMA_ARG_CACHE_TYPE_K": settings.kv_cache,
        "LLAMA_ARG_CACHE_TYPE_V": settings.kv_cache,
        _BUDGET: settings.reasoning_budget,
        _BUDGET_MESSAGE: settings.reasoning_budget_message,
    }
    return {name: str(value) for name, value in values.items() if value is not None}


class _Defaults(msgspec.Struct, frozen=True):
    n_ctx: int | None = None
    params: Json | None = None


class _Caps(msgspec.Struct, frozen=True):
    supports_tools: bool | None = None


class _Props(msgspec.Struct):
    default_generation_settings: _Defaults = _Defaults()
    chat_template: str | None = None
    chat_template_caps: _Caps | None = None
    model_path: str | None = None
    model_ftype: str | None = None
    build_info: str | None = None
    total_slots: int | None = None


class _Meta(msgspec.Struct):
    size: int | None = None


class _Status(msgspec.Struct):
    value: str = ""


class _Entry(msgspec.Struct):
    id: str
    meta: _Meta | None = None
    status: _Status | None = None  # only a router has one: a server that loads each model in a process of its own

    @property
    def is_loaded(self) -> bool:
        return not self.status or self.status.value in ("loaded", "sleeping")


class LlamaCpp(Server):
    runtime: ClassVar[str] = "llama.cpp"
    # It hangs up after a stream without saying so, and the next request on that connection would be lost.
    chat_headers: ClassVar[dict[str, str]] = {"Connection": "close"}
    launch_settings: ClassVar[frozenset[str]] = frozenset({"context", "slots", "kv_cache"})

    @classmethod
    async def recognises(cls, endpoint: Endpoint) -> bool:
        if any(entry.get("owned_by") == "llamacpp" for entry in endpoint.listing):
            return True
        return len(endpoint.listing) == 1 and "default_generation_settings" in await endpoint.ask_object("/props")

    def _entries(self) -> dict[str, _Entry]:
        listed = self.endpoint.shaped(self.endpoint.listing, list[_Entry])
        return {self.model: _Entry(self.model)} | {entry.id: entry for entry in listed}

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """A router keeps several models in memory, so one that it loads for us is unloaded before the next."""
        if self._entries()[self.model].is_loaded:
            yield
            return
        try:
            await self.endpoint.ask_object("/models/load", {"model": self.model})
            if not (await self._after("loading")).is_loaded:
                raise ServerError(f"{self.endpoint.origin} could not load {self.model}. Its log tells why.")
            yield
        finally:
            with suppress(ServerError):
                await self.endpoint.ask_object("/models/unload", {"model": self.model})
                await self._after("loaded")

    async def _after(self, state: str) -> _Entry:
        timeout_s, began = self.settings.load_timeout_s or LOAD_TIMEOUT_S, time.monotonic()
        while time.monotonic() - began < timeout_s:
            await self.endpoint.read_listing()
            if not (entry := self._entries()[self.model]).status or entry.status.value != state or self._died():
                return entry
            await asyncio.sleep(0.1)
        raise ServerError(f"{self.model} was still {state} after {timeout_s:g} s. Raise --load-timeout.")

    def _died(self) -> bool:
        """Now and then a router misses the end of a model's process, and says "loading" for ever."""
        with suppress(psutil.Error):
            processes = self.processes()
            living = [each for each in processes if each.status() != psutil.STATUS_ZOMBIE]
            return len(living) < len(processes) and all(self.model not in each.cmdline() for each in living)
        return False

    async def identify(self) -> Served:
        entries = self._entries()
        entry = entries.pop(self.model)
        query = {"model": self.model, "autoload": "false"} if entry.status else {}
        props = await self.endpoint.read("/props", _Props, None, **query)
        defaults, template = props.default_generation_settings, props.chat_template
        weights = PureWindowsPath(props.model_path or "").name or None  # it splits at either kind of slash
        ours = self.launch.folder / props.model_path if self.launch and props.model_path else None
        size = entry.meta.size if entry.meta else None
        sampling = {name: value for name, value in (defaults.params or {}).items() if isinstance(value, int | float)}
        others = [each.id for each in entries.values() if each.status and each.is_loaded]
        return replace(
            await super().identify(),
            model=PureWindowsPath(self.model).name if self.model.endswith(".gguf") else self.model,
            build=props.build_info,
            weights=weights,
            weights_sha256=await asyncio.to_thread(weights_sha256, ours) if ours and ours.is_file() else None,
            weights_bytes=size,
            quant=quant_in(weights or self.model) or props.model_ftype,
            context=as_count(defaults.n_ctx) or None,
            template_sha256=hashlib.sha256(template.encode()).hexdigest() if template else None,
            sampling={name: round(value, 4) for name, value in sampling.items() if _SAMPLING.fullmatch(name)},
            slots=as_count(props.total_slots) or None,
            thinks=bool(THINKING_TEMPLATE.search(template)) if template else None,
            tools=props.chat_template_caps.supports_tools if props.chat_template_caps else None,
            notes=(*await asyncio.to_thread(self._notes, size), *shared_memory_notes(others)),
        )

    def _notes(self, weights_bytes: int | None) -> tuple[str, ...]:
        processes = self.processes()
        for process in processes:
            with suppress(psutil.Error):
                if (program := Path(process.exe())).stem == "llama-server":
                    log, vram = self.launch.log() if self.launch else "", nvidia.vram_bytes({p.pid for p in processes})
                    return (*build_notes(program), *filter(None, [spill_note(log, vram, weights_bytes)]))
        return ()

    def own_fields(self, settings: Settings) -> Json:
        fields = super().own_fields(settings) | {"cache_prompt": False if settings.exact else None}
        if self.started_with("--reasoning-budget", _BUDGET):  # newer builds would let a request override the script
            return fields
        budget = {"thinking_budget_tokens": settings.reasoning_budget}
        return fields | budget | {"reasoning_budget_message": settings.reasoning_budget_message}

    def unhonoured(self, settings: Settings) -> list[str]:
        overridden = {
            "reasoning_budget": self.started_with("--reasoning-budget"),
            "reasoning_budget_message": self.started_with("--reasoning-budget-message"),
        }
        return [name for name, lost in overridden.items() if lost and getattr(settings, name) is not None]
