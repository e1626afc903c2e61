"""What a run tells as it goes."""

import sys

from .util.escaping import for_terminal


def notify(text: str) -> None:
    """Tell the user something that they should know, such as why they are kept waiting."""
    print(for_terminal(text), file=sys.stderr, flush=True)


class Progress:
    """Hears how a run is going.

    Shows nothing. Subclass it to follow a run.
    """

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def begin(self, label: str, total: int | None = None) -> None:
        """A step starts, and ends the one before. `total` is how many attempts it holds."""

    def advance(self) -> None:
        """An attempt has ended."""

    def wrote(self, tokens: int) -> None:
        """About so many more tokens have arrived. It is told every second while attempts are made, even of none."""

    def end(self) -> None:
        """The last step has ended."""


class Overall(Progress):
    """Shows steps that run side by side as one, which its owner ends."""

    def __init__(self, shown: Progress, label: str) -> None:
        self._shown, self._label, self._left = shown, label, 0

    def note(self, text: str) -> None:
        self._shown.note(text)

    def begin(self, label: str, total: int | None = None) -> None:
        self._left += total or 0
        self._shown.begin(self._label, self._left)

    def advance(self) -> None:
        self._left -= 1
        self._shown.advance()

    def wrote(self, tokens: int) -> None:
        self._shown.wrote(tokens)
