"""Decide when another request may go to a server whose slots we chose. Filling all slots is not always fastest."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import psutil

from ..machine.hardware import main_gpu
from ..machine.slots import Slots
from ..records.conversation import CHARACTERS_PER_TOKEN
from ..wire.stream import ReplyStream

MAX_PACED_PROMPTS = 256  # the pacer looks at only this many of a task's prompts
_TEMPLATE_TOKENS = 24  # about what a chat template puts before every prompt
_GPU_STEP_TOKENS = 32
# The length that we assume for a reply before any has ended. In the mean, it counts as _GUESS_WEIGHT replies.
_GUESSED_TOKENS, _GUESSED_THINKING_TOKENS, _GUESS_WEIGHT = 512, 4096, 2
_HEADROOM = 1.5  # long replies stay longer, so those in flight are longer than the average


class InFlight(NamedTuple):
    """A request that is being answered, or is about to be."""

    prompt_tokens: int  # an estimate
    max_tokens: int
    stream: ReplyStream


class Pacer:
    """Holds a request back for either of two reasons.

    - The slots share one context, and when it runs out the server drops every reply that it is working on.
    - Each slot reads a shared prefix for itself. With a long prefix and short replies, that costs more than it gains.
    """

    def __init__(self, slots: Slots, prompts: Sequence[str], *, thinks: bool) -> None:
        """Work out how much of the prompts is cached with each number of slots. They are sent in this order."""
        self._slots, self._guess = slots, _GUESSED_THINKING_TOKENS if thinks else _GUESSED_TOKENS
        # The fixed cost of one decoding step, as the prompt tokens that could be read in that time.
        self._step_tokens = _GPU_STEP_TOKENS if main_gpu() else psutil.cpu_count(logical=False) or 2
        shared = [_TEMPLATE_TOKENS + _common_prefix_length(*pair) / CHARACTERS_PER_TOKEN for pair in pairwise(prompts)]
        # With `used` slots in use, a slot's next prompt comes `used` after its last, and only their prefix is cached.
        self._cached_tokens = {
            used: sum(min(shared[start : start + used]) for start in range(len(prompts) - used))
            for used in range(1, self._slots.count + 1)
        }
        self._prompts = len(prompts)
        self._replies = self._reply_tokens = 0

    def record_reply(self, reply: ReplyStream) -> None:
        """Add a finished reply's length to the mean."""
        self._replies += 1
        self._reply_tokens += reply.output_tokens or reply.chunks

    def admits(self, new: InFlight, flights: Collection[InFlight]) -> bool:
        """Return whether the `new` request may be sent now, beside those in flight."""
        return not flights or (len(flights) < self._best_slot_count(flights) and self._fit_context([new, *flights]))

    def _best_slot_count(self, flights: Collection[InFlight]) -> int:
        """Return the number of slots that finishes the work soonest, if replies stay as long as those so far."""
        so_far = sum(flight.stream.chunks for flight in flights) / len(flights)
        steps = self._prompts * max(so_far, self._reply_tokens / max(1, self._replies))
        costs = {used: self._step_tokens * steps / used - cached for used, cached in self._cached_tokens.items()}
        return min(reversed(costs), key=costs.__getitem__)

    def _fit_context(self, flights: Sequence[InFlight]) -> bool:
        """Return whether these requests and their likely replies fit in the context that the slots share."""
        if not self._slots.shared_tokens:
            return True
        typical = (_GUESS_WEIGHT * self._guess + self._reply_tokens) / (_GUESS_WEIGHT + self._replies)
        needs = (f.prompt_tokens + min(f.max_tokens, _HEADROOM * max(typical, f.stream.chunks)) for f in flights)
        return sum(needs) <= self._slots.shared_tokens


def _common_prefix_length(one: str, other: str) -> int:
    return bisect_left(range(min(len(one), len(other))), True, key=lambda end: one[: end + 1] != other[: end + 1])
