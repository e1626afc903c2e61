"""A model that the user has set up in Pi: `pi:PROVIDER/MODEL`."""

import os
import re
from pathlib import Path

import msgspec

from ...errors import UsageError, unknown
from ...records import Candidate
from ...util.text import read_text
from .url import Url


class _Model(msgspec.Struct, rename="camel"):
    id: str
    base_url: str | None = None
    api: str | None = None


class _Provider(msgspec.Struct, rename="camel"):
    base_url: str | None = None
    api: str = "openai-completions"
    api_key: str = ""
    models: list[_Model] = []


class _Models(msgspec.Struct):
    providers: dict[str, _Provider] = {}


class PiModel(Url):
    """Only its address and key are taken, so the key stays out of the sandbox and the gateway meters each call."""

    def __init__(self, candidate: Candidate) -> None:
        path = agent_dir() / "models.json"
        name, _, model_id = candidate.source.removeprefix("pi:").partition("/")
        providers = _read(path).providers
        if name not in providers:
            raise unknown(f"provider in {path}", name, providers)
        self._provider = provider = providers[name]
        model = next((each for each in provider.models if each.id == model_id), _Model(model_id))
        if not (url := model.base_url or provider.base_url) or (model.api or provider.api) != "openai-completions":
            raise UsageError(f"{path} gives {name} no baseUrl that speaks openai-completions. Name the server by URL.")
        super().__init__(msgspec.structs.replace(candidate, source=f"{url}#{model_id}"))

    def api_key(self) -> str | None:
        if self.candidate.api_key_env:
            return super().api_key()
        if self._provider.api_key.startswith("!"):
            raise UsageError("Pi gets this key from a command. Put it in a variable, and name that with --api-key-env.")
        return re.sub(r"\$([$!])|\$\{(\w+)\}|\$(\w+)", _expanded, self._provider.api_key).strip() or None


def agent_dir() -> Path:
    """Where Pi keeps its settings."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")))  # noqa: PTH100, PTH111 (as Pi reads it)


def without_comments(text: str) -> str:
    """Of models.json. Spaces take their place, so that all else keeps its position."""
    return _blanked(r"//[^\r\n]*", text)


def without_last_commas(text: str) -> str:
    return _blanked(r",(?=\s*[}\]])", text)


def _blanked(pattern: str, text: str) -> str:
    return re.sub(rf'("(?:\\.|[^"\\])*+"?)|{pattern}', lambda found: found[1] or " " * len(found[0]), text)


def _read(path: Path) -> _Models:
    try:
        return msgspec.json.decode(without_last_commas(without_comments(read_text(path))), type=_Models)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. Correct it, or name the server by URL.") from None


def _expanded(found: re.Match[str]) -> str:
    if not (value := found[1] or os.environ.get(found[2] or found[3])):
        raise UsageError(f"The variable {found[2] or found[3]} holds no API key. Set it and run again.")
    return value
