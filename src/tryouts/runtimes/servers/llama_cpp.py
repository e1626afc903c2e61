"""llama.cpp's llama-server."""

import asyncio
import hashlib
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import ClassVar

import psutil
from msgspec.structs import replace

from ...install import find_program, require_program
from ...records import Json, Served, Settings
from .. import nvidia
from ..endpoint import Endpoint
from ..launch import free_port
from ..llama_build import build_notes, spill_note
from ..pretrained import THINKING_TEMPLATE
from ..server import Server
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

    async def identify(self) -> Served:
        props = await self.endpoint.ask_object("/props")
        defaults, template = props.get("default_generation_settings") or {}, props.get("chat_template")
        path = str(props.get("model_path") or "")
        weights = PureWindowsPath(path).name or None  # it splits at either kind of slash
        ours = self.launch.folder / path if self.launch else None
        sampling = (defaults.get("params") or {}).items()
        return replace(
            await super().identify(),
            model=PureWindowsPath(self.model).name if self.model.endswith(".gguf") else self.model,
            build=props.get("build_info"),
            weights=weights,
            weights_sha256=await asyncio.to_thread(weights_sha256, ours) if ours and ours.is_file() else None,
            weights_bytes=(self.entry.get("meta") or {}).get("size"),
            quant=quant_in(weights or self.model) or props.get("model_ftype"),
            context=defaults.get("n_ctx") or None,
            template_sha256=template and hashlib.sha256(template.encode()).hexdigest(),
            sampling={name: round(value, 4) for name, value in sampling if _SAMPLING.fullmatch(name)},
            slots=props.get("total_slots"),
            thinks=template and bool(THINKING_TEMPLATE.search(template)),
            tools=(props.get("chat_template_caps") or {}).get("supports_tools"),
            notes=await asyncio.to_thread(self._notes),
        )

    def _notes(self) -> tuple[str, ...]:
        for process in self.processes():
            with suppress(psutil.Error):
                if (program := Path(process.exe())).stem == "llama-server":
                    log, size = self.launch.log() if self.launch else "", (self.entry.get("meta") or {}).get("size")
                    spill = spill_note(log, nvidia.vram_bytes({process.pid}), size)
                    return (*build_notes(program), *filter(None, [spill]))
        return ()

    def own_fields(self, settings: Settings) -> Json:
        fields = super().own_fields(settings) | {"cache_prompt": False if settings.exact else None}
        if self._started_with("--reasoning-budget", _BUDGET):  # newer builds would let a request override the script
            return fields
        budget = {"thinking_budget_tokens": settings.reasoning_budget}
        return fields | budget | {"reasoning_budget_message": settings.reasoning_budget_message}

    def unhonoured(self, settings: Settings) -> list[str]:
        overridden = {
            "reasoning_budget": self._started_with("--reasoning-budget"),
            "reasoning_budget_message": self._started_with("--reasoning-budget-message"),
        }
        return [name for name, lost in overridden.items() if lost and getattr(settings, name) is not None]

    def _started_with(self, *flags: str) -> bool:
        return bool(self.launch) and any(each.partition(" ")[0] in flags for each in self.launch.arguments)  # type: ignore[union-attr]
