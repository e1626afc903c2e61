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
from ...machine.hardware import nvidia_vram_bytes
from ...machine.pretrained import THINKING_TEMPLATE
from ...machine.weights import weights_sha256
from ...records import Json, ServerInfo, Settings
from ...wire.stream import as_count
from ..endpoint import LOAD_TIMEOUT_S
from ..launch import free_port
from ..llama import placement
from ..llama.limits import handicaps
from ..server import Server, shared_memory_notes

MEASURING = {
    "LLAMA_ARG_LOG_VERBOSITY": "4",  # newer builds log where the model is only from this level
    "LLAMA_ARG_CACHE_RAM": "0",  # or up to 8 GiB of past prompts, which seldom come again, would count as its memory
}
_CPU_ON_PURPOSE = re.compile(r"(?:-dev|--device|LLAMA_ARG_DEVICE) none|(?:-ngl|\S*gpu.layers) 0", re.IGNORECASE)
_SAMPLING = re.compile(r"temperature|top_\w+|\w+_p|\w+_penalty|dry_multiplier|mirostat|xtc_probability|dynatemp_range")
_BUDGET, _BUDGET_MESSAGE = "LLAMA_ARG_THINK_BUDGET", "LLAMA_ARG_THINK_BUDGET_MESSAGE"
_QUANT = re.compile(r"(?i)(?<![a-z\d])((?:UD-)?(?:[IT]?Q\d(?:_[a-z\d]{1,3})*|B?F(?:16|32)|MXFP4))(?![a-z\d])")


def quant_in(name: str) -> str | None:
    """Return the quantisation that a GGUF file's name states, such as Q4_K_M."""
    found = _QUANT.findall(name)
    return found[-1].upper() if found else None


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
    n_vocab: int = 0
    n_embd: int = 0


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

    async def identify(self) -> ServerInfo:
        entries = self._entries()
        entry = entries.pop(self.model)
        query = {"model": self.model, "autoload": "false"} if entry.status else {}
        props = await self.endpoint.read("/props", _Props, None, **query)
        defaults, template = props.default_generation_settings, props.chat_template
        weights = PureWindowsPath(props.model_path or "").name or None  # it splits at either kind of slash
        ours = self.launch.folder / props.model_path if self.launch and props.model_path else None
        meta = entry.meta or _Meta()
        sampling = {name: value for name, value in (defaults.params or {}).items() if isinstance(value, int | float)}
        others = [each.id for each in entries.values() if each.status and each.is_loaded]
        return replace(
            await super().identify(),
            model=PureWindowsPath(self.model).name if self.model.endswith(".gguf") else self.model,
            build=props.build_info,
            weights=weights,
            weights_sha256=await asyncio.to_thread(weights_sha256, ours) if ours and ours.is_file() else None,
            weights_bytes=meta.size,
            quant=quant_in(weights or self.model) or props.model_ftype,
            context=as_count(defaults.n_ctx) or None,
            template_sha256=hashlib.sha256(template.encode()).hexdigest() if template else None,
            sampling={name: round(value, 4) for name, value in sampling.items() if _SAMPLING.fullmatch(name)},
            slots=as_count(props.total_slots) or None,
            thinks=bool(THINKING_TEMPLATE.search(template)) if template else None,
            tools=props.chat_template_caps.supports_tools if props.chat_template_caps else None,
            notes=(*await asyncio.to_thread(self._notes, meta), *shared_memory_notes(others)),
        )

    def _notes(self, meta: _Meta) -> tuple[str, ...]:
        """What its build cannot use, and what of the model is not on the GPU. Known only on this machine."""
        processes = self.processes()
        for process in processes:
            with suppress(psutil.Error):
                if (program := Path(process.exe())).stem in ("llama-server", "llama"):
                    command = (str(program), "serve") if program.stem == "llama" else (str(program),)
                    flags = " ".join(self.launch.arguments if self.launch else process.cmdline())
                    if _CPU_ON_PURPOSE.search(flags):
                        return handicaps(command, with_gpu=False)
                    return (*handicaps(command), *filter(None, [self._spill_note(meta, processes)]))
        return ()

    def _spill_note(self, meta: _Meta, processes: list[psutil.Process]) -> str | None:
        log = self.launch.log() if self.launch else ""
        if placement.vram_bytes(log) is not None:
            return placement.spill_note(log, meta.size, 2 * meta.n_vocab * meta.n_embd)
        # With no log to read, weights that are on the GPU still show in its memory.
        vram = nvidia_vram_bytes({process.pid for process in processes})
        if vram and meta.size and vram < 0.8 * meta.size:  # the embeddings always stay behind
            return f"at least {1 - vram / meta.size:.0%} of its weights are on the CPU, not the GPU"
        return None

    def vram_bytes(self) -> int | None:
        return placement.vram_bytes(self.launch.log()) if self.launch else None

    def limits_thinking(self, settings: Settings) -> bool:
        flags = " ".join(self.launch.arguments if self.launch else ())
        return super().limits_thinking(settings) or bool(re.search(rf"(?:--reasoning-budget|{_BUDGET}) [1-9]", flags))

    def runtime_fields(self, settings: Settings) -> Json:
        fields = super().runtime_fields(settings) | {"cache_prompt": False if settings.exact else None}
        if self.started_with("--reasoning-budget", _BUDGET):  # newer builds would let a request override the script
            return fields
        budget = {"thinking_budget_tokens": settings.reasoning_budget}
        return fields | budget | {"reasoning_budget_message": settings.reasoning_budget_message}

    def unsupported(self, settings: Settings) -> list[str]:
        overridden = {
            "reasoning_budget": self.started_with("--reasoning-budget"),
            "reasoning_budget_message": self.started_with("--reasoning-budget-message"),
        }
        return [name for name, lost in overridden.items() if lost and getattr(settings, name) is not None]
