"""Answer a Request with the member that suits it."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..records import Message, Reply, Request
from ..records.conversation import with_system
from .answering import MemberRequest
from .config import Part
from .context.claims import objection
from .context.guesses import call_without_guesses
from .context.history import ContextFitter
from .context.messages import is_search, is_web, steps, tool_names, turn_start, uses_in
from .context.ranking import Reranker
from .context.recovery import is_usable
from .context.tokens import as_json, estimate, written
from .members import Member
from .project.symbols import Symbols
from .routing import SMALL_NEEDS_TOKENS, choose_role, is_about_the_world
from .stream_relay import StreamRelay
from .thinking import Level

_SMALL_FILL = 0.75  # of its window, past which a conversation has outgrown the small one
_SMALL_HOLD_S = 0.1
_MOST_MARKS = 1024


class RequestOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What a sender says beside its Request."""

    model: str = ""  # a member's name; any other is routed
    folder: Path | None = None  # None keeps this machine's files and date out of the prompt
    thinking: Level | None = None
    on_route: Callable[[str], None] = lambda name: None


class _Mark(NamedTuple):
    """What happened behind a reply with tool calls, which the rest of its turn must know."""

    escalated: bool
    aside: Sequence[Message]  # a draft, and our objection to it


class Cadre:
    def __init__(self, large: Member, small: Member | None, reranker: Member | None, care: frozenset[Part]) -> None:
        self.large, self.small, self.reranker, self.care = large, small, reranker, care
        self.info = large.model.info
        self.members = [member for member in (small, large) if member]
        self.routes = bool(small and small.window >= SMALL_NEEDS_TOKENS)
        if small and self.routes:
            small.max_tries = small.model.max_tries = 1  # the large one is its retry
        ranker = Reranker(reranker) if reranker else None
        self._symbols = Symbols()
        self._historians = {m: ContextFitter(m.window, m.tokenizer, care, ranker, self._symbols) for m in self.members}
        self._marks: dict[tuple[int, str, str], _Mark] = {}  # by position, prompt and the first call's id

    async def chat(self, request: Request, wishes: RequestOptions = RequestOptions()) -> Reply:
        messages, tools = request.messages, tool_names(request.tools)
        start = turn_start(messages)
        prompt, marks = messages[start].text, self._marks_of(messages, start)
        called = [call.name for message in messages[start:] for call in message.tool_calls]
        asides = {position: mark.aside for position, mark in marks.items() if mark.aside}
        pinned = next((member for member in self.members if member.name == wishes.model), None)
        small = None if pinned or any(mark.escalated for mark in marks.values()) else self._small_for(request, start)
        checks = "claims" in self.care and not asides and "response_format" not in (request.settings.extra or {})
        # Research is what gets corrected most, so its answer waits for the check.
        researches = any(map(is_web, called)) or (any(map(is_search, tools)) and is_about_the_world(prompt))
        voice, aside = StreamRelay(request.listener), list[Message]()
        for member in filter(None, (small, pinned or self.large)):
            wishes.on_route(member.name)
            if member is not small:  # no prompt waits for the small one to load
                await member.revive()
            # Under `run`, the solver has put the system prompt in.
            told = with_system(messages, member.settings.system if wishes.folder else None)
            shifted = {position + len(told) - len(messages): each for position, each in asides.items()}
            historian, hold_s = self._historians[member], _SMALL_HOLD_S if member is small else 0
            history = await historian.follow(told, request.tools, wishes.folder, shifted)
            exchange = MemberRequest(member, historian, self.care, replace(request, listener=voice), wishes.thinking)
            voice.expect(hold_s=hold_s, hold_text=checks and researches)
            reply = await exchange.reply(history, is_isolated=not wishes.folder)
            if reply.status == "cut_off" or (reply.status == "completed" and is_usable(reply)):
                break
        ends_turn = reply.status == "completed" and not reply.tool_calls
        if checks and ends_turn and (text := await asyncio.to_thread(objection, messages, reply.answer, tools)):
            aside = [Message("assistant", reply.answer), Message("user", text)]
            voice.expect(hold_s=0, hold_text=True)
            corrected = await exchange.follow_up(aside)
            reply = corrected if corrected.status == "completed" and is_usable(corrected) else reply
        mark = _Mark(escalated=bool(small) and member is not small, aside=aside)
        return self._finished(replace(reply, text=voice.whole(reply.text)), messages, prompt, mark)

    async def close(self) -> None:
        await self._symbols.close()

    def _small_for(self, request: Request, start: int) -> Member | None:
        messages = request.messages
        if not self.small or not self.routes or (request.tools and self.small.model.info.tools is False):
            return None
        can_search = any(map(is_search, tool_names(request.tools)))
        if choose_role(messages[start].text, can_search=can_search) == "large":
            return None
        if any(use.edits for step in steps(messages[start:]) for use in uses_in(step)):
            return None  # the large one finishes an edit
        sizes = accumulate(map(estimate, map(written, messages)), initial=estimate(as_json(request.tools)))
        outgrown = any(size > self.small.window * _SMALL_FILL for size in sizes)
        return None if outgrown or any(message.attachments for message in messages) else self.small

    def _marks_of(self, messages: Sequence[Message], start: int) -> dict[int, _Mark]:
        prompt = messages[start].text
        calls = ((position, messages[position].tool_calls) for position in range(start, len(messages)))
        keys = ((position, prompt, each[0].id) for position, each in calls if each)
        return {key[0]: self._marks[key] for key in keys if key in self._marks}

    def _finished(self, reply: Reply, messages: Sequence[Message], prompt: str, mark: _Mark) -> Reply:
        calls = [replace(call, id=call.id or secrets.token_hex(5)[:9]) for call in reply.tool_calls]
        if "guesses" in self.care:
            calls = [call_without_guesses(call, messages) for call in calls]
        if calls:
            key = (len(messages), prompt, calls[0].id)
            self._marks.pop(key, None)  # of another conversation, on a server whose ids repeat
            self._marks |= {key: mark} if any(mark) else {}
            if len(self._marks) > _MOST_MARKS:
                del self._marks[next(iter(self._marks))]
        return replace(reply, tool_calls=(*calls,))
