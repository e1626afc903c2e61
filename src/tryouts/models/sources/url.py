"""A server that is already running: `http://host:port/v1`, with `#model` where it serves several."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

import psutil
from msgspec.structs import replace

from ...errors import UsageError
from ...machine.slots import Demand
from ...progress import notify
from ...records import Candidate, ServerInfo
from ..endpoint import LOAD_TIMEOUT_S, KeyRefused, StillLoading, open_endpoint, parse_url
from ..server import Server
from ..source import ServerSource


class Url(ServerSource):
    _owner: psutil.Process | None = None

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.parts, self.model = parse_url(candidate.source)
        if self.parts.hostname in ("huggingface.co", "hf.co"):
            raise UsageError("That is a page of the Hugging Face Hub, not a server. Write hf:org/repo[:quant].")
        if route := re.search(r"/api/(chat|generate)/?$", self.parts.path):  # Ollama's own routes
            self.parts = self.parts._replace(path=self.parts.path[: route.start()])
            if route[1] == "generate" and not candidate.backend:
                self.candidate = replace(candidate, backend="ollama-generate")
        self.url = self.parts.geturl()
        self.api_key()  # raises now if the key is missing

    def describe(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc}{self.parts.path}{f'#{self.model}' if self.model else ''}"

    def origin(self) -> str:
        return self.parts.netloc + self.parts.path.rstrip("/").removesuffix("/v1")

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        async with self._connect_when_ready() as server, server.loaded():
            if self._owner and self._owner.is_running():  # finding the process is slow, and a race connects often
                server.owner = self._owner
            yield server
            self._owner = server.owner

    async def preview(self) -> ServerInfo:
        async with self._connect_when_ready() as server:
            return await server.identify()

    @asynccontextmanager
    async def _connect_when_ready(self) -> AsyncIterator[Server]:
        due = time.monotonic() + (self.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S)
        async with open_endpoint(self.url, self.api_key()) as endpoint:
            for tries in count():
                try:
                    await endpoint.read_listing()
                    break
                except KeyRefused:
                    if not (self.model and self.api_key()):
                        raise
                    break  # Anthropic's takes a key in this form only for chats. The probe tells if it is good.
                except StillLoading:
                    if time.monotonic() > due:
                        raise
                    if not tries:
                        notify(f"Waiting for {endpoint.origin}, which is not ready (status 503) ...")
                    await asyncio.sleep(0.25)
            yield await self.server_at(endpoint, self.model)
