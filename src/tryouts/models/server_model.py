"""The model behind a server. It retries passing faults, and keeps our concurrency from costing a case its score."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import perf_counter

import msgspec
from msgspec.structs import replace

from ..errors import ServerError
from ..records import Call, Continuation, Json, Message, Reply, Request, ServerInfo, Settings
from ..records.conversation import CHARACTERS_PER_TOKEN, IMAGE_TOKENS, LOOP, estimate_tokens
from ..records.settings import AT_LOAD
from ..util.text import is_json
from ..wire.faults import Fault
from ..wire.stream import ReplyStream
from .loops import is_looping
from .model import timed_out
from .pacing import InFlight, Pacer
from .server import RenamedFields, Server, Timeouts, wants_thinking
from .template import without_system_role
from .thinking import DEFAULT_SAMPLING, Findings, shows_reasoning, with_sampling, with_thought_apart

MAX_TRIES = 8
_MAX_SILENT_TRIES = 4
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.03, 60
_SILENCE_S, _FIRST_TOKEN_S, _PROBE_S = 30, 300, 120
_SLOWEST_TPS = 2  # the slowest prefill that we wait for, and the slowest decoding of a reply that is not streamed
_PROBE_TOKENS = 16  # some APIs refuse fewer
_SHORT_THOUGHT_TOKENS = 1024
_CLOSING_WORDS = 64  # a server may add so many to the reasoning, to end it once its budget is spent
_PACER_POLL_S = 0.1  # how often a request that the pacer holds back is considered again
_MAX_TOKENS_FIELDS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
_TEMPLATE_FIELDS = ("model", "messages", "tools", "reasoning_effort", "chat_template_kwargs")
_INLINE_REASONING = re.compile(r"\s*<think>\s*[^\s<]")
_REASONS_AFTER_ALL = "it reasons, although it did not when it was probed. Give --thinking, so that it has room"
_FOLDED = "it takes no system prompt, so that is folded into the first turn"


class ServerModel:
    """Sends at most `concurrency` requests at once: by default, as many as the server has slots."""

    def __init__(
        self, server: Server, info: ServerInfo, concurrency: int | None = None, findings: Findings | None = None
    ) -> None:
        self.server, self.info, settings = server, info, server.settings
        self.concurrency = 1 if settings.exact else concurrency or info.slots or 1
        self.keep_raw = False
        self.max_tries = MAX_TRIES
        self.findings = findings or Findings()
        self._sampling: Json = {}  # sent where the settings give no temperature
        self._min_tokens = 0  # the lowest output cap that the server takes
        self._renamed: RenamedFields = {}
        self._notes: dict[str, None] = {}
        self._unapplied = server.unsupported(settings) + sorted(
            settings.given().keys() & AT_LOAD - server.load_settings()
        )
        self._model_name: str | None = None  # as the replies give it
        self._slowest_first_token_s = 0.0
        self._in_flight: dict[InFlight, int] = {}  # each request, and the most that were in flight while it ran
        self._queue, self._slot_freed = asyncio.Lock(), asyncio.Event()
        self._pacer: Pacer | None = None
        self._finished_chunks = 0
        self._gives_likelihoods = False  # True once a probe has shown it
        self._is_one_alone = False  # a request is in flight that no other may join
        self._apply_findings()

    @property
    def notes(self) -> list[str]:
        """What a reader of the results should know, such as settings that the server ignored."""
        return [*self._setting_notes(), *self._notes]

    @property
    def chunks_received(self) -> int:
        """The pieces of replies that have come so far. With a local server, each is a token."""
        return self._finished_chunks + sum(flight.stream.chunks for flight in self._in_flight)

    def pace_for(self, conversations: Sequence[Sequence[Message]]) -> None:
        """Use only as many slots as finish these conversations soonest. Does nothing unless we chose the slots."""
        if slots := self.server.chosen_slots:
            settings = self.server.settings
            prompts = ["\n".join([settings.system or "", *(m.text for m in messages)]) for messages in conversations]
            self._pacer = Pacer(slots, prompts, thinks=bool(self.info.reasoning_tokens(settings)))

    async def probe(self) -> None:
        """Raise ServerError unless the server completes a tiny request. A list of models does not prove it ready.

        The first probe also finds out whether the model thinks.
        """
        settings, found = self.server.settings, self.findings
        template = found.template if found.thinking else await self.server.read_template(self.info)
        # Where the prompt opens a thought, only the closing mark tells it from an answer.
        # So the probe must be long enough to reach that mark, unless something else reveals a thought.
        is_revealed = found.thinking or self.server.parses_reasoning or template.opens_thought is not None
        is_short = is_revealed or self.info.thinks is False or wants_thinking(settings) is False
        max_tokens = _PROBE_TOKENS if is_short else _SHORT_THOUGHT_TOKENS
        hello = [Message("user", "Say hello.")]
        request = Request(messages=hello, settings=settings, max_tokens=max_tokens, stops_loops=True)
        first_token_s = _PROBE_S + (max_tokens / _SLOWEST_TPS if settings.stream is False else 0)
        reply = await self._ask(
            request, Timeouts(settings.load_timeout_s or first_token_s, settings.silence_s or _SILENCE_S)
        )
        # vLLM refuses every chat with a base model, which can still be given the tasks that need none.
        has_no_template = reply.is_refusal and "chat template" in reply.detail
        if reply.status == "error" and (not has_no_template or await self.probe_likelihoods()):
            raise ServerError(f"{self.server.endpoint.origin} does not complete a tiny request: {reply.detail}.")
        if not found.thinking:
            found.add_probe(reply, template, is_claimed=bool(self.info.thinks))
        self._apply_findings()

    def _apply_findings(self) -> None:
        settings, thinking = self.server.settings, self.findings.thinking
        self.info = replace(self.info, thinking=thinking)
        is_sampled = thinking and settings.temperature is None and self.info.reasoning_tokens(settings)
        if is_sampled and (stated := self.server.stated_sampling()) is not None:
            self._sampling = DEFAULT_SAMPLING | stated
            self.info = replace(self.info, sampling=self._sampling)

    async def chat(self, request: Request) -> Reply:
        """Send the request until it is answered, or fails for good. That failure is a reply with the status "error"."""
        if self._sampling and request.settings.temperature is None:
            request = replace(request, settings=with_sampling(request.settings, self._sampling))
        reply = await self._ask(request)
        if self.info.thinking == "none" and wants_thinking(request.settings) is None and shows_reasoning(reply):
            self._notes[_REASONS_AFTER_ALL] = None
        if not request.listener:  # a listener has already been given the text as it came
            reply = with_thought_apart(reply, self.findings.template)
        if reply.status == "completed" and reply.reasoning.strip() and not (reply.text.strip() or reply.tool_calls):
            detail = (
                "the whole reply came as reasoning, which is never graded. If that holds the answer, check "
                f"{self.server.reasoning_parser}. It ends: {reply.reasoning.strip()[-200:]!r}"
            )
            return replace(reply, detail=detail)
        return reply

    async def likelihoods(self, continuations: Sequence[Continuation], settings: Settings) -> Reply:
        """Return a reply whose `logprobs` are those of the continuations. It fails as a chat does."""
        tokens = sum(len(each.context) + len(each.text) for each in continuations) / CHARACTERS_PER_TOKEN
        patience_s = settings.silence_s or _FIRST_TOKEN_S + self.concurrency * tokens / _SLOWEST_TPS
        tries = 0
        while True:
            began, concurrency = perf_counter(), self.concurrency
            try:
                async with asyncio.timeout(min(patience_s, settings.deadline_s or patience_s)):
                    found = await self.server.likelihoods(continuations, concurrency)
            except TimeoutError:
                if settings.deadline_s and settings.deadline_s <= patience_s:
                    return timed_out(settings.deadline_s)
                return Reply(status="error", detail=f"the server did not answer in {patience_s:.0f} s")
            except Fault as fault:
                tries += 1
                if fault.kind == "crowded":
                    self.concurrency = max(1, min(self.concurrency, concurrency // 2))
                elif fault.kind != "transient":
                    return self._failed_reply(fault if fault.kind == "overflow" else Fault("rejected", str(fault)))
                if tries >= self.max_tries:
                    return self._failed_reply(fault)
                await _back_off(fault, tries)
            else:
                wall_s = perf_counter() - began
                call = Call(wall_s=wall_s, prompt_tokens=found.tokens, concurrency=concurrency, retries=tries)
                return Reply(call=call, logprobs=tuple(found.logprobs))

    async def prompt_of(self, messages: Sequence[Message], settings: Settings, tools: Sequence[Json] = ()) -> str:
        """Return the text that the model would read in this chat, or nothing if the server does not show it."""
        messages = without_system_role(messages) if self.findings.template.has_system_role is False else messages
        body = self.server.encode(Request(messages=messages, settings=settings, max_tokens=1, tools=tools))
        prompt = await self.server.render({name: body[name] for name in _TEMPLATE_FIELDS if name in body})
        return prompt if isinstance(prompt, str) else ""

    async def count_tokens(self, request: Request) -> int | None:
        """Return the tokens of the request's prompt, or None if the server does not tell. Images are estimated."""
        texts = [replace(message, content=message.text) for message in request.messages]
        images = sum(len(message.attachments) for message in request.messages)
        with suppress(ServerError):
            prompt = await self.prompt_of(texts, request.settings, request.tools)
            tokens = prompt and await self.server.count_tokens(prompt)
            return tokens + IMAGE_TOKENS * images if tokens else None
        return None

    async def probe_likelihoods(self) -> str | None:
        """Return why the server gives no likelihoods, or None if it does."""
        if not self._gives_likelihoods:
            reply = await self.likelihoods([Continuation(" two three four", "Count to four: one")], Settings())
            if reply.status != "completed":
                return reply.detail.rstrip(".")[:300]
            self._gives_likelihoods = True
        return None

    async def _ask(self, request: Request, timeouts: Timeouts | None = None) -> Reply:
        """Send a request, and after each fault either adapt it to the server, wait and retry, or give up."""
        tries = silent_tries = 0
        found, renamed, omitted, is_alone = self.findings, self._renamed, set[str](), False
        has_system = any(message.role == "system" for message in request.messages)
        is_folded = has_system and found.template.has_system_role is False
        stops_loops = request.stops_loops and request.settings.stop_loops is not False
        loop_test = partial(self._is_looping, request) if stops_loops else None
        while True:
            if request.max_tokens < self._min_tokens:
                request = replace(request, max_tokens=self._min_tokens)
            sent = replace(request, messages=without_system_role(request.messages)) if is_folded else request
            changed = {name: other for name, other in renamed.items() if name not in request.kept_fields}
            body = _rename_fields(self.server.encode(sent), changed, omitted)
            raw = bytearray() if self.keep_raw else None
            async with self._take_slot(request, is_alone=is_alone) as flight:
                try:
                    limits = timeouts or self._choose_timeouts(request, silent_tries)
                    reply = await self.server.send(body, request, flight.stream, limits, loop_test, raw)
                    self._renamed = self._renamed | renamed  # only now, since a refusal may name a field that is sound
                    if is_folded:
                        found.template = found.template._replace(has_system_role=False)
                    reply = self._check_reply(reply, request, tries, self._in_flight[flight], is_folded)
                    return replace(reply, artifacts=self._raw_artifacts(body, raw)) if raw else reply
                except Fault as caught:
                    fault, concurrency = caught, self._in_flight[flight]
            if request.listener:
                request.listener.on_failure()
            if fault.kind == "crowded" and concurrency > 1:
                self.concurrency = min(self.concurrency, concurrency // 2)
                self._notes["its slots share one context, which ran out, so fewer cases ran at once"] = None
            elif fault.kind == "garbled" and not is_alone and (concurrency > 1 or fault.is_format_mismatch):
                tries, is_alone = tries + 1, True  # with the same seed, so that the model gets no second chance
            elif fault.kind == "system_role" and has_system and not is_folded:
                is_folded = True
            elif fault.min_tokens > request.max_tokens:
                self._min_tokens = fault.min_tokens
                self._notes[f"the server takes no output cap under {fault.min_tokens}, so lower ones are raised"] = None
            elif fault.blames_max_tokens and "max_tokens" in self.server.essential_fields:
                if request.max_tokens <= max(1, self._min_tokens):
                    return self._failed_reply(fault)
                request = replace(request, max_tokens=request.max_tokens // 2)  # this API demands a cap
            elif fault.blames_max_tokens and _MAX_TOKENS_FIELDS & body.keys():
                omitted = _MAX_TOKENS_FIELDS  # the end of the context will limit the reply instead
            elif (rejected := self.server.rejected_field(body, fault)) and request.kept_fields.isdisjoint(rejected):
                renamed = renamed | rejected
            else:
                tries, silent_tries = tries + 1, silent_tries + (fault.kind == "silent")
                may_pass = fault.kind in ("transient", "silent", "crowded")
                if not may_pass or tries >= self.max_tries or silent_tries == (2 if timeouts else _MAX_SILENT_TRIES):
                    return replace(self._failed_reply(fault), artifacts=self._raw_artifacts(body, raw, redact=True))
                await _back_off(fault, tries)

    @asynccontextmanager
    async def _take_slot(self, request: Request, *, is_alone: bool) -> AsyncIterator[InFlight]:
        flight = InFlight(estimate_tokens(request.messages), request.max_tokens, self.server.stream_type())
        flight.stream.habits = self.findings.habits
        async with self._queue:  # first come, first served
            while (is_alone and self._in_flight) or not self._has_room_for(flight):
                self._slot_freed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PACER_POLL_S if self._pacer else None):
                        await self._slot_freed.wait()
            self._in_flight[flight], self._is_one_alone = 0, is_alone
        for other, concurrency in self._in_flight.items():
            self._in_flight[other] = max(concurrency, len(self._in_flight))
        try:
            yield flight
        finally:
            del self._in_flight[flight]
            self._is_one_alone = False
            self._finished_chunks += flight.stream.chunks
            if self._pacer and flight.stream.is_complete:
                self._pacer.record_reply(flight.stream)
            self._slot_freed.set()

    def _has_room_for(self, flight: InFlight) -> bool:
        if self._is_one_alone or len(self._in_flight) >= self.concurrency:
            return False
        return not self._pacer or self._pacer.admits(flight, self._in_flight)

    def _is_looping(self, request: Request, stream: ReplyStream) -> bool:
        """Look for a loop in the part that the model is writing: its tool calls, else its text, else its reasoning."""
        temperature = request.settings.temperature
        greedy = (self.info.sampling.get("temperature") if temperature is None else temperature) == 0
        if stream.tool_calls:  # their arguments are data or code, which may honestly repeat for longer
            chunks, greedy = [piece for call in stream.tool_calls for piece in call.arguments], False
        elif stream.text or not self.server.limits_thinking(request.settings):
            chunks = stream.text or stream.reasoning
        else:
            return False
        return is_looping(chunks, (message.text for message in request.messages), greedy=greedy)

    def _choose_timeouts(self, request: Request, silent_tries: int) -> Timeouts:
        """Return generous timeouts that grow after each silent try, so that slow hardware costs time, never points."""
        if silence_s := request.settings.silence_s:
            return Timeouts(silence_s, silence_s)
        # The server first reads the prompts that came before this one.
        tokens = sum(flight.prompt_tokens for flight in self._in_flight if not flight.stream.chunks)
        if request.settings.stream is False or self.concurrency > (self.info.slots or 1):
            tokens += request.max_tokens  # the first byte may have to wait for a whole reply
        first_token_s = _FIRST_TOKEN_S + tokens / _SLOWEST_TPS
        # Other slots' prefill can hold up this one's decoding, and some servers hold back a tool call until it ends.
        may_stall = request.tools or (self._pacer and self.concurrency > 1)
        next_token_s = first_token_s if may_stall else _SILENCE_S + 2 * self._slowest_first_token_s
        return Timeouts(first_token_s, next_token_s * 2**silent_tries)

    def _check_reply(self, reply: Reply, request: Request, retries: int, concurrency: int, is_folded: bool) -> Reply:
        """Set the reply's status, and notice if the server cut the prompt, ignored a limit or swapped the model."""
        call, status, detail = reply.call, reply.status, reply.detail
        assert call
        self._slowest_first_token_s = max(self._slowest_first_token_s, call.first_token_s or 0)
        ignored = [*_ignored_limits(reply, call, request), *[_FOLDED] * is_folded]
        self._notes |= dict.fromkeys(ignored)
        if self.server.rewrites_requests:
            self._model_name = call.model
        elif call.model and not self._model_name:
            self._model_name = call.model
            if call.model != self.server.model:
                self._notes[f"asked for {self.server.model}; the replies name {call.model}"] = None
        if call.model and call.model != self._model_name:
            status, detail = "error", f"the model changed during the run, from {self._model_name} to {call.model}"
        elif overflow := self._describe_overflow(request, call):
            status, detail = "context_overflow", overflow
            call = replace(call, first_token_s=None, first_answer_s=None, last_token_s=None)
        elif call.finish_reason == LOOP:
            status, detail = "cut_off", "the reply went round in a loop, and was stopped"
        elif call.finish_reason == "length":
            is_full = (call.prompt_tokens or 0) + (call.output_tokens or 0) >= (self.info.context or float("inf"))
            limit = "end of the context" if is_full else f"output cap of {request.max_tokens}"
            status, detail = "cut_off", f"the reply reached the {limit}"
        call = replace(call, concurrency=concurrency, retries=retries, notes=(*self._setting_notes(), *ignored))
        return replace(reply, status=status, detail=detail, call=call)

    def _describe_overflow(self, request: Request, call: Call) -> str | None:
        """Say how the token counts show that the prompt did not fit, although the server gave no error."""
        if not call.prompt_tokens:
            return None
        # No tokenizer makes fewer tokens than there are words. Templates drop the reasoning of earlier turns.
        texts = [message.text.rpartition("</think>")[2] for message in request.messages]
        max_words = max(200, (call.prompt_tokens + (call.cached_tokens or 0)) / 0.75)
        may_be_cut = sum(text.count(" ") + text.count("\n") + 1 for text in texts) > max_words  # quicker than splitting
        words = sum(len(text.split()) for text in texts) if may_be_cut else 0
        if words > max_words and not self.server.rewrites_requests:
            return f"the server read {call.prompt_tokens} tokens of a prompt of {words} words; raise its context size"
        if call.prompt_tokens >= (self.info.context or float("inf")):
            return f"the prompt fills the context of {self.info.context} tokens; raise the context size"
        return None

    def _failed_reply(self, fault: Fault) -> Reply:
        detail = self.server.endpoint.redact(str(fault))
        if fault.kind == "overflow":
            return Reply(status="context_overflow", detail=f"did not fit: {detail}")
        if fault.kind == "garbled":
            return Reply(status="invalid_answer", detail=detail)
        if fault.status == 401:
            detail = f"{detail.rstrip('.')}. Check the API key"
        if fault.kind == "crowded":  # although no other request of ours was in flight
            detail += " Stop the server's other users, or raise its context"
        return Reply(status="error", detail=detail, is_refusal=fault.status in (400, 413, 422))

    def _raw_artifacts(self, body: Json, response: bytearray | None, *, redact: bool = False) -> dict[str, str]:
        raw = {"request": msgspec.json.encode(body), "response": bytes(response)} if response else {}
        texts = {name: data.decode(errors="replace") for name, data in raw.items()}
        return {name: self.server.endpoint.redact(text) for name, text in texts.items()} if redact else texts

    def _setting_notes(self) -> list[str]:
        notes = [f"{name} is not applied: this server has no way to take it" for name in self._unapplied]
        for name, other in self._renamed.items():
            notes.append(f"the server rejects {name}, so it is {f'sent as {other}' if other else 'dropped'}")
        return notes


async def _back_off(fault: Fault, tries: int) -> None:
    first_wait_s = 0.5 if fault.status == 429 else _FIRST_WAIT_S
    await asyncio.sleep(min(fault.wait_s or first_wait_s * 2 ** (tries - 1), _LONGEST_WAIT_S))


def _rename_fields(body: Json, renamed: RenamedFields, omitted: set[str]) -> Json:
    for name, other in (*renamed.items(), *((name, None) for name in omitted)):
        if (value := body.pop(name, None)) is not None and other:
            body[other] = value
    return body


def _ignored_limits(reply: Reply, call: Call, request: Request) -> Iterator[str]:
    """Yield a note for each limit that the reply breaks. Servers silently ignore fields that they do not know."""
    settings = request.settings
    if max(call.output_tokens or 0, call.chunks) > request.max_tokens + 1:
        yield "the server ran past the output cap"
    if request.response_schema and call.finish_reason == "stop" and not is_json(reply.answer):
        yield "the server does not hold replies to a JSON schema, so one may lose points for its form"
    if wants_thinking(settings) is False:
        if reply.reasoning.strip() or _INLINE_REASONING.match(reply.text):
            yield "thinking is turned off, but the model reasons all the same"
    elif (budget := settings.reasoning_budget or 0) > 0:
        max_words = budget + len((settings.reasoning_budget_message or "").split()) + _CLOSING_WORDS
        if len(reply.reasoning.split()) > max_words:
            yield "the model reasons past its budget"
