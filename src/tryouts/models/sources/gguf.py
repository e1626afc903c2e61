"""GGUF weights, from a file or from the Hugging Face Hub, served by a llama-server that we start."""

import os
import re
import secrets
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from ...errors import UsageError
from ...machine.slots import Demand
from ...machine.weights import SHARD, file_stamp, shards
from ...records import Candidate, Settings, digest
from ...records.settings import DEFAULT_CONTEXT
from ...util.stopping import in_thread
from ..arguments import without_secrets
from ..endpoint import Endpoint
from ..files.hub_ggufs import download_gguf, download_projector, gguf_download_bytes
from ..files.projectors import projector_beside
from ..launch import Launch
from ..llama.command import llama_command
from ..llama.programs import find_any, find_llama, require_llama
from ..llama.slots import llama_slots, slot_variables, usable_slots
from ..server import Server
from ..servers.llama_cpp import MEASURING_VARIABLES, LlamaCpp, launch_environment
from ..source import ServerSource, local_path

_PROJECTOR_FLAG = re.compile(r"(?i)(?:-mmu?|(?:--|LLAMA_ARG_)(?:no.)?mmproj(?:.url|.auto)?)(?:=|$)")


class GgufSource(ServerSource):
    def weights(self) -> Path:
        """Return the path of the GGUF file, after downloading it if need be."""
        raise NotImplementedError

    def projector(self) -> Path | None:
        """Return the path of the model's projector for images, if it has one, after downloading it if need be."""
        raise NotImplementedError

    def describe(self) -> str:
        environment = [f"{name}={value}" for name, value in self._environment().items() if name != "LLAMA_ARG_PORT"]
        arguments = without_secrets(self.candidate.settings.server_args or ())
        return shlex.join([*environment, "llama-server", "-m", self.candidate.source, *arguments])

    def server_command(self, defaults: Settings = Settings(), *, sees: bool = False) -> list[str]:
        program = find_any("server") or ("llama-server",)
        settings = self.candidate.settings.over(defaults)
        return llama_command(program, self.weights(), settings, self.projector() if sees else None)

    def install(self) -> None:
        require_llama("server")

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        # Download in this thread, so that Ctrl-C stops it at once.
        weights, settings = self.weights(), self.candidate.settings
        program = await in_thread(require_llama, "server")
        command = [*program, "-m", str(weights), *(settings.server_args or ())]
        # Without a key, any web page could call llama-server. `Launch` reads the key back from the process.
        environment = self._environment() | {"LLAMA_API_KEY": os.environ.get("LLAMA_API_KEY") or secrets.token_hex(16)}
        slots = await in_thread(llama_slots, program, weights, settings, demand) if demand else None
        tuning = MEASURING_VARIABLES | slot_variables(slots) if demand else {}
        if projector := demand and demand.has_images and not self._user_chose_projector() and self.projector():
            tuning["LLAMA_ARG_MMPROJ"] = str(projector)
        async with self.start(command, environment, tuning=tuning) as server:
            assert server.launch
            server.chosen_slots = slots and usable_slots(slots, server.launch.log())
            server.projector = projector or None
            yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        return LlamaCpp(endpoint, model, launch, self.candidate.settings)  # --backend is for other candidates

    def _user_chose_projector(self) -> bool:
        return any(map(_PROJECTOR_FLAG.match, [*(self.candidate.settings.server_args or ()), *os.environ]))

    def _environment(self) -> dict[str, str]:
        settings = self.candidate.settings
        return launch_environment(replace(settings, context=settings.context or DEFAULT_CONTEXT))


class GgufFile(GgufSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        if not (path := local_path(candidate.source)).is_file():
            raise UsageError(f"There is no file {candidate.source}. Check the path.")
        if missing := [shard.name for shard in shards(path) if not shard.is_file()]:
            raise UsageError(f"{candidate.source} is part of a split model. Put {missing[0]} beside it.")

    def weights(self) -> Path:
        return shards(local_path(self.candidate.source))[0]  # llama.cpp takes a split model only by its first

    def projector(self) -> Path | None:
        return projector_beside(self.weights())

    def default_name(self) -> str:
        return SHARD.sub("", self.weights().name)[: -len(".gguf")]

    def content_digest(self) -> str | None:
        inherited = {name: value for name, value in os.environ.items() if name.startswith("LLAMA_ARG_")}
        words = [*(self.candidate.settings.server_args or ()), *inherited.values()]
        named = [Path(value) for word in words if os.path.isfile(value := word.rpartition("=")[2])]  # noqa: PTH113
        if not (program := find_llama("server")):
            return None
        return digest([file_stamp(path) for path in (Path(program[0]), self.weights(), *named)], inherited)


class HubGguf(GgufSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        if not (match := re.fullmatch(r"hf:([\w.-]+/[\w.-]+)(?::([^:]+))?", candidate.source)):
            raise UsageError(f"{candidate.source!r} is not of the form hf:org/repo or hf:org/repo:quant.")
        self.repo, self.quant = match.groups()

    def weights(self) -> Path:
        return download_gguf(self.repo, self.quant)

    def projector(self) -> Path | None:
        return download_projector(self.repo, self.weights().name)

    def download_bytes(self, has_images: bool) -> int:
        return gguf_download_bytes(
            self.repo, self.quant, with_projector=has_images and not self._user_chose_projector()
        )

    def default_name(self) -> str:
        return self.candidate.source.partition("/")[2]
