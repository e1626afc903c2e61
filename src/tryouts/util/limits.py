"""The limits of a process that fills in a user's templates."""

import faulthandler
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_SECONDS, MAX_CHARACTERS, MAX_MEMORY_BYTES = 3, 16_000_000, 1 << 30  # for one prompt


def limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # not every system has this cap
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


@contextmanager
def limit_time() -> Iterator[None]:
    """End the process if the block takes too long, even in one long operation in C."""
    faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()
