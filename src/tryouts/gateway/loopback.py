"""Answer the programs on this machine over HTTP, and no web page."""

import os
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ..errors import UsageError
from ..records import Json
from ..wire.responder import error_body

_LOOPBACK_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?", re.IGNORECASE)


def listen(port: int, remedy: str = "Choose another with --port.") -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"There is no port {port}. Give a number from 0 to 65535.")
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. {remedy}") from None


@asynccontextmanager
async def serving(app: web.Application, listener: socket.socket, **options: Any) -> AsyncIterator[None]:
    """Answer on this socket for the block. A request is cancelled when its client hangs up or the block ends."""
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.001, **options)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


@web.middleware
async def refuse_web_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse requests from web pages, which have an Origin, or a Host that is not loopback."""
    from_page = "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none"
    if from_page or not _LOOPBACK_HOST.fullmatch(request.headers.get("Host", "")):
        message = "This endpoint answers programs on this machine, at 127.0.0.1, and no web page."
        return json_response(error_body(message), 403)
    return await handler(request)


def json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")
