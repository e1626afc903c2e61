"""Write text, tables, JSON and live progress to the terminal, with control characters escaped."""

import datetime
import sys
import textwrap
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...progress import Progress
from ...records.events import Event, Note, StepAdvanced, StepEnded, StepStarted, TokensWritten
from ...util.escaping import for_terminal
from .markup import collected, html_line, html_table

if TYPE_CHECKING:
    import rich.progress

_LOG_EVERY_S = 15


def _console(*, stderr: bool = False) -> Console:
    """Return a Rich console that interprets no markup, and wraps lines on a terminal but not in a pipe."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 400)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line of plain text in a Rich style, such as "bold"."""
    if (parts := collected.get()) is not None:
        parts.append(html_line(text, bold=style == "bold"))
    else:
        _console(stderr=stderr).print(Text(for_terminal(text), style), soft_wrap=True)


def show_field(label: str, text: str) -> None:
    """Print an indented label with its text beside it, or nothing if the text is empty."""
    if text:
        say(f"  {label + ':':<11}{textwrap.indent(text, ' ' * 13).lstrip()}")


def show_json(record: object) -> None:
    from ...exchange.export import json_line

    print(json_line(record), end="", flush=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: Sequence[str] = ()) -> None:
    """Print a table. The columns whose headings are in `numeric` are aligned to the right."""
    if (parts := collected.get()) is not None:
        parts.append(html_table(headings, rows, numeric))
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        right = heading in numeric
        table.add_column(
            Text(for_terminal(heading)), justify="right" if right else "left", overflow="fold", no_wrap=right
        )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(for_terminal(cell)) for cell in row))
    _console().print(table)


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
                console=_console(stderr=True),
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
