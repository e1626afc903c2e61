"""How a run tells what it is doing: as typed events, sent to a `Progress`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .records.events import Event, Note, StepAdvanced, StepEnded, StepStarted
from .util.escaping import for_terminal


class Progress:
    """Follows a run, and shows nothing.

    A subclass overrides `on_event` to get every event, or else any of `note`, `begin`, `advance` and `end`.
    """

    def on_event(self, event: Event) -> None:
        """Receive one event."""

    def note(self, text: str) -> None:
        """Report something that the user should read."""
        self.on_event(Note(text))

    def begin(self, label: str, total: int | None = None) -> None:
        """Report that a step of `total` attempts has started. It ends the step before."""
        self.on_event(StepStarted(label, total))

    def advance(self) -> None:
        """Report that one more of the step's attempts has ended."""
        self.on_event(StepAdvanced())

    def end(self) -> None:
        """Report that the step has ended."""
        self.on_event(StepEnded())


class CombinedProgress(Progress):
    """Reports steps that run side by side as one step, which its owner must end."""

    def __init__(self, target: Progress, label: str) -> None:
        self._target, self._label, self._left = target, label, 0

    def on_event(self, event: Event) -> None:
        match event:
            case Note(text):
                self._target.note(text)
            case StepStarted(_, total):
                self._left += total or 0
                self._target.begin(self._label, self._left)
            case StepAdvanced():
                self._left -= 1
                self._target.advance()
            case StepEnded():
                pass
            case _:
                self._target.on_event(event)


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(progress: Progress | None) -> Iterator[None]:
    """Send what `notify` is told during the block to `progress`."""
    token = _current.set(progress)
    try:
        yield
    finally:
        _current.reset(token)


def notify(text: str) -> None:
    """Tell the user something, such as why they must wait: through the run's `Progress`, or on standard error."""
    if progress := _current.get():
        progress.note(text)
    else:
        print(for_terminal(text), file=sys.stderr, flush=True)
