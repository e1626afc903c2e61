"""Classify a server's errors, to tell its own trouble from the model's."""

import re
from typing import Any, Literal

FaultKind = Literal[
    "transient",  # worth sending again
    "silent",  # no token came for too long
    "crowded",  # several requests together used up a context that the slots share
    "rejected",  # the request will never be accepted as it is
    "overflow",  # the prompt does not fit the context
    "garbled",  # the server could not parse what the model wrote
]

_MESSAGES: dict[FaultKind, re.Pattern[str]] = {
    # This comes first, since such a message quotes the model's own words, which could match another pattern.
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
# Only under these statuses is the message read. A rate limit or a refused key is never the case's fault.
_REQUEST_STATUSES = (200, 400, 413, 422, 500)
_MENTIONS_MAX_TOKENS = re.compile(r"output|completion|max_\w*tokens")


class Fault(Exception):
    """One try at a request has failed. `wait_s` is how long the server asked us to wait."""

    def __init__(self, kind: FaultKind, message: str, status: int | None = None, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.status, self.wait_s = kind, status, wait_s

    @property
    def blames_max_tokens(self) -> bool:
        """Whether the prompt fits, but not with `max_tokens` after it. vLLM and hosted APIs refuse such requests."""
        return self.kind == "overflow" and bool(_MENTIONS_MAX_TOKENS.search(str(self)))


def classify_error(error: Any, status: int = 200, retry_after: str = "") -> Fault:
    """Return the fault for a server's error, which may be an object or a string, and may come with status 200."""
    fields = error if isinstance(error, dict) else {"message": error}
    message = _truncate(fields.get("message") or fields.get("detail") or error)
    words = " ".join([message, *(_truncate(fields.get(name)) for name in ("type", "code", "param"))])
    kind: FaultKind = "rejected" if 300 <= status < 500 and status not in (408, 409, 425, 429) else "transient"
    if status in _REQUEST_STATUSES:
        kind = next((name for name, pattern in _MESSAGES.items() if pattern.search(words)), kind)
    wait_s = float(retry_after) if re.fullmatch(r"\d{1,6}(?:\.\d+)?", retry_after) else None
    return Fault(kind, message if status == 200 else f"status {status}: {message}", status, wait_s)


def _truncate(value: object) -> str:
    try:
        return str(value)[:2000]
    except RecursionError:
        return "an error that is nested too deeply to show"
