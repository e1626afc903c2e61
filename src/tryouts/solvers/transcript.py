"""An agent's conversation as the gateway saw it, which is the same for every agent."""

from collections.abc import Sequence

from ..gateway.recorder import Exchange
from ..records import Json


def system_prompt(exchanges: Sequence[Exchange]) -> str | None:
    first = exchanges[0].added[0] if exchanges else None
    return _content(first) if first and first["role"] == "system" else None


def transcript(exchanges: Sequence[Exchange]) -> str:
    turns: list[tuple[str, str]] = []
    for added, attempt in exchanges:
        turns += [(message["role"], _content(message)) for message in added]
        turns += [("reasoning", attempt.reasoning), ("assistant", attempt.reply)]
        turns += [(f"call of {call.name}", call.arguments) for call in attempt.tool_calls]
        turns.append((attempt.status, attempt.detail))
    return "".join(f"[{speaker}]\n{text}\n\n" for speaker, text in turns if text)


def _content(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "(an image)") for part in content)
