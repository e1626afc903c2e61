"""Our own server for Transformers models, which describes itself fully in its list of models."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...machine.pretrained import add_folder_info, chat_template, stated_sampling, tokenizer_folder
from ...records import Continuation, Json, ServerInfo, Settings
from ...util.stopping import in_thread
from ..likelihood import Likelihoods
from ..server import Server
from ..template import Template, read_source


class Transformers(Server):
    runtime = "transformers"
    launch_settings = frozenset({"context", "device", "dtype"})

    @property
    def _adapter(self) -> Path | None:
        return Path(adapter) if (adapter := self.entry.get("adapter")) else None

    async def identify(self) -> ServerInfo:
        info, entry = await super().identify(), self.entry
        if "folder" not in entry:
            return info
        return replace(
            await in_thread(add_folder_info, info, Path(entry["folder"]), entry["context_length"], self._adapter),
            build=entry["build"],
            quant=entry["dtype"],
            sampling=entry["sampling"],
            arguments=(f"--device {entry['device']}", f"--dtype {entry['dtype']}"),  # never "auto"
            slots=1,
            tools=False,
            sees=False,
            notes=() if entry["has_template"] else ("it has no chat template, so prompts are in the Alpaca style",),
        )

    async def read_template(self, info: ServerInfo) -> Template:
        folder = self.entry.get("folder")
        return read_source(chat_template(tokenizer_folder(Path(folder), self._adapter)) if folder else "")

    async def likelihoods(self, continuations: Sequence[Continuation], at_once: int) -> Likelihoods:
        body = {"continuations": msgspec.to_builtins(continuations)}
        return await self.endpoint.call(f"{self.endpoint.root}/likelihoods", body, Likelihoods)

    async def render(self, fields: Json) -> object:
        return (await self.endpoint.ask_object("/apply-template", fields)).get("prompt")

    def stated_sampling(self) -> Json | None:
        is_greedy = "folder" in self.entry and not self.entry["sampling"]["temperature"]
        return stated_sampling(Path(self.entry["folder"])) if is_greedy else None

    def vram_bytes(self) -> int | None:
        return 0 if self.entry.get("device") == "cpu" else None

    def unsupported(self, settings: Settings) -> list[str]:
        return [name for name in super().unsupported(settings) if name != "exact"]  # it keeps no cache
