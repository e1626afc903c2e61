"""Run a scheduler or a worker, or ask a cluster what it has."""

import asyncio
import ipaddress
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import dask
import msgspec
import psutil
from distributed import Scheduler, Worker
from distributed.core import rpc
from distributed.utils import get_ip

from ..errors import ServerError, UsageError
from ..models.candidates import CandidateLike, parse_candidate, resolve
from ..models.doctor import Checkup
from ..runner.executor import HostLost
from ..util.event_loop import run_sync
from .access import (
    PORT,
    connecting,
    full_address,
    make_credentials,
    own_security,
    patience_s,
    prepare_process,
    security_for,
)
from .connection import ClusterConnection
from .version import version
from .worker import post

Say = Callable[[str], None]
_VERSION_KEY = "tryouts-version"


class WorkerInfo(msgspec.Struct, frozen=True):
    name: str
    is_free: bool
    checkup: Checkup
    named: list[str]  # the candidates that it was started with


class _NoHttp:
    """Dask serves HTTP with no authentication, even with its dashboard off."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class _Scheduler(_NoHttp, Scheduler):
    pass


class _Worker(_NoHttp, Worker):
    pass


def run_scheduler(host: str | None = None, port: int = PORT, say: Say = print) -> None:
    """Until it is interrupted. It makes the credentials if there are none."""
    path = make_credentials()
    prepare_process()

    async def serve() -> None:
        try:
            scheduler = await _Scheduler(
                host=[host] if host else _own_addresses(),  # type: ignore[arg-type]
                port=port,
                protocol="tls",
                security=own_security(),
                dashboard=False,
                worker_ttl=3 * patience_s(),
            )
        except (OSError, RuntimeError) as error:
            cause = error.__cause__ or error
            raise UsageError(f"Cannot listen on port {port}: {cause}. Give another --host or --port.") from None
        async with scheduler:
            scheduler.set_metadata([_VERSION_KEY], version())
            first, *others = (each.listen_address for each in scheduler.listeners)
            say(
                f"The cluster is at {first}{''.join(f' or {each}' for each in others)}.\n"
                f"Copy {path} to each machine, with scp or the like: whoever has it can run code on the workers.\n"
                f"Then run this there. To have this machine work too, run it here with the whole path.\n\n"
                f"  tryouts worker {first} --credentials {path.name}\n\n"
                f"Add --cluster {first} to run, speed or pick. Ctrl-C ends the cluster."
            )
            await scheduler.finished()

    # Without it, each call would pay for a TLS handshake.
    with dask.config.set({"distributed.scheduler.reuse-broadcast-comm": True}):
        run_sync(serve())


def _own_addresses() -> list[str]:
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    found = (
        each.address for name in up for each in psutil.net_if_addrs().get(name, ()) if each.family == socket.AF_INET
    )
    addresses = [each for each in map(ipaddress.ip_address, found) if not each.is_loopback and not each.is_link_local]
    return [*map(str, addresses), "127.0.0.1"]


def run_worker(
    address: str, candidates: Sequence[CandidateLike] = (), *, name: str | None = None, port: int = 0, say: Say = print
) -> None:
    """Until it is interrupted. `candidates` are this machine's own, for runs to ask for by name or by file name."""
    address = full_address(address)
    security = security_for(address)
    post().name = name or post().name
    post().named = [each if isinstance(each, msgspec.Struct) else parse_candidate(str(each)) for each in candidates]
    if candidates:
        resolve(post().named)  # so that a typo shows now
    prepare_process()

    async def join() -> Worker:
        with connecting(address):
            connection = security.get_connection_args("worker")
            async with rpc(address, connection_args=connection, timeout=min(10, patience_s())) as scheduler:
                wanted = await scheduler.get_metadata(keys=[_VERSION_KEY], default=None)
            if wanted not in (None, version()):
                raise UsageError(f"The cluster has tryouts {wanted}, and this machine {version()}. Install the same.")
            host = get_ip(urlsplit(address).hostname or "")
            _check_port(host, port)
            # Dask's memory limit is for its own tasks, and would pause a worker whose machine holds a large model.
            worker: Worker = await _Worker(
                address, host=host, security=security, port=port, nthreads=1, memory_limit=0, death_timeout=patience_s()
            )
        return worker

    async def serve() -> None:
        worker = await join()
        while True:
            async with worker:
                say(f"{post().name} has joined {address}. Ctrl-C leaves.")
                await worker.finished()
            say(f"The connection to {address} is lost. Trying again ...")
            while worker.status.name != "running":
                await asyncio.sleep(1)
                with suppress(ServerError):
                    worker = await join()

    try:
        run_sync(serve())
    finally:
        post().close()


def _check_port(host: str, port: int) -> None:
    """Dask reports a port that is taken as it does a scheduler that is out of reach."""
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None


def workers(address: str, say: Say = print) -> list[WorkerInfo]:
    """What each worker has: hardware, runtimes and models."""
    found = []
    with ClusterConnection(address, [], say) as link:
        while not link.is_settled:
            time.sleep(0.02)
        asked = {each: link.background.start(each.ask("checkup")) for _, each in sorted(link.members.items())}
        for member, answer in asked.items():
            with suppress(HostLost):
                found.append(WorkerInfo(member.name, member.is_free, *answer.result()))
    return found
