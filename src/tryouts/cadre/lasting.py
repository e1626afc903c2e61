"""A cadre that outlives the command that started it: start it, ask how it is, stop it."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import msgspec
import psutil

from ..errors import ServerError, UsageError
from ..records.lineup import LINEUP_VARIABLE, Lineup
from ..report.plain import for_terminal
from ..runner.loop import complete
from ..runtimes.endpoint import open_endpoint
from .config import read_cadre_config, state_dir
from .endpoint import Status
from .processes import is_alive, running
from .serving import sources_of

_STOP_TIMEOUT_S = 45
_DETACHED_PROCESS = 0x8  # Windows' way to have no terminal


def detach(lineup: Lineup) -> str:
    """Returns the endpoint's URL once it answers. One that runs already is kept, unless a server of its has ended."""
    if lineup.port in running():
        if not _has_lost_a_server(found := status(lineup.port)):
            print("A cadre already runs on this port. To change it, use --stop first.", file=sys.stderr)
            return found.url
        stop(lineup.port)
    sources_of(lineup)
    path = state_dir("logs") / f"{lineup.port}-serve.log"
    with path.open("wb") as log, path.open(encoding="utf-8", errors="replace") as progress:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {LINEUP_VARIABLE: msgspec.json.encode(lineup).decode(), "PYTHONUTF8": "1"},
            start_new_session=True,
            creationflags=_DETACHED_PROCESS if sys.platform == "win32" else 0,
        )
        try:
            while True:
                ended = child.poll() is not None
                for line in progress.readlines():
                    if line.startswith("http://127.0.0.1:"):
                        return line.strip()
                    print(for_terminal(line), end="", file=sys.stderr)
                if ended:
                    raise (UsageError if child.returncode == 2 else ServerError)(
                        f"It did not start. Its log is {path}."
                    )
                time.sleep(0.05)
        except BaseException:
            child.terminate()
            raise


def status(port: int | None = None) -> Status:
    async def ask(port: int) -> Status:
        async with open_endpoint(f"http://127.0.0.1:{port}") as endpoint:
            return msgspec.convert(await endpoint.ask_object("/cadre/status"), Status)

    if (port := _meant(port)) not in running():
        raise ServerError(f"No cadre runs on port {port}. Start one with `tryouts serve --detach`.")
    try:
        return complete(ask(port))
    except (ServerError, msgspec.ValidationError):
        raise ServerError(f"The cadre on port {port} is still starting. Its logs are in {state_dir('logs')}.") from None


def stop(port: int | None = None) -> bool:
    """Returns whether one was running, once all that it had started has ended."""
    if not (process := running().get(_meant(port))):
        return False
    with suppress(psutil.NoSuchProcess):
        family, due = [process, *process.children(recursive=True)], time.monotonic() + _STOP_TIMEOUT_S
        process.terminate()
        while any(map(is_alive, family)) and time.monotonic() < due:
            time.sleep(0.02)
        if is_alive(process):
            process.kill()  # the guards of its servers then end them
    return True


def _meant(port: int | None) -> int:
    ports = sorted(running())
    if port or len(ports) == 1:
        return port or ports[0]
    if (usual := read_cadre_config().port) in ports or not ports:
        return usual
    raise UsageError(f"Cadres run on the ports {', '.join(map(str, ports))}. Say which with --port.")


def _has_lost_a_server(found: Status) -> bool:
    return any(member.log and not member.healthy for member in found.members)
