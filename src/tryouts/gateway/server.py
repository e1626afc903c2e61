"""An endpoint in front of any model, which speaks Chat Completions, Responses and Anthropic's Messages."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from ..errors import UsageError
from ..models.model import Model, count_tokens
from ..records import Json, Listener, Reply, Request
from ..wire.chat_completions import ChatResponder
from ..wire.messages_responder import MessagesResponder
from ..wire.responder import Failure, IncomingRequest, Responder, decode_body, failure_of
from ..wire.responses_responder import ResponsesResponder
from .loopback import json_response, serving

Chat = Callable[[Request], Coroutine[Any, Any, Reply]]

MAX_REQUEST_BYTES = 32 << 20
# Clients differ in whether they add /v1 to the base URL that they are given, so a path may have it twice or not at all.
BASE = "/{base:(?:v1/|/)*}"
# The path of each API, with what follows it to count a request's tokens.
_APIS: list[tuple[str, str, type[Responder]]] = [
    ("chat/completions", "input_tokens", ChatResponder),
    ("responses", "input_tokens", ResponsesResponder),
    ("messages", "count_tokens", MessagesResponder),
]
REFUSALS = (web.HTTPRequestEntityTooLarge, ValueError, UsageError)
_BROKEN_STREAM = Failure("The server failed in the middle of this reply. Ask again.", 502, "server_error")


class Gateway:
    """Serves `model` under `name`.

    When `live`, text is passed on as it comes, so a retry stays hidden only if it repeats the text already sent.
    Otherwise each reply is held until it is whole, which hides every retry.
    """

    def __init__(self, model: Model, name: str, *, live: bool = True) -> None:
        self.model, self.name, self.live = model, name, live
        self.listing: Callable[[], list[Json]] = lambda: [{"id": name}]  # the entries of /v1/models
        self.broke_stream = False  # a stream had to end in an error, because its retry wrote another text
        self.refusal: str | None = None  # why the latest chat request was not passed on
        self.app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        self.app.router.add_get(f"{BASE}models", self._list_models)
        for path, counting, api in _APIS:
            self.app.router.add_post(f"{BASE}{path}", partial(self._answer, api, False))
            self.app.router.add_post(f"{BASE}{path}/{counting}", partial(self._answer, api, True))
        self.app.router.add_post(f"{BASE}completions", self.complete_text)

    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[None]:
        return serving(self.app, listener)

    def route(self, http: web.Request, incoming: IncomingRequest, responder: Responder) -> tuple[Chat, Request]:
        """Return the function that answers a request, and the request to give it.

        Raise ValueError to refuse it, or UsageError if it names a model that is not served.
        """
        return self.model.chat, replace(incoming.request, keeps_extra=True)

    async def forward_chat(self, http: web.Request, fields: Json) -> web.StreamResponse | None:
        """Send a request of Chat Completions to a server unread, and return the response. None has it read as usual."""
        return None

    async def count_tokens(self, incoming: IncomingRequest) -> int:
        return await count_tokens(self.model, incoming.request)

    async def complete_text(self, http: web.Request) -> web.StreamResponse:
        failure = Failure(f"There is no {http.path} here. Set the agent to use /v1/chat/completions.", 404)
        return self._refuse(ChatResponder(self.name), failure)

    async def _list_models(self, _: web.Request) -> web.Response:
        ours = {"object": "model", "created": 0, "owned_by": "tryouts"}
        return json_response({"object": "list", "data": [model | ours for model in self.listing()]})

    def _refuse(self, responder: Responder, failure: Failure) -> web.Response:
        self.refusal = failure.message
        return _failed(responder, failure)

    async def _answer(self, api: type[Responder], only_counts: bool, http: web.Request) -> web.StreamResponse:
        responder = api(self.name)
        try:
            fields = await read_fields(http)
            if api is ChatResponder and not only_counts and (sent := await self.forward_chat(http, fields)) is not None:
                return sent
            incoming = responder.decode(fields)
            chat, request = self.route(http, incoming, responder)
        except REFUSALS as error:
            return self._refuse(responder, refusal_of(error, "a chat request"))
        if only_counts:
            return json_response(responder.token_count(await self.count_tokens(incoming._replace(request=request))))
        self.refusal = None
        if incoming.is_streamed:
            return await self._stream(http, chat, request, responder)
        failure = failure_of(reply := await chat(request))
        return _failed(responder, failure) if failure else json_response(responder.whole(reply))

    async def _stream(
        self, http: web.Request, chat: Chat, request: Request, responder: Responder
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        relay = _EventRelay(responder, self.live)
        answering = asyncio.create_task(chat(replace(request, listener=relay)))
        answering.add_done_callback(lambda _: relay.events.put_nowait(None))
        try:
            with suppress(ConnectionError):
                while (data := await relay.events.get()) is not None:
                    await response.prepare(http)  # only once the model has accepted, so a refusal keeps its status
                    await response.write(data)
                failure = failure_of(reply := answering.result())
                is_told_in_stream = reply.status == "context_overflow" and responder.streams_overflow
                if failure and not (response.prepared or is_told_in_stream):
                    return _failed(responder, failure)
                await response.prepare(http)
                await response.write(responder.error_events(failure) if failure else self._last_events(relay, reply))
        finally:
            answering.cancel()
            await asyncio.wait([answering])
        return response

    def _last_events(self, relay: "_EventRelay", reply: Reply) -> bytes:
        """Return the part of the reply that was not relayed, and the end of the stream."""
        text, reasoning = "".join(relay.text), "".join(relay.reasoning)
        if not reply.text.startswith(text):
            self.broke_stream = True
            return relay.responder.error_events(_BROKEN_STREAM)
        # No agent acts on reasoning, so a retry that reasons differently spoils nothing.
        unsent_reasoning = reply.reasoning[len(reasoning) :] if reply.reasoning.startswith(reasoning) else None
        unsent = relay.responder.token_events(reply.text[len(text) :], unsent_reasoning)
        return unsent + relay.responder.last_events(reply)


async def read_fields(http: web.Request) -> Json:
    """Return the fields of a request. Raises one of `REFUSALS`."""
    try:
        return decode_body(await http.read())
    except web.RequestPayloadError:
        raise ValueError("its body is not what its Content-Encoding says") from None


def refusal_of(error: Exception, wanted: str) -> Failure:
    """Return what to answer when reading a request raised one of `REFUSALS`."""
    if isinstance(error, UsageError):
        return Failure(str(error), 404, "model_not_found")
    if isinstance(error, ValueError):
        return Failure(f"This is not {wanted}: {error}.")
    return Failure(f"A request may have at most {MAX_REQUEST_BYTES >> 20} MB.", 413)


def _failed(responder: Responder, failure: Failure) -> web.Response:
    return json_response(responder.error_body(failure), failure.status)


class _EventRelay(Listener):
    """Queues tokens as events. If a try fails after some were queued, it sends only keep-alives from then on."""

    def __init__(self, responder: Responder, live: bool) -> None:
        self.responder, self.live = responder, live
        self.events: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.text: list[str] = []
        self.reasoning: list[str] = []

    def on_accept(self) -> None:
        self.events.put_nowait(self.responder.keep_alive())  # sends the headers, which the first token would wait for

    def on_tokens(self, text: str | None, reasoning: str | None) -> None:
        if self.live and (text or reasoning):
            self.text.append(text or "")
            self.reasoning.append(reasoning or "")
            self.events.put_nowait(self.responder.token_events(text, reasoning))
        elif self.events.empty():
            self.events.put_nowait(self.responder.keep_alive())  # or the client would take the silence for a fault

    def on_failure(self) -> None:
        if self.text:
            self.live = False
