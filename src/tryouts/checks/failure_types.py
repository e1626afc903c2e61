"""Why an Attempt failed, as one of 13 types. A Check that has better evidence sets `Score.failure` itself."""

from typing import Literal

from ..records import Attempt, Check, Score

FailureType = Literal[
    "hallucinated_api",
    "wrong_async_usage",
    "incorrect_json_schema",
    "syntax_error",
    "type_error",
    "stale_closure",
    "race_condition",
    "missing_import",
    "incorrect_di",
    "oververbose_output",
    "missed_constraint",
    "logic_error",
    "other",
]


def failure_of(check: Check, attempt: Attempt, score: Score) -> str | None:
    """None for full marks, and for the harness's own trouble."""
    if score.value is None or score.value == 1:
        return None
    status = score.status or attempt.status
    if score.failure:
        return score.failure
    if status == "cut_off":
        return "oververbose_output"
    if status in ("timeout", "context_overflow"):
        return "other"
    if status == "invalid_answer" and check.failure != "incorrect_json_schema":
        return "missed_constraint"
    return check.failure
