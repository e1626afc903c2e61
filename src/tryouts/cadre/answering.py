"""One Request with one member: its sizes and thinking, and the calls that it takes to get a reply."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..records import Message, Reply, Request, Settings
from .config import Part
from .context.history import ContextFitter, History
from .context.recovery import continuation, is_usable
from .members import Member
from .thinking import AUTO_LEVEL, Level, thinking_settings

_SQUEEZES = (0.7, 0.45, 0.2)  # shares of the prompt to try, when the server finds it too long
_DOUBT = 1.3  # how far an estimate may be too high
_LEAST_REPLY_TOKENS = 16


class MemberRequest:
    def __init__(
        self, member: Member, historian: ContextFitter, care: frozenset[Part], request: Request, level: Level | None
    ) -> None:
        self._member, self._historian, self._care, self._request, self._level = member, historian, care, request, level
        self._cap = request.max_tokens or member.model.info.max_tokens(member.settings)
        self._history: History
        self._output_tokens = 0

    async def reply(self, history: History, *, is_isolated: bool) -> Reply:
        self._history, window = history, self._member.window
        # An agent takes its cap from the window less a history that we have shortened, and Pi's can come to 1.
        if "sizes" in self._care and self._request.tools and not is_isolated and history.tokens > window / 4:
            self._cap = max(self._cap, window // 4)
        self._cap = min(self._cap, self._member.settings.max_tokens or self._cap)
        reply = await self._call(self._level)
        if reply.status == "cut_off" and "recovery" in self._care and not is_usable(reply):
            if self._history.tokens + self._cap > window:  # the window, not the cap, may have ended it
                await self._squeeze(_SQUEEZES[0])
            again = await self.follow_up(continuation(reply), "off")
            return again if again.status in ("completed", "cut_off") else reply
        return reply

    async def follow_up(self, aside: Sequence[Message], level: Level | None = None) -> Reply:
        self._history = await self._historian.with_aside(self._history, aside)
        return await self._call(level or self._level)

    async def _call(self, level: Level | None) -> Reply:
        """Its usage has the last prompt's tokens, which tell an agent how full the window is, and all of the output."""
        reply = await self._send(level)
        for share in _SQUEEZES:
            if reply.status == "context_overflow" and await self._squeeze(share):
                reply = await self._send(level)
        if not (call := reply.call) or call.output_tokens is None:
            return reply
        self._historian.learn(self._history, call.prompt_tokens)
        self._output_tokens += call.output_tokens
        return replace(reply, call=replace(call, output_tokens=self._output_tokens))

    async def _squeeze(self, share: float) -> bool:
        old, historian = self._history, self._historian
        new = await historian.settled(old, share * min(old.tokens / (historian.window - historian.reply_tokens), 1))
        self._history = historian.revise(old, new)
        return new.counted < old.counted

    async def _send(self, level: Level | None) -> Reply:
        member, tokens, cap = self._member, self._history.tokens, self._cap
        if "sizes" in self._care:
            if tokens > member.window * (1 if member.tokenizer.is_exact else _DOUBT):
                detail = f"the prompt of about {tokens} tokens exceeds the context window of {member.window} tokens"
                return Reply(status="context_overflow", detail=detail)
            cap = min(cap, max(member.window - tokens, _LEAST_REPLY_TOKENS))
        settings = self._thinking(level, cap, member.settings.over(self._request.settings))
        request = replace(self._request, messages=self._history.messages(), settings=settings, max_tokens=cap)
        return await member.model.chat(request)

    def _thinking(self, level: Level | None, cap: int, settings: Settings) -> Settings:
        """The sender's level wins over the member's settings, and those over ours."""
        model = self._member.model
        if model.info.thinks is False or not (level or "thinking" in self._care):
            return settings
        effort = "chat_template_kwargs" in model.server.runtime_fields(Settings(thinking=True))
        ours = thinking_settings(level or ("off" if settings.thinking is False else AUTO_LEVEL), cap, effort=effort)
        if "thinking" not in self._care:
            ours = replace(ours, reasoning_budget=None)
        return ours.over(settings) if level else settings.over(ours)
