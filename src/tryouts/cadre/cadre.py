"""Answer a request with the member that suits it, fall back on the large one, and check the answer."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..records import Listener, Message, Reply, Request
from ..records.conversation import with_system
from .answering import MemberRequest, is_usable
from .config import Features
from .context.claims import correction_request
from .context.guesses import call_without_guesses
from .context.history import ContextFitter
from .context.messages import is_search, is_web, steps, tool_names, turn_start, uses_in
from .context.ranking import Reranker
from .context.tokens import as_json, estimate, message_text
from .members import Member
from .project.symbols import SymbolSearch
from .routing import SMALL_NEEDS_TOKENS, choose_size, is_about_the_world
from .thinking import ThinkingLevel

_SMALL_FILL = 0.75  # the share of the small model's window past which the large one takes over
_SMALL_HOLD_S = 0.1
_MAX_STATES = 1024


class RequestOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The options that a client gives beside the request itself."""

    model: str = ""  # a member's name skips routing
    folder: Path | None = None  # None keeps this machine's files and date out of the prompt
    thinking: ThinkingLevel | None = None
    on_route: Callable[[str], None] = lambda name: None


class _StepState(NamedTuple):
    """What happened, unseen by the agent, behind a reply with tool calls. The rest of its turn depends on it."""

    escalated: bool  # the small model failed, and the large one took over
    aside: Sequence[Message]  # a draft answer, and our request to correct it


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
    def __init__(self, large: Member, small: Member | None, reranker: Member | None, features: Features) -> None:
        self.large, self.small, self.reranker, self.features = large, small, reranker, features
        self.info = large.model.info
        self.members = [member for member in (small, large) if member]
        self.routes = bool(small and small.window >= SMALL_NEEDS_TOKENS)
        if small and self.routes:
            small.max_tries = small.model.max_tries = 1  # the large model answers instead of a retry
        ranker = Reranker(reranker) if reranker else None
        self._symbols = SymbolSearch()
        self._fitters = {m: ContextFitter(m.window, m.tokenizer, features, ranker, self._symbols) for m in self.members}
        self._states: dict[tuple[int, str, str], _StepState] = {}  # by position, prompt and the first call's id

    async def chat(self, request: Request, options: RequestOptions = RequestOptions()) -> Reply:
        """Return the reply of the small model if the prompt suits it and it succeeds, or else of the large one."""
        messages, tools = request.messages, tool_names(request.tools)
        start = turn_start(messages)
        prompt, states = messages[start].text, self._states_in_turn(messages, start)
        called = [call.name for message in messages[start:] for call in message.tool_calls]
        asides = {position: state.aside for position, state in states.items() if state.aside}
        escalated = any(state.escalated for state in states.values())
        pinned = next((member for member in self.members if member.name == options.model), None)
        small = None if pinned or escalated else self._small_if_suited(request, start)
        is_structured = "response_format" in (request.settings.extra or {})
        checks_claims = "claims" in self.features and not asides and not is_structured
        # Answers from web research are corrected most often, so they are not streamed before the check.
        is_research = any(map(is_web, called)) or (any(map(is_search, tools)) and is_about_the_world(prompt))
        relay, aside = _StreamRelay(request.listener), list[Message]()
        for member in filter(None, (small, pinned or self.large)):
            options.on_route(member.name)
            if member is not small:  # a prompt should not wait for the small model to restart
                await member.restart_if_ended()
            # Without a folder this is a run, whose solver has already added the system prompt.
            sent = with_system(messages, member.settings.system if options.folder else None)
            shifted = {position + len(sent) - len(messages): hidden for position, hidden in asides.items()}
            fitter, hold_s = self._fitters[member], _SMALL_HOLD_S if member is small else 0
            history = await fitter.history_for(sent, request.tools, options.folder, shifted)
            asking = MemberRequest(member, fitter, replace(request, listener=relay), options.thinking)
            relay.hold(hold_s=hold_s, hold_text=checks_claims and is_research)
            reply = await asking.reply(history, is_isolated=not options.folder)
            if reply.status == "cut_off" or (reply.status == "completed" and is_usable(reply)):
                break
        needs_check = checks_claims and reply.status == "completed" and not reply.tool_calls
        if needs_check and (text := await asyncio.to_thread(correction_request, messages, reply.answer, tools)):
            aside = [Message("assistant", reply.answer), Message("user", text)]
            relay.hold(hold_s=0, hold_text=True)
            corrected = await asking.follow_up(aside)
            reply = corrected if corrected.status == "completed" and is_usable(corrected) else reply
        state = _StepState(escalated=bool(small) and member is not small, aside=aside)
        return self._finish_tool_calls(replace(reply, text=relay.final_text(reply.text)), messages, prompt, state)

    async def close(self) -> None:
        await self._symbols.close()

    def _small_if_suited(self, request: Request, start: int) -> Member | None:
        """Return the small member if it may answer this request, whose last prompt is at `start`."""
        messages = request.messages
        if not self.small or not self.routes or (request.tools and self.small.model.info.tools is False):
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
