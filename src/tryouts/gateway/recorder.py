"""Stand between an agent and a model: apply the candidate's settings, record each call, and keep the agent's clock."""

import asyncio
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from msgspec.structs import replace

from ..models.model import Model, count_tokens
from ..records import Listener, Message, Reply, Request, Settings
from ..records.conversation import with_system
from ..wire.stream import ReplyStream

_DOUBTFUL_SILENCE_S = 60


class Exchange(NamedTuple):
    """One request and its reply. An agent sends its whole conversation each time, so only the new messages are kept."""

    new_messages: Sequence[Message]
    reply: Reply


class Recorder:
    """A model for one attempt of an agent.

    Its clock starts when it is made. Time that the server spent on a failed try is taken off the clock, which then
    pauses until the next try begins.
    """

    def __init__(self, model: Model, settings: Settings, seed: int) -> None:
        self.info, self.settings = model.info, settings
        self.max_tokens = model.info.max_tokens(settings)
        self.exchanges: list[Exchange] = []  # in the order that they ended
        self.error: str | None = None  # why the server failed for good
        self._model, self._next_seed = model, seed
        self._open: set[_OpenRequest] = set()
        self._agent_settings, self._merged_settings = Settings(), settings
        self._conversation: Sequence[Message] = ()
        self._counted_s, self._counted_at = 0.0, perf_counter()

    @property
    def elapsed_s(self) -> float:
        is_paused = any(request.awaits_retry for request in self._open)
        return self._counted_s + (0 if is_paused else perf_counter() - self._counted_at)

    @property
    def left_s(self) -> float:
        return (self.settings.deadline_s or float("inf")) - self.elapsed_s

    @property
    def is_expired(self) -> bool:
        """Whether the deadline has passed. While the server is long silent it has not, as that try may yet fail."""
        return self.left_s <= 0 and not any(request.silence_s > _DOUBTFUL_SILENCE_S for request in self._open)

    async def chat(self, request: Request) -> Reply:
        tracker = _OpenRequest(self, request.listener or Listener())
        messages = with_system(request.messages, self.settings.system)
        if request.settings != self._agent_settings:  # this is rare, and merging delays the first token
            self._agent_settings, self._merged_settings = request.settings, self.settings.over(request.settings)
        request = replace(
            request,
            messages=messages,
            settings=self._merged_settings,
            max_tokens=self.max_tokens,  # agents guess theirs, and Pi's guess can be 1
            seed=self._next_seed % 2**31,
            listener=tracker,
            stops_loops=True,
        )
        self._next_seed += 1
        self._open.add(tracker)
        reply = None
        try:
            reply = await self._model.chat(request)
        finally:
            reply = reply or tracker.partial_reply()
            # A prompt that did not fit, or a reply that did not parse, is no fault of the server's, so its time counts.
            self.adjust_clock(tracker.failed_try_s if reply.status in ("context_overflow", "invalid_answer") else 0)
            self._open.remove(tracker)
            recorded = reply if reply.call else replace(reply, call=tracker.partial_reply().call)
            self.exchanges.append(Exchange(self._take_new_messages(messages), recorded))
        if reply.status == "error":
            self.error = reply.detail
        if self.error or self.is_expired:
            await asyncio.Future()  # the attempt is over, so its agent must not act on this reply
        return reply

    async def count_tokens(self, request: Request) -> int:
        messages, settings = with_system(request.messages, self.settings.system), self.settings.over(request.settings)
        return await count_tokens(self._model, replace(request, messages=messages, settings=settings))

    def adjust_clock(self, seconds: float) -> None:
        """Add `seconds` to the time used so far. Call it, if only with 0, before the clock pauses or resumes."""
        self._counted_s, self._counted_at = max(0, self.elapsed_s + seconds), perf_counter()

    def _take_new_messages(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Return the messages that neither the last request nor its reply held, and remember this conversation."""
        earlier, self._conversation = self._conversation, messages
        pairs = enumerate(zip(earlier, messages, strict=False))
        start = next((index for index, (old, new) in pairs if old != new), len(earlier))
        if 0 < start == len(earlier) < len(messages) and messages[start].role == "assistant":
            start += 1
        return messages[start:]


class _OpenRequest(Listener):
    """Follows the tries of one request for the clock, and keeps their tokens in case the deadline ends it."""

    def __init__(self, recorder: Recorder, client: Listener) -> None:
        self._recorder, self._client = recorder, client
        self.awaits_retry, self.failed_try_s = False, 0.0
        self._start_try()

    def _start_try(self) -> None:
        self._stream, self._began_at, self._clock_s = ReplyStream(), perf_counter(), self._recorder.elapsed_s

    @property
    def silence_s(self) -> float:
        return perf_counter() - self._began_at - (self._stream.last_token_s or 0)

    def on_send(self) -> None:
        self._recorder.adjust_clock(0)
        self.awaits_retry = False
        self._start_try()

    def on_accept(self) -> None:
        self._client.on_accept()

    def on_tokens(self, text: str | None, reasoning: str | None) -> None:
        self._client.on_tokens(text, reasoning)
        self._stream.add_tokens(text, reasoning, perf_counter() - self._began_at, of_tool=not (text or reasoning))

    def on_failure(self) -> None:
        self.failed_try_s = max(0, self._recorder.elapsed_s - self._clock_s)
        self._recorder.adjust_clock(-self.failed_try_s)
        self.awaits_retry = True
        self._client.on_failure()

    def partial_reply(self) -> Reply:
        return replace(self._stream.reply(perf_counter() - self._began_at), status="timeout")
