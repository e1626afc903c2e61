"""A plain function as a check."""

import numbers
import threading
from collections.abc import Callable
from secrets import token_hex
from typing import Any

from ..errors import UsageError
from ..records import Attempt, Case, Check, Json, Score
from ..util.user_code import binder, name_of, start

_functions: dict[str, Callable[..., Any]] = {}  # the binder of each, by key
_one_at_a_time = threading.Lock()  # since the user's function may not be safe in threads


class PythonFunction(Check, frozen=True):
    """The function that was given to `tryouts.Cases` decides. Only the program that gave it can grade with it."""

    expected_is_reply = False

    name: str = ""
    key: str = ""  # new in each job, so that no grade outlives an edit of the function

    def validate(self, case: Case) -> None:
        if self.key not in _functions:
            raise ValueError(f"its check is the Python function {self.name}; grade it from the program that has that")

    def score(self, case: Case, attempt: Attempt) -> Score:
        call = _functions[self.key](reply=attempt.answer, expected=case.expected, prompt=case.prompt, case=case)
        with _one_at_a_time:
            value = start(call).result()
        if isinstance(value, Score):
            return value
        if not isinstance(value := value.item() if hasattr(value, "item") else value, numbers.Real):
            raise ValueError(f"{self.name} returned {value!r:.80}, not True, False, a number from 0 to 1 or a Score")
        return Score(float(value), "" if value == 1 else f"{self.name} returned {value}")


def register(function: Callable[..., Any]) -> Json:
    """Keep a function for this process, and return the check that refers to it, as a table's cell."""
    name, key = name_of(function), token_hex(8)
    try:
        _, _functions[key] = binder(function, "reply", ("expected", "prompt", "case"))
    except ValueError as error:
        remedy = "Have it take the reply, and any of expected, prompt and case."
        raise UsageError(f"{name} cannot be a check: {error}. {remedy}") from None
    return {"kind": "python-function", "name": name, "key": key}
