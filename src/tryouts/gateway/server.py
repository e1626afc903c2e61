"""An OpenAI-compatible endpoint in front of anything that answers a Request."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from aiohttp import web
from msgspec.structs import replace

from ..models.server import Request
from ..records import Attempt, Json
from ..wire.chat_completions import Asked, Completion, error_body, event, failure, read_request

Answer = Callable[[Request], Coroutine[Any, Any, Attempt]]

MAX_REQUEST_BYTES = 32 << 20
_SIGN_OF_LIFE = b":\n\n"


class Gateway:
    """When `live`, text is passed on as it comes, and a retry goes unseen only if it repeats what was passed on.
    Otherwise each reply is held until it is whole, and every retry goes unseen."""

    def __init__(self, answer: Answer, model: str, *, live: bool = True) -> None:
        self.answer, self.model, self.live = answer, model, live
        self.fault_showed = False  # a stream had to end in an error, although its retry had succeeded
        self.refused: str | None = None  # why the latest chat request was not passed on
        self.app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        self.app.router.add_get("/v1/models", self._models)
        self.app.router.add_post("/v1/chat/completions", self._chat)
        for other in ("responses", "messages", "completions"):
            self.app.router.add_post(f"/v1/{other}", self._other_api)

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """A request ends when its sender hangs up, or when the block does."""
        runner = web.AppRunner(self.app, access_log=None, handler_cancellation=True, shutdown_timeout=0.001)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()

    def models(self) -> list[Json]:
        return [{"id": self.model}]

    def answerer(self, http: web.Request, asked: Asked, completion: Completion) -> Answer:
        """For a gateway that reads more of a request than the Request holds. Raises ValueError to refuse it."""
        return self.answer

    async def _models(self, _: web.Request) -> web.Response:
        ours = {"object": "model", "created": 0, "owned_by": "tryouts"}
        return json_response({"object": "list", "data": [model | ours for model in self.models()]})

    def _refuse(self, message: str, status: int) -> web.Response:
        self.refused = message
        return refusal(message, status)

    async def _other_api(self, http: web.Request) -> web.Response:
        return self._refuse(f"There is no {http.path} here. Set the agent to use /v1/chat/completions.", 404)

    async def _chat(self, http: web.Request) -> web.StreamResponse:
        completion = Completion(self.model)
        try:
            asked = read_request(await http.read())
            answer = self.answerer(http, asked, completion)
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(f"A request may have at most {MAX_REQUEST_BYTES >> 20} MB.", 413)
        except (ValueError, RecursionError) as error:
            return self._refuse(f"This is not a chat request: {error}.", 400)
        self.refused = None
        if asked.stream:
            return await self._stream(http, answer, asked.request(), completion)
        attempt = await answer(asked.request())
        status, body = failure(attempt) or (200, completion.whole(attempt))
        return json_response(body, status)

    async def _stream(
        self, http: web.Request, answer: Answer, request: Request, completion: Completion
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        relay = _Relay(completion, self.live)
        answering = asyncio.create_task(answer(replace(request, listener=relay)))
        answering.add_done_callback(lambda _: relay.events.put_nowait(None))
        try:
            with suppress(ConnectionError):
                while (data := await relay.events.get()) is not None:
                    await response.prepare(http)  # only once the server has accepted, so a refusal keeps its status
                    await response.write(data)
                attempt = answering.result()
                if (failed := failure(attempt)) and not response.prepared:
                    return json_response(failed[1], failed[0])
                await response.prepare(http)
                await response.write(event(failed[1]) if failed else self._rest(relay, attempt))
        finally:
            answering.cancel()
            await asyncio.wait([answering])
        return response

    def _rest(self, relay: "_Relay", attempt: Attempt) -> bytes:
        text, reasoning = "".join(relay.text), "".join(relay.reasoning)
        if not attempt.reply.startswith(text):
            self.fault_showed = True
            return event(error_body("The server failed in the middle of this reply. Ask again.", "server_error"))
        # No agent acts on reasoning, so a retry that reasons differently spoils nothing.
        unsent = attempt.reasoning[len(reasoning) :] if attempt.reasoning.startswith(reasoning) else None
        return relay.completion.tokens(attempt.reply[len(text) :], unsent) + relay.completion.ending(attempt)


class _Relay:
    """Turns tokens into events, until a try fails after some were passed on. The rest then comes at the end."""

    def __init__(self, completion: Completion, live: bool) -> None:
        self.completion, self.live = completion, live
        self.events: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.text: list[str] = []
        self.reasoning: list[str] = []

    def began(self) -> None:
        pass

    def accepted(self) -> None:
        self.events.put_nowait(_SIGN_OF_LIFE)  # the headers go now, so that the first token need not wait for them

    def heard(self, text: str | None, reasoning: str | None) -> None:
        if self.live and (text or reasoning):
            self.text.append(text or "")
            self.reasoning.append(reasoning or "")
            self.events.put_nowait(self.completion.tokens(text, reasoning))
        elif self.events.empty():
            self.events.put_nowait(_SIGN_OF_LIFE)  # or the sender would take the silence for a fault

    def failed(self) -> None:
        self.live &= not self.text


def refusal(message: str, status: int) -> web.Response:
    return json_response(error_body(message, "invalid_request_error"), status)


def json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")
