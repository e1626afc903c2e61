"""A model that the user has set up in Pi: `pi:PROVIDER/MODEL`."""

import os
import re
from pathlib import Path

import msgspec

from ...errors import UsageError, unknown
from ...records import Candidate
from ...util.text import read_text
from .url import Url

# The backend for each of Pi's APIs. A server that speaks Chat Completions is recognised by itself.
_BACKENDS = {"openai-completions": None} | {api: api for api in ("openai-responses", "anthropic-messages")}


class _PiModelEntry(msgspec.Struct, rename="camel"):
    id: str
    base_url: str | None = None
    api: str | None = None


class _PiProvider(msgspec.Struct, rename="camel"):
    base_url: str | None = None
    api: str = "openai-completions"
    api_key: str = ""
    models: list[_PiModelEntry] = []


class _PiModelsFile(msgspec.Struct):
    providers: dict[str, _PiProvider] = {}


class PiModel(Url):
    """Takes only the address, the API and the key from Pi's models.json, and is then like any other URL."""

    def __init__(self, candidate: Candidate) -> None:
        path = agent_dir() / "models.json"
        name, _, model_id = candidate.source.removeprefix("pi:").partition("/")
        text = without_last_commas(without_comments(read_text(path)))
        try:
            providers = msgspec.json.decode(text, type=_PiModelsFile).providers
        except (msgspec.DecodeError, RecursionError) as error:
            raise UsageError(f"{path}: {error}. Correct it, or name the server by URL.") from None
        if name not in providers:
            raise unknown(f"provider in {path}", name, providers)
        self._provider = provider = providers[name]
        model = next((entry for entry in provider.models if entry.id == model_id), _PiModelEntry(model_id))
        if not (url := model.base_url or provider.base_url) or (api := model.api or provider.api) not in _BACKENDS:
            raise UsageError(f"{path} gives {name} no baseUrl that speaks {' or '.join(_BACKENDS)}. Name a URL.")
        backend = candidate.backend or _BACKENDS[api]
        super().__init__(msgspec.structs.replace(candidate, source=f"{url}#{model_id}", backend=backend))

    def api_key(self) -> str | None:
        if self.candidate.api_key_env:
            return super().api_key()
        if self._provider.api_key.startswith("!"):
            raise UsageError("Pi gets this key from a command. Put it in a variable, and name that with --api-key-env.")
        return re.sub(r"\$([$!])|\$\{(\w+)\}|\$(\w+)", _expand_variable, self._provider.api_key).strip() or None


def agent_dir() -> Path:
    """Return the folder in which Pi keeps its settings."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")))  # noqa: PTH100, PTH111 (as Pi reads it)


def without_comments(text: str) -> str:
    """Replace the // comments in JSON text by spaces, so that everything else keeps its position."""
    return _blank_outside_strings(r"//[^\r\n]*", text)


def without_last_commas(text: str) -> str:
    return _blank_outside_strings(r",(?=\s*[}\]])", text)


def _blank_outside_strings(pattern: str, text: str) -> str:
    return re.sub(rf'("(?:\\.|[^"\\])*+"?)|{pattern}', lambda found: found[1] or " " * len(found[0]), text)


def _expand_variable(found: re.Match[str]) -> str:
    if not (value := found[1] or os.environ.get(found[2] or found[3])):
        raise UsageError(f"The variable {found[2] or found[3]} holds no API key. Set it and run again.")
    return value
