"""The result of one test, whichever runner or language ran it."""

from typing import Any, Literal

import msgspec

# From best to worst. A test is "rigged" if it passed after the code had tampered with the test runner.
TestOutcome = Literal["passed", "skipped", "failed", "timed_out", "rigged"]


class TestResult(msgspec.Struct, frozen=True):
    name: str = ""
    outcome: TestOutcome = "failed"
    message: str = ""  # why it did not pass
    value: Any = None  # what a JavaScript expression evaluated to

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        where = f"test {self.name!r}" if self.name else "on loading"
        return f"{where}: {' '.join(self.message.split())[:300]}"


def timeout_marks(results: list[TestResult]) -> tuple[str, ...]:
    return ("tests_timed_out",) if any(result.outcome == "timed_out" for result in results) else ()
