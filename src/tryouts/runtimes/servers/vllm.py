"""vLLM, as its source and docs describe it."""

import secrets
from typing import ClassVar

from msgspec.structs import replace

from ...records import Json, Served, Settings
from ..endpoint import Endpoint
from ..server import Server

_STREAMS = 16  # it batches hundreds and does not say how many; this keeps most GPUs busy without a queue


class Vllm(Server):
    runtime: ClassVar[str] = "vllm"

    @classmethod
    async def recognises(cls, endpoint: Endpoint) -> bool:
        return any(entry.get("owned_by") == "vllm" for entry in endpoint.listing)

    async def identify(self) -> Served:
        about = await self.endpoint.ask(f"{self.endpoint.root}/version")
        weights = str(self.entry.get("root") or self.model)
        return replace(
            await super().identify(),
            build=about.get("version") if isinstance(about, dict) else None,
            weights=weights.rstrip("/").rpartition("/")[2],
            slots=_STREAMS,
        )

    def own_fields(self, settings: Settings) -> Json:
        return super().own_fields(settings) | {
            "thinking_token_budget": settings.reasoning_budget if (settings.reasoning_budget or 0) > 0 else None,
            "cache_salt": secrets.token_hex(16) if settings.exact else None,
        }

    def unhonoured(self, settings: Settings) -> list[str]:
        return ["reasoning_budget_message"] if settings.reasoning_budget_message else []
