"""The coordinator's view of the workers: who is there, and calls that end when their worker is lost.

Calls go by `Client.run`, not as Dask tasks: Dask would run a lost task again by itself, and keep state for each.
"""

import asyncio
import itertools
import pickle
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from distributed import Client

from ..errors import TryoutsError
from ..records import Candidate
from ..runner.executor import HostLost
from . import worker as post
from .access import connecting, full_address, patience_s, prepare_process, security_for
from .background import Background
from .offers import Offer
from .version import version

_LOOK_EVERY_S, _CONNECT_S, _OFFER_AGAIN_S = 0.5, 10, 15
_MOST_CONNECTIONS = 4096


class WorkerHandle:
    """One worker, from when it is greeted until it is lost."""

    def __init__(self, client: Client, address: str) -> None:
        self.address, self.host = address, urlsplit(address).hostname
        self.name = address
        self.offers: Sequence[Offer | str] = ()
        self.is_free = self.is_lost = False
        self._client, self._calls = client, set[asyncio.Task[Any]]()

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A reply that comes after the worker was given up has nobody waiting for it, so no case is counted twice."""
        if self.is_lost:
            raise HostLost(f"{self.name} is out of reach.")
        self._calls.add(call := asyncio.ensure_future(self._client.run(function, *arguments, workers=[self.address])))
        try:
            await asyncio.wait([call])
        finally:
            call.cancel()
            self._calls.discard(call)
        if call.cancelled() or isinstance(call.exception(), OSError):
            self.lose()
            raise HostLost(f"{self.name} is out of reach.")
        return call.result()[self.address]

    async def ask(self, method: str, *arguments: Any) -> Any:
        if isinstance(answer := pickle.loads(await self.run(post.ask, method, *arguments)), TryoutsError):
            raise answer
        return answer

    def lose(self) -> None:
        self.is_lost = True
        for call in self._calls:
            call.cancel()


class ClusterConnection:
    """It lives in a thread of its own, since the coordinator's loop may be busy for longer than workers will wait."""

    def __init__(self, address: str, candidates: Sequence[Candidate], note: Callable[[str], None]) -> None:
        self.address, self.run = full_address(address), secrets.token_hex(8)
        self.members: dict[str, WorkerHandle] = {}  # by name; replaced whole, since another thread reads it
        self.refused: dict[str, str] = {}  # why, by address
        self.is_settled = False  # every worker that was there at the start has answered, or failed to
        self._candidates, self._note, self._patience_s = candidates, note, patience_s()
        self._security = security_for(self.address)
        self._following: dict[str, asyncio.Task[None]] = {}
        self._unheard: set[str] = set()

    def __enter__(self) -> "ClusterConnection":
        prepare_process()
        if self.address.startswith("tcp://"):
            self._note(f"{self.address} has no TLS: whoever can reach it can run code on its workers.")
        self.background = Background("cluster")
        try:
            self.background.start(self._connect()).result()
        except BaseException:
            self.background.close()
            raise
        self._watching = self.background.start(self._watch())
        return self

    def __exit__(self, *_: object) -> None:
        self._watching.cancel()
        try:
            self.background.start(self._close()).result()
        finally:
            self.background.close()

    async def _connect(self) -> None:
        with connecting(self.address):
            self._client = await Client(
                self.address,
                security=self._security,
                asynchronous=True,
                set_as_default=False,
                timeout=min(_CONNECT_S, self._patience_s),
                connection_limit=_MOST_CONNECTIONS,
            )

    async def _close(self) -> None:
        self._note = lambda _: None
        releases = [member.ask("release", self.run) for member in self.members.values()]
        with suppress(TimeoutError, OSError):
            async with asyncio.timeout(self._patience_s):
                await asyncio.gather(*releases, return_exceptions=True)
        for task in self._following.values():
            task.cancel()
        with suppress(TimeoutError, OSError):
            await self._client.close(timeout=2)

    async def _watch(self) -> None:
        while True:
            try:
                addresses = await asyncio.wait_for(self._client.nthreads(), self._patience_s)
            except Exception:  # Dask has several ways to say that its scheduler is gone
                self._note(f"The scheduler at {self.address} does not answer. Waiting for it ...")
                with suppress(Exception):
                    await self._client.close(timeout=1)
                with suppress(TryoutsError):
                    await self._connect()
            else:
                for address in addresses.keys() - self._following.keys() - self.refused.keys():
                    self._unheard.add(address)
                    self._following[address] = asyncio.create_task(self._follow(WorkerHandle(self._client, address)))
                if not self.is_settled and self._unheard:
                    while self._unheard:
                        await asyncio.sleep(0.01)
                self.is_settled = True
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _follow(self, member: WorkerHandle) -> None:
        try:
            if await self._admit(member):
                self._unheard.discard(member.address)
                async with asyncio.TaskGroup() as group:
                    offering = group.create_task(self._offer_again(member))
                    while await self._hear(member):
                        await asyncio.sleep(min(1, self._patience_s / 4))
                    offering.cancel()
                self._note(f"{member.name} is out of reach. The others take its work.")
        except (HostLost, TimeoutError):
            if member.address in self._unheard:
                self._note(
                    f"The worker at {member.address} has joined, but does not answer. "
                    "If it is behind a firewall, give it a --port and open that to the scheduler."
                )
        finally:
            member.lose()
            self.members = {name: each for name, each in self.members.items() if each is not member}
            self._unheard.discard(member.address)
            del self._following[member.address]

    async def _admit(self, member: WorkerHandle) -> bool:
        try:
            async with asyncio.timeout(max(self._patience_s, _CONNECT_S)):
                if (theirs := await member.run(version)) != version():
                    raise TryoutsError(f"it has tryouts {theirs}, and this machine {version()}")
                name = await member.run(post.greet)
                member.offers = await member.ask("offers", self._candidates)
        except (HostLost, TimeoutError):
            raise
        except Exception as error:
            why = error if isinstance(error, TryoutsError) else f"it cannot run this tryouts ({error!r})"
            self.refused[member.address] = (
                f"The worker at {member.address} is refused: {why}. Install the same on both."
            )
            self._note(self.refused[member.address])
            return False
        if not await self._hear(member):
            return False
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        member.name = next(each for each in names if each not in self.members or self.members[each].is_lost)
        self.members = self.members | {member.name: member}
        if self.is_settled:
            self._note(f"{member.name} has joined.")
        return True

    async def _hear(self, member: WorkerHandle) -> bool:
        with suppress(HostLost, TimeoutError):
            hearing = member.run(post.hear, self.run, self._patience_s)
            member.is_free = await asyncio.wait_for(hearing, self._patience_s)
            return True
        return False

    async def _offer_again(self, member: WorkerHandle) -> None:
        """Its server may have been started, or its model copied, since."""
        with suppress(TryoutsError):
            while any(isinstance(each, str) for each in member.offers):
                await asyncio.sleep(_OFFER_AGAIN_S)
                lacking = [n for n, each in enumerate(member.offers) if isinstance(each, str)]
                new = dict(
                    zip(lacking, await member.ask("offers", [self._candidates[n] for n in lacking]), strict=True)
                )
                member.offers = [new.get(n, each) for n, each in enumerate(member.offers)]
