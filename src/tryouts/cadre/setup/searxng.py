"""Web search with no key: SearXNG in Docker, on loopback."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import aiohttp

from ...errors import ServerError, Unavailable
from ...models.sources.pi import agent_dir
from ...util.event_loop import run_sync
from ...util.folders import config_dir
from ..project.files import find_on_path

IMAGE = "docker.io/searxng/searxng:2026.9.16-f725cc793"
DEFAULT_PORT = 8888

_NAME, _LABEL = "tryouts-searxng", "tryouts.searxng.port"
_READY_S = 60
# Brave and DuckDuckGo, which are on by default, soon limit a program's queries.
_MORE_ENGINES = ("bing", "mojeek", "qwant", "yahoo")


def start(port: int | None = None) -> str:
    """Returns its URL once it answers. One that already does is kept."""
    known = _port()
    port = port or known or DEFAULT_PORT
    if port == known and _answers(port):
        return _url(port)
    teardown()
    _docker(
        *("run", "--detach", "--name", _NAME, "--label", f"{_LABEL}={port}", "--restart", "unless-stopped"),
        *("--publish", f"127.0.0.1:{port}:8080", "--volume", f"{_settings()}:/etc/searxng/settings.yml:ro", IMAGE),
    )
    due = time.monotonic() + _READY_S
    while not _answers(port):
        if time.monotonic() > due:
            raise ServerError(f"SearXNG did not answer within {_READY_S} s. See `docker logs {_NAME}`.")
        time.sleep(0.25)
    return _url(port)


def status() -> str:
    """Its URL. Raises ServerError unless it answers."""
    if not (port := _port()):
        raise ServerError("SearXNG is not set up. Start it with `tryouts setup searxng`.")
    if not _answers(port):
        raise ServerError(f"SearXNG does not answer at {_url(port)}. Start it again with `tryouts setup searxng`.")
    return _url(port)


def teardown(*, purge: bool = False) -> bool:
    """Returns whether there was a container of ours. `purge` deletes its settings too."""
    if found := bool(_port()):
        _docker("rm", "--force", "--volumes", _NAME)
    if purge and _folder().exists():
        shutil.rmtree(_folder())
    return found


def web_search_json(url: str) -> str:
    """For pi-web-access, which would fall back on other providers, and refuses loopback unless told."""
    return json.dumps(
        {"provider": "searxng", "searxngBaseUrl": url, "ssrf": {"allowRanges": ["127.0.0.1/32"]}}, indent=2
    )


def web_search_path() -> Path:
    """Where pi-web-access looks."""
    name = "web-search.json"
    if os.environ.get("PI_CODING_AGENT_DIR"):
        return agent_dir() / name
    paths = [Path(each, "pi", name) for each in [os.environ.get("XDG_CONFIG_HOME")] if each]
    paths.append(Path.home() / ".pi" / name)
    return next(filter(Path.exists, paths), paths[0])


def _folder() -> Path:
    return config_dir() / "searxng"


def _settings() -> Path:
    """Written once, and then the user's. The container's user reads the file, so it is the folder that is private."""
    if not (path := _folder() / "settings.yml").exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text(
            "use_default_settings: true\n"
            f'server:\n  secret_key: "{secrets.token_hex(32)}"\n  limiter: false\n'
            "search:\n  formats: [html, json]\n"
            "engines:\n" + "".join(f"  - name: {name}\n    disabled: false\n" for name in _MORE_ENGINES)
        )
        path.chmod(0o644)
    return path


def _port() -> int | None:
    """Of our container, running or not. The label tells it from one that only has its name."""
    found = _docker("ps", "--all", "--filter", f"label={_LABEL}", "--format", f'{{{{.Label "{_LABEL}"}}}}').split()
    return int(found[0]) if found and found[0].isdecimal() else None


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _answers(port: int) -> bool:
    async def ask() -> bool:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(2), aiohttp.request("GET", f"{_url(port)}/healthz") as response:
                return response.status == 200
        return False

    return run_sync(ask())


def _docker(*arguments: str) -> str:
    if not (program := find_on_path("docker")):
        raise Unavailable("SearXNG needs Docker, and `docker` is not on PATH. Install it, and run this again.")
    done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ServerError(
            f"`docker {arguments[0]}` failed: {done.stderr.strip()[-600:]}\n"
            "See that Docker is running. If the port is taken, give another with --port."
        )
    return done.stdout
