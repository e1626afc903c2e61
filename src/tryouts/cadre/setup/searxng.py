"""Run SearXNG in Docker, on loopback, for web search without an API key."""

import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from ...errors import ServerError, Unavailable
from ...models.sources.pi import agent_dir
from ...util.folders import config_dir
from ..project.files import find_on_path

IMAGE = "docker.io/searxng/searxng:2026.9.16-f725cc793"
DEFAULT_PORT = 8888

_NAME, _LABEL = "tryouts-searxng", "tryouts.searxng.port"
_START_TIMEOUT_S = 60
# Brave and DuckDuckGo, which are on by default, soon rate-limit a program.
_MORE_ENGINES = ("bing", "mojeek", "qwant", "yahoo")


def start(port: int | None = None) -> str:
    """Start the container, unless it already answers on this port, and return its URL once it answers."""
    known = _container_port()
    port = port or known or DEFAULT_PORT
    if port != known or not _is_healthy(port):
        teardown()
        identity = ("--name", _NAME, "--label", f"{_LABEL}={port}")
        shared = ("--publish", f"127.0.0.1:{port}:8080", "--volume", f"{_settings_file()}:/etc/searxng/settings.yml:ro")
        _run_docker("run", "--detach", *identity, "--restart", "unless-stopped", *shared, IMAGE)
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not _is_healthy(port):
        if time.monotonic() > deadline:
            raise ServerError(f"SearXNG did not answer within {_START_TIMEOUT_S} s. See `docker logs {_NAME}`.")
        time.sleep(0.25)
    return _url(port)


def status() -> str:
    """Return SearXNG's URL, or raise ServerError if it does not answer."""
    if not (port := _container_port()):
        raise ServerError("SearXNG is not set up. Start it with `tryouts setup searxng`.")
    if not _is_healthy(port):
        raise ServerError(f"SearXNG does not answer at {_url(port)}. Start it again with `tryouts setup searxng`.")
    return _url(port)


def teardown(*, purge: bool = False) -> bool:
    """Remove our container, and return whether there was one. `purge` deletes its settings too."""
    if found := bool(_container_port()):
        _run_docker("rm", "--force", "--volumes", _NAME)
    if purge and _settings_dir().exists():
        shutil.rmtree(_settings_dir())
    return found


def web_search_json(url: str) -> str:
    """Return the settings that make pi-web-access search only at this URL, and allow it to reach loopback."""
    settings = {"provider": "searxng", "searxngBaseUrl": url, "ssrf": {"allowRanges": ["127.0.0.1/32"]}}
    return json.dumps(settings, indent=2)


def web_search_path() -> Path:
    """Return the path from which pi-web-access reads its settings."""
    name = "web-search.json"
    if os.environ.get("PI_CODING_AGENT_DIR"):
        return agent_dir() / name
    paths = [Path(folder, "pi", name)] if (folder := os.environ.get("XDG_CONFIG_HOME")) else []
    paths.append(Path.home() / ".pi" / name)
    return next(filter(Path.exists, paths), paths[0])


def _settings_dir() -> Path:
    return config_dir() / "searxng"


def _settings_file() -> Path:
    """Return the path of SearXNG's settings, and write the defaults there if the file is missing."""
    if not (path := _settings_dir() / "settings.yml").exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text(
            "use_default_settings: true\n"
            f'server:\n  secret_key: "{secrets.token_hex(32)}"\n  limiter: false\n'
            "search:\n  formats: [html, json]\n"
            "engines:\n" + "".join(f"  - name: {name}\n    disabled: false\n" for name in _MORE_ENGINES)
        )
        path.chmod(0o644)  # the container's user must read it, so the folder is private instead
    return path


def _container_port() -> int | None:
    """Return the port of our container, running or not. It is found by its label, since another may have its name."""
    found = _run_docker("ps", "--all", "--filter", f"label={_LABEL}", "--format", f'{{{{.Label "{_LABEL}"}}}}').split()
    return int(found[0]) if found and found[0].isdecimal() else None


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _is_healthy(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def _run_docker(*arguments: str) -> str:
    if not (program := find_on_path("docker")):
        raise Unavailable("SearXNG needs Docker, and `docker` is not on PATH. Install it, and run this again.")
    done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ServerError(
            f"`docker {arguments[0]}` failed: {done.stderr.strip()[-600:]}\n"
            "See that Docker is running. If the port is taken, give another with --port."
        )
    return done.stdout
