"""mlx-lm's server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...errors import ServerError
from ...machine.pretrained import add_folder_info, is_pretrained
from ...records import Json, Request, ServerInfo
from ...records.settings import DEFAULT_CONTEXT
from ..endpoint import is_loopback
from ..server import Server

_STARTED_WITH = "default_model"  # any other name is loaded afresh, without the adapter, or even downloaded


class Mlx(Server):
    runtime: ClassVar[str] = "mlx"
    launch_settings: ClassVar[frozenset[str]] = frozenset({"slots", "kv_cache"})
    _build: str | None = None

    def choose_model(self, wanted: str | None) -> Json:
        """It lists the Hub's cache, and then the folder that it was started with, if any."""
        last = self.endpoint.listing[-1]["id"] if self.endpoint.listing else ""
        if last.startswith("/") and wanted in (None, _STARTED_WITH, last, Path(last).name):
            return {"id": _STARTED_WITH, "folder": last}
        if wanted == _STARTED_WITH or (wanted is None and self.launch):
            return {"id": _STARTED_WITH}
        return super().choose_model(wanted)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """It listens before the model has loaded, and tells its version only in a reply."""
        hello = {"model": self.model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 1}
        try:
            reply = await self.endpoint.command("/v1/chat/completions", hello, self.settings.load_timeout_s)
        except ServerError as error:
            raise ServerError(self.launch.report(str(error).rstrip(".")) if self.launch else str(error)) from None
        self._build = "-".join(str(reply.get("system_fingerprint") or "").split("-")[:2]) or None  # mlx-lm's, and MLX's
        yield

    @property
    def _slots(self) -> int:
        if not self.launch or self.started_with("--kv-bits"):
            return 1
        return self.chosen_slots.count if self.chosen_slots else self.settings.slots or 1

    async def identify(self) -> ServerInfo:
        # It never checks a prompt's length, so the window is ours to hold it to.
        context, folder = self.settings.context or DEFAULT_CONTEXT, Path(self.entry.get("folder", self.model))
        served = replace(
            await super().identify(), model=folder.name, build=self._build, context=context, slots=self._slots
        )
        if "folder" in self.entry and is_loopback(self.endpoint.origin) and is_pretrained(folder):
            return await asyncio.to_thread(add_folder_info, served, folder, context)
        return served

    def load_settings(self) -> frozenset[str]:
        return super().load_settings() | {"context"}

    def encode(self, request: Request) -> Json:
        body = super().encode(request)
        # A seed takes a request out of batching, and at its default temperature of 0 it decides nothing.
        if not body.get("temperature") or self._slots > 1:
            body.pop("seed", None)
        return body
