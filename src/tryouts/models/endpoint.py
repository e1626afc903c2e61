"""A server's address and key, and the connections to it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import aiohttp
import msgspec

from ..errors import ServerError, UsageError
from ..records import Json
from ..wire.stream import MAX_REPLY_BYTES

T = TypeVar("T")

LOAD_TIMEOUT_S = 600
_QUESTION_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)


class Endpoint:
    def __init__(self, url: str, key: str | None, http: aiohttp.ClientSession) -> None:
        parts = urlsplit(url)
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self.base = self.origin + re.sub(r"(?:/chat/completions|/models)?/*$", "", parts.path, count=1)
        self.query = f"?{parts.query}" if parts.query else ""
        self.http = http
        self.listing: list[Json] = []  # the entries of /models
        self._key = key

    @property
    def root(self) -> str:
        """Where a server's own routes lie, beside /v1."""
        return self.base.removesuffix("/v1")

    async def read_listing(self) -> None:
        """Settle whether the address needs /v1 added, and read the models on offer."""
        given, versioned = self.base, f"{self.root}/v1"
        for base in dict.fromkeys([versioned, given] if given == self.origin else [given, versioned]):
            body = await self.ask(f"{base}/models")
            entries = body.get("data") if isinstance(body, dict) else body
            if isinstance(entries, list):
                self.base = base
                self.listing = [each for each in entries if isinstance(each, dict) and isinstance(each.get("id"), str)]
                return
        self.base = versioned if given == self.origin else given

    async def ask(self, url: str, body: Json | None = None, **query: str) -> Any:
        """The JSON at `url`, by POST if there is a `body`. None where the server has no such route."""
        try:
            async with self.http.request(
                "POST" if body else "GET",
                url + self.query,
                params=query,
                json=body,
                timeout=_QUESTION_TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status == 401 and url.endswith("/models"):
                    remedy = "Check the key" if self._key else "Name the variable that holds one with --api-key-env"
                    raise UsageError(f"{self.origin} wants a valid API key. {remedy}.")
                if response.status == 503:
                    raise Loading(f"{self.origin} is still loading its model. Wait, or raise --load-timeout.")
                return msgspec.json.decode(await self._body(response)) if response.status == 200 else None
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = self.redact(str(error)) or "it did not answer"
            raise ServerError(f"Cannot reach {self.origin} ({cause}). Start the server, or check the URL.") from None
        except (ValueError, RecursionError):
            return None

    async def ask_object(self, route: str, body: Json | None = None) -> Json:
        """The object at one of the server's own routes. Empty where there is none."""
        answer = await self.ask(self.root + route, body)
        return answer if isinstance(answer, dict) else {}

    async def read(self, route: str, shape: type[T], body: Json | None = None, **query: str) -> T:
        """The same as a record, whose fields all have defaults. Raises Unexpected for an answer of another shape."""
        answer = await self.ask(self.root + route, body, **query)
        return self.shaped(answer if isinstance(answer, dict) else {}, shape)

    def shaped(self, answer: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(answer, shape, strict=False)
        except msgspec.ValidationError as error:
            raise Unexpected(
                f"{self.origin} describes itself in a way that tryouts cannot read ({error}). "
                "To use it without its own routes, give --backend openai-compatible."
            ) from None

    async def command(self, route: str, body: Json, timeout_s: float | None = None) -> Json:
        """Have the server do something slow, such as loading a model. Raises ServerError with its reason."""
        timeout = aiohttp.ClientTimeout(total=timeout_s or LOAD_TIMEOUT_S)
        try:
            async with self.http.post(
                self.root + route + self.query, json=body, timeout=timeout, allow_redirects=False
            ) as response:
                text = (await self._body(response)).decode(errors="replace")
                if response.status != 200:
                    raise ServerError(f"{self.origin} could not load the model: {self.redact(text.strip())[:2000]}")
                return msgspec.json.decode(text, type=Json)
        except TimeoutError:
            raise ServerError(f"The model was not loaded after {timeout.total:g} s. Raise --load-timeout.") from None
        except (aiohttp.ClientError, ValueError, RecursionError) as error:
            raise ServerError(f"{self.origin} failed while loading the model: {self.redact(str(error))}") from None

    async def _body(self, response: aiohttp.ClientResponse) -> bytearray:
        body = bytearray()
        async for data in response.content.iter_any():
            body += data
            if len(body) > MAX_REPLY_BYTES:
                raise ServerError(f"{self.origin} answers with over {MAX_REPLY_BYTES >> 20} MB. Check the URL.")
        return body

    def redact(self, text: str) -> str:
        for secret in (self._key, self.query):
            text = text.replace(secret, "[hidden]") if secret and len(secret) > 3 else text
        return text


class Loading(ServerError):
    """The server is there, but not yet ready."""


class Unexpected(ServerError):
    """A route of the server's own does not answer as its runtime does."""


def checked_url(text: str) -> tuple[SplitResult, str | None]:
    """The address as a user writes it, and the model after its `#`."""
    url, _hash, model = (text if "://" in text else f"http://{text}").partition("#")
    try:
        parts = urlsplit(url.strip())
        _ = parts.port, (parts.hostname or "").encode("idna")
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
        connector=aiohttp.TCPConnector(limit=0),
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        trust_env=not is_loopback(url),  # a proxy cannot reach this machine's loopback
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as http:
        yield Endpoint(url, key, http)
