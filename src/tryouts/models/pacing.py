"""Decide when one more request may go to a server whose slots we chose. Filling them all is not always soonest."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import psutil

from ..machine.hardware import main_gpu
from ..machine.slots import Slots
from ..records.conversation import CHARACTERS_PER_TOKEN
from ..wire.stream import ReplyStream

HORIZON = 256  # the first so many prompts tell enough of the rest
_TEMPLATE_TOKENS = 24  # that a chat template puts before every prompt
_GPU_STEP_TOKENS = 32
# What a reply is taken to need until some have ended, and how many replies that guess weighs as much as.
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
        """`prompts` are in the order that they will be sent."""
        self._slots, self._guess = slots, _GUESSED_THINKING_TOKENS if thinks else _GUESSED_TOKENS
        # The fixed cost of one decoding step, as the prompt tokens that could be read in that time.
        self._step_tokens = _GPU_STEP_TOKENS if main_gpu() else psutil.cpu_count(logical=False) or 2
        shared = [_TEMPLATE_TOKENS + _shared_length(*pair) / CHARACTERS_PER_TOKEN for pair in pairwise(prompts)]
        # With `used` slots in use, a slot's next prompt comes `used` after its last, and only their prefix is cached.
        self._cached_tokens = {
            used: sum(min(shared[start : start + used]) for start in range(len(prompts) - used))
            for used in range(1, self._slots.count + 1)
        }
        self._prompts = len(prompts)
        self._replies = self._reply_tokens = 0

    def record_reply(self, reply: ReplyStream) -> None:
        """Learn from a reply that has ended."""
        self._replies += 1
        self._reply_tokens += reply.output_tokens or reply.chunks

    def admits(self, new: InFlight, flights: Collection[InFlight]) -> bool:
        return not flights or (len(flights) < self._worthwhile(flights) and self._fit([new, *flights]))

    def _worthwhile(self, flights: Collection[InFlight]) -> int:
        """The slots that finish the work soonest, if replies are as long as those so far."""
        so_far = sum(flight.stream.chunks for flight in flights) / len(flights)
        steps = self._prompts * max(so_far, self._reply_tokens / max(1, self._replies))
        costs = {used: self._step_tokens * steps / used - cached for used, cached in self._cached_tokens.items()}
        return min(reversed(costs), key=costs.__getitem__)

    def _fit(self, flights: Sequence[InFlight]) -> bool:
        if not self._slots.shared_tokens:
            return True
        usual = (_GUESS_WEIGHT * self._guess + self._reply_tokens) / (_GUESS_WEIGHT + self._replies)
        needs = (
            each.prompt_tokens + min(each.max_tokens, _HEADROOM * max(usual, each.stream.chunks)) for each in flights
        )
        return sum(needs) <= self._slots.shared_tokens


def _shared_length(one: str, other: str) -> int:
    """Of the start that two texts have in common."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda end: one[: end + 1] != other[: end + 1])
