"""Answer a request with the member that suits it, fall back on the large one, and check the answer."""

import asyncio
import secrets
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..errors import TryoutsError
from ..records import Listener, Message, Reply, Request, ServerInfo
from ..records.conversation import with_system
from .answering import MemberRequest, is_usable
from .config import Features
from .context.claims import correction_request, search_request
from .context.guesses import call_without_guesses
from .context.history import ContextFitter
from .context.messages import is_search, is_web, steps, tool_names, turn_start, uses_in
from .context.ranking import Reranker
from .context.tokens import as_json, estimate, message_text
from .members import Member
from .pool import Pool
from .project.symbols import SymbolSearch
from .request_settings import layered
from .routing import SMALL_NEEDS_TOKENS, choose_size, is_about_the_world
from .status import MODEL
from .thinking import ThinkingLevel

_SMALL_FILL = 0.75  # the share of the small model's window past which the large one takes over
_SMALL_HOLD_S = 0.1
_MAX_STATES = 1024
_GRAMMAR_FIELDS = {"response_format", "json_schema", "grammar"}  # a reply held to one of these is data, not claims


class RequestOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options that a client gives beside the request itself."""

    member: Member | None = None  # naming one skips routing
    folder: Path | None = None  # the agent's; None keeps this machine's files and date out of the prompt
    is_isolated: bool = False  # it is part of a run, which must measure the members as they are configured
    thinking: ThinkingLevel | None = None
    on_route: Callable[[str], None] = lambda name: None


class _StepState(NamedTuple):
    """What happened, unseen by the agent, behind a reply with tool calls. The rest of its turn depends on it."""

    escalated: bool = False  # the small model failed, and the large one took over
    aside: Sequence[Message] = ()  # a draft answer, and our request to search or to correct it
    corrected: bool = False  # that request was for a correction, of which a turn gets one


class _StreamRelay(Listener):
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


class Cadre:
    def __init__(self, pool: Pool, features: Features) -> None:
        large, reranker = pool.in_role("large"), pool.in_role("reranker")
        assert large
        self.pool, self.large, self.small, self.features = pool, large, pool.in_role("small"), features
        self.info = ServerInfo(runtime=MODEL, model=MODEL)
        self._ranker, self._symbols = Reranker(reranker) if reranker else None, SymbolSearch()
        self._fitters: dict[tuple[Member, int], ContextFitter] = {}  # by member and window
        self._states: dict[tuple[int, str, str], _StepState] = {}  # by position, prompt and the first call's id

    @property
    def routes(self) -> bool:
        return bool(self.small and self.small.window >= SMALL_NEEDS_TOKENS)

    async def chat(self, request: Request, options: RequestOptions = RequestOptions()) -> Reply:
        """Return the reply of the small model if the prompt suits it and it succeeds, or else of the large one."""
        messages, start = request.messages, turn_start(request.messages)
        states, relay = self._states_in_turn(messages, start), _StreamRelay(request.listener)
        escalated = any(state.escalated for state in states.values())
        small = None if options.member or escalated else self._small_if_suited(request, start)
        for member in filter(None, (small, options.member or self.large)):
            options.on_route(member.name)
            try:
                async with self.pool.in_use(member):
                    reply, state = await self._ask(member, request, options, states, relay, is_routed=member is small)
            except TryoutsError as error:
                reply, state = Reply(status="error", detail=str(error)), _StepState()
            if reply.status == "cut_off" or (reply.status == "completed" and is_usable(reply)):
                break
        state = state._replace(escalated=bool(small) and member is not small)
        reply = replace(reply, text=relay.final_text(reply.text))
        return self._finish_tool_calls(reply, messages, messages[start].text, state)

    async def close(self) -> None:
        await self._symbols.close()

    async def _ask(
        self,
        member: Member,
        request: Request,
        options: RequestOptions,
        states: Mapping[int, _StepState],
        relay: _StreamRelay,
        *,
        is_routed: bool,
    ) -> tuple[Reply, _StepState]:
        """Return a loaded member's reply, after asking it once for a search or a correction if the answer needs one."""
        messages, tools, is_isolated = request.messages, tool_names(request.tools), options.is_isolated
        start, settings = turn_start(messages), request.settings
        if is_isolated:  # the run's solver has added the system prompt, and its task's sampling is only a default
            sent, settings = messages, layered(member.settings, settings)
        else:
            sent = with_system(messages, member.settings.system)
        shift = len(sent) - len(messages)
        asides = {position + shift: state.aside for position, state in states.items() if state.aside}
        is_corrected = any(state.corrected for state in states.values())
        checks_claims = (
            "claims" in self.features and not is_corrected and not _GRAMMAR_FIELDS & {*(settings.extra or ())}
        )
        called = [call.name for message in messages[start:] for call in message.tool_calls]
        # Answers from web research are corrected most often, so they are not streamed before the check.
        may_search = any(map(is_search, tools)) and is_about_the_world(messages[start].text)
        relay.hold(
            hold_s=_SMALL_HOLD_S if is_routed else 0,
            hold_text=checks_claims and (may_search or any(map(is_web, called))),
        )
        if is_routed and (not self.routes or (request.tools and member.model.info.tools is False)):
            return Reply(status="error"), _StepState()  # only loading it has shown that it does not suit
        fitter = self._fitter_for(member)
        history = await fitter.history_for(sent, request.tools, options.folder, asides, is_isolated=is_isolated)
        asking = MemberRequest(member, fitter, replace(request, settings=settings, listener=relay), options.thinking)
        reply, state = await asking.reply(history, is_isolated=is_isolated), _StepState()
        if checks_claims and reply.status == "completed" and reply.answer and not reply.tool_calls:
            nudge = None if asides else search_request(messages, tools)
            if text := nudge or await asyncio.to_thread(correction_request, messages, reply.answer):
                state = _StepState(
                    aside=[Message("assistant", reply.answer), Message("user", text)], corrected=not nudge
                )
                relay.hold(hold_s=0, hold_text=True)
                again = await asking.follow_up(state.aside)
                reply = again if again.status == "completed" and is_usable(again) else reply
        return reply, state

    def _fitter_for(self, member: Member) -> ContextFitter:
        if (key := (member, member.window)) not in self._fitters:
            self._fitters[key] = ContextFitter(key[1], member.tokenizer, self.features, self._ranker, self._symbols)
        return self._fitters[key]

    def _small_if_suited(self, request: Request, start: int) -> Member | None:
        """Return the small member if it may answer this request, whose last prompt is at `start`."""
        messages = request.messages
        if not self.small or not self.routes:
            return None
        if self.small.is_ours and self.small.state == "down":  # a prompt should not wait for it to restart
            return None
        if request.tools and self.small.served and self.small.served.tools is False:
            return None
        can_search = any(map(is_search, tool_names(request.tools)))
        if choose_size(messages[start].text, can_search=can_search) == "large":
            return None
        if any(use.edits for step in steps(messages[start:]) for use in uses_in(step)):
            return None  # the large model finishes an edit
        sizes = accumulate(map(estimate, map(message_text, messages)), initial=estimate(as_json(request.tools)))
        outgrown = any(size > self.small.window * _SMALL_FILL for size in sizes)
        return None if outgrown or any(message.attachments for message in messages) else self.small

    def _states_in_turn(self, messages: Sequence[Message], start: int) -> dict[int, _StepState]:
        """Return the remembered state of each step of the current turn, by its position in the messages."""
        prompt = messages[start].text
        calls = ((position, messages[position].tool_calls) for position in range(start, len(messages)))
        keys = ((position, prompt, made[0].id) for position, made in calls if made)
        return {key[0]: self._states[key] for key in keys if key in self._states}

    def _finish_tool_calls(self, reply: Reply, messages: Sequence[Message], prompt: str, state: _StepState) -> Reply:
        """Give tool calls ids, drop guessed numbers from searches, and remember the state for the rest of the turn."""
        calls = [replace(call, id=call.id or secrets.token_hex(5)[:9]) for call in reply.tool_calls]
        if "guesses" in self.features:
            calls = [call_without_guesses(call, messages) for call in calls]
        if calls:
            key = (len(messages), prompt, calls[0].id)
            self._states.pop(key, None)  # left by another conversation, if the server's ids repeat
            if state.escalated or state.aside:
                self._states[key] = state
            if len(self._states) > _MAX_STATES:
                del self._states[next(iter(self._states))]
        return replace(reply, tool_calls=(*calls,))
