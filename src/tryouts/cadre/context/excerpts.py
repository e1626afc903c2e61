"""Shorten a tool result to the parts that matter, in their order and word for word."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import msgspec

from .messages import ToolUse
from .ranking import Bm25, Passage, Reranker, split
from .tokens import estimate

_OPENING, _ENDING, _HITS = 1 / 8, 1 / 16, 0.6  # shares of the token budget
_WEAK_MATCH = 0.15  # of the best score. In a file, consecutive lines are worth more than a weaker match
_SLOW_CHARACTERS = 100_000
_TITLE = re.compile(r"\W{0,8}title\W|#+ |\d+[.)] ", re.IGNORECASE)
_MAX_TITLE_CHARS = 160
_GAP, _SHORT_GAP = "[… lines {}-{}]\n", "… "


async def excerpt(use: ToolUse, queries: Sequence[str], tokens: int, reranker: Reranker | None = None) -> str:
    """Shorten a tool result to `tokens`, keeping its start, its end and the passages that match the queries.

    Each query gets its best passage before any gets a second. The reranker is used only for the first query.
    """
    if len(use.result) > _SLOW_CHARACTERS:  # in a thread, so that other requests keep streaming
        passages, rankings = await asyncio.to_thread(_split_and_rank, use, queries)
    else:
        passages, rankings = _split_and_rank(use, queries)
    if reranker and rankings:
        rankings[0] = await reranker.reorder(queries[0], [passage.text for passage in passages], rankings[0])
    selection, everything = _PassageSelection(passages, numbered=not use.is_web), range(len(passages))
    if use.searches:
        selection.take(_titles_and_urls(passages), tokens * _HITS)
    matches = [index for index in chain(*zip_longest(*rankings)) if index is not None]
    selection.take(matches[:1], tokens)
    opening = everything[:1] if use.is_web else everything
    selection.take(opening, min(selection.tokens + tokens * _OPENING, tokens), unbroken=True)
    if not use.is_web:  # a command's outcome is at the end of its output
        selection.take(reversed(everything), min(selection.tokens + tokens * _ENDING, tokens), unbroken=True)
    selection.take(matches, tokens)
    selection.take(everything, tokens, unbroken=True)
    return selection.text() if selection.kept else clip(passages[matches[0]].text if matches else use.result, tokens)


def clip(text: str, tokens: int) -> str:
    """Return the start of the text on one line, in about `tokens` tokens."""
    line = " ".join(text[: 8 * tokens].split())
    if (size := estimate(line)) <= tokens and len(text) <= 8 * tokens:
        return line
    return line[: len(line) * tokens // max(size, tokens, 1)] + "…"


def _split_and_rank(use: ToolUse, queries: Sequence[str]) -> tuple[list[Passage], list[list[int]]]:
    """Split a tool result into passages, and return them with their ranking for each query."""
    text = use.result
    if use.is_web and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            text = msgspec.json.format(text, indent=1)  # a line for each title and URL
    passages = split(text)
    index = Bm25([passage.text for passage in passages] if queries else [])
    return passages, [index.ranking(query, 0 if use.is_web else _WEAK_MATCH) for query in queries]


def _titles_and_urls(passages: Sequence[Passage]) -> Iterable[int]:
    """Yield the indices of the passages that hold the title or the URL of a search hit."""
    for index, (text, _) in enumerate(passages):
        if "http://" in text or "https://" in text:
            unnamed = index and len(re.sub(r"\S*https?://\S+", "", text).split()) < 2
            if unnamed and len(passages[index - 1].text) < _MAX_TITLE_CHARS:
                yield index - 1
            yield index
        elif _TITLE.match(text) and len(text) < _MAX_TITLE_CHARS:
            yield index


class _PassageSelection:
    """The passages kept so far, and what they cost in tokens."""

    def __init__(self, passages: Sequence[Passage], numbered: bool) -> None:
        self._passages, self._numbered = passages, numbered
        self._gap_tokens = estimate(_GAP.format(1000, 1000) if numbered else _SHORT_GAP)
        self.kept: set[int] = set()
        self.tokens = self._gap_tokens

    def take(self, indices: Iterable[int], limit: float, *, unbroken: bool = False) -> None:
        """Keep each of these passages that fits in `limit`. With `unbroken`, stop at the first that does not."""
        for index in indices:
            if index in self.kept:
                continue
            beside = sum(near in self.kept or near in (-1, len(self._passages)) for near in (index - 1, index + 1))
            cost = estimate(self._passages[index].text) + (1 - beside) * self._gap_tokens
            if self.tokens + cost <= limit:
                self.kept.add(index)
                self.tokens += cost
            elif unbroken or limit - self.tokens < self._gap_tokens:
                return

    def text(self) -> str:
        parts, start = [], 0
        for index in (*sorted(self.kept), len(self._passages)):
            if index > start:
                parts.append(self._gap_marker(start + 1, index))
            parts += [passage.text for passage in self._passages[index : index + 1]]
            start = index + 1
        return "".join(parts).rstrip()

    def _gap_marker(self, first: int, last: int) -> str:
        """Return the marker that stands for the omitted passages `first` to `last`, counted from 1."""
        start, end = self._passages[first - 1].line, self._passages[last - 1].line
        return _GAP.format(start, end) if self._numbered and start != end else _SHORT_GAP
