"""A second core, which counts failures, writes texts and draws images while the leaderboards are worked out."""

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


class Helper:
    def __enter__(self) -> Self:
        # Only a fork is a process that does not run the caller's script again. It is safe only without other threads,
        # and vl-convert has some that Python does not see.
        can_fork = sys.platform == "linux" and threading.active_count() == 1 and "vl_convert" not in sys.modules
        self._executor: Executor = (
            ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _end_with_parent)
            if can_fork
            else ThreadPoolExecutor(1)
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Returns what waits for the result. Jobs are done in turn."""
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


def _end_with_parent() -> None:
    """Or, after `kill -9`, it would hold the report's lock for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
