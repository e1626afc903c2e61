"""A proxy between an app and its model's API, which passes everything on unchanged and logs each exchange."""

import time
import urllib.request
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from socket import socket
from urllib.parse import SplitResult

import aiohttp
from aiohttp import web
from yarl import URL

from ..errors import UsageError
from ..models.endpoint import is_loopback, parse_url
from ..util.event_loop import BackgroundLoop
from ..util.tls import tls_context
from ..wire.responder import error_body
from .exchanges import MAX_BODY_BYTES, HttpExchange
from .log_file import LogFile
from .loopback import json_response, listen, refuse_web_pages, serving

# The headers that are about one connection, and not about the message.
_HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
_HOP_BY_HOP |= {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
_MAX_HEADER_BYTES = 64 << 10
_KEEP_ALIVE_S = 4  # less than servers keep an idle connection, so that none is closed under a request


@contextmanager
def record(url: str, out: str | Path, port: int = 0) -> Iterator[str]:
    """Pass requests on to the API at `url` during the block, and append each exchange to the log `out`.

    It yields the base URL to give the app in place of `url`. Port 0 is any free one.
    """
    upstream, stack = parse_url(url)[0], AsyncExitStack()
    if port and upstream.port == port and is_loopback(upstream.geturl()):
        raise UsageError(f"The API itself is on port {port}. Choose another with --port.")
    with listen(port) as listener, closing(LogFile(Path(out))) as log, closing(BackgroundLoop("record")) as loop:
        loop.start(stack.enter_async_context(_proxying(upstream, listener, log))).result()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{upstream.path.rstrip('/')}"
        finally:
            loop.start(stack.aclose()).result()


@asynccontextmanager
async def _proxying(upstream: SplitResult, listener: socket, log: LogFile) -> AsyncIterator[None]:
    is_direct = is_loopback(upstream.geturl()) or urllib.request.proxy_bypass(upstream.netloc)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls_context()),
        proxy=None if is_direct else urllib.request.getproxies().get(upstream.scheme),  # trust_env reads .netrc too
        timeout=aiohttp.ClientTimeout(total=None),  # the app has its own
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_field_size=_MAX_HEADER_BYTES,
    ) as session:
        app = web.Application(middlewares=[refuse_web_pages], client_max_size=MAX_BODY_BYTES)
        app.router.add_route("*", r"/{path:[\s\S]*}", _Proxy(upstream, session, log).forward)
        async with serving(app, listener, auto_decompress=False, max_field_size=_MAX_HEADER_BYTES):
            yield


class _Proxy:
    def __init__(self, upstream: SplitResult, session: aiohttp.ClientSession, log: LogFile) -> None:
        self._origin, self._query = f"{upstream.scheme}://{upstream.netloc}", upstream.query
        self._session, self._log = session, log

    async def forward(self, http: web.Request) -> web.StreamResponse:
        try:
            arrived_at, body = time.time(), await http.read()
        except web.HTTPRequestEntityTooLarge:
            message = f"tryouts record passes on requests of at most {MAX_BODY_BYTES >> 20} MB. Send this one directly."
            return json_response(error_body(message), 413)
        exchange = HttpExchange(
            began=arrived_at,
            path=http.rel_url.raw_path,
            query="&".join(filter(None, (http.rel_url.raw_query_string, self._query))),
            request_headers=_end_to_end(http.headers),
            request=body,
        )
        began = time.perf_counter()
        url = URL(self._origin + exchange.path + (exchange.query and f"?{exchange.query}"), encoded=True)
        try:
            answer = await self._session.request(
                http.method, url, headers=exchange.request_headers, data=exchange.request or None, allow_redirects=False
            )
        except (aiohttp.ClientError, OSError) as error:
            # Other errors' texts can quote the URL's query.
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            self._log.warn(message := f"tryouts record cannot reach {self._origin} ({cause}). Check the URL.")
            return json_response(error_body(message, "server_error"), 502)
        if answer.headers.get("Server") == "llama.cpp" and answer.connection and answer.connection.protocol:
            answer.connection.protocol.force_close()  # it closes the connection after a stream without warning
        exchange.status, exchange.response_headers = answer.status, _end_to_end(answer.headers)
        response = web.StreamResponse(status=answer.status, reason=answer.reason, headers=exchange.response_headers)
        try:
            await response.prepare(http)
            async for data in answer.content.iter_any():
                exchange.first_byte_s = exchange.first_byte_s or time.perf_counter() - began
                if len(exchange.response) <= MAX_BODY_BYTES:
                    exchange.response += data
                await response.write(data)
            await response.write_eof()
        except (aiohttp.ClientError, OSError):
            if http.transport:
                http.transport.close()  # before the response's end, or the app would take a part for the whole
        finally:  # also when the app hangs up, which it may do as soon as it has the last event
            exchange.latency_s, exchange.is_whole = time.perf_counter() - began, answer.content.at_eof()
            answer.release()
            if http.method == "POST":
                self._log.add(exchange)
        return response


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]
