"""Who listens at an address."""

import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

# These hold the port for a server that runs elsewhere, so their memory says nothing of it.
_FORWARDER = re.compile(r"ssh|socat|docker|vpnkit|rootlessport|gvproxy|wslrelay|kubectl|nginx|caddy", re.IGNORECASE)


def is_listening(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or _usual_port(url)), timeout=2).close()
    except OSError:
        return False
    return True


def port_owner(url: str) -> psutil.Process | None:
    """The local process that serves a loopback URL. None where it is another user's, or only forwards."""
    port = urlsplit(url).port or _usual_port(url)
    with suppress(psutil.Error):
        if pid := next((pid for pid, port_held in _listeners() if pid and port_held == port), None):
            process = psutil.Process(pid)
            return None if _FORWARDER.search(process.name()) else process
    return None


def _listeners() -> Iterator[tuple[int | None, int]]:
    """Process ids and their ports."""
    if sys.platform == "darwin":  # it shows the whole table to root alone
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                yield from ((process.pid, s.laddr.port) for s in sockets if s.status == psutil.CONN_LISTEN and s.laddr)
    else:
        table = psutil.net_connections("tcp")
        yield from ((row.pid, row.laddr.port) for row in table if row.status == psutil.CONN_LISTEN and row.laddr)


def _usual_port(url: str) -> int:
    return 443 if url.startswith("https:") else 80
