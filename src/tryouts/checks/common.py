"""Small helpers for any check."""

import msgspec

from ..records import Case, Score
from ..util.escaping import quoted


def shorten(text: str, limit: int = 80) -> str:
    """Return the text in quotes for a message, cut to `limit` characters."""
    return quoted(text if len(text) <= limit else f"{text[:limit]}…")


def require_expected(case: Case) -> str:
    """Return the case's expected value. Raise ValueError if it has none."""
    if not case.expected:
        raise ValueError("this check needs an expected value")
    return case.expected


def mark_ran_on(score: Score) -> Score:
    """Mark a score as completed, for an answer that was whole before the output cap ended the reply."""
    return msgspec.structs.replace(score, status="completed", marks=(*score.marks, "ran_on"))
