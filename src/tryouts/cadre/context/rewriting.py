"""Make steps fit their room: first shorten new results, then clear old ones, and last of all compact the steps."""

from collections.abc import Sequence
from itertools import zip_longest

import msgspec
from msgspec.structs import replace

from ...records import Message
from ..config import Features
from .compaction import SummaryLine, drop_lines_to_fit, join_summary, request_line, step_lines
from .guesses import without_guesses
from .messages import ToolUse, turn_start
from .ranking import Reranker, split, terms
from .results import clear_result, divide_room, fit_result, queries_for
from .tokens import Tokenizer, estimate, frame_tokens

# Shares of the room that the steps have.
_NEW_RESULTS = 0.4
_EXCERPT, _WEB_EXCERPT = 1 / 160, 1 / 32
_ALL_EXCERPTS = 0.5  # excerpts may fill this much before they shrink to the sizes above
_CLEARED_STEPS = 0.75  # cleared steps that fill more than this are compacted
_SUMMARY, _STEPS_KEPT = 0.45, 0.05
_MIN_EXCERPT_TOKENS = 64
_MAX_RESTORED = 3


class HistoryStep(msgspec.Struct, frozen=True):
    messages: tuple[Message, ...]  # as the model sees them
    tokens: int
    uses: tuple[ToolUse, ...] = ()  # with their whole results
    prompt: str | None = None  # set if the step is the user's prompt
    request: str = ""  # the prompt for which its tool calls were made
    is_cleared: bool = False
    lines: tuple[SummaryLine, ...] = ()  # set if the step is a summary of earlier steps


