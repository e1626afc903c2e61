"""A run's progress in the terminal."""

import datetime
import sys
import time
from typing import TYPE_CHECKING

from ...progress import Progress
from ...records.events import Event, Note, StepAdvanced, StepEnded, StepStarted, TokensWritten
from ...util.escaping import for_terminal
from .terminal import console

if TYPE_CHECKING:
    import rich.progress

_LOG_EVERY_S = 15


class TerminalProgress(Progress):
    """Shows a run's progress on standard error: a bar on a terminal, or a line every 15 seconds in a pipe or log."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._said: set[str] = set()
        self._label, self._done, self._total = "", 0, 0
        self._tokens = 0
        self._began = self._logged = 0.0

    def on_event(self, event: Event) -> None:
        match event:
            case Note(text):
                self._say(text)
            case StepStarted(label, total):
                self._start_step(label, total)
            case StepAdvanced():
                self._done += 1
                self._redraw()
            case TokensWritten(count):
                self._tokens += count
                self._redraw()
            case StepEnded():
                self._remove_bar()

    def _say(self, text: str) -> None:
        if text not in self._said:  # each round of a run repeats its notes
            self._said.add(text)
            print(for_terminal(text), file=sys.stderr, flush=True)

    def _start_step(self, label: str, total: int | None) -> None:
        self._remove_bar()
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
            self._bar.add_task(self._label, total=total, state=self._status_text())
            self._bar.start()

    def _redraw(self) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, state=self._status_text())
        elif time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged = time.monotonic()
            self._say(f"{self._label}: {self._status_text()}")

    def _remove_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _status_text(self) -> str:
        parts = [f"{self._done}/{self._total}"] if self._total else []
        if self._tokens:
            parts.append(f"{self._tokens:,} tokens")
        if self._total and self._done:
            left_s = (time.monotonic() - self._began) / self._done * (self._total - self._done)
            parts.append(f"{datetime.timedelta(seconds=round(left_s))} left")
        return ", ".join(parts)
