"""vLLM, as its source and docs describe it."""

import secrets

from msgspec.structs import replace

from ...records import Json, ServerInfo, Settings
from ..server import Server
from ..template import Template, read_rendered

_ASSUMED_SLOTS = 16  # vLLM does not report its batch size; this many keep most GPUs busy without queueing


class Vllm(Server):
    runtime = "vllm"
    reasoning_parser = "vLLM's --reasoning-parser"

    def choose_model(self, wanted: str | None) -> Json:
        """Take the first model of a server that we started, unless one is named. The rest are aliases and adapters."""
        return self.endpoint.listing[0] if self.launch and not wanted else super().choose_model(wanted)

    async def identify(self) -> ServerInfo:
        version = (await self.endpoint.ask_object("/version")).get("version")
        weights = str(self.entry.get("root") or self.model)
        return replace(
            await super().identify(),
            build=version if isinstance(version, str) else None,
            weights=weights.rstrip("/").rpartition("/")[2],
            slots=_ASSUMED_SLOTS,
        )

    async def read_template(self, info: ServerInfo) -> Template:
        return await read_rendered(self.render, "", self.empty_body())

    async def count_tokens(self, prompt: str) -> int | None:
        fields = {"model": self.model, "prompt": prompt, "add_special_tokens": False}
        return len((await self.endpoint.ask_object("/tokenize", fields)).get("tokens") or ())

    async def render(self, fields: Json) -> object:
        ask = self.endpoint.ask_object
        tokens = (await ask("/tokenize", fields)).get("tokens")
        return tokens and (await ask("/detokenize", {"model": self.model, "tokens": tokens})).get("prompt")

    def runtime_fields(self, settings: Settings) -> Json:
        return super().runtime_fields(settings) | {
            "thinking_token_budget": settings.reasoning_budget if (settings.reasoning_budget or 0) > 0 else None,
            "cache_salt": secrets.token_hex(16) if settings.exact else None,
        }

    def unsupported(self, settings: Settings) -> list[str]:
        return ["reasoning_budget_message"] if settings.reasoning_budget_message else []
