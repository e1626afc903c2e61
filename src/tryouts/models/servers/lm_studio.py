"""LM Studio, as its docs describe it. Version 0.4 loads and unloads models on request; 0.3 only lists them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec.structs import replace

from ...errors import ServerError
from ...records import Json, ServerInfo, Settings
from ...records.settings import DEFAULT_CONTEXT
from ..server import Server, shared_memory_notes, wants_thinking
from ..template import Template


class _LoadConfig(msgspec.Struct, frozen=True):
    context_length: int | None = None
    parallel: int | None = None


class _Instance(msgspec.Struct):
    id: str = ""
    config: _LoadConfig = _LoadConfig()


class _Quant(msgspec.Struct):
    name: str | None = None


class _Reasoning(msgspec.Struct):
    default: str | None = None


class _Capabilities(msgspec.Struct):
    vision: bool | None = None
    reasoning: _Reasoning | None = None


class _StudioModel(msgspec.Struct):
    key: str
    loaded_instances: list[_Instance]
    type: str = "llm"
    quantization: _Quant | None = None
    size_bytes: int | None = None
    max_context_length: int | None = None
    capabilities: _Capabilities | None = None


class _StudioModelV0(msgspec.Struct):
    id: str
    compatibility_type: str | None
    quantization: str | None = None
    loaded_context_length: int | None = None


class LmStudio(Server):
    runtime = "lm-studio"
    reasoning_parser = "LM Studio's reasoning parser, in the model's settings"
    _was_loaded_by_us = False  # if so, we chose its context

    def choose_model(self, wanted: str | None) -> Json:
        """Take the only chat model if none is named. The embedding model that LM Studio ships with does not count."""
        chat = [entry for entry in self.endpoint.listing if not entry["id"].startswith("text-embedding-")]
        return chat[0] if not wanted and len(chat) == 1 else super().choose_model(wanted)

    async def _read_models(self) -> list[_StudioModel]:
        """Return the models in the form of version 0.4. Version 0.3 loads any by itself, so all count as loaded."""
        ask, convert = self.endpoint.ask_object, self.endpoint.convert
        return convert((await ask("/api/v1/models")).get("models", []), list[_StudioModel]) or [
            _StudioModel(v0.id, [_Instance(v0.id, _LoadConfig(v0.loaded_context_length))], "", _Quant(v0.quantization))
            for v0 in convert((await ask("/api/v0/models")).get("data", []), list[_StudioModelV0])
        ]

    def _find_model_and_instance(self, models: list[_StudioModel]) -> tuple[_StudioModel | None, _Instance | None]:
        for model in models:
            instances = {instance.id: instance for instance in model.loaded_instances}
            if self.model in (model.key, *instances):
                return model, instances.get(self.model) or next(iter(instances.values()), None)
        return None, None

    def _context_for(self, model: _StudioModel) -> int:
        asked = self.settings.context or DEFAULT_CONTEXT
        return min(asked, model.max_context_length or asked)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """Load the model for the block. An instance that the user has loaded is used as it is, and stays loaded."""
        model, instance = self._find_model_and_instance(await self._read_models())
        if instance or not model:
            yield
            return
        body = {"model": self.model, "context_length": self._context_for(model)}
        answer = await self.endpoint.load_model("/api/v1/models/load", body, self.settings.load_timeout_s)
        self._was_loaded_by_us = True
        try:
            yield
        finally:
            with suppress(ServerError):
                await self.endpoint.ask_object("/api/v1/models/unload", {"instance_id": answer.get("instance_id")})

    def load_settings(self) -> frozenset[str]:
        return frozenset({"context"} if self._was_loaded_by_us else ())

    def runtime_fields(self, settings: Settings) -> Json:
        """Set thinking through `reasoning_effort`, since LM Studio ignores `chat_template_kwargs`."""
        return {"reasoning_effort": {True: "medium", False: "none", None: None}[wants_thinking(settings)]}

    async def identify(self) -> ServerInfo:
        info, models = await super().identify(), await self._read_models()
        model, instance = self._find_model_and_instance(models)
        if not model:
            return info
        others = [m.key for m in models if m is not model and m.loaded_instances and m.type == "llm"]
        return replace(
            info,
            weights=model.key,
            weights_bytes=model.size_bytes,
            quant=model.quantization.name if model.quantization else None,
            context=instance.config.context_length if instance else self._context_for(model),
            slots=(instance.config.parallel if instance else None) or 1,
            sees=model.capabilities.vision if model.capabilities else None,
            notes=(*shared_memory_notes(others),),
        )

    async def read_template(self, info: ServerInfo) -> Template:
        model, _ = self._find_model_and_instance(await self._read_models())
        reasoning = model.capabilities.reasoning if model and model.capabilities else None
        return Template(thinks=reasoning.default != "off" if reasoning and reasoning.default else None)
