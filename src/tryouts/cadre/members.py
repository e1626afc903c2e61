"""The servers of a cadre: start them, and say how they are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from ..errors import ServerError, TryoutsError, UsageError
from ..records import Candidate, Settings
from ..runtimes.candidates import resolve
from ..runtimes.client import Client
from ..runtimes.server import DEFAULT_CONTEXT
from ..runtimes.source import Source
from ..runtimes.sources.gguf import GgufFile, HubGguf
from .care.tokens import Tokenizer

Place = Literal["small", "large", "reranker"]

_AT_ONCE = 8  # for a server that names no slots, and so queues by itself
_HEALTH_TIMEOUT_S = 2
# A reranker reads a question and a passage in one batch.
_RERANKING = Settings(context=2048, slots=4, server_args=("--reranking", "--batch-size", "2048", "-ub", "2048"))


class MemberStatus(msgspec.Struct, frozen=True, kw_only=True):
    role: Place
    name: str
    url: str
    runtime: str
    model: str  # as its own server names it
    healthy: bool
    model_file: str | None
    context: int  # of one slot
    slots: int | None
    thinks: bool | None
    fingerprint: str
    log: str | None = None


class Member:
    def __init__(self, role: Place, source: Source, client: Client) -> None:
        self.role, self.source, self.client = role, source, client
        self.name = source.candidate.name or source.default_name() or client.served.model
        self.window = client.served.context or client.settings.context or DEFAULT_CONTEXT
        self.tokenizer = Tokenizer(client.server.endpoint if client.served.runtime == "llama.cpp" else None)

    async def status(self) -> MemberStatus:
        server, served, origin = self.client.server, self.client.served, self.source.origin()
        given = self.source.candidate
        return MemberStatus(
            role=self.role,
            name=self.name,
            url=server.endpoint.base,
            runtime=served.runtime,
            model=server.model,
            healthy=await self._is_healthy(),
            model_file=served.weights,
            context=self.window,
            slots=served.slots,
            thinks=served.thinks,
            fingerprint=replace(given, served=served).fingerprint(origin and (given.name or origin)),
            log=str(self.source.log) if server.launch and self.source.log else None,
        )

    async def _is_healthy(self) -> bool:
        endpoint = self.client.server.endpoint
        try:
            async with asyncio.timeout(_HEALTH_TIMEOUT_S):
                await endpoint.ask(f"{endpoint.base}/models")
        except (TryoutsError, TimeoutError):
            return False
        return True


def source_of(role: Place, candidate: Candidate) -> Source:
    """Checks what can be checked before anything starts."""
    source, *others = resolve([candidate])
    if others:
        raise UsageError(f"{candidate.name or candidate.source} stands for several Candidates. Name one of them.")
    if not isinstance(source, GgufFile | HubGguf):
        return source
    settings = source.candidate.settings
    arguments = (*(("--device", settings.device) if settings.device else ()), *(settings.server_args or ()))
    if role == "reranker":
        settings, arguments = settings.over(_RERANKING), (*(_RERANKING.server_args or ()), *arguments)
    return type(source)(
        replace(source.candidate, settings=replace(settings, device=None, server_args=arguments or None))
    )


@asynccontextmanager
async def opened(role: Place, source: Source, log: Path | None) -> AsyncIterator[Member]:
    source.log = log
    async with source.open() as server:
        served = await server.identify()
        if served.runtime == "cadre":
            raise ServerError(f"{source.describe()} is a cadre itself. Name the models' own servers.")
        yield Member(role, source, Client(server, served, source.candidate.settings, served.slots or _AT_ONCE))
