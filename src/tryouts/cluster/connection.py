"""The coordinator's view of the workers: who is there, and calls that end when their worker is lost.

Calls go by `Client.run`, not as Dask tasks: Dask would run a lost task again by itself, and keep state for each.
"""

import asyncio
import itertools
import pickle
import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from distributed import Client

from ..errors import TryoutsError
from ..executor import HostLost
from ..util.event_loop import BackgroundLoop
from . import worker
from .access import explaining_connection_errors, full_address, prepare_process, security_for, silence_timeout_s
from .offers import Offer, Wanted
from .version import version

_POLL_S, _CONNECT_S, _OFFER_AGAIN_S = 0.5, 10, 15
_MAX_CONNECTIONS = 4096
LEAVING_S = 0.5  # how long a run that was stopped waits for an answer; the worker goes on to tidy up without it


class WorkerHandle:
    """The coordinator's handle on one worker, from when it joins until it is lost."""

    def __init__(self, client: Client, address: str) -> None:
        self.address, self.host = address, urlsplit(address).hostname
        self.name = address
        self.offers: Sequence[Offer | str] = ()
        self.is_free = self.is_lost = False
        self._client, self._calls = client, set[asyncio.Task[Any]]()

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a function on the worker. If the worker is lost, raise HostLost and ignore any later result."""
        if self.is_lost:
            raise HostLost(f"{self.name} is out of reach.")
        self._calls.add(call := asyncio.ensure_future(self._client.run(function, *arguments, workers=[self.address])))
        try:
            await asyncio.wait([call])
        finally:
            call.cancel()
            self._calls.discard(call)
        if call.cancelled() or isinstance(call.exception(), OSError):
            self.mark_lost()
            raise HostLost(f"{self.name} is out of reach.")
        return call.result()[self.address]

    async def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the worker's service, and raise the error that it returns, if any."""
        if isinstance(answer := pickle.loads(await self.run(worker.call, method, *arguments)), TryoutsError):
            raise answer
        return answer

    def mark_lost(self) -> None:
        self.is_lost = True
        for call in self._calls:
            call.cancel()


