"""A plain function as a check."""

import numbers
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_hex
from typing import Any

from ..errors import UsageError
from ..records import Attempt, Case, Check, Json, Score
from ..util.user_code import Raised, binder, name_of, start

_functions: dict[str, Callable[..., Any]] = {}  # the binder of each, by key
_one_at_a_time = threading.Lock()  # since the user's function may not be safe in threads


class PythonFunction(Check, frozen=True):
    """The function that was given to `tryouts.Cases` decides. No file can name one."""

    expected_is_reply = False

    name: str = ""
    key: str = ""  # new in each job, so that no grade outlives an edit of the function

    def validate(self, case: Case) -> None:
        if self.key not in _functions:
            raise ValueError(f"its check is the Python function {self.name}; pass the tryouts.Cases that holds it")

    def score(self, case: Case, attempt: Attempt) -> Score:
        call = _functions[self.key](reply=attempt.answer, expected=case.expected, prompt=case.prompt, case=case)
        with _one_at_a_time:
            try:
                value = start(call).result()
            except Raised as error:
                return Score(None, f"the check {self.name} raised {error}", status="error")
        if isinstance(value, Score):
            return value
        if not isinstance(value := value.item() if hasattr(value, "item") else value, numbers.Real):
            raise ValueError(f"{self.name} returned {value!r:.80}, not True, False, a number from 0 to 1 or a Score")
        return Score(float(value), "" if value == 1 else f"{self.name} returned {value}")


@contextmanager
def registered(function: Callable[..., Any]) -> Iterator[Json]:
    """Yield a table's cell for a check that refers to this function, and that is valid during the block."""
    name, key = name_of(function), token_hex(8)
    try:
        _, _functions[key] = binder(function, ["reply", "expected"], ["prompt", "case"])
    except ValueError as error:
        remedy = "Have it take the reply, and any of expected, prompt and case."
        raise UsageError(f"{name} cannot be a check: {error}. {remedy}") from None
    try:
        yield {"kind": "python-function", "name": name, "key": key}
    finally:
        del _functions[key]
