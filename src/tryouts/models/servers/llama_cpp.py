"""llama.cpp's llama-server."""

import asyncio
import hashlib
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, ClassVar

import msgspec
import psutil
from msgspec.structs import replace

from ...errors import ServerError
from ...machine.hardware import nvidia_vram_bytes
from ...machine.pretrained import THINKING_TEMPLATE
from ...machine.weights import quant_in, weights_sha256
from ...records import Continuation, Json, ServerInfo, Settings
from ...util.stopping import in_thread
from ...wire.stream import as_count
from ..endpoint import LOAD_TIMEOUT_S
from ..launch import free_port
from ..llama import placement
from ..llama.limits import handicaps
from ..server import Server, shared_memory_notes
from ..template import NO_TEMPLATE, Template, read_rendered

if TYPE_CHECKING:
    from ..likelihood import Likelihoods
    from ..llama.forcing import Forcer

MEASURING_VARIABLES = {
    "LLAMA_ARG_LOG_VERBOSITY": "4",  # newer builds need this level to log which device holds the model
    "LLAMA_ARG_CACHE_RAM": "0",  # or up to 8 GiB of cached prompts would count as the model's memory
}
CPU_ON_PURPOSE = re.compile(r"(?:-dev|--device|LLAMA_ARG_DEVICE) none|(?:-ngl|\S*gpu.layers) 0", re.IGNORECASE)
_SAMPLING = re.compile(r"temperature|top_\w+|\w+_p|\w+_penalty|dry_multiplier|mirostat|xtc_probability|dynatemp_range")
_BUDGET, _BUDGET_MESSAGE = "LLAMA_ARG_THINK_BUDGET", "LLAMA_ARG_THINK_BUDGET_MESSAGE"
# What it uses for weights that hold no template, without its white space.
_FALLBACK_TEMPLATE = (
    "{%-formessageinmessages-%}{{-'<|im_start|>'+message.role+''+message.content+'<|im_end|>'-}}{%-endfor-%}"
    "{%-ifadd_generation_prompt-%}{{-'<|im_start|>assistant'-}}{%-endif-%}"
)


def launch_environment(settings: Settings) -> dict[str, str]:
    """Return the variables that give llama-server these settings and a free port."""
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


class _GenerationDefaults(msgspec.Struct, frozen=True):
    n_ctx: int | None = None
    params: Json | None = None


class _TemplateAbilities(msgspec.Struct, frozen=True):
    supports_tools: bool | None = None
    supports_system_role: bool | None = None


class _Modalities(msgspec.Struct, frozen=True):
    vision: bool | None = None


class _Props(msgspec.Struct):
    default_generation_settings: _GenerationDefaults = _GenerationDefaults()
    chat_template: str | None = None
    chat_template_caps: _TemplateAbilities | None = None
    modalities: _Modalities = _Modalities()
    model_path: str | None = None
    model_ftype: str | None = None
    build_info: str | None = None
    total_slots: int | None = None


class _ModelMeta(msgspec.Struct):
    size: int | None = None
    n_vocab: int = 0
    n_embd: int = 0


class _RouterStatus(msgspec.Struct):
    value: str = ""


class _ListedModel(msgspec.Struct):
    id: str
    meta: _ModelMeta | None = None
    status: _RouterStatus | None = None  # set only by a router, which runs each model in a process of its own

    @property
    def is_loaded(self) -> bool:
        return not self.status or self.status.value in ("loaded", "sleeping")


