"""Find or install Pi, and start it on a cadre."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from .. import background
from ..project.files import find_on_path
from ..status import MODEL
from .hooks import PORT_VARIABLE
from .provider import PROVIDER

EXTENSION = Path(__file__).resolve().with_name("cadre.js")

_COMMANDS = {"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"}
_NEEDS_NO_SERVER = {"--version", "-v", "--help", "-h", "--list-models", "--export"}
_NAMES_A_MODEL = {"--model", "--models", "--provider"}


def own_pi() -> str | None:
    """The user's own. A calculator has the same name."""
    with suppress(OSError, subprocess.SubprocessError):
        if found := find_on_path("pi"):
            asked = subprocess.run([found, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
            return found if re.match(rb"[1-9]\d*\.\d+\.\d+", asked.stdout) else None
    return None


def require_pi() -> list[str]:
    """The command of the user's own Pi, or else of the version that `tryouts run` uses, installed if need be."""
    if found := own_pi():
        return [found]
    from ...sandbox.toolchains import node, npm_packages
    from ...solvers.pi import KIT

    modules = npm_packages(KIT).folders[0]
    return [str(node().program), str(modules / "@earendil-works/pi-coding-agent/dist/bundle/cli.js")]


def run_pi(arguments: Sequence[str], port: int | None = None) -> NoReturn:
    """Become Pi. It keeps our process id, so a cadre that is started for us lasts as long as Pi does."""
    command, environment = require_pi(), os.environ | {"TRYOUTS_PYTHON": sys.executable}
    if not _COMMANDS.intersection(arguments[:1]):
        command += ["--extension", str(EXTENSION)]
        # For another model, the extension starts the cadre only once a prompt needs it.
        if not (_NEEDS_NO_SERVER | _NAMES_A_MODEL).intersection(arguments):
            port = urlsplit(background.join(os.getpid(), port).url).port
            command += ["--provider", PROVIDER, "--model", MODEL]
        environment |= {PORT_VARIABLE: str(port)} if port else {}
    if sys.platform == "win32":  # where exec would hand the terminal back at once
        sys.exit(subprocess.call([*command, *arguments], env=environment))
    os.execve(command[0], [*command, *arguments], environment)
