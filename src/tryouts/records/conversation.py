"""A conversation with a model: its messages, a request for the next one, and the reply.

These records belong to no API. `wire` converts them to and from each API's format. Their `extra` fields hold what a
sender wrote that tryouts does not know, so that it reaches the other side unchanged.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from .reasoning import without_reasoning
from .settings import Json, Settings

Status = Literal[
    "completed", "invalid_answer", "unsure", "cut_off", "loop", "timeout", "context_overflow", "error", "skipped"
]
Role = Literal["system", "user", "assistant", "tool"]

LOOP = "loop"  # the finish reason of a reply that was repeating itself when it ended
CHARACTERS_PER_TOKEN = 4  # a rough figure, for when no tokenizer is at hand
IMAGE_TOKENS = 1024  # likewise


class Text(msgspec.Struct, frozen=True, tag="text", omit_defaults=True):
    """A piece of text in a message."""

    text: str
    extra: Json | None = None


class Image(msgspec.Struct, frozen=True, tag="image", omit_defaults=True):
    """An image in a message, as a `data:` URL or a link. In a case, `images/HASH.png` stands for a file."""

    url: str
    extra: Json | None = None


class UnknownPart(msgspec.Struct, frozen=True, tag="unknown"):
    """A part of a message that tryouts cannot read, such as audio, as its sender wrote it."""

    extra: Json


Part = Text | Image | UnknownPart


class ToolCall(msgspec.Struct, frozen=True):
    """A tool that the model asked to have run."""

    name: str
    arguments: str  # JSON text as the model wrote it, which may not parse
    id: str = ""
    extra: Json | msgspec.UnsetType = msgspec.UNSET

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One turn of a conversation. A tool's result is a message with the role "tool"."""

    role: Role
    content: str | tuple[Part, ...]
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None  # the call that a tool's result answers
    extra: Json | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Text(self.content),) if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if isinstance(part, Text))

    @property
    def text_and_calls(self) -> str:
        return "\n".join(filter(None, (self.text, *map(str, self.tool_calls))))

    @property
    def attachments(self) -> list[Part]:
        """The parts that are not text."""
        return [] if isinstance(self.content, str) else [part for part in self.content if not isinstance(part, Text)]

    @property
    def images(self) -> list[str]:
        """The URL of each image."""
        return [part.url for part in self.attachments if isinstance(part, Image)]

    def with_images(self, change: Callable[[str], str]) -> "Message":
        """Return a copy with `change` applied to the URL of each image."""
        if isinstance(self.content, str):
            return self
        parts = (Image(change(part.url), part.extra) if isinstance(part, Image) else part for part in self.content)
        return msgspec.structs.replace(self, content=tuple(parts))

    def with_text(self, text: str) -> "Message":
        """Return a copy with other text, and the same attachments."""
        attachments = self.attachments
        return msgspec.structs.replace(self, content=(Text(text), *attachments) if attachments else text)


def message_of(
    role: Role, parts: Sequence[Part], calls: Sequence[ToolCall] = (), tool_call_id: str | None = None
) -> Message:
    """Make a message of parts. If all are text it holds a string, which every chat template takes."""
    message = Message(role, tuple(parts), tool_calls=tuple(calls), tool_call_id=tool_call_id)
    return message if message.attachments else message.with_text(message.text)


def with_system(messages: Sequence[Message], system: str | None) -> list[Message]:
    """Put a system prompt first. It is joined to any that is there, since many chat templates take only one."""
    if not system:
        return list(messages)
    first, *rest = messages
    if first.role == "system":
        return [first.with_text(f"{system}\n\n{first.text}"), *rest]
    return [Message("system", system), *messages]


def estimate_tokens(messages: Iterable[Message]) -> int:
    per_image = IMAGE_TOKENS * CHARACTERS_PER_TOKEN
    texts = ((each.text_and_calls if each.tool_calls else each.text, each.attachments) for each in messages)
    return sum(len(text) + per_image * len(attachments) for text, attachments in texts) // CHARACTERS_PER_TOKEN


