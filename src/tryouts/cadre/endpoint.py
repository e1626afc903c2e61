"""The cadre's HTTP endpoint. Unlike a sandbox's gateway, a browser could reach it, so it refuses web pages."""

import asyncio
import os
from functools import partial
from pathlib import Path
from typing import cast
from urllib.parse import unquote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import replace

from ..gateway.loopback import json_response, refuse_web_pages
from ..gateway.server import Chat, Gateway
from ..records import Listener, Reply, Request
from ..wire.responder import IncomingRequest, Responder, error_body
from .cadre import Cadre, RequestOptions
from .config import FEATURES
from .status import MODEL, CadreStatus
from .thinking import LEVELS, ThinkingLevel

_EFFORTS = {"none": "off", "xhigh": "high", "max": "high"}
_HEARTBEAT_S = 15


class CadreGateway(Gateway):
    def __init__(self, cadre: Cadre, folder: Path) -> None:
        super().__init__(cadre, MODEL)
        self.cadre, self.folder = cadre, folder
        self.app.middlewares.extend((refuse_web_pages, _require_json))
        self.app.router.add_get("/cadre/status", self._report_status)
        self.app.router.add_post("/cadre/start", self._restart_servers)
        windows = {MODEL: self.cadre.large.window} | {member.name: member.window for member in self.cadre.members}
        self.listing = [{"id": name, "context_length": window} for name, window in windows.items()]

    def route(self, http: web.Request, incoming: IncomingRequest, responder: Responder) -> tuple[Chat, Request]:
        folder = None if "X-Tryouts-Isolated" in http.headers else self._working_folder(http)
        settings = incoming.request.settings
        extra = dict(settings.extra or {})
        level = _requested_level(http, extra.pop("reasoning_effort", None))  # each runtime has its own field for it
        options = RequestOptions(model=incoming.model, folder=folder, thinking=level, on_route=responder.set_model)
        request = replace(incoming.request, settings=replace(settings, extra=extra or None), keeps_extra=True)
        return partial(self._chat_with_heartbeat, options=options), request

    async def _chat_with_heartbeat(self, request: Request, options: RequestOptions) -> Reply:
        heartbeat = asyncio.create_task(_keep_alive(request.listener))
        try:
            return await self.cadre.chat(request, options)
        finally:
            heartbeat.cancel()

    def _working_folder(self, http: web.Request) -> Path:
        """Return the folder that X-Tryouts-Cwd names, or the default. Raise ValueError if it names none."""
        if not (header := http.headers.get("X-Tryouts-Cwd")):
            return self.folder
        for text in (header, unquote(header)):
            if Path(text).is_absolute() and os.path.isdir(text):  # noqa: PTH112 (it never raises)
                return Path(text).resolve()
        raise ValueError(f"X-Tryouts-Cwd must be the absolute path of a folder, and {header!r} is not")

    async def _restart_servers(self, http: web.Request) -> web.Response:
        for member in filter(None, (self.cadre.large, self.cadre.small, self.cadre.reranker)):
            await member.restart_if_ended()
        return await self._report_status(http)

    async def _report_status(self, http: web.Request) -> web.Response:
        cadre = self.cadre
        members = await asyncio.gather(*(member.status() for member in (*cadre.members, cadre.reranker) if member))
        status = CadreStatus(
            url=f"http://{http.host}/v1",
            members=members,
            routes_to_small=cadre.routes and members[0].healthy,
            care=[feature for feature in FEATURES if feature in cadre.features],
            folder=str(self.folder),
        )
        return json_response(msgspec.to_builtins(status))


async def _keep_alive(listener: Listener | None) -> None:
    """Send heartbeats until cancelled. A slow machine may read a prompt for longer than an agent waits in silence."""
    while listener:
        await asyncio.sleep(_HEARTBEAT_S)
        listener.on_tokens(None, None)


def _requested_level(http: web.Request, effort: object) -> ThinkingLevel | None:
    """Return the thinking level that the header or `reasoning_effort` asks for, or None for "auto"."""
    name = str(http.headers.get("X-Tryouts-Thinking") or effort or "auto").lower()
    if (name := _EFFORTS.get(name, name)) not in ("auto", *LEVELS):
        raise ValueError(f"the thinking level {name!r} is none of auto, {', '.join(LEVELS)}")
    return None if name == "auto" else cast(ThinkingLevel, name)


@web.middleware
async def _require_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse what a form can send, since an old browser gives a form no Origin."""
    if request.method == "POST" and request.content_type != "application/json":
        return json_response(error_body("Send the request with Content-Type: application/json."), 415)
    return await handler(request)
