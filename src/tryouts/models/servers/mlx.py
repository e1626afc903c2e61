"""mlx-lm's server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from ...errors import ServerError
from ...machine.pretrained import add_folder_info, chat_template, is_pretrained, stated_sampling
from ...records import Json, Request, ServerInfo
from ...records.settings import DEFAULT_CONTEXT
from ...util.stopping import in_thread
from ..endpoint import is_loopback
from ..server import Server
from ..template import Template, read_source

_DEFAULT_MODEL = "default_model"  # the model that it was started with; any other name reloads it without its adapter


class Mlx(Server):
    runtime = "mlx"
    launch_settings = frozenset({"slots", "kv_cache"})
    parses_reasoning = True
    reasoning_parser = "the chat template, from which mlx-lm's parser takes its marks"
    _build: str | None = None

    def choose_model(self, wanted: str | None) -> Json:
        """Prefer the folder that the server was started with, which it lists last, after the Hub's cache."""
        last = self.endpoint.listing[-1]["id"] if self.endpoint.listing else ""
        if last.startswith("/") and wanted in (None, _DEFAULT_MODEL, last, Path(last).name):
            return {"id": _DEFAULT_MODEL, "folder": last}
        if wanted == _DEFAULT_MODEL or (wanted is None and self.launch):
            return {"id": _DEFAULT_MODEL}
        return super().choose_model(wanted)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        """Send a tiny chat and wait, since the server listens before it has loaded. The reply gives its version."""
        hello = {"model": self.model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 1}
        try:
            reply = await self.endpoint.load_model("/v1/chat/completions", hello, self.settings.load_timeout_s)
        except ServerError as error:
            raise ServerError(self.launch.report(str(error).rstrip(".")) if self.launch else str(error)) from None
        self._build = "-".join(str(reply.get("system_fingerprint") or "").split("-")[:2]) or None  # mlx-lm, then MLX
        yield

    @property
    def _slots(self) -> int:
        if not self.launch or self.started_with("--kv-bits"):
            return 1
        return self.chosen_slots.count if self.chosen_slots else self.settings.slots or 1

    async def identify(self) -> ServerInfo:
        # The server never checks a prompt's length, so we choose the context size and enforce it.
        context, folder = self.settings.context or DEFAULT_CONTEXT, Path(self.entry.get("folder", self.model))
        info = await super().identify()
        info = replace(info, model=folder.name, build=self._build, context=context, slots=self._slots, sees=False)
        return await in_thread(add_folder_info, info, self._folder, context) if self._folder else info

    @property
    def _folder(self) -> Path | None:
        """The model's folder, if it is on this machine."""
        is_local = "folder" in self.entry and is_loopback(self.endpoint.origin)
        return folder if is_local and is_pretrained(folder := Path(self.entry["folder"])) else None

    async def read_template(self, info: ServerInfo) -> Template:
        return read_source(chat_template(self._folder) if self._folder else "")

    def stated_sampling(self) -> Json | None:
        with suppress(psutil.Error):
            if any(word.partition("=")[0] == "--temp" for process in self.processes() for word in process.cmdline()):
                return None
        return stated_sampling(self._folder) if self._folder else {}

    def load_settings(self) -> frozenset[str]:
        return super().load_settings() | {"context"}

    def encode(self, request: Request) -> Json:
        body = super().encode(request)
        # A request with a seed is not batched. At the server's default temperature of 0, a seed has no effect.
        if not body.get("temperature") or self._slots > 1:
            body.pop("seed", None)
        return body
