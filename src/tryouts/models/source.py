"""A source turns what the user calls a candidate into a model. Each kind of candidate is a subclass."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from ..errors import ServerError, UsageError, unknown
from ..machine.slots import Demand
from ..records import Candidate, ServerInfo, Settings, Task, digest
from ..util.stopping import in_thread
from ..util.text import user_path
from .endpoint import LOAD_TIMEOUT_S, Endpoint, open_endpoint
from .launch import Launch, is_listening, launched
from .model import Model
from .server import RUNTIMES, Server, detect_runtime, server_class
from .server_model import ServerModel
from .thinking import Findings


class Source:
    """A kind of candidate: it opens the model that `self.candidate.source` names.

    A subclass must write `open`. Its constructor should raise `UsageError` for a name that is wrong, so that a typo
    is found before any model runs.
    """

    machine = ""  # the one replica or worker that it stands for, where there are several
    is_function = False  # the user's own, which has a solver of its own and runs only in this process
    takes_cases = False  # whether its model is given a case's variables, and so needs no finished prompt

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate

    def open(self, demand: Demand) -> AbstractAsyncContextManager[Model]:
        """Load the model for the length of an `async with` block. `demand` says how much it will be asked."""
        raise NotImplementedError

    def validate_task(self, task: Task) -> None:
        """Raise UsageError for a task that this kind of candidate can never run."""

    def describe(self) -> str:
        """Return the command or address that `open` would use, for a dry run. It must hold no key."""
        return self.candidate.source

    def server_command(self, defaults: Settings = Settings(), *, sees: bool = False) -> list[str] | None:
        """Return the command with which the user can serve it, if it has one. `sees` adds the projector for images."""
        return None

    def download_bytes(self, has_images: bool) -> int | None:
        """Return the size of the weights that `open` would download, for a dry run. None if that is not known."""
        return None

    def default_name(self) -> str | None:
        """Return the candidate's name for when the user gives none, or None to take the name of the loaded model."""
        return None

    def origin(self) -> str | None:
        """Return the address of a server that is already running, or None for a model that `open` loads."""
        return None

    async def preview(self) -> ServerInfo | None:
        """Return what a running server would serve, without loading a model. None if there is no such server."""
        return None

    def replicas(self) -> list["Source"]:
        """Return a source for each server among which the candidate's work is shared."""
        return [self]

    def content_digest(self) -> str | None:
        """Return a hash that changes whenever the model does, or None if only loading the model can tell."""
        return None

    def cache_key(self) -> str:
        """Return the key under which the store remembers what this source served the last time."""
        candidate = self.candidate
        content = self.content_digest() or candidate.source
        return digest(content, candidate.backend, candidate.settings.fingerprint_fields())


class ServerSource(Source):
    """A kind of candidate whose model is behind an HTTP server. A subclass writes `connect`."""

    log: Path | None = None  # where to keep the log of a server that it starts
    script = ""  # the text of the script that starts it, if one does

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        if (backend := candidate.backend) and backend != "auto" and backend not in RUNTIMES:
            raise unknown("backend", backend, RUNTIMES)
        self.findings = Findings()

    def connect(self, demand: Demand | None = None) -> AbstractAsyncContextManager[Server]:
        """Start or reach the server for a block. With a `demand`, tune it for that in ways that change no reply."""
        raise NotImplementedError

    @asynccontextmanager
    async def open(self, demand: Demand) -> AsyncIterator[ServerModel]:
        async with self.connect(demand) as server:
            yield ServerModel(server, await server.identify(), demand.at_once, self.findings)

    def install(self) -> None:
        """Install the runtime now. `connect` would do it too, but its caller may not be able to wait so long."""

    def api_key(self) -> str | None:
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
        """Run a command, wait for the server that it starts, and stop it afterwards. Without a `url`, find its port."""
        if url and is_listening(url):
            raise ServerError(f"Another program already answers at {url}. Stop it, or use another port.")
        async with launched(command, environment, folder, self.log, tuning) as launch:
            url = await self._wait_until_ready(launch, url)
            async with open_endpoint(url, self.api_key() or launch.key) as endpoint:
                await endpoint.read_listing()
                server = await self.server_at(endpoint, model, launch)
                async with server.loaded():
                    yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        backend = self.candidate.backend
        kind = server_class(backend if backend in RUNTIMES else await detect_runtime(endpoint))
        return kind(endpoint, model, launch, self.candidate.settings)

    async def is_ready(self, endpoint: Endpoint) -> bool:
        await endpoint.read_listing()
        return bool(endpoint.listing)

    async def _wait_until_ready(self, launch: Launch, given: str | None) -> str:
        """Return the URL of the launched server once it answers. Raises ServerError if it ends or takes too long."""
        timeout_s, began = self.candidate.settings.load_timeout_s or LOAD_TIMEOUT_S, time.monotonic()
        while launch.alive:
            listeners = launch.listeners()
            for url in [given] if given else listeners:
                if process := listeners.get(url) or next(iter(listeners.values()), None):
                    await in_thread(launch.inspect, process, self.script)
                # This has a timeout, since a runtime may also listen on ports that do not speak HTTP.
                with suppress(ServerError, TimeoutError):
                    async with open_endpoint(url, self.api_key() or launch.key) as endpoint, asyncio.timeout(2):
                        if await self.is_ready(endpoint):
                            return url
            if (waited_s := time.monotonic() - began) > timeout_s:
                hint = "" if listeners or given else ", or give --server-url if it runs in a container"
                raise ServerError(launch.report(f"It was not ready after {timeout_s:g} s. Raise --load-timeout{hint}"))
            await asyncio.sleep(min(0.05 + waited_s / 50, 0.5))
        hint = ". A script must keep its server in the foreground" if launch.exit_status == 0 else ""
        raise ServerError(launch.report(f"The server ended while loading{hint}"))


def local_path(text: str | os.PathLike[str]) -> Path:
    return user_path(text).absolute()
