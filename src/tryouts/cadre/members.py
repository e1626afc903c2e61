"""One model that is served: start its server when it is used, stop it when it is idle, and report its status."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

from msgspec.structs import replace

from ..errors import ServerError, TryoutsError
from ..machine.meter import ResourceMeter
from ..models.server import Server
from ..models.server_model import MAX_TRIES, ServerModel
from ..models.source import ServerSource
from ..progress import notify
from ..records import ServerInfo
from ..records.candidate import UNKNOWN
from ..records.settings import AT_LOAD, DEFAULT_CONTEXT
from .config import ServedRole
from .context.tokens import Tokenizer
from .status import MemberState, MemberStatus

KEY_VARIABLE = "LLAMA_API_KEY"

_DEFAULT_CONCURRENCY = 8  # for a server that reports no slots, and so queues requests itself
_HEALTH_TIMEOUT_S = 2


class Member:
    """One model that is served. `model` may be used inside `in_use`, or inside `async with`, which ends its server."""

    def __init__(self, role: ServedRole, source: ServerSource, max_tries: int = MAX_TRIES) -> None:
        self.role, self.source, self.max_tries = role, source, max_tries
        self.settings, self.tokenizer = source.candidate.settings, Tokenizer()
        self.name = source.candidate.name or source.default_name() or ""  # a URL has none until its server tells it
        self.context = self.settings.context  # of one slot, as far as that is known
        self.is_ours = not source.origin()  # we start its server, and so decide on its memory
        self.idle_s: float | None = None  # after so long without a request, it is unloaded
        self.size_bytes: int | None = None  # the memory that it takes, as far as that is known
        self.served: ServerInfo | None = None  # when it was last loaded
        self.users, self.last_used, self.unused = 0, 0.0, asyncio.Event()
        self.unused.set()
        self._state: MemberState = "idle"
        self._servers, self._failure = AsyncExitStack(), TryoutsError()
        self._change: asyncio.Task[None] | None = None
        self._idle_timer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        try:
            await self.load()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def window(self) -> int:
        return self.context or DEFAULT_CONTEXT

    @property
    def state(self) -> MemberState:
        has_ended = self._state == "up" and (launch := self.model.server.launch) and not launch.alive
        return "down" if has_ended else self._state

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Load the model if need be, and keep it loaded for the block. Raises TryoutsError if it does not load."""
        self.users += 1
        self.unused.clear()
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            await self.load()
            yield
        finally:
            self.users, self.last_used = self.users - 1, time.monotonic()
            if not self.users:
                self.unused.set()
                self._idle_timer = asyncio.create_task(self._unload_after(self.idle_s)) if self.idle_s else None

    async def load(self) -> None:
        await self._wait_while("unloading")
        if self.state in ("idle", "down"):
            if self._state == "up" and (launch := self.model.server.launch):
                notify(launch.report(f"{self.name} has ended"))
            self._begin("loading", self._load)
        await self._wait_while("loading")
        if self._state == "down":
            raise self._failure.with_traceback(None)

    async def unload(self) -> None:
        """Free the model's memory, unless it is in use."""
        await self._wait_while("loading")
        if self._state == "up" and not self.users:
            self._begin("unloading", self._unload)
        await self._wait_while("unloading")

    async def close(self) -> None:
        self.idle_s = None
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._change:
            if self._state == "loading":
                self._change.cancel()
            await asyncio.wait([self._change])
        await self._servers.aclose()

    async def status(self) -> MemberStatus:
        state, served, given = self.state, self.served or UNKNOWN, self.source.candidate
        server, origin = self.model.server if state == "up" else None, self.source.origin()
        if server and not await self._answers():
            state = "down"
        fingerprint = replace(given, served=served).fingerprint(origin and (given.name or origin))
        return MemberStatus(
            role=self.role,
            name=self.name,
            state=state,
            healthy=state != "down",
            url=server.endpoint.base if server else None,
            model=server.model if server else None,
            runtime=served.runtime or None,
            model_file=served.weights,
            context=self.context,
            slots=served.slots,
            thinks=served.thinks,
            handicap=served.handicap,
            fingerprint=fingerprint if self.served else None,
            settings=replace(given.settings, **dict.fromkeys(AT_LOAD)),
            api_key_env=given.api_key_env,
            log=str(self.source.log) if self.is_ours and self.source.log else None,
        )

    def _begin(self, state: MemberState, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Load or unload in a task of its own, which a client that hangs up does not cancel."""
        self._state, self._change = state, asyncio.create_task(change())

    async def _wait_while(self, state: MemberState) -> None:
        if self._change and self._state == state:
            await asyncio.shield(self._change)

    async def _load(self) -> None:
        if self.is_ours:
            notify(f"Loading {self.name or self.source.describe()} ...")
        try:
            await self._connect()
        except (TryoutsError, OSError) as error:
            self._failure = error if isinstance(error, TryoutsError) else ServerError(f"{error}.")
        finally:
            self._state = "up" if self._state == "up" else "down"

    async def _connect(self) -> None:
        async with AsyncExitStack() as stack:
            server = await stack.enter_async_context(self.source.connect())
            served = await server.identify()
            if served.runtime == "cadre":
                raise ServerError(f"{self.source.describe()} is a cadre itself. Name the models' own servers.")
            if self.is_ours and self.size_bytes is None:
                self.size_bytes = await asyncio.to_thread(_measured_bytes, server)
            self._servers.push_async_exit(stack.pop_all())
        self.model = ServerModel(server, served, served.slots or _DEFAULT_CONCURRENCY)
        self.model.max_tries = self.max_tries
        self.tokenizer.endpoint = server.endpoint if served.runtime == "llama.cpp" else None
        self.served, self.name, self.context = served, self.name or served.model, served.context or self.window
        self._state = "up"

    async def _unload(self) -> None:
        try:
            await self._servers.aclose()
        finally:
            self._state = "idle"
        if self.is_ours:
            notify(f"Unloaded {self.name}.")

    async def _unload_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self.unload()

    async def _answers(self) -> bool:
        endpoint = self.model.server.endpoint
        with suppress(TryoutsError, TimeoutError):
            async with asyncio.timeout(_HEALTH_TIMEOUT_S):
                await endpoint.ask(f"{endpoint.base}/models")
            return True
        return self._state != "up"  # it was unloaded meanwhile


def _measured_bytes(server: Server) -> int:
    """Return the GPU memory that a server takes, or else its RAM."""
    with ResourceMeter(server.processes) as meter:
        pass
    return next((used.peak_bytes for used in (meter.footprint.vram, meter.footprint.ram) if used), 0)
