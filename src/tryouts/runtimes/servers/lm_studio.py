"""LM Studio, as its docs describe it. Version 0.4 loads and unloads on request; 0.3 only says what it has."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from msgspec.structs import replace

from ...errors import ServerError
from ...records import Json, Served
from ..endpoint import Endpoint
from ..server import DEFAULT_CONTEXT, Server


class LmStudio(Server):
    runtime: ClassVar[str] = "lm-studio"
    _ours = False  # we loaded the model, and so chose its context

    @classmethod
    async def recognises(cls, endpoint: Endpoint) -> bool:
        if any("loaded_instances" in each for each in await _listed(endpoint, "/api/v1/models", "models")):
            return True
        return any("compatibility_type" in each for each in await _listed(endpoint, "/api/v0/models", "data"))

    async def _described(self) -> tuple[Json, Json]:
        """The model, and its loaded instance, in the shape of version 0.4. Either may be empty."""
        for model in await _listed(self.endpoint, "/api/v1/models", "models"):
            instances = {each.get("id"): each for each in model.get("loaded_instances") or ()}
            if self.model in (model.get("key"), *instances):
                return model, instances.get(self.model) or next(iter(instances.values()), {})
        for model in await _listed(self.endpoint, "/api/v0/models", "data"):
            if model.get("id") == self.model:
                instance = {"config": {"context_length": model.get("loaded_context_length")}}
                return {"quantization": {"name": model.get("quantization")}}, instance
        return {}, {}

    def _context_for(self, model: Json) -> int:
        asked = self.settings.context or DEFAULT_CONTEXT
        return min(asked, int(model.get("max_context_length") or asked))

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """An instance that the user loaded is used as it is, and stays."""
        model, instance = await self._described()
        if instance or not model:
            yield
            return
        body = {"model": self.model, "context_length": self._context_for(model)}
        answer = await self.endpoint.command("/api/v1/models/load", body, self.settings.load_timeout_s)
        self._ours = True
        try:
            yield
        finally:
            with suppress(ServerError):
                await self.endpoint.ask_object("/api/v1/models/unload", {"instance_id": answer.get("instance_id")})

    def taken_at_load(self) -> frozenset[str]:
        return frozenset({"context"} if self._ours else ())

    async def identify(self) -> Served:
        model, instance = await self._described()
        config = instance.get("config") or {}
        return replace(
            await super().identify(),
            weights=model.get("key"),
            weights_bytes=model.get("size_bytes"),
            quant=(model.get("quantization") or {}).get("name"),
            context=self._context_for(model) if model and not instance else config.get("context_length"),
            slots=config.get("parallel") or 1,
        )


async def _listed(endpoint: Endpoint, route: str, key: str) -> list[Json]:
    entries = (await endpoint.ask_object(route)).get(key)
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
