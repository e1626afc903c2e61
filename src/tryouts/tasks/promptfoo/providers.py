"""Make candidates of a configuration's providers. It alone never chooses where the user's data and keys go."""

import itertools
import os
import re
from typing import Any, NamedTuple
from urllib.parse import quote

from ...errors import UsageError
from ...models.endpoint import is_loopback, parse_url
from ...progress import notify
from ...records import Candidate, Json, Settings
from ...sandbox.unconfined import is_allowed
from ...util.text import convert
from .files import FILE, Files, as_list, is_script
from .templates import Templates


class _Service(NamedTuple):
    url: str
    url_variables: tuple[str, ...] = ()
    key_variable: str = ""


_SERVICES = {
    "openai": _Service(
        "https://api.openai.com/v1", ("OPENAI_API_HOST", "OPENAI_API_BASE_URL", "OPENAI_BASE_URL"), "OPENAI_API_KEY"
    ),
    "openrouter": _Service("https://openrouter.ai/api/v1", (), "OPENROUTER_API_KEY"),
    "litellm": _Service("http://0.0.0.0:4000", ("LITELLM_API_BASE",), "LITELLM_API_KEY"),
    "localai": _Service("http://localhost:8080/v1", ("LOCALAI_BASE_URL",)),
    "ollama": _Service("http://localhost:11434", ("OLLAMA_BASE_URL",), "OLLAMA_API_KEY"),
}
_NO_CHATS = "completion|embeddings?|responses|assistant|image|video|realtime|moderation|transcription|agents|codex.*?"
_ID = re.compile(
    rf"(ollama)(?::(chat|completion))?:(?!embeddings?:)(.+)|(\w+)(?::(chat))?:(?!(?:{_NO_CHATS})(?::|$))(.+)"
)
_REASONS = re.compile(r"(?:.*/)?(?:o\d|gpt-[5-9])")  # promptfoo sends these models no temperature or cap of its own
_ADDRESS_KEYS = {"apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired"}
_IGNORED_KEYS = {"showThinking", "cost", "inputCost", "outputCost", "maxRetries", "omitDefaults", "keep_alive"}
_RENAMED = {"num_predict": "max_tokens", "max_completion_tokens": "max_tokens", "num_ctx": "context"}
_OWN_SETTINGS = ("temperature", "top_p", "max_tokens", "context", "system", "stream")
TASK_KEYS = ("tools", "tool_choice", "response_format")  # say what the task is, if all providers agree on them

_written_keys = itertools.count(1)


class Provider(NamedTuple):
    id: str
    fields: Json

    @property
    def config(self) -> Json:
        return convert(self.fields.get("config") or {}, Json)

    @property
    def is_known(self) -> bool:
        return self.id.partition(":")[0] in _SERVICES


def read_providers(given: Any, files: Files) -> list[Provider]:
    """Raises ValueError for a provider of the wrong shape."""
    providers = []
    for item in as_list(given):
        if isinstance(item, str) and item.startswith(FILE) and not is_script(item):
            listed = as_list(files.value(item))
        else:
            listed = [item]
        for one in listed:
            fields = {"id": one} if isinstance(one, str) else convert(one, Json)
            name, own = (fields["id"], fields) if "id" in fields else next(iter(fields.items()), ("", {}))
            providers.append(Provider(str(name), convert(own or {}, Json)))
    return providers


