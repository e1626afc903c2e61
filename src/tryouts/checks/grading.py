"""Grade an attempt of any status, and classify why it lost points."""

import asyncio
import importlib
import math
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from ..errors import Unavailable
from ..records import Attempt, Case, Check, Score, Task, digest
from ..records.attempt import TRY_MARK
from ..util.escaping import quoted
from ..util.event_loop import run_sync, task_group
from ..util.stopping import in_thread
from .kinds import plugin_digests
from .tools.written_calls import UNPARSED_CALL, written_call

RULES = 8  # raise this when a built-in check would grade any reply differently: stored attempts are then regraded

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

_ERROR_PATTERNS: dict[FailureType, str] = {
    "syntax_error": r"\b(?:Syntax|Indentation|Tab)Error\b",
    "wrong_async_usage": r"'coroutine' object|can't be used in 'await'",
    "hallucinated_api": r"\b(?:ModuleNotFound|Import)Error\b|Cannot find module|AttributeError: (?!'NoneType')",
    "type_error": r"\bTypeError\b",
    "other": r"ended (?:its|the) process|passed the limit",
}


def grade(case: Case, attempt: Attempt) -> Score:
    """Grade one attempt at a case. The score always has a status, and a check that raises gives `error`, not 0."""
    score = grade_with_feedback(case, attempt)
    return replace(score, feedback="") if score.feedback else score


def grade_with_feedback(case: Case, attempt: Attempt) -> Score:
    """Grade as `grade` does, but keep the feedback that a model is given for its next try."""
    try:
        score = _run_check(case, attempt)
        if score.value is not None and not 0 <= score.value <= 1:
            raise ValueError(f"its score is {score.value}, outside 0 to 1")
    except Unavailable as error:
        return Score(None, str(error), status="skipped")
    except Exception as error:
        return Score(None, f"the check failed: {type(error).__name__}: {error}", status="error")
    value = None if score.value is None else float(score.value)
    failure = failure_type(case.check, attempt, score) if case.check else None
    marks = (*score.marks, f"{TRY_MARK}{len(attempt.earlier_tries) // 2 + 1}") if attempt.earlier_tries else score.marks
    return replace(score, value=value, status=score.status or attempt.shown_status, failure=failure, marks=marks)


def _run_check(case: Case, attempt: Attempt) -> Score:
    if attempt.status in ("error", "skipped"):
        return Score(None, attempt.detail)
    if case.logged and attempt.tool_calls and not case.expects_calls:
        names = ", ".join(call.name for call in attempt.tool_calls)
        return Score(0.0, f"it called {names:.200}, where the log replied in text")
    if case.check is None:
        return Score(None, attempt.detail or "open-ended: not graded")
    if attempt.status not in ("completed", "cut_off", "timeout"):
        return Score(0.0, attempt.detail)
    if case.tools and not attempt.tool_calls and (call := written_call(case, attempt)):
        return Score.unanswered(f"{UNPARSED_CALL}: {quoted(call[:200])}")
    is_all_reasoning = attempt.reasoning and not (attempt.reply.strip() or attempt.files)
    if is_all_reasoning and attempt.status == "completed" and attempt.detail:
        return Score.unanswered(attempt.detail)
    case = case.check.prepared(case).as_sent(attempt)
    assert case.check is not None
    return (case.check.score if attempt.status == "completed" else case.check.score_unfinished)(case, attempt)


class Graders:
    """Grades attempts in threads, one for each CPU. Cancelling a grading ends the code that it runs."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(os.cpu_count() or 1)

    async def grade(self, case: Case, attempt: Attempt, *, with_feedback: bool = False) -> Score:
        async with self._free:
            return await in_thread(grade_with_feedback if with_feedback else grade, case, attempt)


def is_quick(case: Case) -> bool:
    """Return whether the case is graded so fast that it needs no thread."""
    return case.check is None or case.check.quick


def grade_all(pairs: Sequence[tuple[Case, Attempt]]) -> list[Score]:
    scores = grade_within(pairs, math.inf)
    return [scores[index] for index in range(len(pairs))]


def grade_within(pairs: Sequence[tuple[Case, Attempt]], seconds: float) -> dict[int, Score]:
    """Return scores by index: of all quick checks, and of the slow ones that end within `seconds`."""
    scores = {index: grade(*pair) for index, pair in enumerate(pairs) if is_quick(pair[0])}
    slow, graders = [index for index in range(len(pairs)) if index not in scores], Graders()

    async def grade_one(index: int) -> None:
        scores[index] = await graders.grade(*pairs[index])

    async def grade_slow() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if math.isinf(seconds) else seconds), task_group() as group:
                for index in slow:
                    group.create_task(grade_one(index))

    if slow and seconds > 0:
        run_sync(grade_slow())
    return scores


def grading_digest(task: Task, case: Case) -> str:
    """Return a hash that changes whenever the same attempt at this case could earn another score."""
    plugins = plugin_digests(case.check)
    return digest(RULES, task.code_digest, case.check, case.expected, case.rubric, case.data, *plugins)


def failure_type(check: Check, attempt: Attempt, score: Score) -> str | None:
    """Return the `FailureType` of a score, or None for full marks and for an attempt that was not graded."""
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


def classify_error(error: str) -> FailureType:
    """Return the type of failure that an error message from Python or Node points to."""
    if unknown := re.search(r"NameError: name '(\w+)'|ReferenceError: (\w+) is not defined", error):
        name = unknown[1] or unknown[2]
        modules = map(importlib.import_module, ("collections", "functools", "heapq", "itertools", "math", "typing"))
        exists = name in (*sys.stdlib_module_names, "fs", "path") or any(hasattr(module, name) for module in modules)
        return "missing_import" if exists else "hallucinated_api"
    return next((failure for failure, pattern in _ERROR_PATTERNS.items() if re.search(pattern, error)), "logic_error")
