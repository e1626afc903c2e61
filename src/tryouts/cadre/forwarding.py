"""Pass a request on to a model's server as it is, and its response back as it comes."""

import re
from collections.abc import AsyncIterator

import aiohttp
import msgspec
from aiohttp import web

from ..errors import ServerError
from ..records import Json
from ..records.conversation import with_system
from ..wire.chat_completions import encode_messages, read_request
from ..wire.stream import MAX_REPLY_BYTES
from .members import Member
from .request_settings import merged

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")


def wants_raw_reply(fields: Json) -> bool:
    """Return whether a chat asks for logprobs or for several replies, which a second try or a repair would spoil."""
    wants_several = any(fields.get(name) not in (None, 1) for name in ("n", "n_cmpl"))  # the second is llama.cpp's
    return wants_several or any(map(fields.get, ("logprobs", "n_probs")))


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
    try:
        async with endpoint.http.post(url, data=body, headers=server.chat_headers, allow_redirects=False) as answer:
            headers = {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers}
            if answer.status != 200:
                text = endpoint.redact(await _start_of(answer.content))
                return web.Response(body=text.encode(), status=answer.status, headers=headers)
            response.headers.update(headers | {"Cache-Control": "no-cache"})
            await response.prepare(http)
            async for data in _renamed(answer.content, server.model, member.name):
                await response.write(data)
            await response.write_eof()
    except (aiohttp.ClientError, OSError) as error:
        if not response.prepared:
            cause = endpoint.redact(str(error)) or type(error).__name__
            raise ServerError(f"The server of {member.name} failed ({cause}). See `tryouts serve --status`.") from None
        if http.transport:
            http.transport.close()  # before the response's end, or the client would take a part for the whole
    return response


async def _start_of(content: aiohttp.StreamReader) -> str:
    """Return the first `MAX_REPLY_BYTES` of a body as text."""
    body = bytearray()
    while data := await content.read(MAX_REPLY_BYTES - len(body)):
        body += data
    return body.decode(errors="replace")


async def _renamed(content: aiohttp.StreamReader, old: str, new: str) -> AsyncIterator[bytes]:
    """Yield a body as it comes, with another name for its model. It holds back only what may be half of the old one."""
    theirs, ours = msgspec.json.encode(old), b'"model":' + msgspec.json.encode(new)
    field, held = re.compile(rb'"model": ?' + re.escape(theirs)), b""
    async for arrived in content.iter_any():
        data = field.sub(lambda _: ours, held + arrived)
        safe = max(data.rfind(b"\n") + 1, len(data) - len(b'"model": ' + theirs))
        held = data[safe:]
        yield data[:safe]
    yield held
