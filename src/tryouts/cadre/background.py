"""A cadre in another process: start it, ask how it is, stop it. Pi waits for this module, so it imports little."""

import http.client
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..errors import ServerError, UsageError
from ..records import digest
from ..util.escaping import for_terminal
from ..util.folders import state_dir
from .cadre_config import CONFIG_VARIABLE, CadreConfig
from .config import own_cadre
from .processes import add_user, end, running, starting
from .status import Status

_STATUS_TIMEOUT_S = 5
_DETACHED_PROCESS = 0x8  # Windows' way to have no terminal


def detach(lineup: CadreConfig) -> Status:
    """A cadre that lasts until it is stopped. The same one is kept if it runs already."""
    from ..models.launch import free_port

    lineup = replace(lineup, port=lineup.port or free_port())
    add_user(lineup.port, os.getpid())
    with starting(lineup.port):
        if lineup.port not in running():
            _start(lineup, Path.cwd())
        elif running()[lineup.port].lineup != digest(lineup):
            raise UsageError(
                f"Another cadre runs on port {lineup.port}. End it with `tryouts serve --stop`, or give another --port."
            )
    found = _ask(lineup.port, "start")
    add_user(lineup.port, running()[lineup.port].pid)  # as its own user, it is never left unused
    return found


def join(pid: int, port: int | None = None) -> Status:
    """The cadre that runs, or else the user's own, which then runs until that process and its other users end."""
    add_user(port := meant(port), pid)
    with starting(port):
        if port not in running():
            # Not in the project, whose tryouts.toml could choose the command to start.
            _start(replace(own_cadre(), port=port), state_dir("empty"))
    return _ask(port, "start")


def status(port: int | None = None) -> Status:
    if (port := meant(port)) not in running():
        raise ServerError(f"No cadre runs on port {port}. Start one with `tryouts serve --detach`.")
    return _ask(port, "status", _STATUS_TIMEOUT_S)


def stop(port: int | None = None) -> bool:
    """Returns whether one was running."""
    if note := running().get(meant(port)):
        end(note.pid)
    return bool(note)


def meant(port: int | None) -> int:
    """Where none is given: the port of the only cadre that runs, or else that of the user's own."""
    ports = sorted(running())
    if port or len(ports) == 1:
        return port or ports[0]
    if (usual := own_cadre().port) in ports or not ports:
        return usual
    raise UsageError(f"Cadres run on the ports {', '.join(map(str, ports))}. Say which with --port.")


def _start(lineup: CadreConfig, folder: Path) -> None:
    """Shows its log until it answers."""
    path = state_dir("logs") / f"{lineup.port}-serve.log"
    with path.open("wb") as log, path.open(encoding="utf-8", errors="replace") as progress:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | {CONFIG_VARIABLE: msgspec.json.encode(lineup).decode(), "PYTHONUTF8": "1"},
            start_new_session=True,
            creationflags=_DETACHED_PROCESS if sys.platform == "win32" else 0,
        )
        while True:
            ended = child.poll() is not None
            for line in progress.readlines():
                if line.startswith("http://127.0.0.1:"):
                    return
                print(for_terminal(line), end="", file=sys.stderr)
            if ended:
                kind = UsageError if child.returncode == UsageError.exit_code else ServerError
                raise kind(f"The cadre did not start. Its log is {path}.")
            time.sleep(0.05)


def _ask(port: int, route: str, timeout_s: float | None = None) -> Status:
    """`start` has it start again the servers that have ended."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout_s)) as connection:
        try:
            method = "GET" if route == "status" else "POST"
            connection.request(method, f"/cadre/{route}", headers={"Content-Type": "application/json"})
            return msgspec.json.decode(connection.getresponse().read(), type=Status)
        except TimeoutError:
            raise ServerError(f"The cadre on port {port} is still starting. See {state_dir('logs')}.") from None
        except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
            raise ServerError(
                f"The cadre on port {port} does not answer ({error}). "
                "If it is not already stopping, end it with `tryouts serve --stop`."
            ) from None
