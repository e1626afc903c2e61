"""Do slow work in a thread that can be stopped, together with the processes that it waits for."""

import asyncio
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from .event_loop import ctrl_c
from .processes import kill_process_tree

T = TypeVar("T")

_TIDY_UP_S = 1  # work that takes longer than this to notice its stop is left behind
_GRACE_S = 0.2


class StoppableThread(threading.Thread, Generic[T]):
    """Does `work` at once. It is a daemon, so that work which ignores `stop` cannot hold up the program's exit."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(name="stoppable", daemon=True)
        self._work, self._variables = work, copy_context()
        self.outcome: Future[T] = Future()
        self.outcome.set_running_or_notify_cancel()
        self.is_stopped = False
        self.stop_actions: list[Callable[[], object]] = []
        self.start()

    def run(self) -> None:
        try:
            self.outcome.set_result(self._variables.run(self._work))
        except BaseException as error:
            self.outcome.set_exception(error)

    def stop(self) -> None:
        self.is_stopped = True
        for action in list(self.stop_actions):
            action()


@contextmanager
def on_stop(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` if this thread is stopped, to end the block's wait. The block then raises `CancelledError`."""
    if not isinstance(thread := threading.current_thread(), StoppableThread):
        yield
        return
    thread.stop_actions.append(action)
    try:
        if thread.is_stopped:
            action()
        yield
    finally:
        thread.stop_actions.remove(action)
        if thread.is_stopped:  # what the block found is the work of `action`, and must not become a result
            raise asyncio.CancelledError


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Call a slow function without holding up the event loop. Cancelling this stops it."""
    thread = StoppableThread(partial(work, *arguments))
    ended = asyncio.wrap_future(thread.outcome)
    try:
        await asyncio.wait([ended])
    except asyncio.CancelledError:
        thread.stop()
        await asyncio.wait([ended], timeout=_TIDY_UP_S)
        raise
    finally:
        ended.cancel()
    if ctrl_c.is_set():  # a terminal sends it to the work's processes too, which then seem to have failed
        raise asyncio.CancelledError
    return thread.outcome.result()


def run_program(
    command: Sequence[str | Path], *, input: bytes = b"", **options: Any
) -> subprocess.CompletedProcess[bytes]:
    """Run a program and capture its output. If that is interrupted or stopped, end all that the program started."""
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **streams | options) as process:

        def kill() -> None:
            if process.returncode is None:
                kill_process_tree(process.pid, _GRACE_S)

        try:
            with on_stop(kill):
                stdout, stderr = process.communicate(input)
        finally:
            kill()
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