class LlamaCpp(Server):
    runtime = "llama.cpp"
    # The server closes the connection after a stream without warning, so a second request on it would be lost.
    chat_headers: ClassVar[dict[str, str]] = {"Connection": "close"}
    launch_settings = frozenset({"context", "slots", "kv_cache"})
    parses_reasoning = True
    reasoning_parser = "llama.cpp's reasoning parser (--reasoning-format), and the chat template"
    _props = _Props()

    def _listed_models(self) -> dict[str, _ListedModel]:
        listed = self.endpoint.convert(self.endpoint.listing, list[_ListedModel])
        return {self.model: _ListedModel(self.model)} | {entry.id: entry for entry in listed}

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """Have a router load the model if it has not, and unload it afterwards to free the memory for the next."""
        if self._listed_models()[self.model].is_loaded:
            yield
            return
        try:
            await self.endpoint.ask_object("/models/load", {"model": self.model})
            if not (await self._wait_while("loading")).is_loaded:
                raise ServerError(f"{self.endpoint.origin} could not load {self.model}. Its log tells why.")
            yield
        finally:
            with suppress(ServerError):
                await self.endpoint.ask_object("/models/unload", {"model": self.model})
                await self._wait_while("loaded")

    async def _wait_while(self, state: str) -> _ListedModel:
        """Wait until a router's model leaves `state`, and return its entry in the listing."""
        timeout_s, began = self.settings.load_timeout_s or LOAD_TIMEOUT_S, time.monotonic()
        while time.monotonic() - began < timeout_s:
            await self.endpoint.read_listing()
            entry = self._listed_models()[self.model]
            if not entry.status or entry.status.value != state or self._model_process_died():
                return entry
            await asyncio.sleep(0.1)
        raise ServerError(f"{self.model} was still {state} after {timeout_s:g} s. Raise --load-timeout.")

    def _model_process_died(self) -> bool:
        """Return whether the model's process has ended. A router sometimes misses that, and says "loading" for ever."""
        with suppress(psutil.Error):
            processes = self.processes()
            living = [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]
            return len(living) < len(processes) and all(self.model not in process.cmdline() for process in living)
        return False

    async def identify(self) -> ServerInfo:
        entries = self._listed_models()
        entry = entries.pop(self.model)
        query = {"model": self.model, "autoload": "false"} if entry.status else {}
        props = self._props = self.endpoint.convert(await self.endpoint.ask_object("/props", None, **query), _Props)
        defaults, template = props.default_generation_settings, props.chat_template
        weights = PureWindowsPath(props.model_path or "").name or None  # it splits at either kind of slash
        file = self.launch.folder / props.model_path if self.launch and props.model_path else None
        meta = entry.meta or _ModelMeta()
        sampling = {name: value for name, value in (defaults.params or {}).items() if isinstance(value, int | float)}
        others = [other.id for other in entries.values() if other.status and other.is_loaded]
        is_fallback = re.sub(r"\s|\\n", "", template or "") == _FALLBACK_TEMPLATE
        is_chosen = self.started_with("--chat-template", "LLAMA_ARG_CHAT_TEMPLATE")
        notes = [NO_TEMPLATE] if is_fallback and not is_chosen else []
        return replace(
            await super().identify(),
            model=PureWindowsPath(self.model).name if self.model.endswith(".gguf") else self.model,
            build=props.build_info,
            weights=weights,
            weights_sha256=await in_thread(weights_sha256, file) if file and file.is_file() else None,
            weights_bytes=meta.size,
            quant=quant_in(weights or self.model) or props.model_ftype,
            context=as_count(defaults.n_ctx) or None,
            template_sha256=hashlib.sha256(template.encode()).hexdigest() if template else None,
            sampling={name: round(value, 4) for name, value in sampling.items() if _SAMPLING.fullmatch(name)},
            slots=as_count(props.total_slots) or None,
            thinks=bool(THINKING_TEMPLATE.search(template)) if template else None,
            tools=props.chat_template_caps.supports_tools if props.chat_template_caps else None,
            sees=props.modalities.vision,
            projector_sha256=await in_thread(weights_sha256, self.projector) if self.projector else None,
            notes=(*notes, *await asyncio.to_thread(self._hardware_notes, meta), *shared_memory_notes(others)),
        )

    async def read_template(self, info: ServerInfo) -> Template:
        template = await read_rendered(self.render, self._props.chat_template or "", self.empty_body())
        abilities = self._props.chat_template_caps or _TemplateAbilities()
        return template._replace(has_system_role=False) if abilities.supports_system_role is False else template

    async def render(self, fields: Json) -> object:
        return (await self.endpoint.ask_object("/apply-template", fields)).get("prompt")

    async def count_tokens(self, prompt: str) -> int | None:
        fields = {"model": self.model, "content": prompt, "add_special": True}
        return len((await self.endpoint.ask_object("/tokenize", fields)).get("tokens") or ())

    async def likelihoods(self, continuations: Sequence[Continuation], at_once: int) -> "Likelihoods":
        return await self._forcer.likelihoods(continuations, at_once)

    @cached_property
    def _forcer(self) -> "Forcer":
        from ..llama.forcing import Forcer

        slots, context = self._props.total_slots or 1, self._props.default_generation_settings.n_ctx
        return Forcer(self.endpoint, self.model, slots, context, may_cache=not self.settings.exact)

    def _hardware_notes(self, meta: _ModelMeta) -> tuple[str, ...]:
        """Return notes on hardware that a local server's build cannot use, and on weights that miss the GPU."""
        processes = self.processes()
        for process in processes:
            with suppress(psutil.Error):
                if (program := Path(process.exe())).stem in ("llama-server", "llama"):
                    command = (str(program), "serve") if program.stem == "llama" else (str(program),)
                    flags = " ".join(self.launch.arguments if self.launch else process.cmdline())
                    if CPU_ON_PURPOSE.search(flags):
                        return handicaps(command, with_gpu=False)
                    return (*handicaps(command), *filter(None, [self._spill_note(meta, processes)]))
        return ()

    def _spill_note(self, meta: _ModelMeta, processes: list[psutil.Process]) -> str | None:
        """Return a note on the share of the weights that did not fit on the GPU, or None."""
        log = self.launch.log() if self.launch else ""
        if placement.vram_bytes(log) is not None:
            return placement.spill_note(log, meta.size, 2 * meta.n_vocab * meta.n_embd)
        # Without a log, compare the GPU memory in use with the size of the weights.
        vram = nvidia_vram_bytes({process.pid for process in processes})
        if vram and meta.size and vram < 0.8 * meta.size:  # the embeddings always stay on the CPU
            return f"at least {1 - vram / meta.size:.0%} of its weights are on the CPU, not the GPU"
        return None

    def vram_bytes(self) -> int | None:
        return placement.vram_bytes(self.launch.log()) if self.launch else None

    def mapped_bytes(self) -> int | None:
        return placement.mapped_bytes(self.launch.log()) if self.launch else None

    def limits_thinking(self, settings: Settings) -> bool:
        flags = " ".join(self.launch.arguments if self.launch else ())
        return super().limits_thinking(settings) or bool(re.search(rf"(?:--reasoning-budget|{_BUDGET}) [1-9]", flags))

    def runtime_fields(self, settings: Settings) -> Json:
        fields = super().runtime_fields(settings) | {"cache_prompt": False if settings.exact else None}
        if self.started_with("--reasoning-budget", _BUDGET):  # newer builds would let a request override the script
            return fields
        budget, message = settings.reasoning_budget, settings.reasoning_budget_message
        return fields | {"thinking_budget_tokens": budget, "reasoning_budget_message": message}

    def unsupported(self, settings: Settings) -> list[str]:
        given = (name for name in ("reasoning_budget", "reasoning_budget_message") if name in settings.given())
        return [name for name in given if self.started_with(f"--{name.replace('_', '-')}")]  # the flag overrides it
