"""An agent's conversation as the gateway saw it, which is the same for every agent."""

from collections.abc import Sequence

import msgspec

from ..records import Attempt, Json
from ..runtimes.server import Request

Exchanges = Sequence[tuple[Request, Attempt]]


def system_prompt(exchanges: Exchanges) -> str | None:
    first = _messages(exchanges[0][0])[0] if exchanges else None
    return _content(first) if first and first["role"] == "system" else None


def transcript(exchanges: Exchanges) -> str:
    """Each request shows only what it adds to the one before."""
    turns: list[tuple[str, str]] = []
    earlier: list[Json] = []
    for request, attempt in exchanges:
        messages = _messages(request)
        same = next((n for n, (old, new) in enumerate(zip(earlier, messages, strict=False)) if old != new), None)
        added = messages[len(earlier) if same is None else same :]
        if earlier and same is None and added and added[0]["role"] == "assistant":
            del added[0]  # the reply that is shown above
        turns += [(message["role"], _content(message)) for message in added]
        turns += [("reasoning", attempt.reasoning), ("assistant", attempt.reply)]
        turns += [(f"call of {call.name}", call.arguments) for call in attempt.tool_calls]
        turns.append((attempt.status, attempt.detail))
        earlier = messages
    return "".join(f"[{speaker}]\n{text}\n\n" for speaker, text in turns if text)


def _messages(request: Request) -> list[Json]:
    return [each if isinstance(each, dict) else msgspec.structs.asdict(each) for each in request.messages]


def _content(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "(an image)") for part in content)
