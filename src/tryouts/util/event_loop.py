"""Run coroutines from ordinary code, in a group, or in another thread."""

import asyncio
import signal
import sys
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

ctrl_c = threading.Event()  # set from a Ctrl-C until the coroutine that it cancelled has ended
_BLOCKED_S = 0.3  # a loop that has not run for this long after a Ctrl-C is held up by blocking code


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Unlike `asyncio.run`, this works in a notebook, whose loop is already running."""
    if asyncio._get_running_loop() is None:
        with asyncio.Runner() as runner, _cancelled_by_ctrl_c(task := runner.get_loop().create_task(coroutine)):
            return runner.get_loop().run_until_complete(task)
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(coroutine)
        try:
            result = thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # after an interrupt, so that servers are stopped
    if ctrl_c.is_set():  # the loop's thread gets no signal, so its result may come from programs that Ctrl-C ended
        raise asyncio.CancelledError
    return result


@contextmanager
def _cancelled_by_ctrl_c(task: asyncio.Task[Any]) -> Iterator[None]:
    """Have Ctrl-C cancel the task, even if blocking code such as an install keeps it from its next `await`.

    The first signal cancels the task and starts a timer, which the loop stops as soon as it runs. If the loop is
    blocked, the timer sends the signal again, and the handler raises CancelledError inside the blocking code.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    loop, is_blocked = task.get_loop(), threading.Event()

    def signal_again() -> None:
        is_blocked.set()
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:  # only a signal to the main thread ends the system call that it waits in
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def on_signal(*_: object) -> None:
        if not ctrl_c.is_set():
            ctrl_c.set()
            task.cancel()
            timer.start()
            loop.call_soon_threadsafe(timer.cancel)
        elif not is_blocked.is_set():
            raise KeyboardInterrupt  # a second Ctrl-C does not wait for servers to stop
        else:
            is_blocked.clear()
            if asyncio.current_task(loop):
                raise asyncio.CancelledError

    timer = threading.Timer(_BLOCKED_S, signal_again)
    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if ctrl_c.is_set():
            ctrl_c.clear()
            raise KeyboardInterrupt from None


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a `TaskGroup` that raises its first failure directly, not inside an `ExceptionGroup`."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class BackgroundLoop:
    """An event loop in a thread of its own, which slow work in the main loop cannot hold up."""

    def __init__(self, name: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=name, daemon=True)
        self._thread.start()

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def await_result(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.start(coroutine))

    def close(self) -> None:
        self.start(_cancel_other_tasks()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _cancel_other_tasks() -> None:
    if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)
