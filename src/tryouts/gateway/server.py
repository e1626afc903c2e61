"""An OpenAI-compatible endpoint in front of any model."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from ..models.model import Model
from ..records import Json, Listener, Reply, Request
from ..wire.chat_completions import (
    IncomingRequest,
    ResponseWriter,
    decode_request,
    encode_event,
    error_body,
    error_response,
)
from .loopback import json_response, serving

Chat = Callable[[Request], Coroutine[Any, Any, Reply]]

MAX_REQUEST_BYTES = 32 << 20
_KEEP_ALIVE = b":\n\n"


class Gateway:
    """Serves `model` under `name`.

    When `live`, text is passed on as it comes, so a retry stays hidden only if it repeats the text already sent.
    Otherwise each reply is held until it is whole, which hides every retry.
    """

    def __init__(self, model: Model, name: str, *, live: bool = True) -> None:
        self.model, self.name, self.live = model, name, live
        self.listing: list[Json] = [{"id": name}]  # the entries of /v1/models
        self.broke_stream = False  # a stream had to end in an error, because its retry wrote another text
        self.refusal: str | None = None  # why the latest chat request was not passed on
        self.app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        self.app.router.add_get("/v1/models", self._list_models)
        self.app.router.add_post("/v1/chat/completions", self._chat)
        for other in ("responses", "messages", "completions"):
            self.app.router.add_post(f"/v1/{other}", self._refuse_other_api)

    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[None]:
        return serving(self.app, listener)

    def route(self, http: web.Request, incoming: IncomingRequest, writer: ResponseWriter) -> tuple[Chat, Request]:
        """Return the function that answers a request, and the request to give it. Raise ValueError to refuse it."""
        return self.model.chat, replace(incoming.request, keeps_extra=True)

    async def _list_models(self, _: web.Request) -> web.Response:
        ours = {"object": "model", "created": 0, "owned_by": "tryouts"}
        return json_response({"object": "list", "data": [model | ours for model in self.listing]})

    def _refuse(self, message: str, status: int) -> web.Response:
        self.refusal = message
        return json_response(error_body(message), status)

    async def _refuse_other_api(self, http: web.Request) -> web.Response:
        return self._refuse(f"There is no {http.path} here. Set the agent to use /v1/chat/completions.", 404)

    async def _chat(self, http: web.Request) -> web.StreamResponse:
        writer = ResponseWriter(self.name)
        try:
            incoming = decode_request(await http.read())
            chat, request = self.route(http, incoming, writer)
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(f"A request may have at most {MAX_REQUEST_BYTES >> 20} MB.", 413)
        except (ValueError, RecursionError) as error:
            return self._refuse(f"This is not a chat request: {error}.", 400)
        self.refusal = None
        if incoming.is_streamed:
            return await self._stream(http, chat, request, writer)
        reply = await chat(request)
        status, body = error_response(reply) or (200, writer.whole(reply))
        return json_response(body, status)

    async def _stream(
        self, http: web.Request, chat: Chat, request: Request, writer: ResponseWriter
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        relay = _EventRelay(writer, self.live)
        answering = asyncio.create_task(chat(replace(request, listener=relay)))
        answering.add_done_callback(lambda _: relay.events.put_nowait(None))
        try:
            with suppress(ConnectionError):
                while (data := await relay.events.get()) is not None:
                    await response.prepare(http)  # only once the model has accepted, so a refusal keeps its status
                    await response.write(data)
                reply = answering.result()
                if (error := error_response(reply)) and not response.prepared:
                    return json_response(error[1], error[0])
                await response.prepare(http)
                await response.write(encode_event(error[1]) if error else self._remaining_events(relay, reply))
        finally:
            answering.cancel()
            await asyncio.wait([answering])
        return response

    def _remaining_events(self, relay: "_EventRelay", reply: Reply) -> bytes:
        """Return the part of the reply that was not relayed, and the end of the stream."""
        text, reasoning = "".join(relay.text), "".join(relay.reasoning)
        if not reply.text.startswith(text):
            self.broke_stream = True
            return encode_event(error_body("The server failed in the middle of this reply. Ask again.", "server_error"))
        # No agent acts on reasoning, so a retry that reasons differently spoils nothing.
        unsent_reasoning = reply.reasoning[len(reasoning) :] if reply.reasoning.startswith(reasoning) else None
        return relay.writer.token_event(reply.text[len(text) :], unsent_reasoning) + relay.writer.last_events(reply)


class _EventRelay(Listener):
    """Queues tokens as events. If a try fails after some were queued, it sends only keep-alives from then on."""

    def __init__(self, writer: ResponseWriter, live: bool) -> None:
        self.writer, self.live = writer, live
        self.events: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.text: list[str] = []
        self.reasoning: list[str] = []

    def on_accept(self) -> None:
        self.events.put_nowait(_KEEP_ALIVE)  # the headers go now, so that the first token need not wait for them

    def on_tokens(self, text: str | None, reasoning: str | None) -> None:
        if self.live and (text or reasoning):
            self.text.append(text or "")
            self.reasoning.append(reasoning or "")
            self.events.put_nowait(self.writer.token_event(text, reasoning))
        elif self.events.empty():
            self.events.put_nowait(_KEEP_ALIVE)  # or the client would take the silence for a fault

    def on_failure(self) -> None:
        if self.text:
            self.live = False
