"""Who listens at an address."""

import re
import socket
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
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # each in turn, since macOS shows the whole table to root alone
            sockets = process.net_connections("tcp")
            if any(each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port for each in sockets):
                return None if _FORWARDER.search(process.name()) else process
    return None


def _usual_port(url: str) -> int:
    return 443 if url.startswith("https:") else 80
