"""Put what a gateway or a tracer logs, such as LiteLLM, Langfuse or LangSmith, back into a request and a response."""

from contextlib import suppress
from typing import Any

import msgspec

from ...records import Json

_PARAMETER_KEYS = ("model_parameters", "modelParameters", "optional_params")  # tools and sampling, apart from messages
_NO_LIMIT = ("inf", "Infinity")


def as_exchange(entry: Json) -> Json:
    """Return a tracer's entry with `request` and `response`, and any other entry as it is."""
    parameters = next((found for key in _PARAMETER_KEYS if isinstance(found := _parsed(entry.get(key)), dict)), None)
    if entry.get("messages"):
        if parameters is None or "response" not in entry:
            return entry
        body, response = entry, entry["response"]
    else:
        if "traceId" in entry and entry.get("type") in ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"):
            return {}  # a step of the app, whose input may be that of a request within it
        body, response = _request(_side(entry, "input")) or {}, _side(entry, "output")
        if not body or not (_is_response(response) or entry.get("type") == "GENERATION"):
            return entry
    given = {name: _parsed(value) for name, value in (parameters or {}).items() if value not in _NO_LIMIT}
    model = entry.get("model") or entry.get("modelId")
    return entry | {"request": {"model": model} | given | body, "response": response}


def _side(entry: Json, name: str) -> Any:
    value = entry.get(name) or entry.get(f"{name}s")
    if isinstance(value, str) and (_request(parsed := _parsed(value)) or _is_response(parsed)):
        return parsed
    return value.get(f"{name}BodyJson", value) if isinstance(value, dict) else value


def _request(value: Any) -> Json | None:
    match value:
        case {"messages": [{"role": _}, *_]}:
            return dict(value)
        case [{"role": _}, *_]:
            return {"messages" if all(isinstance(item, dict) and "role" in item for item in value) else "input": value}
    return None


def _is_response(value: Any) -> bool:
    return isinstance(value, dict) and (value.get("role") == "assistant" or {"choices", "model"} <= value.keys())


def _parsed(value: Any) -> Any:
    """Return the number, list or object that was exported as text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(value)
    return value
