"""Get one member's reply to one request: set its limits and thinking, and retry if it overflows or is cut off."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..records import Message, Reply, Request, Settings
from .context.history import ContextFitter, History
from .context.messages import parse_arguments
from .context.tokens import estimate, message_text
from .members import Member
from .request_settings import layered, with_thinking
from .thinking import ThinkingLevel

_SHRINK_SHARES = (0.7, 0.45, 0.2)  # shares of the prompt to try, when the server finds it too long
_ESTIMATE_SLACK = 1.3  # an estimate may be this many times too high
_MIN_REPLY_TOKENS = 16
_AGENT_RESERVE_TOKENS = 4096  # of the window, which Pi gives neither to its history nor to the reply
_THOUGHT_CHARACTERS = 1200  # of a cut-off reply, shown to the model again


class MemberRequest:
    """One request to one member, which may take several calls to its server."""

    def __init__(self, member: Member, fitter: ContextFitter, request: Request, level: ThinkingLevel | None) -> None:
        self._member, self._fitter, self._features = member, fitter, fitter.features
        self._request, self._level = request, level
        self._max_tokens = request.max_tokens or member.model.info.max_tokens(member.settings)
        self._history: History
        self._output_tokens = 0

    async def reply(self, history: History, *, is_isolated: bool) -> Reply:
        """Send the history and return the reply. A reply that is cut off before it is usable is continued once."""
        self._history, window = history, self._member.window
        if "sizes" in self._features and not is_isolated and self._limit_is_leftover():
            self._max_tokens = window // 4
        self._max_tokens = min(self._max_tokens, self._member.settings.max_tokens or self._max_tokens)
        reply = await self._send_until_it_fits(self._level)
        if reply.status == "cut_off" and "recovery" in self._features and not is_usable(reply):
            if self._history.tokens + self._max_tokens > window:  # a full window may have cut it off
                await self._shrink_history(_SHRINK_SHARES[0])
            again = await self.follow_up(_continuation_messages(reply), "off")
            return again if again.status in ("completed", "cut_off") else reply
        return reply

    async def follow_up(self, aside: Sequence[Message], level: ThinkingLevel | None = None) -> Reply:
        """Add messages that the agent never sees to the history, and return the next reply."""
        self._history = await self._fitter.with_aside(self._history, aside)
        return await self._send_until_it_fits(level or self._level)

    async def _send_until_it_fits(self, level: ThinkingLevel | None) -> Reply:
        """Send the history, shrinking it while it overflows. The output tokens of all calls so far are summed."""
        reply = await self._send_once(level)
        for share in _SHRINK_SHARES:
            if reply.status == "context_overflow" and await self._shrink_history(share):
                reply = await self._send_once(level)
        if not (call := reply.call) or call.output_tokens is None:
            return reply
        self._fitter.calibrate(self._history, call.prompt_tokens)
        self._output_tokens += call.output_tokens
        return replace(reply, call=replace(call, output_tokens=self._output_tokens))

    async def _shrink_history(self, share: float) -> bool:
        """Shrink the history to `share` of its size, and return whether it got smaller."""
        old, fitter = self._history, self._fitter
        new = await fitter.shrink_to_fit(old, share * min(old.tokens / (fitter.window - fitter.reply_tokens), 1))
        self._history = fitter.replace_history(old, new)
        return new.counted < old.counted

    async def _send_once(self, level: ThinkingLevel | None) -> Reply:
        """Call the server once, with `max_tokens` cut to the room that the prompt leaves."""
        member, tokens, limit = self._member, self._history.tokens, self._max_tokens
        if "sizes" in self._features:
            if tokens > member.window * (1 if member.tokenizer.endpoint else _ESTIMATE_SLACK):
                detail = f"the prompt of about {tokens} tokens exceeds the context window of {member.window} tokens"
                return Reply(status="context_overflow", detail=detail)
            limit = min(limit, max(member.window - tokens, _MIN_REPLY_TOKENS))
        settings = self._settings(level, limit)
        request = replace(self._request, messages=self._history.messages(), settings=settings, max_tokens=limit)
        return await member.model.chat(request)

    def _settings(self, level: ThinkingLevel | None, limit: int) -> Settings:
        asked, own, model = self._request.settings, self._member.settings, self._member.model
        if model.info.thinks is False:
            return layered(asked, own)
        takes_template = "chat_template_kwargs" in model.server.runtime_fields(Settings(thinking=True))
        budgets = "thinking" in self._features
        return with_thinking(asked, own, level, limit, budgets=budgets, takes_template=takes_template)

    def _limit_is_leftover(self) -> bool:
        """Return whether the agent's `max_tokens` is only what its own unshortened history leaves of the window.

        Pi's falls to 1 in that way.
        """
        tokens, window = self._history.tokens, self._member.window
        if not self._request.tools or tokens <= window / 4 or self._max_tokens >= window // 4:
            return False
        unshortened = self._history.head_tokens + sum(estimate(message_text(each)) for each in self._history.seen)
        return max(tokens, unshortened) * _ESTIMATE_SLACK + self._max_tokens + _AGENT_RESERVE_TOKENS >= window


def is_usable(reply: Reply) -> bool:
    """Return whether the reply has tool calls whose arguments all parse, or else an answer."""
    if reply.tool_calls:
        return all(parse_arguments(call.arguments) is not None for call in reply.tool_calls)
    return bool(reply.answer)


def _continuation_messages(reply: Reply) -> list[Message]:
    """Return the messages that ask a model to finish a reply that was cut off."""
    thought = (reply.reasoning or reply.text).replace("<think>", "")[-_THOUGHT_CHARACTERS:].strip()
    advice = "Do it in smaller tool calls." if reply.tool_calls else "Think no more: answer now, or call a tool."
    return [
        Message("assistant", f"(Cut off.) {thought}".strip()),
        Message("user", f"Your reply ran out of room. {advice}"),
    ]
