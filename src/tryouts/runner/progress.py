"""What a run tells as it goes."""


class Progress:
    """Shows nothing. Subclass it to follow a run."""

    def note(self, text: str) -> None:
        """Something that the user should read."""

    def begin(self, label: str, total: int | None = None) -> None:
        """A step starts, and ends the one before. `total` is how many Attempts it holds."""

    def advance(self) -> None:
        """An Attempt has ended."""

    def end(self) -> None:
        """The last step has ended."""
