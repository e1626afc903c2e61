"""A server's side of an API: read one request, and write its reply, whole or as server-sent events."""

import re
from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ..records import Json, Message, Reply, Request, Text, ToolCall, digest
from ..records.conversation import UnknownPart, message_of
from ..util.nesting import decode_object

OVERFLOW = "context_length_exceeded"
MAX_MESSAGES = 20_000

_FAILURES = {
    "error": (502, "server_error"),
    "timeout": (504, "timeout"),
    "context_overflow": (400, OVERFLOW),
    "invalid_answer": (400, "unparsable_reply"),
}
# Matches each \u escape of half a surrogate pair, and captures it if it stands alone.
_SURROGATE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")

BlockKind = Literal["reasoning", "text"]


class IncomingRequest(NamedTuple):
    """A request as a gateway receives it."""

    request: Request
    model: str  # the name that the client asked for
    is_streamed: bool


class Failure(NamedTuple):
    """Why a request gets no reply."""

    message: str
    status: int = 400
    code: str = "invalid_request_error"


def failure_of(reply: Reply) -> Failure | None:
    """Return None for a reply that can be sent."""
    if reply.status not in _FAILURES:
        return None
    return Failure(reply.detail) if reply.is_refusal else Failure(reply.detail, *_FAILURES[reply.status])


def error_body(message: str, code: str = "invalid_request_error") -> Json:
    return {"error": {"message": message, "type": code, "code": code}}


def decode_body(body: bytes) -> Json:
    """Return the fields of a request. Raises ValueError.

    Each half of an emoji is replaced. JavaScript agents cut text there, and no server accepts the half.
    """
    return decode_object(_SURROGATE.sub(lambda found: b"\\ufffd" if found[1] else found[0], body))


class Responder:
    """Answers one request. Each API has a subclass."""

    streams_overflow = False  # its clients look for a full context in the stream, and not in an HTTP status

    def __init__(self, model: str) -> None:
        self.model = model  # the name that the response gives

    def set_model(self, name: str) -> None:
        self.model = name

    def decode(self, fields: Json) -> IncomingRequest:
        """Read the fields of a request. Raises ValueError if they are not a valid request."""
        if any(
            isinstance(turns, list) and len(turns) > MAX_MESSAGES for turns in map(fields.get, ("messages", "input"))
        ):
            raise ValueError(f"it has more than {MAX_MESSAGES:,} messages")
        try:
            request = self.read(fields)
        except KeyError as error:
            raise ValueError(f"{error} is missing or unknown") from None
        except (TypeError, AttributeError) as error:
            raise ValueError(f"a field has the wrong shape ({error})") from None
        return IncomingRequest(request, msgspec.convert(fields.get("model", ""), str), bool(fields.get("stream")))

    def read(self, fields: Json) -> Request:
        raise NotImplementedError

    def whole(self, reply: Reply) -> Json:
        raise NotImplementedError

    def token_count(self, tokens: int) -> Json:
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def error_body(self, failure: Failure) -> Json:
        return error_body(failure.message, failure.code)

    def keep_alive(self) -> bytes:
        """Return events that say only that the reply is on its way."""
        raise NotImplementedError

    def token_events(self, text: str | None, reasoning: str | None) -> bytes:
        raise NotImplementedError

    def last_events(self, reply: Reply) -> bytes:
        """Return the end of a stream. Tool calls come only here, so that no agent acts on a try that then fails."""
        raise NotImplementedError

    def error_events(self, failure: Failure) -> bytes:
        raise NotImplementedError


class BlockResponder(Responder):
    """For an API whose reply is a list of blocks, which a stream opens, extends and closes one after another.

    A subclass builds up the response as it writes events. So a whole reply is made by writing and discarding them.
    """

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._has_started = False
        self._kind: BlockKind | None = None  # of the open block
        self._pieces: list[str] = []

    def start(self) -> bytes:
        raise NotImplementedError

    def ping(self) -> bytes:
        raise NotImplementedError

    def open_block(self, kind: BlockKind) -> bytes:
        raise NotImplementedError

    def extend_block(self, kind: BlockKind, piece: str) -> bytes:
        raise NotImplementedError

    def close_block(self, kind: BlockKind, text: str) -> bytes:
        raise NotImplementedError

    def tool_call(self, call: ToolCall) -> bytes:
        raise NotImplementedError

    def finish(self, reply: Reply) -> bytes:
        raise NotImplementedError

    def response(self) -> Json:
        raise NotImplementedError

    def whole(self, reply: Reply) -> Json:
        self.token_events(reply.text, reply.reasoning)
        self.last_events(reply)
        return self.response()

    def keep_alive(self) -> bytes:
        return self.start_once() or self.ping()

    def token_events(self, text: str | None, reasoning: str | None) -> bytes:
        return self.start_once() + self._add("reasoning", reasoning) + self._add("text", text)

    def last_events(self, reply: Reply) -> bytes:
        return b"".join([self.start_once(), self._close(), *map(self.tool_call, with_ids(reply)), self.finish(reply)])

    def start_once(self) -> bytes:
        has_started, self._has_started = self._has_started, True
        return b"" if has_started else self.start()

    def _add(self, kind: BlockKind, piece: str | None) -> bytes:
        if not piece:
            return b""
        switch = b"" if kind == self._kind else self._close() + self.open_block(kind)
        self._kind = kind
        self._pieces.append(piece)
        return switch + self.extend_block(kind, piece)

    def _close(self) -> bytes:
        kind, pieces, self._kind, self._pieces = self._kind, self._pieces, None, []
        return self.close_block(kind, "".join(pieces)) if kind else b""


def named_event(fields: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (fields["type"].encode(), msgspec.json.encode(fields))


def with_ids(reply: Reply) -> list[ToolCall]:
    """Return the reply's tool calls, with an id for each that has none. Mistral's templates need nine characters."""
    prompt_tokens = reply.call and reply.call.prompt_tokens
    return [replace(call, id=call.id or digest(n, call, prompt_tokens)[:9]) for n, call in enumerate(reply.tool_calls)]


def as_chat(request: Request) -> Request:
    """Return another API's request as every chat template takes it. Raises ValueError if it cannot be.

    Templates may refuse a system message that is not the first, and two of the user's in a row.
    """
    _check_parts(part for message in request.messages for part in message.attachments)
    opening = list(takewhile(lambda message: message.role == "system", request.messages))
    rest = (replace(each, role="user") if each.role == "system" else each for each in request.messages[len(opening) :])
    messages: list[Message] = []
    for role, in_a_row in groupby([*opening, *rest], lambda message: message.role):
        first, *others = in_a_row
        if others and role in ("system", "user"):
            added = (part for each in others for part in (Text(""), *each.parts))  # the empty text makes a blank line
            messages.append(message_of(role, [*first.parts, *added]))
        else:
            messages += [first, *others]
    if not messages:
        raise ValueError("it has no message")
    extra = {name: value for name, value in (request.settings.extra or {}).items() if value is not None}
    if not request.tools:  # they were all of kinds that only the API's own servers run
        extra = {name: value for name, value in extra.items() if name not in ("tool_choice", "parallel_tool_calls")}
    return replace(request, messages=messages, settings=replace(request.settings, extra=extra or None))


def _check_parts(attachments: Iterable[object]) -> None:
    for part in attachments:
        if isinstance(part, UnknownPart):
            kind = str(part.extra.get("type"))[:80]
            raise ValueError(f"only text, images and tool calls can be passed on, and it holds a {kind!r}")
