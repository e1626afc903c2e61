"""The two sandboxes of a test run, and the messages between them."""

import atexit
import json
import platform
import re
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from ..base import Exceeded, Sandbox
from ..run import sandboxed
from ..toolchains import python
from .guest import frames
from .guest.reuse import MACHINES, NEEDS_ITS_OWN
from .guest.roles import VERDICT

_REUSABLE = sys.platform == "linux" and platform.machine() in MACHINES
_KILLED_BY_SECCOMP = 128 + 31
_PURE = r"(?:math|random|string|typing|copy|re|itertools|functools|collections|heapq|hashlib|unittest|solution)"
_OTHER_IMPORT = re.compile(
    rf"(?m)^[ \t]*+(?:from (?!{_PURE} )(?=\S+ import )|import (?!{_PURE}(?: as \w+)?$))|__import__|mock|builtins"
)
_IDLE_S = 2  # a sandbox is watched all the while, which would disturb the timing of a model


class PythonTestJob(msgspec.Struct, frozen=True):
    given: str  # runs first, on both sides
    readings: list[str]  # of the solution; the first that compiles is run
    tests: str
    names: list[str]  # that the tests take from the solution


class PythonTestResult(msgspec.Struct, frozen=True):
    failure: str = ""  # empty where the tests ran to their end
    exceeded: Exceeded | None = None


def run_tests(trial: PythonTestJob, seconds: float) -> PythonTestResult:
    verdict = _REUSABLE and (_take_idle() or _Pair(reused=True)).run(trial, seconds)
    return verdict or _Pair(reused=False).run(trial, seconds) or _ENDED


_ENDED = PythonTestResult("the code ended its process before the tests were done")


class _Pair:
    def __init__(self, *, reused: bool) -> None:
        self.reused = reused
        files = {f"guest/{path.name}": path.read_bytes() for path in (Path(__file__).parent / "guest").glob("*.py")}
        entry = "reuse import serve" if reused else "roles import play"
        with ExitStack() as stack:
            self.tests, self.solution = (
                stack.enter_context(
                    sandboxed(
                        ["python", "-S", "-c", f"from guest.{entry} as go; go({role!r})"],
                        files=files,
                        toolchains=[python()],
                    )
                )
                for role in ("tests", "solution")
            )
            self.close = stack.pop_all().close
        for box in (self.tests, self.solution) if reused else ():  # a confined fork can exceed little but its time
            box.watch_interval_s = Sandbox.watch_interval_s

    def run(self, trial: PythonTestJob, seconds: float) -> PythonTestResult | None:
        """None where the code needs a sandbox of its own."""
        with ExitStack() as stack:
            stack.callback(self.close)
            clock = _after(seconds, self._out_of_time)
            try:
                verdict, fit_for_more = self._converse(trial)
            finally:
                clock.cancel()
                clock.join()
            if fit_for_more and not self.solution.exceeded:
                stack.pop_all()
                _keep_idle(self)
            return verdict

    def _converse(self, trial: PythonTestJob) -> tuple[PythonTestResult | None, bool]:
        message, box, heard = json.dumps(msgspec.structs.asdict(trial)).encode(), self.tests, False
        try:
            while not (message := _exchange(box := self.tests, message)).startswith(VERDICT):
                heard = True
                message = _exchange(box := self.solution, message) or b"nothing"
        except (EOFError, OSError):
            return self._broken(box, heard), False
        verdict = PythonTestResult(message.removeprefix(VERDICT).decode())
        with suppress(EOFError, OSError):
            return verdict, self.reused and _leaves_no_trace(trial) and self._end_fork()
        return verdict, False

    def _end_fork(self) -> bool:
        return not _exchange(self.solution, b"")

    def _broken(self, box: Sandbox, heard: bool) -> PythonTestResult | None:
        if exceeded := self.solution.exceeded or self.tests.exceeded:
            return PythonTestResult(f"the code exceeded its limit of {exceeded}", exceeded)
        if self.reused and (box.wait(1) in (NEEDS_ITS_OWN, _KILLED_BY_SECCOMP) or not heard):
            return None
        if not heard:  # no code of the model's has run yet
            box.kill()
            raise RuntimeError(f"Python did not start in the sandbox: {box.stderr.read(2000).decode(errors='replace')}")
        return _ENDED

    def _out_of_time(self) -> None:
        for box in (self.solution, self.tests):
            box.kill("time")


def _leaves_no_trace(trial: PythonTestJob) -> bool:
    """The next attempt's tests run in the same process, which a module such as `sys` could have changed."""
    return not _OTHER_IMPORT.search(f"{trial.given}\n{trial.tests}")


def _exchange(box: Sandbox, message: bytes) -> bytes:
    frames.send(box.stdin, message)
    return frames.receive(box.stdout)


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


_idle: dict[_Pair, threading.Timer] = {}


def _keep_idle(pair: _Pair) -> None:
    _idle[pair] = _after(_IDLE_S, lambda: pair.close() if _idle.pop(pair, None) else None)


def _take_idle() -> _Pair | None:
    with suppress(KeyError):
        pair, timer = _idle.popitem()
        timer.cancel()
        return pair
    return None


@atexit.register
def _close_idle() -> None:
    while pair := _take_idle():
        pair.close()
