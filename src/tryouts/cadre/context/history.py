"""Turn an agent's conversation into the shorter one that a model is sent.

Each step is shortened once and then remembered, so a request extends the previous prompt and the server's cache hits.
Earlier steps are rewritten only when the window is full.
"""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...records import Json, Message
from ..config import Features
from ..project.files import project_files, project_note
from ..project.symbols import SymbolSearch
from .edits import syntax_notes
from .messages import is_prompt, steps, turn_start, uses_in
from .ranking import Reranker
from .rewriting import HistoryStep, Rewriter
from .tokens import Tokenizer, as_json

_MAX_HISTORIES = 32
_PROJECT_SHARE = 1 / 24  # of the window
_REPLY_SHARE, _MAX_REPLY_TOKENS = 1 / 8, 8192  # reserved for the reply
_MARGIN_TOKENS = 64
_MIN_SCALE, _MAX_SCALE = 0.5, 4  # a server's count outside these multiples of ours is not believed


class Scope(NamedTuple):
    """What a history depends on beside its messages."""

    folder: Path | None
    today: date | None
    has_tools: bool
    is_isolated: bool


class History(msgspec.Struct, frozen=True, kw_only=True):
    """One conversation: the agent's messages, and the shortened steps that stand for them."""

    scope: Scope
    seen: Sequence[Message] = ()  # the agent's messages, without the system message
    head: tuple[Message | None, Sequence[Json]] | None = None  # the agent's system message and tools
    head_tokens: int = 0
    note: str = ""  # what we add to the system message
    steps: tuple[HistoryStep, ...] = ()
    scale: float = 1  # the server's last token count divided by ours

    @property
    def counted(self) -> int:
        return self.head_tokens + sum(step.tokens for step in self.steps)

    @property
    def tokens(self) -> int:
        """The expected size of the prompt. The server has not seen the last step, so that is never scaled down."""
        last = self.steps[-1].tokens if self.steps else 0
        return int(self.scale * (self.counted - last) + max(self.scale, 1) * last) + _MARGIN_TOKENS

    @property
    def system(self) -> list[Message]:
        """The system message, if there is one."""
        given = self.head and self.head[0]
        if not given:
            return [Message("system", self.note)] if self.note else []
        return [given.with_text(f"{given.text}\n\n{self.note}") if self.note else given]

    def messages(self) -> list[Message]:
        return [*self.system, *(message for step in self.steps for message in step.messages)]


