"""A server's address and key, and the connections to it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import aiohttp
import msgspec

from ..errors import ServerError, UsageError
from ..records import Json
from ..util.tls import tls_context
from ..wire.faults import Fault, response_fault
from ..wire.stream import MAX_REPLY_BYTES

T = TypeVar("T")

LOAD_TIMEOUT_S = 600
_ASK_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)


class Endpoint:
    """Makes the requests to a server that are not chats, such as listing its models or loading one."""

    def __init__(self, url: str, key: str | None, http: aiohttp.ClientSession) -> None:
        parts = urlsplit(url)
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self.base = self.origin + re.sub(r"(?:/chat/completions|/models)?/*$", "", parts.path, count=1)
        self.query = f"?{parts.query}" if parts.query else ""
        self.http = http
        self.listing: list[Json] = []  # the entries of /models
        self.key = key

    @property
    def root(self) -> str:
        """The URL without /v1, under which the server has its own routes."""
        return self.base.removesuffix("/v1")

    async def read_listing(self) -> None:
        """Read the server's list of models, and find out whether its address needs /v1 added."""
        given, versioned = self.base, f"{self.root}/v1"
        self.base = versioned if given == self.origin else given  # unless a list is found elsewhere
        for base in dict.fromkeys([versioned, given] if given == self.origin else [given, versioned]):
            body = await self.ask(f"{base}/models")
            entries = body.get("data") if isinstance(body, dict) else body
            if isinstance(entries, list):
                self.base = base
                self.listing = [item for item in entries if isinstance(item, dict) and isinstance(item.get("id"), str)]
                return

    async def ask(self, url: str, body: Json | None = None, **query: str) -> Any:
        """Return the JSON at `url`, or None if the server has no such route. A `body` is sent by POST."""
        status, text = await self._request(url, body, params=query, timeout=_ASK_TIMEOUT)
        if status == 401 and url.endswith("/models"):
            remedy = (
                "Check the key. If it is good, name the model as URL#MODEL"
                if self.key
                else "Name the variable that holds one with --api-key-env"
            )
            raise KeyRefused(f"{self.origin} wants a valid API key. {remedy}.")
        if status == 503:
            raise StillLoading(f"{self.origin} is still loading its model. Wait, or raise --load-timeout.")
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(text) if status == 200 else None
        return None

    async def ask_object(self, route: str, body: Json | None = None, **query: str) -> Json:
        """Return the JSON object at one of the server's own routes, or an empty one if there is none."""
        answer = await self.ask(self.root + route, body, **query)
        return answer if isinstance(answer, dict) else {}

    def convert(self, answer: object, shape: type[T]) -> T:
        """Convert the server's answer to the type `shape`. Raises ServerError if it does not fit."""
        try:
            return msgspec.convert(answer, shape, strict=False)
        except msgspec.ValidationError as error:
            raise ServerError(
                f"{self.origin} describes itself in a way that tryouts cannot read ({error}). "
                "To use it without its own routes, give --backend openai-compatible."
            ) from None

    async def post(self, route: str, body: Json, shape: type[T], headers: dict[str, str] | None = None) -> T:
        """Post to one of the server's own routes, with no timeout, and decode the answer. Raises ServerError."""
        status, text = await self._request(self.root + route, body, headers=headers)
        if status != 200:
            raise ServerError(f"{route} gave status {status}: {self.redact(text.strip())[:2000]}")
        try:
            return msgspec.json.decode(text, type=shape)
        except (ValueError, RecursionError) as error:
            raise ServerError(f"the answer of {route} cannot be read: {error}") from None

    async def call(self, url: str, body: Json, shape: type[T]) -> T:
        """Post a request for the model's work, with no timeout, and decode the answer. Raises Fault."""
        try:
            status, text = await self._request(url, body)
        except ServerError as error:
            raise Fault("transient", str(error)) from None
        if status != 200:
            raise response_fault(text, status)
        try:
            return msgspec.json.decode(text, type=shape)
        except (ValueError, RecursionError) as error:
            raise Fault("rejected", f"its answer cannot be read: {error}") from None

    async def load_model(self, route: str, body: Json, timeout_s: float | None) -> Json:
        """Post a request that makes the server load a model, and wait for its answer. Raises ServerError."""
        try:
            async with asyncio.timeout(timeout_s := timeout_s or LOAD_TIMEOUT_S):
                return await self.post(route, body, Json)
        except TimeoutError:
            raise ServerError(f"The model was not loaded after {timeout_s:g} s. Raise --load-timeout.") from None
        except ServerError as error:
            raise ServerError(f"{self.origin} could not load the model: {error}") from None

    async def _request(self, url: str, body: Json | None, **options: Any) -> tuple[int, str]:
        """Send a GET, or a POST if there is a `body`, and return the response's status and text."""
        method, url, content = "POST" if body else "GET", url + self.query, bytearray()
        try:
            async with self.http.request(method, url, json=body, allow_redirects=False, **options) as response:
                async for data in response.content.iter_any():
                    content += data
                    if len(content) > MAX_REPLY_BYTES:
                        raise ServerError(f"{self.origin} answers with over {MAX_REPLY_BYTES >> 20} MB. Check the URL.")
                return response.status, content.decode(errors="replace")
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            cause = self.redact(str(error)) or "it did not answer"
            raise ServerError(f"Cannot reach {self.origin} ({cause}). Start the server, or check the URL.") from None

    def redact(self, text: str) -> str:
        """Hide the API key and the URL's query in a text, such as an error message."""
        for secret in (self.key, self.query):
            text = text.replace(secret, "[hidden]") if secret and len(secret) > 3 else text
        return text


class KeyRefused(UsageError):
    """The server does not list its models for this key, or without one."""


class StillLoading(ServerError):
    """The server answers, but has not yet loaded its model."""


def parse_url(text: str) -> tuple[SplitResult, str | None]:
    """Split a user's `URL#MODEL` into the URL's parts and the model. Raises UsageError if it is not valid."""
    url, _hash, model = (text if "://" in text else f"http://{text}").partition("#")
    try:
        parts = urlsplit(url.strip())
        _ = parts.port, (parts.hostname or "").encode("idna")  # each raises if it is malformed
    except ValueError as error:
        raise UsageError(f"The URL is not valid ({error}). Write it like http://127.0.0.1:8080/v1.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("The URL is not valid. Write it like http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc:
        raise UsageError("A URL holds no password. Name the variable that holds the key with --api-key-env.")
    return parts, unquote(model).strip() or None


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(?:\.\d+){3}|::1?|0\.0\.0\.0", urlsplit(url).hostname or ""))


@asynccontextmanager
async def open_endpoint(url: str, key: str | None = None) -> AsyncIterator[Endpoint]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls_context() if url.startswith("https:") else True),
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        trust_env=not is_loopback(url),  # a proxy cannot reach this machine's loopback
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        yield Endpoint(url, key, http)
