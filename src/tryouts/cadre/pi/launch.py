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
from .provider import PORT_VARIABLE, PROVIDER

EXTENSION = Path(__file__).resolve().with_name("cadre.js")

_SUBCOMMANDS = {"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"}
_NEEDS_NO_SERVER = {"--version", "-v", "--help", "-h", "--list-models", "--export"}
_NAMES_A_MODEL = {"--model", "--models", "--provider"}


def find_pi() -> str | None:
    """Return the path of the Pi on PATH, if any. Its version tells it apart from a calculator of the same name."""
    with suppress(OSError, subprocess.SubprocessError):
        if found := find_on_path("pi"):
            version = subprocess.run([found, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
            return found if re.match(rb"[1-9]\d*\.\d+\.\d+", version.stdout) else None
    return None


def require_pi() -> list[str]:
    """Return the command that starts Pi: the one on PATH, or else the version that `tryouts run` installs."""
    if found := find_pi():
        return [found]
    from ...sandbox.toolchains import node, npm_packages
    from ...solvers.pi import KIT

    modules = npm_packages(KIT).folders[0]
    return [str(node().program), str(modules / "@earendil-works/pi-coding-agent/dist/bundle/cli.js")]


def run_pi(arguments: Sequence[str], port: int | None = None) -> NoReturn:
    """Replace this process with Pi. Pi keeps our process id, so a cadre started here runs until Pi ends."""
    command, environment = require_pi(), os.environ | {"TRYOUTS_PYTHON": sys.executable}
    if not _SUBCOMMANDS.intersection(arguments[:1]):
        command += ["--extension", str(EXTENSION)]
        # For another model, the extension starts the cadre only once a prompt needs it.
        if not (_NEEDS_NO_SERVER | _NAMES_A_MODEL).intersection(arguments):
            port = urlsplit(background.attach(os.getpid(), port).url).port
            command += ["--provider", PROVIDER, "--model", MODEL]
        if port:
            environment[PORT_VARIABLE] = str(port)
    if sys.platform == "win32":  # there, exec would return to the shell while Pi still runs
        sys.exit(subprocess.call([*command, *arguments], env=environment))
    os.execve(command[0], [*command, *arguments], environment)
