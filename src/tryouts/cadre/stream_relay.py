"""Pass on the tokens of several calls as one reply."""

from time import perf_counter

from ..records import Listener


class StreamRelay(Listener):
    """Forwards tokens to a listener. Sent text cannot be taken back, so once there is some, later calls send none."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._passed: list[str] = []
        self._held: list[tuple[str | None, str | None]] = []
        self._hold_s, self._first_at, self._holds_text = 0.0, 0.0, False

    def hold(self, *, hold_s: float, hold_text: bool) -> None:
        """Hold back the next call's tokens for `hold_s`, to hide an early failure. `hold_text` holds all its text."""
        self._hold_s, self._holds_text = hold_s, hold_text

    def final_text(self, reply: str) -> str:
        """Return the final text, put after whatever was already streamed if it does not start with that."""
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
            for held_text, held_reasoning in self._held:
                self._passed.append(held_text or "")
                self._listener.on_tokens(held_text, held_reasoning)
            self._held = []
