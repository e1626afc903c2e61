"""A conversation as one member is shown it.

Steps are taken one at a time, and each is decided once. So a request repeats the last one's prompt and adds to it,
until the window is full. Only then is it rewritten, and from as late a point as will do.
"""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...records import Json, Message
from ..config import Part
from ..project.files import project_files, project_note
from ..project.symbols import Symbols
from .edits import syntax_notes
from .messages import is_prompt, steps, turn_start, uses_in
from .ranking import Reranker
from .rewriting import HistoryStep, Rewriter
from .tokens import Tokenizer, as_json

_REMEMBERED = 32
_PROJECT_SHARE = 1 / 24  # of the window
_REPLY_SHARE, _MOST_REPLY_TOKENS = 1 / 8, 8192  # the least that a reply is left
_MARGIN_TOKENS = 64
_BELIEVABLE_SCALES = (0.5, 4)


class History(msgspec.Struct, frozen=True, kw_only=True):
    setting: tuple[Path | None, date | None, bool]  # where and when it began, and whether it has tools
    seen: Sequence[Message] = ()  # as they were sent, less the system message
    head: tuple[str, Sequence[Json]] | None = None  # the system message and the tools, as they were sent
    head_tokens: int = 0
    note: str = ""  # ours, after the system message
    steps: tuple[HistoryStep, ...] = ()
    scale: float = 1  # the server's last count over ours

    @property
    def counted(self) -> int:
        return self.head_tokens + sum(step.tokens for step in self.steps)

    @property
    def tokens(self) -> int:
        """The server has not yet seen the last step, so its count is never scaled down."""
        last = self.steps[-1].tokens if self.steps else 0
        return int(self.scale * (self.counted - last) + max(self.scale, 1) * last) + _MARGIN_TOKENS

    @property
    def system(self) -> str:
        return "\n\n".join(filter(None, [self.head[0] if self.head else "", self.note]))

    def messages(self) -> list[Message]:
        system = [Message("system", self.system)] if self.system else []
        return [*system, *(message for step in self.steps for message in step.messages)]


class ContextFitter:
    def __init__(
        self, window: int, tokenizer: Tokenizer, care: frozenset[Part], reranker: Reranker | None, symbols: Symbols
    ) -> None:
        self.window, self._tokenizer, self._care = window, tokenizer, care
        self._reranker, self._symbols = reranker, symbols
        self.reply_tokens = min(int(window * _REPLY_SHARE), _MOST_REPLY_TOKENS)
        self._histories: deque[History] = deque(maxlen=_REMEMBERED)

    async def follow(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json],
        folder: Path | None,
        asides: Mapping[int, Sequence[Message]] = {},
    ) -> History:
        """`asides` are messages that the sender never saw, by the position that they come before."""
        offset = int(messages[0].role == "system" and len(messages) > 1)
        system, rest = messages[0].text if offset else "", messages[offset:]
        setting = (folder, date.today() if folder else None, bool(tools))
        known = [each for each in self._histories if each.setting == setting and _leads_to(each.seen, rest)]
        history = begun = max(known, key=lambda each: len(each.seen), default=History(setting=setting))
        if not history.seen and folder and tools and "project" in self._care:
            files = await asyncio.to_thread(project_files, folder)
            history = replace(history, note=project_note(files, date.today(), int(self.window * _PROJECT_SHARE)))
        if history.head != (system, tools):
            history = await self.settled(await self._headed(replace(history, head=(system, tools))))
        end = offset + len(history.seen)
        current = (turn_start(messages) + 1, len(messages))
        for step in steps(messages[end:]):
            if end + 1 == len(messages) and history.steps:  # so that an edited prompt costs no replay
                self._remember(replace(history, seen=rest[:-1]))
            history = await self.with_aside(history, asides.get(end, ()))
            end += len(step)
            history = await self._with_step(history, messages[:end], step, is_current=end in current)
        if begun.seen and begun.seen[-1].role == "tool":
            self._forget(begun)
        return self._remember(replace(history, seen=rest))

    async def with_aside(self, history: History, aside: Sequence[Message]) -> History:
        for message in aside:
            history = replace(
                history, steps=(*history.steps, HistoryStep((message,), await self._tokenizer.of(message)))
            )
        return await self.settled(history) if aside else history

    async def settled(self, history: History, share: float = 1) -> History:
        """Within `share` of the prompt's part of the window, if the parts of care that are on can do that."""
        if history.tokens <= (self.window - self.reply_tokens) * share:
            return history
        return replace(history, steps=await self._rewriter(history, share).shrunk(history.steps))

    def learn(self, history: History, prompt_tokens: int | None) -> None:
        """A short prompt is mostly template, which says nothing of a long one."""
        scale, (low, high) = (prompt_tokens or 0) / max(history.counted, 1), _BELIEVABLE_SCALES
        if low <= scale <= high and history.counted > self.window / 8:
            self.revise(history, replace(history, scale=scale))

    def revise(self, old: History, new: History) -> History:
        if self._forget(old):
            self._histories.append(new)
        return new

    def _remember(self, history: History) -> History:
        for twin in [each for each in self._histories if (each.setting, each.seen) == (history.setting, history.seen)]:
            self._forget(twin)
        self._histories.append(history)
        return history

    def _forget(self, history: History) -> bool:
        index = next((index for index, each in enumerate(self._histories) if each is history), None)
        if index is not None:
            del self._histories[index]
        return index is not None

    async def _with_step(
        self, history: History, upto: Sequence[Message], step: Sequence[Message], is_current: bool
    ) -> History:
        """The project's files are read only for the last prompt and the last step. Of the past they tell nothing."""
        folder, _, has_tools = history.setting
        earlier, rewriter = upto[: -len(step)], self._rewriter(history)
        if not is_prompt(upto, len(earlier)):
            uses = uses_in(step)
            checked = is_current and "syntax" in self._care
            taken = await rewriter.fit(step, uses, earlier, syntax_notes(upto, uses, folder) if checked else ())
            return await self.settled(replace(history, steps=(*history.steps, taken)))
        prompt, shown = step[0].text, step[0]
        wanted = has_tools and is_current and "symbols" in self._care
        note = await self._symbols.note(folder, prompt) if folder and wanted else ""
        if note and history.steps:  # in the system message, it would cost the server all that it has cached
            shown = shown.with_text(f"{prompt}\n\n{note}")
        elif note:
            history = await self._headed(replace(history, note=f"{history.note}\n\n{note}".strip()))
        taken = HistoryStep((shown, *step[1:]), await self._tokenizer.of(shown, *step[1:]), prompt=prompt)
        return await self.settled(replace(history, steps=(*await rewriter.restored(history.steps, prompt), taken)))

    async def _headed(self, history: History) -> History:
        tools = as_json(history.head[1]) if history.head and history.head[1] else ""
        return replace(history, head_tokens=await self._tokenizer.count(history.system + tools))

    def _rewriter(self, history: History, share: float = 1) -> Rewriter:
        limit = ((self.window - self.reply_tokens) * share - _MARGIN_TOKENS) / max(history.scale, 1)
        care = self._care if history.setting[0] else self._care - {"originals"}
        return Rewriter(int(max(limit - history.head_tokens, self.window / 16)), self._tokenizer, care, self._reranker)


def _leads_to(seen: Sequence[Message], messages: Sequence[Message]) -> bool:
    parts_a_step = len(seen) < len(messages) and messages[len(seen)].role == "tool"
    return not parts_a_step and seen == messages[: len(seen)]
