"""Start, query and stop a cadre in another process. Pi waits for this module, so it imports little."""

import http.client
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..errors import ServerError, UsageError
from ..progress import notify
from ..records import digest
from ..util.folders import state_dir
from ..util.processes import kill_process_tree
from .config import CONFIG_VARIABLE, CadreConfig, load_user_config
from .processes import STOP_TIMEOUT_S, add_user, port_lock, running
from .status import CadreStatus, MemberStatus

_STATUS_TIMEOUT_S = 5
_DETACHED_PROCESS = 0x8  # the Windows flag for a process without a terminal
_NO_ANSWER = (OSError, http.client.HTTPException, msgspec.DecodeError)


class _Error(msgspec.Struct):
    message: str


class _ErrorBody(msgspec.Struct):
    error: _Error


def detach(config: CadreConfig) -> CadreStatus:
    """Start a cadre that runs until it is stopped. One that already runs with the same config is kept."""
    from ..models.launch import free_port

    config = replace(config, port=config.port or free_port())
    add_user(config.port, os.getpid())
    with port_lock(config.port, "starting"):  # so that two callers at once share one cadre
        if config.port not in running():
            _start_process(config, Path.cwd())
        elif running()[config.port].config_digest != digest(config):
            raise UsageError(
                f"Another cadre runs on port {config.port}. End it with `tryouts serve --stop`, or give another --port."
            )
    found = _fetch_status(config.port, "start")
    add_user(config.port, running()[config.port].pid)  # a cadre that uses itself never stops as unused
    return found


def attach(pid: int, port: int | None = None) -> CadreStatus:
    """Register a process as a user of the running cadre. If none runs, start the user's own until its users end."""
    add_user(port := resolve_port(port), pid)
    with port_lock(port, "starting"):
        if port not in running():
            # Not in the project, whose tryouts.toml could choose the command to start.
            _start_process(replace(load_user_config(), port=port), state_dir("empty"))
    return _fetch_status(port, "start")


def status(port: int | None = None) -> CadreStatus:
    """Return the status of the running cadre, or raise ServerError if none runs."""
    if (port := resolve_port(port)) not in running():
        raise ServerError(f"No cadre runs on port {port}. Start one with `tryouts serve --detach`.")
    return _fetch_status(port, "status", _STATUS_TIMEOUT_S)


@contextmanager
def holding(port: int, name: str) -> Iterator[MemberStatus]:
    """Have the running cadre load a model and keep it loaded for the block, and yield its status."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            body = msgspec.json.encode({"model": name})
            connection.request("POST", "/cadre/hold", body, {"Content-Type": "application/json"})
            line = (response := connection.getresponse()).readline()
            if response.status != 200:
                raise ServerError(msgspec.json.decode(line, type=_ErrorBody).error.message)
            member = msgspec.json.decode(line, type=MemberStatus)
        except _NO_ANSWER as error:
            raise _unanswered(port, error) from None
        yield member


def stop(port: int | None = None) -> bool:
    """Stop the cadre and the servers that it started, and return whether one was running."""
    if record := running().get(resolve_port(port)):
        kill_process_tree(record.pid, STOP_TIMEOUT_S)
    return bool(record)


def resolve_port(port: int | None) -> int:
    """Return the given port, or else that of the only running cadre, or else that of the user's `cadre.toml`."""
    ports = sorted(running())
    if port or len(ports) == 1:
        return port or ports[0]
    if (configured := load_user_config().port) in ports or not ports:
        return configured
    raise UsageError(f"Cadres run on the ports {', '.join(map(str, ports))}. Say which with --port.")


def _start_process(config: CadreConfig, folder: Path) -> None:
    """Start the cadre's process in `folder`, and copy its log to standard error until it is ready."""
    path = state_dir("logs") / f"{config.port}-serve.log"
    with path.open("wb") as log, path.open(encoding="utf-8", errors="replace") as progress:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | {CONFIG_VARIABLE: msgspec.json.encode(config).decode(), "PYTHONUTF8": "1"},
            start_new_session=True,
            creationflags=_DETACHED_PROCESS if sys.platform == "win32" else 0,
        )
        while True:
            ended = child.poll() is not None
            for line in progress.readlines():
                if line.startswith("http://127.0.0.1:"):
                    return
                notify(line.removesuffix("\n"))
            if ended:
                kind = UsageError if child.returncode == UsageError.exit_code else ServerError
                raise kind(f"The cadre did not start. Its log is {path}.")
            time.sleep(0.05)


def _fetch_status(port: int, route: str, timeout_s: float | None = None) -> CadreStatus:
    """Request /cadre/status, or /cadre/start, which first restarts any server that has ended."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout_s)) as connection:
        try:
            method = "GET" if route == "status" else "POST"
            connection.request(method, f"/cadre/{route}", headers={"Content-Type": "application/json"})
            return msgspec.json.decode(connection.getresponse().read(), type=CadreStatus)
        except TimeoutError:
            raise ServerError(f"The cadre on port {port} is still starting. See {state_dir('logs')}.") from None
        except _NO_ANSWER as error:
            raise _unanswered(port, error) from None


def _unanswered(port: int, cause: Exception) -> ServerError:
    return ServerError(
        f"The cadre on port {port} does not answer ({cause}). "
        "If it is not already stopping, end it with `tryouts serve --stop`."
    )
