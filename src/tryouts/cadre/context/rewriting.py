"""Make steps fit the room that they have: fit new results, clear those that were read, and last of all condense."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ...records import Message
from ..config import Part
from .compaction import Line, condensed, request_line, step_lines, summary
from .guesses import without_guesses
from .messages import Use, turn_start
from .queries import queries_for
from .ranking import Reranker, split, terms
from .results import cleared, fitted, shares
from .tokens import Tokenizer, estimate, frame_tokens

# Shares of the room.
_NEW_RESULTS = 0.4
_EXTRACT, _WEB_EXTRACT = 1 / 160, 1 / 32
_GENEROUS = 0.5  # extracts share out this much before they shrink to the sizes above
_CLEARED_STEPS = 0.75  # past this, they are condensed
_SUMMARY, _STEPS_KEPT = 0.45, 0.05
_LEAST_EXTRACT_TOKENS = 64
_MOST_RESTORED = 3


class HistoryStep(msgspec.Struct, frozen=True):
    messages: tuple[Message, ...]  # as they are shown
    tokens: int
    uses: tuple[Use, ...] = ()  # with their whole results
    prompt: str | None = None  # where it is the user's
    served: str = ""  # the prompt that its calls served
    is_cleared: bool = False
    lines: tuple[Line, ...] = ()  # where it stands for steps that were condensed


class Rewriter:
    def __init__(self, room: int, tokenizer: Tokenizer, care: frozenset[Part], reranker: Reranker | None) -> None:
        self._room, self._tokenizer, self._care, self._reranker = room, tokenizer, care, reranker

    async def fit(
        self, step: Sequence[Message], uses: list[Use], earlier: Sequence[Message], notes: Sequence[str]
    ) -> HistoryStep:
        """`notes` go after the results."""
        served = earlier[turn_start(earlier)].text if uses and earlier else ""
        known = tuple(without_guesses(use, earlier) if "guesses" in self._care else use for use in uses)
        shown = [m.with_text(m.text + note) if note else m for m, note in zip(step[1:], notes, strict=False)]
        taken = HistoryStep((step[0], *(shown or step[1:])), 0, known, served=served)
        return await self._fitted(taken, int(self._room * _NEW_RESULTS))

    async def shrunk(self, steps: tuple[HistoryStep, ...]) -> tuple[HistoryStep, ...]:
        """The last step has not been read, so it is touched only if nothing else will do."""
        if not steps:
            return steps
        if "clearing" in self._care:
            read, spare = steps[:-1], self._room * _GENEROUS - _tokens([each for each in steps if each.is_cleared])
            share = int(spare / max(sum(len(step.uses) for step in read if not step.is_cleared), 1))
            steps = (*[step if step.is_cleared else await self._cleared(step, share) for step in read], steps[-1])
        if "compaction" in self._care and (_tokens(steps[:-1]) > self._room * _CLEARED_STEPS or self._over(steps)):
            steps = await self._compacted(steps, _first_kept(steps, self._room * _STEPS_KEPT))
        if self._over(steps) and (last := steps[-1]).uses:
            left = self._room - _tokens(steps[:-1]) - await self._tokenizer.of(last.messages[0])
            steps = (*steps[:-1], await self._fitted(last, max(left, 0) * 9 // 10))
        if self._over(steps) and "compaction" in self._care:
            steps = await self._compacted(steps, len(steps))
        return steps

    async def restored(self, steps: tuple[HistoryStep, ...], prompt: str) -> tuple[HistoryStep, ...]:
        """For a new prompt, bring back passages of the few cleared results that it matches clearly better."""
        if "restoring" not in self._care:
            return steps
        wanted = frozenset(terms(prompt[-2000:]))

        def best(text: str) -> int:
            return max((len(wanted.intersection(terms(each.text))) for each in split(text)), default=0)

        gains: dict[int, int] = {}
        for index, step in enumerate(steps):
            for use, shown in zip(step.uses, step.messages[1:], strict=False):
                if step.is_cleared and use.is_web and (whole := best(use.result)) > max(best(shown.text), 1):
                    gains[index] = max(whole, gains.get(index, 0))
        chosen = sorted(gains, key=lambda index: -gains[index])[:_MOST_RESTORED]
        return (
            *[
                await self._cleared(each, each.tokens // len(each.uses), prompt) if n in chosen else each
                for n, each in enumerate(steps)
            ],
        )

    def _over(self, steps: Sequence[HistoryStep]) -> bool:
        return _tokens(steps) > self._room

    async def _fitted(self, step: HistoryStep, room: int) -> HistoryStep:
        call, *results = step.messages
        sizes = [await self._size(each.text) for each in results]
        if "fitting" in self._care:
            for index, (use, share) in enumerate(zip(step.uses, shares(sizes, room), strict=True)):
                aim = share
                for _ in range(2):  # the excerpt goes by an estimate, which the tokenizer may find too low
                    if sizes[index] > share:
                        queries = queries_for(use, step.served)
                        text = await fitted(use, queries, aim, self._reranker, "originals" in self._care)
                        results[index], sizes[index] = results[index].with_text(text), await self._size(text)
                        aim = aim * share * 9 // (10 * sizes[index])
        tokens = await self._tokenizer.of(call) + sum(sizes) + sum(map(frame_tokens, results))
        return replace(step, messages=(call, *results), tokens=tokens)

    async def _size(self, text: str) -> int:
        """What is surely too large is not worth the server's counting."""
        return rough if (rough := estimate(text)) > 4 * self._room else await self._tokenizer.count(text)

    async def _cleared(self, step: HistoryStep, share: int, prompt: str | None = None) -> HistoryStep:
        call, *results = step.messages
        for index, use in enumerate(step.uses):
            tokens = max(int(self._room * (_WEB_EXTRACT if use.is_web else _EXTRACT)), _LEAST_EXTRACT_TOKENS, share)
            if estimate(use.result if prompt else results[index].text) > tokens + _LEAST_EXTRACT_TOKENS:
                queries = [*filter(None, [prompt]), *queries_for(use, step.served)] if "restoring" in self._care else []
                text = await cleared(use, queries, tokens, self._reranker, "originals" in self._care)
                results[index] = results[index].with_text(text)
        messages = (replace(call, reasoning=""), *results)
        tokens = step.tokens if messages == step.messages else await self._tokenizer.of(*messages)
        return replace(step, messages=messages, tokens=tokens, is_cleared=True)

    async def _compacted(self, steps: tuple[HistoryStep, ...], first_kept: int) -> tuple[HistoryStep, ...]:
        """Into one message of the user's, since many templates want turns to alternate."""
        old, kept = steps[:first_kept], steps[first_kept:]
        if len(old) < 2 and not (old and old[0].lines):
            return steps
        lines: list[Line] = []
        request: Message = Message("user", "")
        for step in old:
            if step.lines or step.prompt is not None:
                lines += step.lines or [request_line(step.messages[0])]
                request = step.messages[0]
            else:
                lines += step_lines(step.messages, step.uses, step.served)
        follows = any(step.prompt is not None for step in kept)
        request_tokens = 0 if follows else next((estimate(x.text) for x in reversed(lines) if x.is_request), 0)
        room = min(self._room * _SUMMARY, (self._room - _tokens(kept) - request_tokens) * 0.8)
        lines = condensed(lines, room, request_follows=follows)
        message = request.with_text(summary(lines))
        return (HistoryStep((message,), await self._tokenizer.of(message), is_cleared=True, lines=(*lines,)), *kept)


def _tokens(steps: Sequence[HistoryStep]) -> int:
    return sum(step.tokens for step in steps)


def _first_kept(steps: Sequence[HistoryStep], tokens: float) -> int:
    """The earliest step of the model's that has at most `tokens` between it and the last one."""
    own = (index for index, step in enumerate(steps) if step.messages[0].role == "assistant")
    return next((index for index in own if _tokens(steps[index:-1]) <= tokens), len(steps))
