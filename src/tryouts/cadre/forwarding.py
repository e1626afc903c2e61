"""Pass a request on to a model's server as it is, and its response back as it comes."""

import re
from typing import Any

import aiohttp
import msgspec
from aiohttp import web

from ..errors import ServerError
from ..records import Json
from ..records.conversation import with_system
from ..wire.chat_completions import encode_messages, read_request
from .members import Member
from .request_settings import merged

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")


class ChatHead(msgspec.Struct):
    """The fields of a chat that decide whether it is passed on, in OpenAI's spelling and in llama.cpp's."""

    model: str | None = None
    n: Any = None
    n_cmpl: Any = None
    logprobs: Any = None
    n_probs: Any = None

    @property
    def wants_raw_reply(self) -> bool:
        """Whether it asks for several replies or for logprobs, which a second try or a repair would spoil."""
        return bool(self.logprobs or self.n_probs or self.n not in (None, 1) or self.n_cmpl not in (None, 1))


def with_own_settings(fields: Json, member: Member) -> Json:
    """Return a chat's fields, with the model's own settings for all that they leave open, and its output cap."""
    own = member.settings
    defaults = {"temperature": own.temperature, "top_p": own.top_p} | member.model.server.runtime_fields(own)
    fields = merged(fields, merged(own.extra or {}, {k: v for k, v in defaults.items() if v is not None}))
    if cap := own.max_tokens:
        for name in [name for name in _LIMIT_FIELDS if name in fields] or _LIMIT_FIELDS[:1]:
            fields[name] = asked if isinstance(asked := fields.get(name), int) and 0 <= asked < cap else cap
    if own.system:
        messages = read_request({"messages": fields.get("messages")}).messages
        fields["messages"] = encode_messages(with_system(messages, own.system))
    return fields


async def forward(http: web.Request, member: Member, route: str, fields: Json) -> web.StreamResponse:
    """Post the fields to a route of a loaded model. Only the model's name changes, both ways. Raises ServerError."""
    server, response = member.model.server, web.StreamResponse()
    endpoint, body = server.endpoint, msgspec.json.encode(fields | {"model": server.model})
    url = f"{endpoint.root if route == 'infill' else endpoint.base}/{route}{endpoint.query}"
    their_name = re.compile(rb'"model": ?' + re.escape(msgspec.json.encode(server.model)))
    our_name = b'"model":' + msgspec.json.encode(member.name)

    def renamed(data: bytes) -> bytes:
        return their_name.sub(lambda _: our_name, data)

    try:
        async with endpoint.http.post(url, data=body, headers=server.chat_headers, allow_redirects=False) as answer:
            headers = {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers}
            if answer.status != 200:
                text = endpoint.redact((await answer.read()).decode(errors="replace"))
                return web.Response(body=text.encode(), status=answer.status, headers=headers)
            if answer.content_type != "text/event-stream":
                return web.Response(body=renamed(await answer.read()), headers=headers)
            response.headers.update(headers | {"Cache-Control": "no-cache"})
            await response.prepare(http)
            unfinished = b""
            async for data in answer.content.iter_any():
                lines, end, unfinished = (unfinished + data).rpartition(b"\n")
                await response.write(renamed(lines + end))
            await response.write_eof(unfinished)
    except (aiohttp.ClientError, OSError) as error:
        if not response.prepared:
            cause = endpoint.redact(str(error)) or type(error).__name__
            raise ServerError(f"The server of {member.name} failed ({cause}). See `tryouts serve --status`.") from None
        if http.transport:
            http.transport.close()  # before the response's end, or the client would take a part for the whole
    return response
