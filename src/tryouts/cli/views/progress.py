"""Live progress on standard error."""

import datetime
import sys
import time
from typing import TYPE_CHECKING

from ...progress import Progress
from ...util.escaping import for_terminal
from .terminal import console

if TYPE_CHECKING:
    import rich.progress

_LOG_EVERY_S = 15


class TerminalProgress(Progress):
    """A bar with the tokens so far and the time left; or, into a pipe or a log, a line now and then."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._said: set[str] = set()
        self._label, self._done, self._total = "", 0, 0
        self._tokens = 0
        self._began = self._logged = 0.0

    def note(self, text: str) -> None:
        if text not in self._said:  # each round would say it again
            self._said.add(text)
            print(for_terminal(text), file=sys.stderr)

    def begin(self, label: str, total: int | None = None) -> None:
        self.end()
        self._label, self._done, self._total = for_terminal(label), 0, total or 0
        self._tokens = 0
        self._began = self._logged = time.monotonic()
        if sys.stderr.isatty():
            from rich import progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TextColumn("{task.fields[state]}"),
                console=console(stderr=True),
                transient=True,
                refresh_per_second=4,
            )
            self._bar.add_task(self._label, total=total, state=self._state())
            self._bar.start()

    def advance(self) -> None:
        self._done += 1
        self._show()

    def wrote(self, tokens: int) -> None:
        self._tokens += tokens
        self._show()

    def _show(self) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, state=self._state())
        elif time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged = time.monotonic()
            self.note(f"{self._label}: {self._state()}")

    def end(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _state(self) -> str:
        parts = [f"{self._done}/{self._total}"] if self._total else []
        if self._tokens:
            parts.append(f"{self._tokens:,} tokens")
        if self._total and self._done:
            left_s = (time.monotonic() - self._began) / self._done * (self._total - self._done)
            parts.append(f"{datetime.timedelta(seconds=round(left_s))} left")
        return ", ".join(parts)
