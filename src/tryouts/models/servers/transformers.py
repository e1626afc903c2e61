"""Our own server for Transformers models, which says all there is to know of itself in its listing."""

import asyncio
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...machine.pretrained import add_folder_info
from ...records import ServerInfo, Settings
from ..server import Server


class Transformers(Server):
    runtime: ClassVar[str] = "transformers"
    launch_settings: ClassVar[frozenset[str]] = frozenset({"context", "device", "dtype"})

    async def identify(self) -> ServerInfo:
        served, entry = await super().identify(), self.entry
        if "folder" not in entry:
            return served
        return replace(
            await asyncio.to_thread(add_folder_info, served, Path(entry["folder"]), entry["context_length"]),
            build=entry["build"],
            quant=entry["dtype"],
            sampling=entry["sampling"],
            arguments=(f"--device {entry['device']}", f"--dtype {entry['dtype']}"),  # what "auto" came to
            slots=1,
            tools=False,
            notes=() if entry["has_template"] else ("it has no chat template, so prompts are in the Alpaca style",),
        )

    def vram_bytes(self) -> int | None:
        return 0 if self.entry.get("device") == "cpu" else None

    def unsupported(self, settings: Settings) -> list[str]:
        return [name for name in super().unsupported(settings) if name != "exact"]  # it keeps no cache
