"""Describe the cadre to Pi, as one of its model providers."""

import os
from collections.abc import Mapping

import msgspec

from ...errors import ServerError, UsageError
from ...records import Json
from ...records.settings import DEFAULT_CONTEXT
from .. import background
from ..config import DEFAULT_LARGE, ROLES, CadreConfig, load_user_config
from ..status import MODEL, CadreStatus

PROVIDER = "tryouts"
PORT_VARIABLE = "TRYOUTS_CADRE_PORT"


def start_hook(question: bytes) -> Json:
    """Start the cadre for the Pi process that asks, unless it is running, and describe it."""
    return _describe_running(background.attach(msgspec.json.decode(question)["pid"], _port_from_environment()))


def status_hook(_: bytes) -> Json:
    return describe_cadre(_port_from_environment())


def describe_cadre(port: int | None) -> Json:
    """Describe the running cadre, or else the one that `start_hook` would start."""
    try:
        return _describe_running(background.status(port))
    except ServerError as error:
        config = msgspec.structs.replace(load_user_config(), port=background.resolve_port(port))
        return {
            "provider": planned_provider(config),
            "healthy": False,
            "compacts": "compaction" in config.features,
            "text": str(error).replace("`tryouts serve --detach`", "/cadre-start"),
        }


def planned_provider(config: CadreConfig) -> Json:
    """Return the entry of Pi's models.json for a cadre that is not running yet."""
    window = config.large.settings.over(DEFAULT_LARGE.settings).context
    assert window
    return _provider_entry(f"http://127.0.0.1:{config.port}/v1", {MODEL: window})


def _provider_entry(url: str, windows: Mapping[str, int]) -> Json:
    """Return an entry for Pi's models.json. It declares no reasoning, because the cadre sets the thinking level."""
    free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    same = {"reasoning": False, "input": ["text"], "cost": free}
    models = [{"id": id, "name": id, "contextWindow": n, "maxTokens": n // 2} | same for id, n in windows.items()]
    return {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}


def _describe_running(status: CadreStatus) -> Json:
    models = [member for member in status.members if member.role not in ("reranker", "embedder")]
    large = next(model for model in models if model.role == "large")
    windows = {MODEL: large.context} | {model.name: model.context for model in models}
    return {
        "provider": _provider_entry(status.url, {name: size or DEFAULT_CONTEXT for name, size in windows.items()}),
        "healthy": all(member.healthy for member in status.members if member.role in ROLES),
        "compacts": "compaction" in status.care,
        "text": status.describe(),
    }


def _port_from_environment() -> int | None:
    if (text := os.environ.get(PORT_VARIABLE)) and not (text.isdecimal() and int(text) < 1 << 16):
        raise UsageError(f"{PORT_VARIABLE} holds no port number. Correct or unset it.")
    return int(text) if text else None
