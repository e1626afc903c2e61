"""Run Python tests and their solution in two sandboxes, and relay the messages between them."""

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

from ...util.stopping import on_stop
from ..base import Exceeded, Sandbox
from ..run import sandboxed
from ..toolchains import python
from .guest import frames
from .guest.reuse import MACHINES, NEEDS_FRESH_SANDBOX
from .guest.roles import RESULT_PREFIX

_REUSABLE = sys.platform == "linux" and platform.machine() in MACHINES
_KILLED_BY_SECCOMP = 128 + 31
_PURE = r"(?:math|random|string|typing|copy|re|itertools|functools|collections|heapq|hashlib|unittest|solution)"
_OTHER_IMPORT = re.compile(
    rf"(?m)^[ \t]*+(?:from (?!{_PURE} )(?=\S+ import )|import (?!{_PURE}(?: as \w+)?$))|__import__|mock|builtins"
)
_IDLE_S = 2  # an idle sandbox is still polled, which would disturb the timing of a model


class PythonTestJob(msgspec.Struct, frozen=True):
    given: str  # code that runs first, in both sandboxes
    readings: list[str]  # ways to read the solution from the reply; the first that compiles is run
    tests: str
    names: list[str]  # that the tests take from the solution


class PythonTestResult(msgspec.Struct, frozen=True):
    failure: str = ""  # empty if the tests passed
    exceeded: Exceeded | None = None


_ENDED = PythonTestResult("the code ended its process before the tests were done")
_idle: dict["_SandboxPair", threading.Timer] = {}  # pairs kept for reuse, with the timers that close them


def run_tests(job: PythonTestJob, seconds: float) -> PythonTestResult:
    """Run the tests against the solution: in a reused pair of sandboxes if possible, or else in a fresh pair."""
    result = _REUSABLE and (_take_idle_pair() or _SandboxPair(reused=True)).run(job, seconds)
    return result or _SandboxPair(reused=False).run(job, seconds) or _ENDED


class _SandboxPair:
    def __init__(self, *, reused: bool) -> None:
        self.reused = reused
        files = {f"guest/{path.name}": path.read_bytes() for path in (Path(__file__).parent / "guest").glob("*.py")}
        entry = "reuse import serve" if reused else "roles import run_role"
        with ExitStack() as stack:

            def start_sandbox(role: str) -> Sandbox:
                command = ["python", "-S", "-c", f"from guest.{entry} as main; main({role!r})"]
                return stack.enter_context(sandboxed(command, files=files, toolchains=[python()]))

            self.tests, self.solution = start_sandbox("tests"), start_sandbox("solution")
            self.close = stack.pop_all().close
        if reused:  # a confined fork can exceed little but its time, so it is polled less often
            self.tests.watch_interval_s = self.solution.watch_interval_s = Sandbox.watch_interval_s

    def run(self, job: PythonTestJob, seconds: float) -> PythonTestResult | None:
        """Run one job, then keep or close the pair. Return None if the job must be run again in a fresh pair."""
        with ExitStack() as stack:
            stack.callback(self.close)
            timer = _start_timer(seconds, lambda: self._kill("time"))
            try:
                with on_stop(self._kill):
                    result, reusable = self._relay_messages(job)
            finally:
                timer.cancel()
                timer.join()
            if reusable and not self.solution.exceeded:
                stack.pop_all()
                _idle[self] = _start_timer(_IDLE_S, lambda: self.close() if _idle.pop(self, None) else None)
            return result

    def _relay_messages(self, job: PythonTestJob) -> tuple[PythonTestResult | None, bool]:
        """Pass messages between the two sandboxes. Return the tests' result, and whether the pair can be reused."""
        message, sandbox, tests_started = json.dumps(msgspec.structs.asdict(job)).encode(), self.tests, False
        try:
            while not (message := _send_and_receive(sandbox := self.tests, message)).startswith(RESULT_PREFIX):
                tests_started = True
                message = _send_and_receive(sandbox := self.solution, message) or b"nothing"
        except (EOFError, OSError):
            return self._explain_broken_pipe(sandbox, tests_started), False
        result = PythonTestResult(message.removeprefix(RESULT_PREFIX).decode())
        with suppress(EOFError, OSError):
            if self.reused and _imports_only_pure_modules(job):
                return result, not _send_and_receive(self.solution, b"")  # an empty message ends the solution's fork
        return result, False

    def _explain_broken_pipe(self, sandbox: Sandbox, tests_started: bool) -> PythonTestResult | None:
        """Return the result for a sandbox that stopped answering, or None if the job needs a fresh pair."""
        if exceeded := self.solution.exceeded or self.tests.exceeded:
            return PythonTestResult(f"the code exceeded its limit of {exceeded}", exceeded)
        if self.reused and (sandbox.wait(1) in (NEEDS_FRESH_SANDBOX, _KILLED_BY_SECCOMP) or not tests_started):
            return None
        if not tests_started:  # no code of the model's has run yet
            sandbox.kill()
            stderr = sandbox.stderr.read(2000).decode(errors="replace")
            raise RuntimeError(f"Python did not start in the sandbox: {stderr}")
        return _ENDED

    def _kill(self, exceeded: Exceeded | None = None) -> None:
        for sandbox in (self.solution, self.tests):
            sandbox.kill(exceeded)


def _imports_only_pure_modules(job: PythonTestJob) -> bool:
    """Return whether the tests avoid modules such as `sys`, through which they could affect the next job's tests."""
    return not _OTHER_IMPORT.search(f"{job.given}\n{job.tests}")


def _send_and_receive(sandbox: Sandbox, message: bytes) -> bytes:
    frames.send(sandbox.stdin, message)
    return frames.receive(sandbox.stdout)


def _start_timer(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _take_idle_pair() -> _SandboxPair | None:
    with suppress(KeyError):
        pair, timer = _idle.popitem()
        timer.cancel()
        return pair
    return None


@atexit.register
def _close_idle_pairs() -> None:
    while pair := _take_idle_pair():
        pair.close()
