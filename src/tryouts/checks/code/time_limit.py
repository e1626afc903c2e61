"""Limit a run of tests in proportion to what they take on a baseline: the case's solution, or the untouched code."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from ...records import Attempt, Case, Score, digest
from ...sandbox.base import ProcessResult, Sandbox
from ...util.stopping import StoppableThread

DEFAULT_SECONDS = 300
_FACTOR = 10
_SPARE_S, _SPARE_WITHOUT_SOLUTION_S = 10, 20  # tests that fail may end sooner than they do when they pass

_baseline_seconds: dict[str, float] = {}  # as last measured, by the hash of the baseline's key


class Baseline(NamedTuple):
    run: Callable[[], bool]  # runs the tests, and returns whether they went as far as they would on a right answer
    key: object  # all that decides how long they take
    is_solution: bool = True


class TimeLimit:
    """The limit of one run: `seconds`, or less once a baseline has shown that the tests need far less.

    A run is never ended on an old measurement. The baseline is timed beside it, on a machine that is just as busy,
    and only once the run is slow, so that a quick one costs nothing more.
    """

    def __init__(self, seconds: float, baseline: Baseline | None = None) -> None:
        self.seconds, self._baseline, self._why = seconds, baseline, ""

    @classmethod
    def for_workspace(cls, seconds: float, case: Case, attempt: Attempt, run_baseline: Callable[[], bool]) -> Self:
        """Return the limit for an attempt at a case that has a workspace."""
        # Without a solution, an author who has set `seconds` knows better than the untouched code.
        if attempt is case.reference or not (case.reference or seconds == DEFAULT_SECONDS):
            return cls(seconds)
        return cls(seconds, Baseline(run_baseline, (case.check, case.workspace, case.reference), bool(case.reference)))

    def finish(self, sandbox: Sandbox, stdin: bytes = b"") -> ProcessResult:
        """Wait for the sandbox's command, and kill it at the limit. The sandbox itself enforces `seconds`."""
        if not (baseline := self._baseline):
            return sandbox.finish(stdin)
        ended = threading.Event()
        watcher = StoppableThread(lambda: self._watch(sandbox, baseline, ended))
        try:
            return sandbox.finish(stdin)
        finally:
            ended.set()
            watcher.stop()
            watcher.join()

    def _watch(self, sandbox: Sandbox, baseline: Baseline, ended: threading.Event) -> None:
        began, spare_s = time.monotonic(), _SPARE_S if baseline.is_solution else _SPARE_WITHOUT_SOLUTION_S

        def ends_within(seconds: float) -> bool:
            return ended.wait(began + seconds - time.monotonic())

        if ends_within(spare_s):
            return
        key = digest(baseline.key)
        if ends_within(spare_s + _FACTOR * _baseline_seconds.get(key, 0)):
            return
        baseline_began = time.monotonic()
        if not baseline.run():
            return
        baseline_s = _baseline_seconds[key] = time.monotonic() - baseline_began
        if not ends_within(spare_s + _FACTOR * baseline_s):
            how = "with the solution" if baseline.is_solution else "on the untouched code"
            self.seconds, self._why = round(time.monotonic() - began), f", against {baseline_s:.1f} s {how}"
            sandbox.kill("time")

    def timed_out(self, subject: str) -> Score:
        """Return the score of a run that reached this limit. `subject` starts its reason, as in "the tests were"."""
        return Score(0.0, f"{subject} not done after {self.seconds:g} s{self._why}", marks=("tests_timed_out",))
