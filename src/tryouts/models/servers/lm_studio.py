"""LM Studio, as its docs describe it. Version 0.4 loads and unloads on request; 0.3 only says what it has."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from ...errors import ServerError
from ...records import Json, ServerInfo, Settings
from ...records.settings import DEFAULT_CONTEXT
from ..endpoint import Endpoint
from ..server import Server, shared_memory_notes, wants_thinking


class _Config(msgspec.Struct, frozen=True):
    context_length: int | None = None
    parallel: int | None = None


class _Instance(msgspec.Struct):
    id: str = ""
    config: _Config = _Config()


class _Quantization(msgspec.Struct):
    name: str | None = None


class _Model(msgspec.Struct):
    key: str
    loaded_instances: list[_Instance]
    type: str = "llm"
    quantization: _Quantization | None = None
    size_bytes: int | None = None
    max_context_length: int | None = None


class _Models(msgspec.Struct):
    models: list[_Model] = []


class _OlderModel(msgspec.Struct):
    id: str
    compatibility_type: str | None
    quantization: str | None = None
    loaded_context_length: int | None = None


class _OlderModels(msgspec.Struct):
    data: list[_OlderModel] = []


class LmStudio(Server):
    runtime: ClassVar[str] = "lm-studio"
    _ours = False  # we loaded the model, and so chose its context

    def choose_model(self, wanted: str | None) -> Json:
        """It comes with an embedding model, which is no reason to ask the user."""
        chat = [entry for entry in self.endpoint.listing if not entry["id"].startswith("text-embedding-")]
        return chat[0] if not wanted and len(chat) == 1 else super().choose_model(wanted)

    def _own(self, models: list[_Model]) -> tuple[_Model | None, _Instance | None]:
        for model in models:
            instances = {each.id: each for each in model.loaded_instances}
            if self.model in (model.key, *instances):
                return model, instances.get(self.model) or next(iter(instances.values()), None)
        return None, None

    def _context_for(self, model: _Model) -> int:
        asked = self.settings.context or DEFAULT_CONTEXT
        return min(asked, model.max_context_length or asked)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """An instance that the user loaded is used as it is, and stays."""
        model, instance = self._own(await _models(self.endpoint))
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

    def load_settings(self) -> frozenset[str]:
        return frozenset({"context"} if self._ours else ())

    def runtime_fields(self, settings: Settings) -> Json:
        """It accepts `chat_template_kwargs`, and does nothing with them."""
        return {"reasoning_effort": {True: "medium", False: "none", None: None}[wants_thinking(settings)]}

    async def identify(self) -> ServerInfo:
        served, models = await super().identify(), await _models(self.endpoint)
        model, instance = self._own(models)
        if not model:
            return served
        others = [each.key for each in models if each is not model and each.loaded_instances and each.type == "llm"]
        return replace(
            served,
            weights=model.key,
            weights_bytes=model.size_bytes,
            quant=model.quantization.name if model.quantization else None,
            context=instance.config.context_length if instance else self._context_for(model),
            slots=(instance.config.parallel if instance else None) or 1,
            notes=(*shared_memory_notes(others),),
        )


async def _models(endpoint: Endpoint) -> list[_Model]:
    """In the shape of version 0.4. Version 0.3 loads a model by itself, so each counts as loaded."""
    return (await endpoint.read("/api/v1/models", _Models)).models or [
        _Model(each.id, [_Instance(each.id, _Config(each.loaded_context_length))], "", _Quantization(each.quantization))
        for each in (await endpoint.read("/api/v0/models", _OlderModels)).data
    ]
