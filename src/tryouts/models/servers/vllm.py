"""vLLM, as its source and docs describe it."""

import secrets
from typing import ClassVar

from msgspec.structs import replace

from ...records import Json, ServerInfo, Settings
from ..server import Server

_STREAMS = 16  # it batches hundreds and does not say how many; this keeps most GPUs busy without a queue


class Vllm(Server):
    runtime: ClassVar[str] = "vllm"

    def choose_model(self, wanted: str | None) -> Json:
        """A script's model is the first. The rest are its other names and its adapters."""
        return self.endpoint.listing[0] if self.launch and not wanted else super().choose_model(wanted)

    async def identify(self) -> ServerInfo:
        version = (await self.endpoint.ask_object("/version")).get("version")
        weights = str(self.entry.get("root") or self.model)
        return replace(
            await super().identify(),
            build=version if isinstance(version, str) else None,
            weights=weights.rstrip("/").rpartition("/")[2],
            slots=_STREAMS,
        )

    def runtime_fields(self, settings: Settings) -> Json:
        return super().runtime_fields(settings) | {
            "thinking_token_budget": settings.reasoning_budget if (settings.reasoning_budget or 0) > 0 else None,
            "cache_salt": secrets.token_hex(16) if settings.exact else None,
        }

    def unsupported(self, settings: Settings) -> list[str]:
        return ["reasoning_budget_message"] if settings.reasoning_budget_message else []
