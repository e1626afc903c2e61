"""Turn a request and its response, as they passed, into an entry of a log that holds no secret."""

import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from typing import Any
from urllib.parse import unquote, unquote_plus

import brotli
import msgspec

from ..records import Json
from ..util.nesting import check_depth
from ..util.scrub import map_strings
from ..util.secret import SECRET_NAME, keys_in, redact_secrets

MAX_BODY_BYTES = 128 << 20

Headers = list[tuple[str, str]]

_HIDDEN = "[hidden]"
_PROMPT_FIELDS = {"messages", "input", "prompt"}
_LAST_EVENT = re.compile(
    r'^data: ?\[DONE\]|"finish_reason": ?"|"type": ?"(?:message_stop|response\.(?:completed|incomplete))"', re.M
)
# Outside these, a field with a secret's name belongs to the conversation or a schema, such as a tool's argument `key`.
_FIELDS_WITH_KEYS = re.compile(r"(?i).*(?:key|secret|token|authorization|credentials|headers|mcp_servers|data_sources)")
_SECRET_PARAMETER = re.compile(rf"{SECRET_NAME.pattern}|^(?:sig|code)$|signature|jwt")
_PLAIN_HEADER = re.compile(r"(?i)accept.*|content-.*|user-agent|x-stainless-.*|anthropic-(?:version|beta)")
# A stand-in such as "ollama" is no key, and hiding it would change the prompts that hold that word.
_KEY_LIKE = re.compile(r".{12,}|(?=.*[\d_-]).{8,}")
_MASKED_KEY = r"[\w-]{1,40}\*{3,}[\w-]*"  # errors quote a wrong key as sk-abc***wxyz


class HttpExchange(msgspec.Struct, kw_only=True):
    """A request, and as much of its response as has passed."""

    began: float
    path: str
    query: str
    request_headers: Headers
    request: bytes
    status: int = 0
    response_headers: Headers = []
    response: bytearray = bytearray()
    first_byte_s: float = 0.0
    latency_s: float = 0.0
    is_whole: bool = False


def log_entry(exchange: HttpExchange) -> Json | None:
    """Return the entry, or None unless a model was asked for text and finished. Raise ValueError if unreadable."""
    request = _parsed(_decompressed(exchange.request, exchange.request_headers))
    if not (isinstance(request, dict) and _PROMPT_FIELDS & request.keys()) or exchange.path.endswith("/embeddings"):
        return None
    response = _parsed(_decompressed(exchange.response, exchange.response_headers))
    if not response or not (exchange.is_whole or (isinstance(response, str) and _LAST_EVENT.search(response))):
        return None
    check_depth([request, response])
    request, in_body = _without_keys(request)
    sent = [*_sent_values(exchange), *(("key", key) for key in in_body)]
    keys = [value for name, value in sent if _SECRET_PARAMETER.search(name) and _KEY_LIKE.fullmatch(value)]
    hide = hide_in_response = _hider(keys)
    if exchange.status >= 300 or _holds_error(response):  # an error may quote any header or parameter
        hide_in_response = _hider([value for _, value in sent if len(value) > 3], _MASKED_KEY)
    return {
        "time": datetime.fromtimestamp(exchange.began, UTC).isoformat(timespec="milliseconds"),
        "path": hide(exchange.path),
        "status": exchange.status,
        "first_byte_s": round(exchange.first_byte_s, 4),
        "latency_s": round(exchange.latency_s, 4),
        "request": map_strings(request, hide),
        "response": map_strings(response, hide_in_response),
    }


def _holds_error(response: Any) -> bool:
    if isinstance(response, str):
        return bool(re.search(r'"error": ?[{"]|"type": ?"error"', response))
    return isinstance(response, dict) and bool(response.get("error"))


def _decompressed(body: bytes | bytearray, headers: Headers) -> bytes | bytearray:
    """Undo a body's Content-Encoding, as far as the body goes."""
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    encodings = ",".join(value for name, value in headers if name.lower() == "content-encoding").lower()
    try:
        for encoding in reversed(re.findall(r"[\w-]+", encodings)):
            if encoding in ("gzip", "x-gzip", "deflate"):
                body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY_BYTES + 1)  # 32: either header
            elif encoding == "br":
                body = brotli.Decompressor().process(body, output_buffer_limit=MAX_BODY_BYTES + 1)
            elif encoding == "zstd":
                body = _zstd_frames(zstd, body)
            elif encoding != "identity":
                raise ValueError(f"its encoding, {encoding}, is not known")
    except (zlib.error, brotli.error, zstd.ZstdError):
        raise ValueError(f"it is not valid {encodings}") from None
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"it has over {MAX_BODY_BYTES >> 20} MB")
    return body


def _zstd_frames(zstd: Any, body: bytes | bytearray) -> bytearray:
    """Decompress every frame, since a server may end one with each event."""
    plain, frames = bytearray(), zstd.ZstdFile(io.BytesIO(body))
    with suppress(EOFError):  # the app has hung up
        while data := frames.read1(MAX_BODY_BYTES + 1 - len(plain)):
            plain += data
    return plain


def _parsed(body: bytes | bytearray) -> Any:
    """Return a body's JSON value, or else its text, or None if it is not text."""
    with suppress(ValueError):  # msgspec would refuse a text that was cut in the middle of an emoji
        return json.loads(body, parse_constant=lambda _: None)
    return None if b"\0" in body else body.decode(errors="replace")


def _without_keys(request: Json) -> tuple[Json, list[str]]:
    """Return a request without the keys that it carries for gateways and remote tools, and those keys."""
    holders = {name: value for name, value in request.items() if _FIELDS_WITH_KEYS.fullmatch(name)}
    holders.pop("prompt_cache_key", None)
    keys, request = [*keys_in(holders)], request | redact_secrets(holders)
    for index, tool in enumerate(tools if isinstance(tools := request.get("tools"), list) else ()):
        if isinstance(tool, dict) and tool.get("type") == "mcp":
            keys += keys_in(tool)
            request["tools"][index] = redact_secrets(tool)
    return request, [key.removeprefix("Bearer ") for key in keys]


def _sent_values(exchange: HttpExchange) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each header and query parameter, and the pieces of it that may be quoted alone."""
    for name, value in exchange.request_headers:
        if not _PLAIN_HEADER.fullmatch(name):
            cookies = re.findall(r'=\s*"?([^;"]+)', value) if name.lower() == "cookie" else []
            yield from ((name, piece) for piece in (value, value.rpartition(" ")[2], *cookies))
    for name, _, value in (parameter.partition("=") for parameter in exchange.query.split("&")):
        yield from ((name, piece) for piece in (value, unquote(value), unquote_plus(value)))


def _hider(secrets: list[str], *patterns: str) -> Callable[[str], str]:
    """Return a function that hides these secrets and patterns in a text, also where it holds them as JSON."""
    as_json = [json.dumps(secret)[1:-1] for secret in secrets]
    spellings = sorted({*secrets, *as_json, *(text.replace("/", r"\/") for text in as_json)}, key=len, reverse=True)

    def hide(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, _HIDDEN)
        for pattern in patterns:
            text = re.sub(pattern, _HIDDEN, text)
        return text

    return hide