class Listener:
    """Is told how a request is going while it is answered. A failed request may be tried several times."""

    def on_send(self) -> None:
        """A try is being sent."""

    def on_accept(self) -> None:
        """The server has begun to stream, so it will not refuse this try."""

    def on_tokens(self, text: str | None, reasoning: str | None) -> None:
        """Tokens have arrived. Both arguments are None for the tokens of a tool call."""

    def on_failure(self) -> None:
        """The try has failed, so its tokens do not count. Another try may follow."""


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """What a model is asked: a conversation to continue, and how."""

    messages: Sequence[Message]
    max_tokens: int  # 0 where a gateway's client set no limit
    settings: Settings = Settings()
    seed: int | None = None
    tools: Sequence[Json] = ()  # function schemas
    response_schema: Json | None = None
    deadline_s: float | None = None
    folder: Path | None = None  # where a model that is itself an agent should work
    listener: Listener | None = None
    stops_loops: bool = False  # end a reply that repeats itself, unless the settings say not to
    keeps_extra: bool = False  # fill `Reply.extra`, which costs a second decoding of the response
    kept_fields: frozenset[str] = frozenset()  # a server that rejects one of these is not asked again without it


class Continuation(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A text whose likelihood after a context is asked for. No chat template wraps either of them."""

    text: str  # with the space before it
    context: str = ""  # in a case, its prompt by default
    templated: bool = False  # the context is what a chat template made, and is read just as it is


class Call(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The timings and token counts of one request, by our own clock. What the server did not report is None."""

    wall_s: float
    first_token_s: float | None = None  # reasoning counts
    first_answer_s: float | None = None
    last_token_s: float | None = None
    chunks: int = 0  # stream events that held tokens
    first_chunk_tokens: int | None = None  # tokens written before the first was timed, if more than one chunk's worth
    prompt_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None  # hosted APIs count them even where they send no reasoning
    finish_reason: str | None = None
    model: str | None = None  # as the reply names it
    concurrency: int = 1  # the most of our requests that were in flight while this one ran
    retries: int = 0
    server_timings: Json | None = None
    notes: tuple[str, ...] = ()  # parameters that were renamed or dropped, and limits that the server ignored
    reported_tps: float | None = None  # the decode rate of an imported call, as the tool that made it defines that

    @property
    def decode_tps(self) -> float | None:
        """Output tokens a second, between the first token and the last."""
        if self.first_token_s is None or self.last_token_s is None or not self.output_tokens or self.chunks < 2:
            return self.reported_tps
        # Servers count the token that ends a reply, but it has no text, so it comes after the last one that we time.
        streamed = self.output_tokens - (self.finish_reason == "stop" and self.output_tokens == self.chunks + 1)
        # The first chunk is paid for by prefill, so it counts on neither side.
        tokens = streamed - (self.first_chunk_tokens or max(1, round(streamed / self.chunks)))
        seconds = self.last_token_s - self.first_token_s
        return tokens / seconds if tokens > 0 and seconds > 0 else None


class Reply(msgspec.Struct, frozen=True):
    """A model's answer to one request, or the reason why it gave none."""

    text: str = ""
    reasoning: str = ""  # where the server sends it apart from the text
    tool_calls: tuple[ToolCall, ...] = ()
    status: Status = "completed"
    detail: str = ""  # why it was not completed, or holds no answer
    is_refusal: bool = False  # the error is in the request, so sending it again would not help
    call: Call | None = None
    artifacts: dict[str, str] = {}  # kept for reading, such as the raw request and response
    extra: Json = {}
    logprobs: tuple[float, ...] = ()  # of each continuation, where those were asked for

    @property
    def answer(self) -> str:
        """The text without inline reasoning."""
        return without_reasoning(self.text)
