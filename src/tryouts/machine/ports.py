"""Find the process behind a local server's address."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import psutil

# These programs hold the port for a server that runs elsewhere, so their memory says nothing about it.
_FORWARDER = re.compile(r"ssh|socat|docker|vpnkit|rootlessport|gvproxy|wslrelay|kubectl|nginx|caddy", re.IGNORECASE)


def url_port(url: str) -> int:
    return urlsplit(url).port or (443 if url.startswith("https:") else 80)


def port_owner(url: str) -> psutil.Process | None:
    """Return the process that serves a loopback URL. None if it belongs to another user, or only forwards."""
    wanted = url_port(url)
    with suppress(psutil.Error):
        for pid, tcp in _tcp_sockets():
            if pid and tcp.status == psutil.CONN_LISTEN and tcp.laddr and tcp.laddr.port == wanted:
                process = psutil.Process(pid)
                return None if _FORWARDER.search(process.name()) else process
    return None


def _tcp_sockets() -> Iterator[tuple[int | None, Any]]:
    """Yield each TCP socket on this machine, after the id of its process."""
    if sys.platform == "darwin":  # macOS shows the whole table only to root
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                yield from ((process.pid, tcp) for tcp in process.net_connections("tcp"))
    else:
        yield from ((tcp.pid, tcp) for tcp in psutil.net_connections("tcp"))
