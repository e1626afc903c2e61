"""From what a user calls a candidate to a server that is ready. Subclasses in `sources/` are the ways to name one."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from ..errors import ServerError, UsageError, unknown
from ..machine.slots import Demand
from ..records import Candidate, ServerInfo, Task, digest
from ..util.plugins import implementations, load_plugin
from .endpoint import LOAD_TIMEOUT_S, Endpoint, open_endpoint
from .launch import Launch, is_listening, launched
from .server import Server, recognise, server_kinds


class Source:
    """Constructing one checks what can be checked at once, so that a typo never fails at night."""

    log: Path | None = None  # where to keep the log of a server that it starts
    machine = ""  # the one replica or worker that it stands for, where there are several

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        if (backend := candidate.backend) and backend != "auto" and backend not in server_kinds():
            raise unknown("backend", backend, server_kinds())

    @classmethod
    def matches(cls, text: str) -> bool:
        raise NotImplementedError

    def check(self, task: Task) -> None:
        """Raise UsageError for a task that this kind of candidate can never run."""

    def install(self) -> None:
        """Install the runtime now, for a caller that could not wait so long in `open`, which otherwise does it."""

    def open(self) -> AbstractAsyncContextManager[Server]:
        raise NotImplementedError

    def open_for(self, demand: Demand) -> AbstractAsyncContextManager[Server]:
        """Open it for a measurement. A server that we start is then tuned for that, in ways that change no reply."""
        return self.open()

    async def preview(self) -> ServerInfo | None:
        """What a server that is already running would serve, with no model loaded or fetched to find out."""
        if not self.origin():
            return None
        async with self.open() as server:
            return await server.identify()

    def describe(self) -> str:
        """What `open` would do, for a dry run. It holds no key."""
        raise NotImplementedError

    def default_name(self) -> str | None:
        """None where the server has to be asked."""
        return None

    def origin(self) -> str | None:
        """Where a server that we do not start is. None for one that we start."""
        return None

    def replicas(self) -> list["Source"]:
        """The servers among which its work is shared out."""
        return [self]

    def contents(self) -> str | None:
        """A digest that changes whenever what `open` would serve does, where that can be known without starting it."""
        return None

    def cache_key(self) -> str:
        """Finds the fingerprint that this Source had the last time."""
        candidate = self.candidate
        return digest(self.contents() or candidate.source, candidate.backend, candidate.settings.fingerprint_fields())

    def key(self) -> str | None:
        if not (variable := self.candidate.api_key_env):
            return None
        if not variable.isidentifier() or not variable.isupper():
            raise UsageError("--api-key-env takes the upper-case name of an environment variable, not the key itself.")
        if not (key := os.environ.get(variable, "").strip()) or not key.isprintable():
            raise UsageError(f"The variable {variable} holds no API key. Set it and run again.")
        return key

    @asynccontextmanager
    async def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path | None = None,
        model: str | None = None,
        url: str | None = None,
        tuning: Mapping[str, str] = {},
    ) -> AsyncIterator[Server]:
        """Run a command, wait for the server that it starts, and stop it afterwards. A missing `url` is found."""
        if url and is_listening(url):
            raise ServerError(f"Another program already answers at {url}. Stop it, or use another port.")
        async with launched(command, environment, folder, self.log, tuning) as launch:
            url = await self._when_loaded(launch, url)
            async with open_endpoint(url, self.key() or launch.key) as endpoint:
                await endpoint.read_listing()
                server = await self.server_at(endpoint, model, launch)
                async with server.loaded():
                    yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        return (await recognise(endpoint, self.candidate.backend))(endpoint, model, launch, self.candidate.settings)

    async def is_ready(self, endpoint: Endpoint) -> bool:
        await endpoint.read_listing()
        return bool(endpoint.listing)

    async def _when_loaded(self, launch: Launch, given: str | None) -> str:
        timeout_s, began = self.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S, time.monotonic()
        while launch.alive:
            listeners = launch.listeners()
            for url in [given] if given else listeners:
                if process := listeners.get(url) or next(iter(listeners.values()), None):
                    await asyncio.to_thread(launch.inspect, process)
                # Bounded, since a runtime may also listen on ports that do not speak HTTP.
                with suppress(ServerError, TimeoutError):
                    async with open_endpoint(url, self.key() or launch.key) as endpoint, asyncio.timeout(2):
                        if await self.is_ready(endpoint):
                            return url
            if (waited_s := time.monotonic() - began) > timeout_s:
                hint = "" if listeners or given else ", or give --server-url if it runs in a container"
                raise ServerError(launch.report(f"It was not ready after {timeout_s:g} s. Raise --load-timeout{hint}"))
            await asyncio.sleep(min(0.05 + waited_s / 50, 0.5))
        hint = ". A script must keep its server in the foreground" if launch.exit_status == 0 else ""
        raise ServerError(launch.report(f"The server ended while loading{hint}"))


def local_path(text: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (pathlib's raises for a name such as ~model.gguf)


def source_kind(text: str) -> type[Source] | None:
    kinds: list[type[Source]] = implementations(f"{__package__}.sources", Source)
    if text.startswith("cadre:"):
        return load_plugin("candidates", "cadre")  # type: ignore[no-any-return]
    return next((kind for kind in kinds if kind.matches(text)), None)
