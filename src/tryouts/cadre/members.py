"""Start the servers of a cadre, and report their status."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Self

from msgspec.structs import replace

from ..errors import ServerError, TryoutsError, UsageError
from ..models.candidates import resolve
from ..models.server_model import MAX_TRIES, ServerModel
from ..models.source import ServerSource
from ..models.sources.gguf import GgufFile, HubGguf
from ..progress import notify
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD, DEFAULT_CONTEXT
from .config import MemberRole
from .context.tokens import Tokenizer
from .status import MemberStatus

KEY_VARIABLE = "LLAMA_API_KEY"

_DEFAULT_CONCURRENCY = 8  # for a server that reports no slots, and so queues requests itself
_HEALTH_TIMEOUT_S = 2
# A reranker reads a question and a passage in one batch.
_RERANKING = Settings(context=2048, slots=4, server_args=("--reranking", "--batch-size", "2048", "-ub", "2048"))


class Member:
    """One model of a cadre. Its server is running inside `async with`."""

    def __init__(self, role: MemberRole, source: ServerSource, max_tries: int = MAX_TRIES) -> None:
        self.role, self.source, self.max_tries = role, source, max_tries
        self.settings, self.tokenizer = source.candidate.settings, Tokenizer()
        self._servers, self._starting = AsyncExitStack(), asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._connect()
        served, source = self.model.info, self.source
        self.name = source.candidate.name or source.default_name() or served.model
        self.window = served.context or self.settings.context or DEFAULT_CONTEXT
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.aclose()

    async def restart_if_ended(self) -> None:
        """Restart the server if we started it and it has ended. A failure is logged, and leaves it down."""
        async with self._starting:
            if (launch := self.model.server.launch) and not launch.alive:
                notify(launch.report(f"Starting {self.name} again, since it has ended"))
                try:
                    await self._connect()
                except TryoutsError as error:
                    notify(str(error))

    async def status(self) -> MemberStatus:
        server, served, origin = self.model.server, self.model.info, self.source.origin()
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
            handicap=served.handicap,
            fingerprint=replace(given, served=served).fingerprint(origin and (given.name or origin)),
            settings=replace(given.settings, **dict.fromkeys(AT_LOAD)),
            api_key_env=given.api_key_env,
            log=str(self.source.log) if server.launch and self.source.log else None,
        )

    async def _connect(self) -> None:
        async with AsyncExitStack() as stack:
            server = await stack.enter_async_context(self.source.connect())
            served = await server.identify()
            if served.runtime == "cadre":
                raise ServerError(f"{self.source.describe()} is a cadre itself. Name the models' own servers.")
            self._servers.push_async_exit(stack.pop_all())
        self.model = ServerModel(server, served, served.slots or _DEFAULT_CONCURRENCY)
        self.model.max_tries = self.max_tries
        self.tokenizer.endpoint = server.endpoint if served.runtime == "llama.cpp" else None

    async def _is_healthy(self) -> bool:
        endpoint = self.model.server.endpoint
        with suppress(TryoutsError, TimeoutError):
            async with asyncio.timeout(_HEALTH_TIMEOUT_S):
                await endpoint.ask(f"{endpoint.base}/models")
            return True
        return False


def member_source(role: MemberRole, candidate: Candidate) -> ServerSource:
    """Return the source that serves a candidate in this role, or raise UsageError if it cannot be a member."""
    if candidate.source.startswith(("agent:", "cadre:")):
        raise UsageError(f"{candidate.source} cannot be part of a cadre. Name a model or its server.")
    source, *others = resolve([candidate])
    if not isinstance(source, ServerSource):
        raise UsageError(f"{candidate.source} is no server, so it cannot be part of a cadre.")
    if others:
        raise UsageError(f"{candidate.name or candidate.source} stands for several candidates. Name one of them.")
    if not isinstance(source, GgufFile | HubGguf):
        return source
    settings = source.candidate.settings
    arguments = (*(("--device", settings.device) if settings.device else ()), *(settings.server_args or ()))
    if role == "reranker":
        settings, arguments = settings.over(_RERANKING), (*(_RERANKING.server_args or ()), *arguments)
    settings = replace(settings, device=None, server_args=arguments or None)
    return type(source)(replace(source.candidate, settings=settings))
