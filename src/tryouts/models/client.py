"""Get a reply from a server whatever its passing faults, without our concurrency costing a case its score."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from ..errors import ServerError
from ..records import Attempt, Call, Json, Message, ServerInfo, Settings
from ..records.attempt import LOOP
from ..records.settings import AT_LOAD
from ..wire.faults import Fault
from ..wire.stream import Stream
from .loops import is_looping
from .pacing import CHARACTERS_A_TOKEN, Flight, Pacer
from .server import Request, Server, Timeouts, Translations, wants_thinking

DEFAULT_CAP = 8192
MOST_TRIES = 8
_MOST_SILENCES = 4
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.03, 60
_SILENCE_S, _FIRST_TOKEN_S, _PROBE_S = 30, 300, 120
_SLOWEST_TPS = 2  # of prefill, and of decoding a reply that comes whole
_CLOSING_WORDS = 64  # with which a server may end the reasoning, once its budget is spent
_RECONSIDER_S = 0.1  # how often a request that the pacer holds back is considered again
_CAPS = {"max_tokens", "max_completion_tokens"}
_INLINE_THOUGHT = re.compile(r"\s*<think>\s*[^\s<]")


def output_cap(served: ServerInfo, settings: Settings) -> int:
    cap = settings.max_tokens or served.reasoning_room(settings) or DEFAULT_CAP
    return min(cap, served.context or cap)


class Client:
    def __init__(self, server: Server, served: ServerInfo, settings: Settings, concurrency: int | None = None) -> None:
        self.server, self.served, self.settings = server, served, settings
        self.concurrency = 1 if settings.exact else concurrency or served.slots or 1
        self.keep_raw = False
        self.most_tries = MOST_TRIES
        self._translations: Translations = {}
        self._notes: dict[str, None] = {}
        lost = [*server.unhonoured(settings), *sorted(settings.given().keys() & AT_LOAD - server.taken_at_load())]
        self._unapplied = [f"{name} is not applied: this server has no way to take it" for name in lost]
        self._model: str | None = None
        self._slowest_first_token_s = 0.0
        self._in_flight: dict[Flight, int] = {}  # each request, and the most that have run beside it
        self._queue, self._slot_freed = asyncio.Lock(), asyncio.Event()
        self._pacer: Pacer | None = None
        self._ended_chunks = 0

    @property
    def notes(self) -> list[str]:
        """What happened that a reader of the results should know."""
        return [*self._standing_notes(), *self._notes]

    @property
    def chunks(self) -> int:
        """The pieces of replies that have come so far. With a local server, each is a token."""
        return self._ended_chunks + sum(flight.stream.chunks for flight in self._in_flight)

    def pace_for(self, conversations: Sequence[Sequence[Message | Json]]) -> None:
        """Where we chose the slots, use as many of them as finish these requests soonest, in this order."""
        if slots := self.server.chosen_slots:
            system = self.settings.system or ""
            prompts = ["\n".join([system, *map(_text, messages)]) for messages in conversations]
            self._pacer = Pacer(slots, prompts, thinks=bool(self.served.reasoning_room(self.settings)))

    async def probe(self) -> None:
        """Ready means that it completes a tiny request; a model list proves nothing. Raises ServerError."""
        if not self.server.chats:
            return
        request = Request(
            messages=[Message("user", "Say hello.")],
            settings=self.settings,
            max_tokens=min(4, output_cap(self.served, self.settings)),
        )
        patience = Timeouts(self.settings.load_timeout_s or _PROBE_S, self.settings.silence_s or _SILENCE_S)
        attempt = await self.chat(request, patience=patience)
        if attempt.status == "error":
            raise ServerError(f"{self.server.endpoint.origin} does not complete a tiny request: {attempt.detail}.")
        if attempt.reasoning or "<think" in attempt.reply:
            self.served = replace(self.served, thinks=True)

    async def chat(self, request: Request, patience: Timeouts | None = None) -> Attempt:
        """Never raises for the server's trouble: that comes back as the status `error`."""
        tries = silences = 0
        translations, capped = self._translations, True
        while True:
            body, raw = _translated(self.server.body(request), translations, capped), list[bytes]()
            async with self._slot(request) as flight:
                try:
                    waiting = patience or self._patience(request, silences)
                    tap = raw.append if self.keep_raw else None
                    attempt = await self.server.send(body, request, flight.stream, waiting, tap)
                    # Only now, since a refusal of one case may quote fields that are sound.
                    self._translations = self._translations | translations
                    return self._reviewed(attempt, request, tries, self._in_flight[flight], _raw(body, raw))
                except Fault as caught:
                    fault, crowd = caught, self._in_flight[flight]
            if request.listener:
                request.listener.failed()
            if fault.kind == "crowded" and crowd > 1:
                self.concurrency = min(self.concurrency, max(1, crowd // 2))
                self._notes["its slots share one context, which ran out, so fewer cases ran at once"] = None
                continue
            if fault.counts_the_cap and _CAPS & body.keys():  # the end of the context comes before the cap would
                capped = False
                continue
            if new := self.server.translation(body, fault):
                translations = translations | new
                continue
            tries, silences = tries + 1, silences + (fault.kind == "silent")
            most_silences = 2 if patience else _MOST_SILENCES
            lasting = fault.kind not in ("passing", "silent", "crowded")
            if lasting or tries == self.most_tries or silences == most_silences:
                return self._failed(fault, request, _raw(body, raw))
            first_wait_s = 0.5 if fault.status == 429 else _FIRST_WAIT_S
            await asyncio.sleep(min(fault.wait_s or first_wait_s * 2 ** (tries - 1), _LONGEST_WAIT_S))

    @asynccontextmanager
    async def _slot(self, request: Request) -> AsyncIterator[Flight]:
        prompt_tokens = sum(len(_text(message)) for message in request.messages) // CHARACTERS_A_TOKEN
        flight = Flight(prompt_tokens, request.max_tokens, self.server.new_stream())
        if request.stops_loops and request.settings.stop_loops is not False:
            flight.stream.is_looping = partial(self._is_looping, request)
        async with self._queue:  # first come, first served
            while not self._admits(flight):
                self._slot_freed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECONSIDER_S if self._pacer else None):
                        await self._slot_freed.wait()
            self._in_flight[flight] = 0
        for each, crowd in self._in_flight.items():
            self._in_flight[each] = max(crowd, len(self._in_flight))
        try:
            yield flight
        finally:
            del self._in_flight[flight]
            self._ended_chunks += flight.stream.chunks
            if self._pacer and flight.stream.complete:
                self._pacer.count(flight.stream)
            self._slot_freed.set()

    def _admits(self, flight: Flight) -> bool:
        if len(self._in_flight) >= self.concurrency:
            return False
        return not self._pacer or self._pacer.admits(flight, self._in_flight)

    def _is_looping(self, request: Request, stream: Stream) -> bool:
        """Looks at the part that the model is writing: its tool calls, else its answer, else its reasoning."""
        temperature = request.settings.temperature
        greedy = (self.served.sampling.get("temperature") if temperature is None else temperature) == 0
        if stream.tool_calls:  # their arguments are data or code, which get more patience
            chunks, greedy = [piece for _, _, pieces in stream.tool_calls for piece in pieces], False
        elif stream.text or not self.server.limits_thinking(request.settings):
            chunks = stream.text or stream.reasoning
        else:
            return False
        return is_looping(chunks, map(_text, request.messages), greedy=greedy)

    def _patience(self, request: Request, silences: int) -> Timeouts:
        """Generous, and more so after each silence, so that slow hardware costs time and never points."""
        if silence_s := request.settings.silence_s:
            return Timeouts(silence_s, silence_s)
        # The server reads the prompts that came before this one first.
        tokens = sum(each.prompt_tokens for each in self._in_flight if not each.stream.chunks)
        if request.settings.stream is False or self.concurrency > (self.served.slots or 1):
            tokens += request.max_tokens  # the first sign of life may wait for a whole reply
        first_token_s = _FIRST_TOKEN_S + tokens / _SLOWEST_TPS
        # Other slots' prefill can hold up this one's decoding, and some servers hold back a tool call until it ends.
        may_stall = request.tools or (self._pacer and self.concurrency > 1)
        next_token_s = first_token_s if may_stall else _SILENCE_S + 2 * self._slowest_first_token_s
        return Timeouts(first_token_s, next_token_s * 2**silences)

    def _reviewed(self, attempt: Attempt, request: Request, retries: int, crowd: int, raw: dict[str, str]) -> Attempt:
        """Catch what a server does silently: cutting the prompt, ignoring the cap, swapping the model."""
        call, status, detail = attempt.calls[0], attempt.status, attempt.detail
        self._slowest_first_token_s = max(self._slowest_first_token_s, call.first_token_s or 0)
        ignored = [*self._ignored(attempt, request)]
        self._notes |= dict.fromkeys(ignored)
        if self.server.rewrites:
            self._model = call.model
        elif call.model and not self._model:
            self._model = call.model
            if call.model != self.server.model:
                self._notes[f"asked for {self.server.model}; the replies name {call.model}"] = None
        if call.model and call.model != self._model:
            status, detail = "error", f"the model changed during the run, from {self._model} to {call.model}"
        elif not self.server.rewrites and (words := _words_if_cut(request, call)):
            status = "context_overflow"
            detail = f"the server read {call.prompt_tokens} tokens of a prompt of {words} words; raise its context size"
            call = replace(call, first_token_s=None, first_answer_s=None, last_token_s=None)
        elif call.prompt_tokens and call.prompt_tokens >= (self.served.context or float("inf")):
            status = "context_overflow"  # cut to fit, or run past the window by a server that does not check
            detail = f"the prompt fills the context of {self.served.context} tokens; raise the context size"
            call = replace(call, first_token_s=None, first_answer_s=None, last_token_s=None)
        elif call.finish_reason == LOOP:
            status, detail = "cut_off", "the reply went round in a loop, and was stopped"
        elif call.finish_reason == "length":
            full = (call.prompt_tokens or 0) + (call.output_tokens or 0) >= (self.served.context or float("inf"))
            status = "cut_off"
            detail = f"the reply reached the {'end of the context' if full else f'output cap of {request.max_tokens}'}"
        call = replace(call, concurrency=crowd, retries=retries, notes=(*self._standing_notes(), *ignored))
        return replace(
            attempt, status=status, detail=detail, calls=(call,), max_tokens=request.max_tokens, artifacts=raw
        )

    def _ignored(self, attempt: Attempt, request: Request) -> Iterator[str]:
        """Servers pass over fields that they do not know, so only the reply shows whether a limit holds."""
        call, settings = attempt.calls[0], request.settings
        if max(call.output_tokens or 0, call.chunks) > request.max_tokens + 1:
            yield "the server ran past the output cap"
        if request.response_schema and call.finish_reason == "stop" and not _is_json(attempt.answer):
            yield "the server does not hold replies to a JSON schema, so one may lose points for its form"
        if wants_thinking(settings) is False:
            if attempt.reasoning.strip() or _INLINE_THOUGHT.match(attempt.reply):
                yield "thinking is turned off, but the model reasons all the same"
        elif (budget := settings.reasoning_budget or 0) > 0:
            room = budget + len((settings.reasoning_budget_message or "").split()) + _CLOSING_WORDS
            if len(attempt.reasoning.split()) > room:
                yield "the model reasons past its budget"

    def _failed(self, fault: Fault, request: Request, raw: dict[str, str]) -> Attempt:
        attempt = Attempt(status="error", detail=self.server.endpoint.redact(str(fault)), max_tokens=request.max_tokens)
        if fault.kind == "crowded":  # with no other request of ours in flight
            attempt = replace(attempt, detail=f"{attempt.detail} Stop the server's other users, or raise its context")
        elif fault.kind == "overflow":
            attempt = replace(attempt, status="context_overflow", detail=f"did not fit: {attempt.detail}")
        elif fault.kind == "garbled":
            attempt = replace(attempt, status="invalid_answer")
        return replace(attempt, artifacts={name: self.server.endpoint.redact(text) for name, text in raw.items()})

    def _standing_notes(self) -> list[str]:
        return self._unapplied + [
            f"the server rejects {name}, so it is {f'sent as {other}' if other else 'dropped'}"
            for name, other in self._translations.items()
        ]


def _translated(body: Json, translations: Translations, capped: bool) -> Json:
    for name, other in (*translations.items(), *((name, None) for name in _CAPS if not capped)):
        if (value := body.pop(name, None)) is not None and other:
            body[other] = value
    return body


def _words_if_cut(request: Request, call: Call) -> int | None:
    """No tokenizer makes fewer tokens than there are words. Templates drop the reasoning of earlier turns."""
    if not call.prompt_tokens:
        return None
    texts = [_text(message).rpartition("</think>")[2] for message in request.messages]
    most = max(200, (call.prompt_tokens + (call.cached_tokens or 0)) / 0.75)
    if sum(text.count(" ") + text.count("\n") + 1 for text in texts) <= most:  # far quicker than splitting
        return None
    return words if (words := sum(len(text.split()) for text in texts)) > most else None


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _text(message: Message | Json) -> str:
    content = message.content if isinstance(message, Message) else message.get("content") or ""
    return content if isinstance(content, str) else " ".join(str(part.get("text", "")) for part in content)


def _raw(body: Json, response: list[bytes]) -> dict[str, str]:
    if not response:
        return {}
    return {"request": msgspec.json.encode(body).decode(), "response": b"".join(response).decode(errors="replace")}
