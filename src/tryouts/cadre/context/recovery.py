"""Go on, once, from a reply that was cut off before it said or did anything."""

from ...records import Attempt, Json
from .messages import parse_arguments

_THOUGHT_CHARACTERS = 1200


def is_usable(attempt: Attempt) -> bool:
    """It has tool calls, all of them whole, or else an answer."""
    if attempt.tool_calls:
        return all(parse_arguments(call.arguments) is not None for call in attempt.tool_calls)
    return bool(attempt.answer)


def continuation(attempt: Attempt) -> list[Json]:
    thought = (attempt.reasoning or attempt.reply).replace("<think>", "")[-_THOUGHT_CHARACTERS:].strip()
    advice = "Do it in smaller tool calls." if attempt.tool_calls else "Think no more: answer now, or call a tool."
    return [
        {"role": "assistant", "content": f"(Cut off.) {thought}".strip()},
        {"role": "user", "content": f"Your reply ran out of room. {advice}"},
    ]
