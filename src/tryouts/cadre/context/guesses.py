"""Keep numbers that a model has only guessed out of its searches, which would otherwise find the guess."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...records import Message, ToolCall
from .messages import Use, parse_arguments
from .tokens import as_json

# Not the digits of a name such as H100, UTF-8 or v1.2, nor those in a URL's path.
NUMBER = re.compile(r"(?<![\w.,/])(?<![^\W\d]-)\d+(?:[.,]\d+)*(?![.,]?\w)")


def plain(number: str) -> str:
    return number.replace(",", "")


def is_known(number: str, earlier: Sequence[Message]) -> bool:
    """Whether a prompt or a tool result holds it, with or without its commas."""
    bare = plain(number)
    pattern = re.compile(rf"(?<!\d)(?<!\d\.){',?'.join(map(re.escape, bare))}(?!\.?\d)")
    texts = (each.text for each in reversed(earlier) if each.role in ("user", "tool"))
    return any(pattern.search(text) for text in texts if bare in plain(text))  # the pattern alone is far slower


def without_guesses(use: Use, earlier: Sequence[Message]) -> Use:
    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return [cleaned(each) if isinstance(each, str) else each for each in value]
        if not isinstance(value, str):
            return value
        rest = NUMBER.sub(lambda found: found[0] if is_known(found[0], earlier) else "", value)
        words = [word for word in rest.split() if word.strip("-–$%\"'(),.")]
        return " ".join(words) if rest != value and words else value

    if not use.searches:
        return use
    return replace(use, arguments=use.arguments | {key: cleaned(use.arguments[key]) for key in use.query_keys})


def call_without_guesses(call: ToolCall, earlier: Sequence[Message]) -> ToolCall:
    asked = Use(call.name, parse_arguments(call.arguments) or {})
    known = without_guesses(asked, earlier)
    return call if known == asked else replace(call, arguments=as_json(known.arguments))
