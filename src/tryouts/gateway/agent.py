"""The gateway of an agent in a sandbox, which is not trusted."""

from aiohttp import web
from msgspec import UNSET
from msgspec.structs import replace

from ..records import Image, Message, Request, Text
from ..wire.responder import IncomingRequest, Responder
from .loopback import json_response
from .recorder import Recorder
from .server import Chat, Gateway

# Of the fields that we don't know, only these are passed on. Others could make a server load, save or fetch something.
_ALLOWED_FIELDS = {"stop", "tool_choice", "parallel_tool_calls", "response_format"}
_ALLOWED_FIELDS |= {"top_k", "min_p", "presence_penalty", "frequency_penalty"}


class AgentGateway(Gateway):
    """Passes on only what is safe, and tells the agent at /v1/clock how much time it has left."""

    def __init__(self, recorder: Recorder, name: str, *, live: bool) -> None:
        super().__init__(recorder, name, live=live)
        self._recorder = recorder
        self.app.router.add_get("/v1/clock", self._tell_time_left)

    def route(self, http: web.Request, incoming: IncomingRequest, responder: Responder) -> tuple[Chat, Request]:
        request = incoming.request
        extra = {name: value for name, value in (request.settings.extra or {}).items() if name in _ALLOWED_FIELDS}
        # How much the model thinks is the candidate's setting, whichever agent drives it.
        settings = replace(request.settings, thinking=None, reasoning_budget=None, extra=extra or None)
        return self.model.chat, replace(request, messages=list(map(_sanitise, request.messages)), settings=settings)

    async def _tell_time_left(self, _: web.Request) -> web.Response:
        return json_response({"left_s": min(self._recorder.left_s, 1e9)})


def _sanitise(message: Message) -> Message:
    """Return the message without unknown fields. Raises ValueError for a part that a server might have to fetch."""
    parts: list[Text | Image] = []
    for part in message.parts:
        if isinstance(part, Text) or (isinstance(part, Image) and part.url.startswith("data:")):
            parts.append(replace(part, extra=None))
        else:
            raise ValueError("a message may hold only text, and images as data: URLs")
    name = (message.extra or {}).get("name")
    return replace(
        message,
        content=tuple(parts) if message.attachments else message.text,
        tool_calls=tuple(replace(call, extra=UNSET) for call in message.tool_calls),
        extra={"name": name} if isinstance(name, str) else None,
    )
