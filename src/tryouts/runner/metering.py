"""Keep with a run the machine that it ran on, and what the server took of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..runtimes.machine import this_machine
from ..runtimes.memory import Meter
from ..runtimes.server import Server
from ..store.attempts import Run
from ..store.database import Database
from ..store.speed import Circumstances, add_circumstances


@contextmanager
def metered(db: Database, run: Run, server: Server) -> Iterator[None]:
    """Enter once the model is loaded."""
    meter = Meter(server.processes)
    try:
        with meter:
            yield
    finally:  # at the end, when the work has had time to heat the machine
        add_circumstances(db, run.id, Circumstances(machine=this_machine(), footprint=meter.footprint))
