"""Answer an agent under the candidate's settings, and keep its calls and its clock."""

import asyncio
from time import perf_counter
from typing import NamedTuple, cast

from msgspec.structs import replace

from ..models.client import Client, output_cap
from ..models.server import Request, with_system
from ..records import Attempt, Json, Settings
from ..wire.stream import Listener, Stream

_DOUBTFUL_SILENCE_S = 60


class Exchange(NamedTuple):
    """One call. An agent sends its whole conversation each time, so only what is new in it is kept."""

    added: list[Json]
    attempt: Attempt


class Recorder:
    """The clock starts when it is made. It gives back each try that the server failed, and stands until the next."""

    def __init__(self, client: Client, settings: Settings, seed: int) -> None:
        self.client, self.settings, self.seed = client, settings, seed
        self.max_tokens = output_cap(client.served, settings)
        self.exchanges: list[Exchange] = []  # in the order that they ended
        self.error: str | None = None  # a fault that lasted
        self._open: set[_Tries] = set()
        self._sent = 0
        self._asked, self._merged = Settings(), settings
        self._conversation: list[Json] = []
        self._counted_s, self._counted_at = 0.0, perf_counter()

    @property
    def elapsed_s(self) -> float:
        stands = any(tries.waiting for tries in self._open)
        return self._counted_s + (0 if stands else perf_counter() - self._counted_at)

    @property
    def left_s(self) -> float:
        return (self.settings.deadline_s or float("inf")) - self.elapsed_s

    @property
    def expired(self) -> bool:
        """Not while the server has long been silent: its next token or its fault shows whose time that was."""
        return self.left_s <= 0 and not any(tries.silence_s > _DOUBTFUL_SILENCE_S for tries in self._open)

    async def answer(self, asked: Request) -> Attempt:
        tries = _Tries(self, asked.listener)
        messages = with_system(cast(list[Json], list(asked.messages)), self.settings.system)
        if asked.settings != self._asked:  # seldom, and merging delays the first token
            self._asked, self._merged = asked.settings, self.settings.over(asked.settings)
        request = replace(
            asked,
            messages=messages,
            settings=self._merged,
            max_tokens=self.max_tokens,  # agents guess theirs, and Pi's guess can be 1
            seed=(self.seed + self._sent) % 2**31,
            listener=tries,
            stops_loops=True,
        )
        self._sent += 1
        self._open.add(tries)
        attempt = None
        try:
            attempt = await self.client.chat(request)
        finally:
            attempt = attempt or tries.abandoned()
            # What the model could not fit or could not write was no fault of the server's, so its time counts.
            self._count(tries.void_s if attempt.status in ("context_overflow", "invalid_answer") else 0)
            self._open.remove(tries)
            calls = attempt.calls or tries.abandoned().calls
            self.exchanges.append(Exchange(self._added(messages), replace(attempt, calls=calls)))
        if attempt.status == "error":
            self.error = attempt.detail
        if self.error or self.expired:
            await asyncio.Future()  # the attempt is over, and its agent must not act on this
        return attempt

    def _added(self, messages: list[Json]) -> list[Json]:
        earlier, self._conversation = self._conversation, messages
        same = next(
            (n for n, (old, new) in enumerate(zip(earlier, messages, strict=False)) if old != new), len(earlier)
        )
        repeats_reply = 0 < same == len(earlier) < len(messages) and messages[same]["role"] == "assistant"
        return messages[same + repeats_reply :]

    def _count(self, correction_s: float = 0) -> None:
        self._counted_s, self._counted_at = max(0, self.elapsed_s + correction_s), perf_counter()


class _Tries:
    """Follows one Request for the clock, and for the call that is left if the deadline ends it."""

    def __init__(self, meter: Recorder, listener: Listener | None) -> None:
        self._meter, self._listener = meter, listener
        self._stream, self._began_at, self._elapsed_s = Stream(), perf_counter(), meter.elapsed_s
        self.waiting = False
        self.void_s = 0.0  # of the last try that failed

    @property
    def silence_s(self) -> float:
        return perf_counter() - self._began_at - (self._stream.last_token_s or 0)

    def began(self) -> None:
        self._meter._count()
        self.waiting = False
        self._stream, self._began_at, self._elapsed_s = Stream(), perf_counter(), self._meter.elapsed_s

    def accepted(self) -> None:
        if self._listener:
            self._listener.accepted()

    def heard(self, text: str | None, reasoning: str | None) -> None:
        if self._listener:
            self._listener.heard(text, reasoning)
        self._stream.add(text, reasoning, perf_counter() - self._began_at, calls_tool=not (text or reasoning))

    def failed(self) -> None:
        self.void_s = max(0, self._meter.elapsed_s - self._elapsed_s)
        self._meter._count(-self.void_s)
        self.waiting = True
        if self._listener:
            self._listener.failed()

    def abandoned(self) -> Attempt:
        return replace(self._stream.attempt(perf_counter() - self._began_at), status="timeout")
