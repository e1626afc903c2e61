"""An agent's conversation as the gateway saw it, which has the same form for every agent."""

from collections.abc import Sequence

from ..gateway.recorder import Exchange
from ..records import Message, Text


def system_prompt(exchanges: Sequence[Exchange]) -> str | None:
    first = exchanges[0].new_messages[0] if exchanges else None
    return _readable(first) if first and first.role == "system" else None


def transcript(exchanges: Sequence[Exchange]) -> str:
    """Return the whole conversation as text, with the speaker above each turn."""
    turns: list[tuple[str, str]] = []
    for messages, reply in exchanges:
        turns += [(message.role, _readable(message)) for message in messages]
        turns += [("reasoning", reply.reasoning), ("assistant", reply.text)]
        turns += [(f"call of {call.name}", call.arguments) for call in reply.tool_calls]
        turns.append((reply.status, reply.detail))
    return "".join(f"[{speaker}]\n{text}\n\n" for speaker, text in turns if text)


def _readable(message: Message) -> str:
    return "\n".join(part.text if isinstance(part, Text) else "(an image)" for part in message.parts)
