"""Go on, once, from a reply that was cut off before it said or did anything."""

from ...records import Message, Reply
from .messages import parse_arguments

_THOUGHT_CHARACTERS = 1200


def is_usable(reply: Reply) -> bool:
    """It has tool calls, all of them whole, or else an answer."""
    if reply.tool_calls:
        return all(parse_arguments(call.arguments) is not None for call in reply.tool_calls)
    return bool(reply.answer)


def continuation(reply: Reply) -> list[Message]:
    thought = (reply.reasoning or reply.text).replace("<think>", "")[-_THOUGHT_CHARACTERS:].strip()
    advice = "Do it in smaller tool calls." if reply.tool_calls else "Think no more: answer now, or call a tool."
    return [
        Message("assistant", f"(Cut off.) {thought}".strip()),
        Message("user", f"Your reply ran out of room. {advice}"),
    ]