class ClusterConnection:
    """Keeps track of the workers, in a thread of its own: the main loop may be too busy to send heartbeats."""

    def __init__(self, address: str, candidates: Sequence[Wanted], note: Callable[[str], None]) -> None:
        self.address, self.run = full_address(address), secrets.token_hex(8)
        self.workers: dict[str, WorkerHandle] = {}  # by name; replaced whole, since another thread reads it
        self.refused: dict[str, str] = {}  # the reason for each worker that cannot be used, by address
        self.is_settled = False  # every worker that was there at the start has answered, or failed to
        self._candidates, self._note, self._timeout_s = candidates, note, silence_timeout_s()
        self._security = security_for(self.address)
        self._following: dict[str, asyncio.Task[None]] = {}
        self._unanswered: set[str] = set()

    def __enter__(self) -> "ClusterConnection":
        prepare_process()
        self.background = BackgroundLoop("cluster")
        try:
            self.background.start(self._connect()).result()
        except BaseException:
            self.background.close()
            raise
        self._watching = self.background.start(self._watch_for_workers())
        return self

    def __exit__(self, *_: object) -> None:
        self._watching.cancel()
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        try:
            self.background.start(self._close(LEAVING_S if is_interrupted else self._timeout_s)).result()
        finally:
            self.background.close()

    async def _connect(self) -> None:
        with explaining_connection_errors(self.address):
            self._client = await Client(
                self.address,
                security=self._security,
                asynchronous=True,
                set_as_default=False,
                timeout=min(_CONNECT_S, self._timeout_s),
                connection_limit=_MAX_CONNECTIONS,
            )

    async def _close(self, timeout_s: float) -> None:
        self._note = lambda _: None
        releases = [handle.call("release", self.run) for handle in self.workers.values()]
        with suppress(TimeoutError, OSError):
            async with asyncio.timeout(timeout_s):
                await asyncio.gather(*releases, return_exceptions=True)
        for task in self._following.values():
            task.cancel()
        with suppress(TimeoutError, OSError):
            await asyncio.wait_for(self._client.close(), LEAVING_S)

    async def _watch_for_workers(self) -> None:
        while True:
            try:
                addresses = await asyncio.wait_for(self._client.nthreads(), self._timeout_s)
            except Exception:  # Dask has several ways to say that its scheduler is gone
                self._note(f"The scheduler at {self.address} does not answer. Waiting for it ...")
                with suppress(Exception):
                    await self._client.close(timeout=1)
                with suppress(TryoutsError):
                    await self._connect()
            else:
                for address in addresses.keys() - self._following.keys() - self.refused.keys():
                    self._unanswered.add(address)
                    self._following[address] = asyncio.create_task(
                        self._follow_worker(WorkerHandle(self._client, address))
                    )
                while self._unanswered and not self.is_settled:
                    await asyncio.sleep(0.01)
                self.is_settled = True
            await asyncio.sleep(_POLL_S)

    async def _follow_worker(self, handle: WorkerHandle) -> None:
        """Admit a new worker, and send it heartbeats until it is lost."""
        try:
            if await self._admit(handle):
                self._unanswered.discard(handle.address)
                async with asyncio.TaskGroup() as group:
                    offering = group.create_task(self._refresh_offers(handle))
                    while await self._send_heartbeat(handle):
                        await asyncio.sleep(min(1, self._timeout_s / 4))
                    offering.cancel()
                self._note(f"{handle.name} is out of reach. The others take its work.")
        except (HostLost, TimeoutError):
            if handle.address in self._unanswered:
                self._note(
                    f"The worker at {handle.address} has joined, but does not answer. "
                    "If it is behind a firewall, give it a --port and open that to the scheduler."
                )
        finally:
            handle.mark_lost()
            self.workers = {name: other for name, other in self.workers.items() if other is not handle}
            self._unanswered.discard(handle.address)
            del self._following[handle.address]

    async def _admit(self, handle: WorkerHandle) -> bool:
        """Check a worker's version, get its offers and give it a unique name. Return whether it can be used."""
        try:
            async with asyncio.timeout(max(self._timeout_s, _CONNECT_S)):
                if (theirs := await handle.run(version)) != version():
                    raise TryoutsError(f"it has tryouts {theirs}, and this machine {version()}")
                name = await handle.call("get_name")
            handle.offers = await self._ask_for_offers(handle)
        except (HostLost, TimeoutError):
            raise
        except Exception as error:
            why = error if isinstance(error, TryoutsError) else f"it cannot run this tryouts ({error!r})"
            self.refused[handle.address] = (
                f"The worker at {handle.address} is refused: {why}. Install the same on both."
            )
            self._note(self.refused[handle.address])
            return False
        if not await self._send_heartbeat(handle):
            return False
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        handle.name = next(name for name in names if name not in self.workers or self.workers[name].is_lost)
        self.workers = self.workers | {handle.name: handle}
        if self.is_settled:
            self._note(f"{handle.name} has joined.")
        return True

    async def _ask_for_offers(self, handle: WorkerHandle) -> list[Offer | str]:
        """Wait for a worker's offers for as long as it is alive, since hashing a large model takes minutes."""
        asking = asyncio.create_task(handle.call("offers", self._candidates))
        try:
            while not (await asyncio.wait([asking], timeout=1))[0]:
                if not await self._send_heartbeat(handle):
                    raise HostLost(f"{handle.name} is out of reach.")
            return list(asking.result())
        finally:
            asking.cancel()

    async def _send_heartbeat(self, handle: WorkerHandle) -> bool:
        """Tell a worker that this run is alive, and return whether it answered in time."""
        with suppress(HostLost, TimeoutError):
            beat = handle.run(worker.heartbeat, self.run, self._timeout_s)
            handle.is_free = await asyncio.wait_for(beat, self._timeout_s)
            return True
        return False

    async def _refresh_offers(self, handle: WorkerHandle) -> None:
        """Keep asking a worker for the candidates that it could not run: the user may start or copy them meanwhile."""
        with suppress(TryoutsError):
            while any(isinstance(offer, str) for offer in handle.offers):
                await asyncio.sleep(_OFFER_AGAIN_S)
                lacking = [n for n, offer in enumerate(handle.offers) if isinstance(offer, str)]
                new = dict(
                    zip(lacking, await handle.call("offers", [self._candidates[n] for n in lacking]), strict=True)
                )
                handle.offers = [new.get(n, offer) for n, offer in enumerate(handle.offers)]
