"""Remove guessed numbers from a model's web searches, which would otherwise just confirm the guess."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...records import Message, ToolCall
from .messages import ToolUse, parse_arguments
from .tokens import as_json

# A number, but not the digits of a name such as H100, UTF-8 or v1.2, nor those in a URL's path.
NUMBER = re.compile(r"(?<![\w.,/])(?<![^\W\d]-)\d+(?:[.,]\d+)*(?![.,]?\w)")


def without_commas(number: str) -> str:
    return number.replace(",", "")


def is_known(number: str, earlier: Sequence[Message]) -> bool:
    """Return whether an earlier prompt or tool result holds the number, with or without its commas."""
    bare = without_commas(number)
    pattern = re.compile(rf"(?<!\d)(?<!\d\.){',?'.join(map(re.escape, bare))}(?!\.?\d)")
    texts = (message.text for message in reversed(earlier) if message.role in ("user", "tool"))
    # The substring test comes first because the pattern is far slower.
    return any(pattern.search(text) for text in texts if bare in without_commas(text))


def without_guesses(use: ToolUse, earlier: Sequence[Message]) -> ToolUse:
    """Remove from a web search's query the numbers that no earlier prompt or tool result holds."""

    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return [cleaned(item) if isinstance(item, str) else item for item in value]
        if not isinstance(value, str):
            return value
        rest = NUMBER.sub(lambda found: found[0] if is_known(found[0], earlier) else "", value)
        words = [word for word in rest.split() if word.strip("-–$%\"'(),.")]
        return " ".join(words) if rest != value and words else value

    if not use.searches:
        return use
    return replace(use, arguments=use.arguments | {key: cleaned(use.arguments[key]) for key in use.query_keys})


def call_without_guesses(call: ToolCall, earlier: Sequence[Message]) -> ToolCall:
    use = ToolUse(call.name, parse_arguments(call.arguments) or {})
    cleaned_use = without_guesses(use, earlier)
    return call if cleaned_use == use else replace(call, arguments=as_json(cleaned_use.arguments))
