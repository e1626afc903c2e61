"""Tell the server's trouble from the model's."""

import re
from typing import Any, Literal

Kind = Literal[
    "passing",  # worth sending again
    "silent",
    "crowded",  # requests together used up a context that the slots share
    "rejected",  # the request will never be accepted as it is
    "overflow",
    "garbled",  # the server could not parse what the model wrote
]

_KINDS: dict[Kind, re.Pattern[str]] = {
    # First, since it quotes the model's own words.
    "garbled": re.compile(r"failed to parse (?:input|tool call)|error parsing tool call|tool_use_failed", re.I),
    "crowded": re.compile(r"context size has been exceeded|failed to find (?:free space|a memory slot)", re.I),
    "overflow": re.compile(
        r"exceed_context_size|context_length_exceeded|(?:exceeds|longer than) the (?:available )?context"
        r"|maximum context length|larger context length|prompt is too long|longer than the maximum model length"
        r"|context window|trying to keep the first|greater than the context length"
        r"|exceeds the maximum number of tokens|`max_new_tokens` must be",
        re.I,
    ),
}
# A rate limit, a refused key or a proxy's trouble is never the case's fault, whatever its words.
_OF_THE_REQUEST = (200, 400, 413, 422, 500)
_CAP = re.compile(r"output|completion|max_\w*tokens")


class Fault(Exception):
    def __init__(self, kind: Kind, message: str, status: int | None = None, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.status, self.wait_s = kind, status, wait_s

    @property
    def counts_the_cap(self) -> bool:
        """vLLM and hosted APIs refuse a prompt that fits, if the output cap would not fit after it."""
        return self.kind == "overflow" and bool(_CAP.search(str(self)))


def reported(error: Any, status: int = 200, retry_after: str = "") -> Fault:
    """The Fault behind a server's error, which may be an object or a string, and may come with status 200."""
    fields = error if isinstance(error, dict) else {"message": error}
    message = _brief(fields.get("message") or fields.get("detail") or error)
    words = " ".join([message, *(_brief(fields.get(name)) for name in ("type", "code", "param"))])
    kind: Kind = "rejected" if 300 <= status < 500 and status not in (408, 409, 425, 429) else "passing"
    if status in _OF_THE_REQUEST:
        kind = next((each for each, pattern in _KINDS.items() if pattern.search(words)), kind)
    wait_s = float(retry_after) if re.fullmatch(r"\d{1,6}(?:\.\d+)?", retry_after) else None
    return Fault(kind, message if status == 200 else f"status {status}: {message}", status, wait_s)


def _brief(value: object) -> str:
    try:
        return str(value)[:2000]
    except RecursionError:
        return "an error that is nested too deeply to show"
