"""Pass on the tokens of several calls as one reply."""

from time import perf_counter

from ..records import Listener


class StreamRelay(Listener):
    """Text that has been passed on cannot be taken back. So after it, later calls are silent until the end."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._passed: list[str] = []
        self._held: list[tuple[str | None, str | None]] = []
        self._hold_s, self._first_at, self._holds_text = 0.0, 0.0, False

    def expect(self, *, hold_s: float, hold_text: bool) -> None:
        """Tokens wait for `hold_s` after the first, so that an early failure goes unseen."""
        self._hold_s, self._holds_text = hold_s, hold_text

    def whole(self, reply: str) -> str:
        """The reply that the listener can still be given."""
        passed = "".join(self._passed)
        return reply if reply.startswith(passed) else f"{passed}\n\n{reply}"

    def on_send(self) -> None:
        self._held, self._first_at = [], 0.0
        self._holds_text |= any(self._passed)

    def on_tokens(self, text: str | None, reasoning: str | None) -> None:
        if not self._listener:
            return
        self._first_at = self._first_at or perf_counter()
        self._held.append((None if self._holds_text else text, reasoning))
        if perf_counter() - self._first_at >= self._hold_s:
            for each in self._held:
                self._passed.append(each[0] or "")
                self._listener.on_tokens(*each)
            self._held = []