class Rewriter:
    def __init__(self, room: int, tokenizer: Tokenizer, features: Features, reranker: Reranker | None) -> None:
        self._room, self._tokenizer, self._features, self._reranker = room, tokenizer, features, reranker

    async def fit_new_step(
        self, step: Sequence[Message], uses: list[ToolUse], earlier: Sequence[Message], notes: Sequence[str]
    ) -> HistoryStep:
        """Return a new step with its results shortened to their share of the room, and `notes` added after them."""
        request = earlier[turn_start(earlier)].text if uses and earlier else ""
        known = tuple(without_guesses(use, earlier) if "guesses" in self._features else use for use in uses)
        shown = [old.with_text(old.text + note) if note else old for old, note in zip_longest(step[1:], notes)]
        added = HistoryStep((step[0], *shown), 0, known, request=request)
        return await self._fit_results(added, int(self._room * _NEW_RESULTS))

    async def shrink(self, steps: tuple[HistoryStep, ...]) -> tuple[HistoryStep, ...]:
        """Clear and compact steps until they fit. The last step is unread, so it changes only if it must."""
        if not steps:
            return steps
        if "clearing" in self._features:
            read, cleared = steps[:-1], [step for step in steps if step.is_cleared]
            spare = self._room * _ALL_EXCERPTS - _total_tokens(cleared)
            share = int(spare / max(sum(len(step.uses) for step in read if not step.is_cleared), 1))
            steps = (*[step if step.is_cleared else await self._clear_results(step, share) for step in read], steps[-1])
        is_crowded = _total_tokens(steps[:-1]) > self._room * _CLEARED_STEPS or self._overflows(steps)
        if is_crowded and "compaction" in self._features:
            steps = await self._compact(steps, _first_step_to_keep(steps, self._room * _STEPS_KEPT))
        if self._overflows(steps) and (last := steps[-1]).uses:
            left = self._room - _total_tokens(steps[:-1]) - await self._tokenizer.count_messages(last.messages[0])
            steps = (*steps[:-1], await self._fit_results(last, max(left, 0) * 9 // 10))
        if self._overflows(steps) and "compaction" in self._features:
            steps = await self._compact(steps, len(steps))
        return steps

    async def restore(self, steps: tuple[HistoryStep, ...], prompt: str) -> tuple[HistoryStep, ...]:
        """Bring back passages that match a new prompt, from the few cleared web results where that gains most."""
        if "restoring" not in self._features:
            return steps
        wanted = frozenset(terms(prompt[-2000:]))

        def best_match(text: str) -> int:
            return max((len(wanted.intersection(terms(passage.text))) for passage in split(text)), default=0)

        def gain(step: HistoryStep) -> int:
            results = zip(step.uses, step.messages[1:], strict=False)
            matches = ((best_match(use.result), best_match(shown.text)) for use, shown in results if use.is_web)
            return max((whole for whole, shown in matches if whole > max(shown, 1)), default=0)

        gains = {index: value for index, step in enumerate(steps) if step.is_cleared and (value := gain(step))}
        restored = list(steps)
        for index in sorted(gains, key=lambda index: -gains[index])[:_MAX_RESTORED]:
            step = steps[index]
            restored[index] = await self._clear_results(step, step.tokens // len(step.uses), prompt)
        return tuple(restored)

    def _overflows(self, steps: Sequence[HistoryStep]) -> bool:
        return _total_tokens(steps) > self._room

    async def _fit_results(self, step: HistoryStep, room: int) -> HistoryStep:
        """Shorten the step's results to share `room` tokens, and count the step's tokens."""
        call, *results = step.messages
        sizes = [await self._count_tokens(result.text) for result in results]
        if "fitting" in self._features:
            for index, (use, share) in enumerate(zip(step.uses, divide_room(sizes, room), strict=True)):
                aim = share
                for _ in range(2):  # the excerpt goes by an estimate, which the tokenizer may find too low
                    if sizes[index] > share:
                        queries = queries_for(use, step.request)
                        text = await fit_result(use, queries, aim, self._reranker, "originals" in self._features)
                        results[index], sizes[index] = results[index].with_text(text), await self._count_tokens(text)
                        aim = aim * share * 9 // (10 * sizes[index])
        tokens = await self._tokenizer.count_messages(call) + sum(sizes) + sum(map(frame_tokens, results))
        return replace(step, messages=(call, *results), tokens=tokens)

    async def _count_tokens(self, text: str) -> int:
        """Count the tokens of a text, but only estimate them if it is far too large anyway."""
        return rough if (rough := estimate(text)) > 4 * self._room else await self._tokenizer.count(text)

    async def _clear_results(self, step: HistoryStep, share: int, prompt: str | None = None) -> HistoryStep:
        """Replace the step's results by excerpts of about `share` tokens, and drop its reasoning."""
        call, *results = step.messages
        for index, use in enumerate(step.uses):
            tokens = max(int(self._room * (_WEB_EXCERPT if use.is_web else _EXCERPT)), _MIN_EXCERPT_TOKENS, share)
            if estimate(use.result if prompt else results[index].text) > tokens + _MIN_EXCERPT_TOKENS:
                queries = queries_for(use, step.request) if "restoring" in self._features else []
                queries = [prompt, *queries] if prompt else queries
                text = await clear_result(use, queries, tokens, self._reranker, "originals" in self._features)
                results[index] = results[index].with_text(text)
        messages = (replace(call, reasoning=""), *results)
        tokens = step.tokens if messages == step.messages else await self._tokenizer.count_messages(*messages)
        return replace(step, messages=messages, tokens=tokens, is_cleared=True)

    async def _compact(self, steps: tuple[HistoryStep, ...], first_kept: int) -> tuple[HistoryStep, ...]:
        """Summarise the steps before `first_kept` as one user message, since many templates need alternating roles."""
        old, kept = steps[:first_kept], steps[first_kept:]
        if len(old) < 2 and not (old and old[0].lines):
            return steps
        lines: list[SummaryLine] = []
        latest = Message("user", "")
        for step in old:
            if step.lines or step.prompt is not None:
                lines += step.lines or [request_line(step.messages[0])]
                latest = step.messages[0]
            else:
                lines += step_lines(step.messages, step.uses, step.request)
        follows = any(step.prompt is not None for step in kept)
        request_tokens = 0 if follows else next((estimate(line.text) for line in lines[::-1] if line.is_request), 0)
        room = min(self._room * _SUMMARY, (self._room - _total_tokens(kept) - request_tokens) * 0.8)
        lines = drop_lines_to_fit(lines, room, request_follows=follows)
        message = latest.with_text(join_summary(lines))
        tokens = await self._tokenizer.count_messages(message)
        return (HistoryStep((message,), tokens, is_cleared=True, lines=tuple(lines)), *kept)


def _total_tokens(steps: Sequence[HistoryStep]) -> int:
    return sum(step.tokens for step in steps)


def _first_step_to_keep(steps: Sequence[HistoryStep], tokens: float) -> int:
    """Return the index of the earliest assistant step that leaves at most `tokens` before the last step."""
    own = (index for index, step in enumerate(steps) if step.messages[0].role == "assistant")
    return next((index for index in own if _total_tokens(steps[index:-1]) <= tokens), len(steps))
