"""Run a scheduler or a worker, or ask a cluster what it has."""

import asyncio
import ipaddress
import os
import re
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
from ..executor import HostLost
from ..models.candidates import CandidateLike, parse_candidate, resolve
from ..models.doctor import Checkup
from ..util.event_loop import run_sync
from .access import (
    PORT,
    explaining_connection_errors,
    full_address,
    load_credentials,
    make_credentials,
    prepare_process,
    security_for,
    silence_timeout_s,
)
from .connection import ClusterConnection
from .version import version
from .worker import service

Print = Callable[[str], None]
_VERSION_KEY = "tryouts-version"
_CONNECT_S = 5
# The last is where Tailscale and its like have their addresses.
_PRIVATE_NETWORKS = list(map(ipaddress.ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")))
_VIRTUAL_INTERFACE = re.compile(
    r"docker|br-|virbr|veth|vEthernet|vmnet|vboxnet|bridge|lx[cd]br|cni|podman|u?tun|wg|tailscale"
)


class WorkerInfo(msgspec.Struct, frozen=True):
    name: str
    is_free: bool
    checkup: Checkup
    named: list[str]  # the candidates that it was started with


class _NoHttp:
    """Turns off the HTTP server that Dask starts with no authentication, even when its dashboard is off."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class _Scheduler(_NoHttp, Scheduler):
    pass


class _Worker(_NoHttp, Worker):
    pass


def run_scheduler(host: str | None = None, port: int = PORT, say: Print = print) -> None:
    """Run a scheduler until it is interrupted. It makes the credentials if there are none."""
    path = make_credentials()
    prepare_process()

    async def serve() -> None:
        try:
            scheduler = await _Scheduler(
                host=[host] if host else _default_addresses(),  # type: ignore[arg-type]
                port=port,
                protocol="tls",
                security=load_credentials(),
                dashboard=False,
                worker_ttl=3 * silence_timeout_s(),
            )
        except (OSError, RuntimeError) as error:
            cause = error.__cause__ or error
            raise UsageError(f"Cannot listen on port {port}: {cause}. Give another --host or --port.") from None
        async with scheduler:
            scheduler.set_metadata([_VERSION_KEY], version())
            first, *others = (listener.listen_address for listener in scheduler.listeners)
            alone = "" if host or others else " This machine has no private address: for others to join, give --host."
            say(
                f"The cluster is at {first}{''.join(f' or {other}' for other in others)}.{alone}\n"
                f"Copy {path} to each machine, with scp or the like: whoever has it can run code on the workers.\n"
                f"Then run this there. To have this machine work too, run it here with the whole path.\n\n"
                f"  tryouts worker {first} --credentials {path.name}\n\n"
                f"Add --cluster {first} to run, speed or pick. Ctrl-C ends the cluster."
            )
            await scheduler.finished()

    # Without this setting, each call would pay for a TLS handshake.
    with dask.config.set({"distributed.scheduler.reuse-broadcast-comm": True}):
        run_sync(serve())


def _default_addresses() -> list[str]:
    """Return one address of this machine's in a private network, if it has any, and loopback."""
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    up.sort(key=lambda name: bool(_VIRTUAL_INTERFACE.match(name)))
    found = (ip.address for name in up for ip in psutil.net_if_addrs().get(name, ()) if ip.family == socket.AF_INET)
    private = [ip for ip in found if any(ipaddress.ip_address(ip) in network for network in _PRIVATE_NETWORKS)]
    return [*private[:1], "127.0.0.1"]


def run_worker(
    address: str,
    candidates: Sequence[CandidateLike] = (),
    *,
    name: str | None = None,
    port: int = 0,
    say: Print = print,
) -> None:
    """Run a worker until it is interrupted. Runs can ask for its own `candidates` by name or by file name."""
    address = full_address(address)
    security = security_for(address)
    service().name = name or service().name
    service().named = [c if isinstance(c, msgspec.Struct) else parse_candidate(str(c)) for c in candidates]
    if candidates:
        resolve(service().named)  # so that a typo shows now
    prepare_process()

    async def join() -> Worker:
        with explaining_connection_errors(address):
            connection = security.get_connection_args("worker")
            # A scheduler that is frozen accepts a connection, and then says nothing.
            async with rpc(address, connection_args=connection, timeout=_CONNECT_S) as scheduler:
                asking = scheduler.get_metadata(keys=[_VERSION_KEY], default=None)
                wanted = await asyncio.wait_for(asking, _CONNECT_S + silence_timeout_s())
            if wanted not in (None, version()):
                raise UsageError(f"The cluster has tryouts {wanted}, and this machine {version()}. Install the same.")
            host = get_ip(urlsplit(address).hostname or "")
            _check_port(host, port)
            # Dask's memory limit is for its own tasks, and would pause a worker whose machine holds a large model.
            worker: Worker = await _Worker(
                address,
                host=host,
                security=security,
                port=port,
                nthreads=1,
                memory_limit=0,
                death_timeout=silence_timeout_s(),
            )
        return worker

    async def serve() -> None:
        is_waiting = False
        while True:
            try:
                worker = await join()
            except ServerError as error:
                if not is_waiting:
                    say(f"{error} Trying again until Ctrl-C ...")
            else:
                async with worker:
                    say(f"{service().name} has joined {address}. Ctrl-C leaves.")
                    await worker.finished()
                say(f"The connection to {address} is lost. Trying again ...")
            is_waiting = True
            await asyncio.sleep(1)

    try:
        run_sync(serve())
    finally:
        service().close()


def _check_port(host: str, port: int) -> None:
    """Raise UsageError if the port is taken. Dask would report that as a scheduler which is out of reach."""
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None


def workers(address: str, say: Print = print) -> list[WorkerInfo]:
    """Return what each worker has: hardware, runtimes and models."""
    found = []
    with ClusterConnection(address, [], say) as connection:
        while not connection.is_settled:
            time.sleep(0.02)
        asked = {w: connection.background.start(w.call("checkup")) for _, w in sorted(connection.workers.items())}
        for worker, answer in asked.items():
            with suppress(HostLost):
                found.append(WorkerInfo(worker.name, worker.is_free, *answer.result()))
    return found
