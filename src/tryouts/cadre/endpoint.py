"""The cadre's HTTP endpoint. Unlike a sandbox's gateway, a browser could reach it, so it refuses web pages."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import replace

from ..errors import TryoutsError
from ..gateway.loopback import json_response, refuse_web_pages
from ..gateway.server import BASE, REFUSALS, Chat, Gateway, read_fields, refusal_of
from ..models.model import count_tokens
from ..progress import notify
from ..records import Json, Listener, Reply, Request
from ..wire.chat_completions import ChatResponder, ChatStream
from ..wire.responder import IncomingRequest, Responder, error_body
from .cadre import Cadre, RequestOptions
from .config import FEATURES, ROLES
from .forwarding import forward, wants_raw_reply, with_own_settings
from .members import Member
from .status import MODEL, CadreStatus
from .thinking import LEVELS, ThinkingLevel, level_named

_HEARTBEAT_S = 15
_CHAT = "chat/completions"
_ISOLATED, _THINKING = "X-Tryouts-Isolated", "X-Tryouts-Thinking"


class CadreGateway(Gateway):
    def __init__(self, cadre: Cadre) -> None:
        super().__init__(cadre, MODEL)
        self.cadre, self.pool, self.listing = cadre, cadre.pool, self._listing
        self.app.middlewares.extend((refuse_web_pages, _require_json))
        for route in ("embeddings", "infill"):
            self.app.router.add_post(f"{BASE}{route}", partial(self._pass_on, route))
        self.app.router.add_get("/cadre/status", self._report_status)
        self.app.router.add_post("/cadre/start", self._restart_servers)
        self.app.router.add_post("/cadre/hold", self._hold)

    def _listing(self) -> list[Json]:
        named = [(member.name, member) for member in self.pool.members if member.role != "reranker"]
        return [{"id": name, "context_length": member.context} for name, member in [(MODEL, self.cadre.large), *named]]

    def route(self, http: web.Request, incoming: IncomingRequest, responder: Responder) -> tuple[Chat, Request]:
        is_isolated, request = _ISOLATED in http.headers, incoming.request
        options = RequestOptions(
            member=self.pool.named(incoming.model),
            folder=None if is_isolated else _working_folder(http),
            is_isolated=is_isolated,
            thinking=_requested_level(http),
            on_route=responder.set_model,
        )
        # The fields of the other APIs are our translation, so a server may reject one that their client never wrote.
        is_verbatim = isinstance(responder, ChatResponder) and not is_isolated
        kept = {*(request.settings.extra or ()), *request.settings.given(), "seed"} if is_verbatim else ()
        request = replace(request, keeps_extra=True, kept_fields=frozenset(kept))
        return partial(self._chat_with_heartbeat, options=options), request

    async def count_tokens(self, incoming: IncomingRequest) -> int:
        with suppress(TryoutsError):  # a model that does not load leaves an estimate
            async with self.pool.in_use(member := self.pool.named(incoming.model) or self.cadre.large):
                return await count_tokens(member.model, incoming.request)
        return await super().count_tokens(incoming)

    async def forward_chat(self, http: web.Request, fields: Json) -> web.StreamResponse | None:
        member = self._named_in(fields)
        is_raw = wants_raw_reply(fields) or await self._needs_no_care(http, member)
        return await self._forward(_CHAT, http, fields, member or self.cadre.large) if is_raw else None

    async def complete_text(self, http: web.Request) -> web.StreamResponse:
        return await self._pass_on("completions", http)

    async def _chat_with_heartbeat(self, request: Request, options: RequestOptions) -> Reply:
        heartbeat = asyncio.create_task(_keep_alive(request.listener))
        try:
            return await self.cadre.chat(request, options)
        finally:
            heartbeat.cancel()

    async def _needs_no_care(self, http: web.Request, member: Member | None) -> bool:
        """Return whether nothing would be done to a chat with this member, so that its server can get it as it is."""
        is_routed = self.cadre.small and not member
        if not (self.cadre.features or is_routed or _ISOLATED in http.headers or _requested_level(http)):
            with suppress(TryoutsError):  # the chat itself will say why the model does not load
                async with self.pool.in_use(member := member or self.cadre.large):
                    return member.model.server.stream_type is ChatStream  # Ollama takes a context only in its own API
        return False

    async def _pass_on(self, route: str, http: web.Request) -> web.StreamResponse:
        try:
            named = self._named_in(fields := await read_fields(http))
        except REFUSALS as error:
            return _refusal(error, f"a request for /{route}")
        member = named or (route == "embeddings" and self.pool.in_role("embedder")) or self.cadre.large
        return await self._forward(route, http, fields, member)

    async def _forward(self, route: str, http: web.Request, fields: Json, member: Member) -> web.StreamResponse:
        try:
            async with self.pool.in_use(member):
                fields = with_own_settings(fields, member) if route == _CHAT else fields
                return await forward(http, member, route, fields)
        except TryoutsError as error:
            return _server_failure(error)

    async def _hold(self, http: web.Request) -> web.StreamResponse:
        """Load a model, send its status as a line, and keep it loaded until the client hangs up."""
        try:
            member = self._named_in(await read_fields(http)) or self.cadre.large
        except REFUSALS as error:
            return _refusal(error, "a model's name")
        try:
            async with self.pool.in_use(member):
                await (response := web.StreamResponse()).prepare(http)
                await response.write(msgspec.json.encode(await member.status()) + b"\n")
                return await asyncio.Future[web.StreamResponse]()
        except TryoutsError as error:
            return _server_failure(error)

    def _named_in(self, fields: Json) -> Member | None:
        """Return the model that a request names. Raises one of `REFUSALS`."""
        return self.pool.named(msgspec.convert(fields.get("model") or "", str))

    async def _restart_servers(self, http: web.Request) -> web.Response:
        for member in self.pool.members:
            if member.role in ROLES and member.state == "down":
                try:
                    await self.pool.load(member)
                except TryoutsError as error:
                    notify(str(error))
        return await self._report_status(http)

    async def _report_status(self, http: web.Request) -> web.Response:
        members = await asyncio.gather(*(member.status() for member in self.pool.members))
        status = CadreStatus(
            url=f"http://{http.host}/v1",
            members=members,
            routes_to_small=self.cadre.routes and members[0].healthy,
            care=[feature for feature in FEATURES if feature in self.cadre.features],
        )
        return json_response(msgspec.to_builtins(status))


def _refusal(error: Exception, wanted: str) -> web.Response:
    failure = refusal_of(error, wanted)
    return json_response(error_body(failure.message, failure.code), failure.status)


def _server_failure(error: TryoutsError) -> web.Response:
    return json_response(error_body(str(error), "server_error"), 502)


async def _keep_alive(listener: Listener | None) -> None:
    """Send heartbeats until cancelled. Loading a model or reading a prompt may outlast an agent's patience."""
    while listener:
        await asyncio.sleep(_HEARTBEAT_S)
        listener.on_tokens(None, None)


def _working_folder(http: web.Request) -> Path | None:
    """Return the folder that X-Tryouts-Cwd names, or None without it. Raise ValueError if it names no folder."""
    if not (header := http.headers.get("X-Tryouts-Cwd")):
        return None
    for text in (header, unquote(header)):
        if Path(text).is_absolute() and os.path.isdir(text):  # noqa: PTH112 (it never raises)
            return Path(text).resolve()
    raise ValueError(f"X-Tryouts-Cwd must be the absolute path of a folder, and {header!r} is not")


def _requested_level(http: web.Request) -> ThinkingLevel | None:
    """Return the thinking level that the header asks for, or None for "auto"."""
    name = http.headers.get(_THINKING) or "auto"
    if not (level := level_named(name)) and name.lower() != "auto":
        raise ValueError(f"the thinking level {name!r} is none of auto, {', '.join(LEVELS)}")
    return level


@web.middleware
async def _require_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse what a form can send, since an old browser gives a form no Origin."""
    if request.method == "POST" and request.content_type != "application/json":
        return json_response(error_body("Send the request with Content-Type: application/json."), 415)
    return await handler(request)
