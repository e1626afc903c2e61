"""Use a second core to count failures, write texts and draw images while the leaderboards are computed."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Self, TypeVar

from ..errors import TryoutsError

T = TypeVar("T")


class BackgroundJobs:
    """Runs jobs one after another, in a forked process where that is safe and otherwise in a thread."""

    def __enter__(self) -> Self:
        # A spawned process would run the caller's script again. A fork is safe only without other threads, and
        # vl-convert has some that Python does not see.
        can_fork = sys.platform == "linux" and threading.active_count() == 1 and "vl_convert" not in sys.modules
        self._executor: Executor = (
            ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _exit_with_parent)
            if can_fork
            else ThreadPoolExecutor(1)
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Queue a job, and return a function that waits for its result."""
        try:
            future = self._executor.submit(work)
        except BrokenExecutor as error:
            (future := Future()).set_exception(error)

        def result() -> T:
            try:
                return future.result()
            except BrokenExecutor:
                raise TryoutsError("The process that writes texts and images ended. Free some memory.") from None

        return result


def _exit_with_parent() -> None:
    """Make this process exit when its parent does. After `kill -9` it would otherwise keep the report's lock."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