def as_candidate(provider: Provider, config: Json, env: Json, files: Files, templates: Templates) -> Candidate:
    """Return the candidate for a provider with this `config`. Raises ValueError for one that we cannot ask."""
    found = _ID.fullmatch(templates.fill(provider.id, {}))
    kind, route, model = (found.groups()[:3] if found[1] else found.groups()[3:]) if found else ("", "", "")
    if kind not in _SERVICES:
        raise ValueError(f"tryouts asks only the chat models of {', '.join(_SERVICES)}")
    own = {key: value for key, value in config.items() if key not in _ADDRESS_KEYS | _IGNORED_KEYS}
    # The fields of a request are in lower case, and promptfoo's own are not.
    lacking = [key for key in own if not key.islower() or key in ("headers", "mcp", "functions")]
    if lacking := [*lacking, *{"transform"} & provider.fields.keys()]:
        raise ValueError(f"tryouts does not honour its {lacking[0]}")
    env = env | convert(provider.fields.get("env") or {}, Json)
    address = templates.fill_all({key: config[key] for key in _ADDRESS_KEYS & config.keys()}, {})
    url, is_users = _find_url(_SERVICES[kind], address, env, templates)
    if not (is_users or is_loopback(url) or is_allowed("network")):
        raise UsageError(
            f"{files.path.name} would send its prompts to {parse_url(url)[0].netloc}. "
            "If you trust that host, give --allow network. Or name candidates of your own."
        )
    key = _find_key(_SERVICES[kind], address, env, url, is_users, templates)
    if kind == "ollama":
        url = f"{url}/api/{'chat' if route == 'chat' else 'generate'}"
    elif kind != "localai" and not (_REASONS.match(model) or config.get("omitDefaults")):
        own = {"temperature": 0, "max_tokens": 1024} | own
    name = re.sub(r"[^\w.:+-]+", "-", str(provider.fields.get("label") or model)).strip("-")
    source = f"{url}#{quote(model, safe='/:@')}"
    return Candidate(source=source, name=name, api_key_env=key, settings=as_settings(files.filled(own)))


def has_schema(config: Json) -> bool:
    """Return whether a request holds its reply to a JSON Schema, so that scripts get the reply as an object."""
    return isinstance(shape := config.get("response_format"), dict) and shape.get("type") == "json_schema"


def as_settings(config: Json) -> Settings:
    """Return the settings for the fields of a request."""
    fields = config | convert(config.get("passthrough") or {}, Json)
    fields = {_RENAMED.get(key, key): value for key, value in fields.items() if key != "passthrough"}
    if fields.get("max_tokens") == -1:  # Ollama's word for no cap
        del fields["max_tokens"]
    own = {key: fields.pop(key) for key in _OWN_SETTINGS if key in fields}
    if isinstance(shape := fields.get("response_format"), dict) and "schema" in shape:
        schema = {key: shape[key] for key in ("name", "schema", "strict") if key in shape}
        fields["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply"} | schema}
    return convert(own | {"extra": fields or None}, Settings)


def _find_url(service: _Service, address: Json, env: Json, templates: Templates) -> tuple[str, bool]:
    """Return the provider's URL, and whether the user chose it rather than the configuration."""

    def first(given: Json) -> str | None:
        urls = (f"https://{v}/v1" if name.lower().endswith("host") else str(v) for name, v in given.items() if v)
        return next((url.rstrip("/") for url in urls), None)

    own = {key: address.get(key) for key in ("apiHost", "apiBaseUrl")}
    users = first({name: os.environ.get(name) for name in service.url_variables}) or service.url
    url = first(own | {name: templates.fill_all(env.get(name), {}) for name in service.url_variables}) or users
    if not re.fullmatch(r"https?://[^\s,#\\]+", url):
        raise ValueError(f"{url:.80} is not the URL of one server")
    return url, url == users


def _find_key(
    service: _Service, address: Json, env: Json, url: str, is_users: bool, templates: Templates
) -> str | None:
    """Return the name of the variable that holds the provider's key, if it has one that may be sent."""
    variable = str(address.get("apiKeyEnvar") or service.key_variable)
    if written := address.get("apiKey") or templates.fill_all(env.get(variable), {}):
        os.environ[name := f"PROMPTFOO_API_KEY_{next(_written_keys)}"] = str(written)  # a candidate holds no key
        return name
    is_needed = url == service.url and not is_loopback(url)
    if not (os.environ.get(variable) or is_needed):
        return None
    if (is_users and variable == service.key_variable) or is_allowed("credentials"):
        return variable
    notify(f"Your {variable} is not sent to {parse_url(url)[0].netloc}. To send it, give --allow credentials.")
    return None
