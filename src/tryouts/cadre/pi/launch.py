"""Find or install Pi, tell it of a cadre, and start it on one."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from ...errors import UsageError
from ...records import Json
from ...sandbox.toolchains import node, npm_packages
from ...solvers.pi import KIT
from ..endpoint import MODEL
from ..project.files import find_on_path
from ..setup.json_file import JsonFile
from .hooks import PORT_VARIABLE, start

PROVIDER = "tryouts"
EXTENSION = Path(__file__).resolve().with_name("cadre.js")

_OUR_PACKAGE = re.compile(r"[/:\\](?:pi-)?tryouts(?:\.git|\.js)?(?:@[^/]*)?/?$|[/\\]pi[/\\]cadre\.js$")
_NEEDS_NO_MODEL = {"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp", "--version", "-v", "-h"}


def agent_dir() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def provider(url: str, windows: Mapping[str, int]) -> Json:
    """In the form of Pi's models.json. The cadre sets the thinking, so Pi is told of none."""
    free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    same = {"reasoning": False, "input": ["text"], "cost": free}
    models = [{"id": id, "name": id, "contextWindow": n, "maxTokens": n // 2} | same for id, n in windows.items()]
    return {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}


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
    modules = npm_packages(KIT).folders[0]
    return [str(node().program), str(modules / "@earendil-works/pi-coding-agent/dist/bundle/cli.js")]


def is_our_package(entry: Any) -> bool:
    """Whether an entry of `packages`, in Pi's settings, loads the extension."""
    source = str(entry.get("source") if isinstance(entry, dict) else entry)
    with suppress(OSError, ValueError, RuntimeError):  # a clone may have any name
        return b'"pi-tryouts"' in (agent_dir() / Path(source).expanduser() / "package.json").read_bytes()
    return bool(_OUR_PACKAGE.search(f"/{source}"))


def run_pi(arguments: Sequence[str], port: int | None = None) -> NoReturn:
    """Become Pi, on the cadre, which is started if it does not run."""
    command, environment = require_pi(), os.environ | {"TRYOUTS_PYTHON": sys.executable}
    if not _NEEDS_NO_MODEL.intersection(arguments[:1]):
        url = start(port).url
        print(f"The cadre at {url} keeps running after Pi exits, until `tryouts serve --stop`.", file=sys.stderr)
        environment[PORT_VARIABLE] = str(urlsplit(url).port)
        if not _has_extension() or {"--no-extensions", "-ne"}.intersection(arguments):
            command += ["--extension", str(EXTENSION)]
        if not {"--model", "--provider"}.intersection(arguments):
            command += ["--provider", PROVIDER, "--model", MODEL]
    if sys.platform == "win32":  # where exec would hand the terminal back at once
        sys.exit(subprocess.call([*command, *arguments], env=environment))
    os.execve(command[0], [*command, *arguments], environment)


def _has_extension() -> bool:
    with suppress(UsageError):  # Pi reports that itself
        return any(map(is_our_package, JsonFile.read(agent_dir() / "settings.json").get("packages", list)))
    return False