class ContextFitter:
    """Fits conversations into one model's window."""

    def __init__(
        self, window: int, tokenizer: Tokenizer, features: Features, reranker: Reranker | None, symbols: SymbolSearch
    ) -> None:
        self.window, self._tokenizer, self.features = window, tokenizer, features
        self._reranker, self._symbols = reranker, symbols
        self.reply_tokens = min(int(window * _REPLY_SHARE), _MAX_REPLY_TOKENS)
        self._histories: dict[int, History] = {}  # by id(), oldest first

    async def history_for(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json],
        folder: Path | None,
        asides: Mapping[int, Sequence[Message]] = {},
        *,
        is_isolated: bool = False,
    ) -> History:
        """Return the history for these messages, continuing the longest one that is remembered.

        `asides` are messages that the agent never saw, each under the position before which it goes.
        """
        offset = int(messages[0].role == "system" and len(messages) > 1)
        system, rest = messages[0] if offset else None, messages[offset:]
        scope = Scope(folder, date.today() if folder else None, bool(tools), is_isolated)
        known = [old for old in self._histories.values() if old.scope == scope and _is_prefix(old.seen, rest)]
        history = resumed = max(known, key=lambda old: len(old.seen), default=History(scope=scope))
        if not history.seen and folder and tools and "project" in self.features:
            files = await asyncio.to_thread(project_files, folder)
            history = replace(history, note=project_note(files, date.today(), int(self.window * _PROJECT_SHARE)))
        if history.head != (system, tools):
            history = await self.shrink_to_fit(await self._count_head_tokens(replace(history, head=(system, tools))))
        end = offset + len(history.seen)
        current = (turn_start(messages) + 1, len(messages))
        for step in steps(messages[end:]):
            if end + 1 == len(messages) and history.steps:  # so that an edited prompt can start from here
                self._remember(replace(history, seen=rest[:-1]))
            history = await self.with_aside(history, asides.get(end, ()))
            end += len(step)
            history = await self._with_step(history, messages[:end], step, is_current=end in current)
        if resumed.seen and resumed.seen[-1].role == "tool":
            self._histories.pop(id(resumed), None)
        return self._remember(replace(history, seen=rest))

    async def with_aside(self, history: History, aside: Sequence[Message]) -> History:
        """Append messages that the agent never sees, and shrink the history if it no longer fits."""
        for message in aside:
            step = HistoryStep((message,), await self._tokenizer.count_messages(message))
            history = replace(history, steps=(*history.steps, step))
        return await self.shrink_to_fit(history) if aside else history

    async def shrink_to_fit(self, history: History, share: float = 1) -> History:
        """Shrink the history to `share` of the room for a prompt, as far as the features that are on allow."""
        if history.tokens <= (self.window - self.reply_tokens) * share:
            return history
        return replace(history, steps=await self._rewriter(history, share).shrink(history.steps))

    def calibrate(self, history: History, prompt_tokens: int | None) -> None:
        """Scale future estimates by the server's own count. Short prompts are ignored, as they are mostly template."""
        scale = (prompt_tokens or 0) / max(history.counted, 1)
        if _MIN_SCALE <= scale <= _MAX_SCALE and history.counted > self.window / 8:
            self.replace_history(history, replace(history, scale=scale))

    def replace_history(self, old: History, new: History) -> History:
        """Remember `new` in place of `old`, if that is still remembered, and return `new`."""
        if self._histories.pop(id(old), None):
            self._histories[id(new)] = new
        return new

    def _remember(self, new: History) -> History:
        others = [old for old in self._histories.values() if (old.scope, old.seen) != (new.scope, new.seen)]
        self._histories = {id(history): history for history in [*others, new][-_MAX_HISTORIES:]}
        return new

    async def _with_step(
        self, history: History, upto: Sequence[Message], step: Sequence[Message], is_current: bool
    ) -> History:
        """Append one step, shortened to fit. The project's files are read only for a current step."""
        folder, has_tools = history.scope.folder, history.scope.has_tools
        earlier, rewriter = upto[: -len(step)], self._rewriter(history)
        if not is_prompt(upto, len(earlier)):
            uses = uses_in(step)
            notes = syntax_notes(upto, uses, folder) if is_current and "syntax" in self.features else ()
            added = await rewriter.fit_new_step(step, uses, earlier, notes)
            return await self.shrink_to_fit(replace(history, steps=(*history.steps, added)))
        prompt, shown = step[0].text, step[0]
        wanted = has_tools and is_current and "symbols" in self.features
        note = await self._symbols.describe_matches(folder, prompt) if folder and wanted else ""
        if note and history.steps:  # changing the system message now would empty the server's cache
            shown = shown.with_text(f"{prompt}\n\n{note}")
        elif note:
            history = await self._count_head_tokens(replace(history, note=f"{history.note}\n\n{note}".strip()))
        added = HistoryStep((shown, *step[1:]), await self._tokenizer.count_messages(shown, *step[1:]), prompt=prompt)
        return await self.shrink_to_fit(replace(history, steps=(*await rewriter.restore(history.steps, prompt), added)))

    async def _count_head_tokens(self, history: History) -> History:
        tools = as_json(history.head[1]) if history.head and history.head[1] else ""
        system = "".join(message.text for message in history.system)
        return replace(history, head_tokens=await self._tokenizer.count(system + tools))

    def _rewriter(self, history: History, share: float = 1) -> Rewriter:
        """Return a rewriter for the room that the system message, the tools and the reply leave."""
        limit = ((self.window - self.reply_tokens) * share - _MARGIN_TOKENS) / max(history.scale, 1)
        features = self.features - {"originals"} if history.scope.is_isolated else self.features
        room = int(max(limit - history.head_tokens, self.window / 16))
        return Rewriter(room, self._tokenizer, features, self._reranker)


def _is_prefix(seen: Sequence[Message], messages: Sequence[Message]) -> bool:
    """Return whether `messages` begins with `seen`, and `seen` ends with a whole step."""
    splits_a_step = len(seen) < len(messages) and messages[len(seen)].role == "tool"
    return not splits_a_step and seen == messages[: len(seen)]
