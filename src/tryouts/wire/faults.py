"""Classify a server's errors, to tell its own trouble from the model's."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec

FaultKind = Literal[
    "transient",  # worth sending again
    "silent",  # no token came for too long
    "crowded",  # several requests together used up a context that the slots share
    "rejected",  # the request will never be accepted as it is
    "overflow",  # the prompt does not fit the context
    "garbled",  # the server could not parse what the model wrote
    "looped",  # the server ended a reply that was repeating itself
    "system_role",  # the chat template, or the API, takes no system prompt
]

_FORMAT_MISMATCH = re.compile(r"does not match the expected [\w -]{1,30} format")
_MESSAGES: dict[FaultKind, re.Pattern[str]] = {
    # This comes first, since such a message quotes the model's own words, which could match another pattern.
    "garbled": re.compile(
        rf"failed to parse (?:input|tool call)|error parsing tool call|tool_use_failed|{_FORMAT_MISMATCH.pattern}", re.I
    ),
    "looped": re.compile(r"token repeat limit reached"),
    "crowded": re.compile(r"context size has been exceeded|failed to find (?:free space|a memory slot)", re.I),
    "overflow": re.compile(
        r"exceed_context_size|context_length_exceeded|(?:exceeds|longer than) the (?:available )?context"
        r"|maximum context length|larger context length|prompt is too long|longer than the maximum model length"
        r"|context window|trying to keep the first|greater than the context length"
        r"|exceeds the maximum number of tokens|`max_new_tokens` must be|context length is only"
        r"|longer than the model'?s context|maximum (?:allowed )?input length|greater than max_model_len"
        r"|prompt too long|too large for model|exceeded model token limit|exceed context limit"
        r"|input is too long",
        re.I,
    ),
}
_SYSTEM_ROLE = re.compile(
    r"(?:system|developer)\W+(?:role|message|prompt|instruction)s? (?:is |are )?(?:not |un)(?:support|enable|allow)"
    r"|(?:not support|unsupported|unknown role|invalid role)[^.]{0,30}\bsystem\b|roles must alternate"
    r"|only user and assistant roles",
    re.I,
)
# Only under these statuses is the message read. A rate limit or a refused key is never the case's fault.
_REQUEST_STATUSES = (200, 400, 413, 422, 500)
_MENTIONS_MAX_TOKENS = re.compile(r"output|completion|max_\w*tokens")
_MIN_TOKENS = re.compile(r"max_\w*tokens.{0,80}?(?:>=|at least|greater than or equal to) ?(\d{1,3})\b")


class Fault(Exception):
    """One try at a request has failed. `wait_s` is how long the server asked us to wait."""

    def __init__(self, kind: FaultKind, message: str, status: int | None = None, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.status, self.wait_s = kind, status, wait_s

    @property
    def blames_max_tokens(self) -> bool:
        """Whether the prompt fits, but not with `max_tokens` after it. vLLM and hosted APIs refuse such requests."""
        return self.kind == "overflow" and bool(_MENTIONS_MAX_TOKENS.search(str(self)))

    @property
    def min_tokens(self) -> int:
        """The lowest output cap that the server takes, if it has refused a lower one. Else 0."""
        found = _MIN_TOKENS.search(str(self)) if self.kind in ("rejected", "transient") else None
        return int(found[1]) if found else 0

    @property
    def is_format_mismatch(self) -> bool:
        """Whether llama.cpp found the reply out of form, which any request that ran beside it can cause."""
        return self.kind == "garbled" and bool(_FORMAT_MISMATCH.search(str(self)))


def classify_error(error: Any, status: int = 200, retry_after: str = "") -> Fault:
    """Return the fault for a server's error, which may be an object or a string, and may come with status 200."""
    fields = error if isinstance(error, dict) else {"message": error}
    message = _truncate(fields.get("message") or fields.get("detail") or error)
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):  # the cause, from OpenRouter
        message += ": " + " ".join(_truncate(metadata["raw"]).split())
    words = " ".join([message, *(_truncate(fields.get(name)) for name in ("type", "code", "param"))])
    kind: FaultKind = "rejected" if 300 <= status < 500 and status not in (408, 409, 425, 429) else "transient"
    if status in _REQUEST_STATUSES:
        kind = next((name for name, pattern in _MESSAGES.items() if pattern.search(words)), kind)
    if kind in ("rejected", "transient") and _SYSTEM_ROLE.search(message):  # under any status: mlx-lm gives 404
        kind = "system_role"
    wait_s = float(retry_after) if re.fullmatch(r"\d{1,6}(?:\.\d+)?", retry_after) else None
    return Fault(kind, message if status == 200 else f"status {status}: {message}", status, wait_s)


def response_fault(body: str, status: int, retry_after: str = "") -> Fault:
    """Return the fault for a response whose status is not 200."""
    error: object = body
    with suppress(ValueError, RecursionError):  # a proxy's error page is not JSON
        fields = msgspec.json.decode(body, type=dict[str, Any])
        error = fields.get("error") or fields
    return classify_error(error, status, retry_after)


def _truncate(value: object) -> str:
    try:
        return str(value)[:2000]
    except RecursionError:
        return "an error that is nested too deeply to show"
