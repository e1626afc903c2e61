"""Why an attempt failed, as one of 13 types. A check that has better evidence sets `Score.failure` itself."""

import importlib
import re
import sys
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

_ERRORS: dict[FailureType, str] = {
    "syntax_error": r"\b(?:Syntax|Indentation|Tab)Error\b",
    "wrong_async_usage": r"'coroutine' object|can't be used in 'await'",
    "hallucinated_api": r"\b(?:ModuleNotFound|Import)Error\b|Cannot find module|AttributeError: (?!'NoneType')",
    "type_error": r"\bTypeError\b",
    "other": r"ended (?:its|the) process|passed the limit",
}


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
    return "missed_constraint" if status == "invalid_answer" else check.failure


def failure_in(error: str) -> FailureType:
    """From what Python or Node said when the reply's code failed a test."""
    if unknown := re.search(r"NameError: name '(\w+)'|ReferenceError: (\w+) is not defined", error):
        return "missing_import" if _can_be_imported(unknown[1] or unknown[2]) else "hallucinated_api"
    return next((failure for failure, pattern in _ERRORS.items() if re.search(pattern, error)), "logic_error")


def _can_be_imported(name: str) -> bool:
    modules = map(importlib.import_module, ("collections", "functools", "heapq", "itertools", "math", "typing"))
    return name in sys.stdlib_module_names or name in ("fs", "path") or any(hasattr(each, name) for each in modules)
