"""A server that is already running: `http://host:port/v1`, with `#model` where it serves several."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from ...errors import UsageError
from ...records import Candidate, Served
from ..endpoint import LOAD_TIMEOUT_S, Loading, open_endpoint
from ..server import Server
from ..source import Source

_START = r"(?i:https?://|(?:localhost|[\d.]{7,15}):\d+)"
BETWEEN_URLS = rf"\s*,\s*(?={_START})"


class Url(Source):
    @classmethod
    def matches(cls, text: str) -> bool:
        return bool(re.match(_START, text)) and not re.search(BETWEEN_URLS, text)

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.url, _, model = (
            candidate.source if "://" in candidate.source else f"http://{candidate.source}"
        ).partition("#")
        self.model = unquote(model) or None
        if route := re.search(r"/api/(chat|generate)/?$", self.url):  # Ollama's own routes
            self.url = self.url[: route.start()]
            if route[1] == "generate" and not candidate.backend:
                self.candidate = replace(candidate, backend="ollama-generate")
        try:
            self.parts = urlsplit(self.url)
            _ = self.parts.port
        except ValueError as error:
            raise UsageError(f"The URL is not valid ({error}). Write it like http://127.0.0.1:8080/v1.") from None
        if not self.parts.hostname or self.parts.username:
            raise UsageError("A URL needs a host, and no password: name the key's variable with --api-key-env.")
        self.key()

    def describe(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc}{self.parts.path}{f'#{self.model}' if self.model else ''}"

    def origin(self) -> str:
        return self.parts.netloc + self.parts.path.rstrip("/").removesuffix("/v1")

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Server]:
        async with self._connected() as server, server.loaded():
            yield server

    async def preview(self) -> Served:
        async with self._connected() as server:
            return await server.identify()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Server]:
        due = time.monotonic() + (self.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S)
        async with open_endpoint(self.url, self.key()) as endpoint:
            while True:
                try:
                    await endpoint.read_listing()
                    break
                except Loading:
                    if time.monotonic() > due:
                        raise
                    await asyncio.sleep(0.25)
            yield await self.server_at(endpoint, self.model)
