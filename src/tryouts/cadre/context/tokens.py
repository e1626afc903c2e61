"""Count tokens: by the server's own tokenizer where it offers one, else by an estimate that errs high."""

import string
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from ...errors import ServerError
from ...records import Message
from ...records.conversation import IMAGE_TOKENS

if TYPE_CHECKING:
    from ...models.endpoint import Endpoint

_FRAME_TOKENS = 8  # what a template puts round a message or a tool call
_PLAIN, _DIGITS, _ASCII = (string.ascii_letters + " ").encode(), string.digits.encode(), bytes(range(128))


def estimate(text: str) -> int:
    """Estimate the tokens in a text. Many tokenizers spend a token on each digit, and on most punctuation."""
    data = text.encode(errors="replace")
    rest = data.translate(None, _PLAIN)
    marks = rest.translate(None, _DIGITS)
    wide = len(marks.translate(None, _ASCII))
    return int((len(data) - len(rest)) / 4 + len(rest) - len(marks) + 0.7 * (len(marks) - wide) + 0.4 * wide) + 1


def message_text(message: Message) -> str:
    """Return all the text of a message that a chat template may show."""
    return "".join([message.text, message.reasoning, *(call.name + call.arguments for call in message.tool_calls)])


def frame_tokens(message: Message) -> int:
    """Estimate the tokens that a message costs beyond its text: the template's markup, and images."""
    return _FRAME_TOKENS * (1 + 2 * len(message.tool_calls)) + IMAGE_TOKENS * len(message.attachments)


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()  # with spaces, as templates write it


class Tokenizer:
    endpoint: "Endpoint | None" = None  # of a server that can tokenize; without one, counts are estimates

    async def count(self, text: str) -> int:
        if self.endpoint and text:
            with suppress(ServerError):
                tokens = (await self.endpoint.ask_object("/tokenize", {"content": text})).get("tokens")
                if isinstance(tokens, list):
                    return len(tokens)
                self.endpoint = None
        return estimate(text)

    async def count_messages(self, *messages: Message) -> int:
        return await self.count("\n".join(map(message_text, messages))) + sum(map(frame_tokens, messages))
