"""Shorten tool results around what the request asks for, and save the originals of web results for a week."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ...records import digest
from ...util.folders import state_dir
from .excerpts import excerpt
from .messages import ToolUse
from .ranking import Reranker, terms
from .tokens import estimate

_MIN_TOKENS = 16
_KEPT_S, _SWEEP_S = 7 * 86400, 3600
_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)", re.MULTILINE)
_MAX_ITEMS, _MAX_QUERY_CHARS = 24, 2000


def list_items(prompt: str) -> list[str]:
    """Return the items of a numbered or bulleted list in the prompt, or none unless there are several."""
    items = _ITEM.findall(prompt)[:_MAX_ITEMS]
    return items if len(items) > 1 else []


def closest_item(text: str, items: list[str]) -> str:
    """Return the item that shares the most search terms with the text."""
    wanted = set(terms(text))
    return max(items, key=lambda item: len(wanted.intersection(terms(item))))


def queries_for(use: ToolUse, prompt: str) -> list[str]:
    """Return what to look for in a tool's result: one query for each item of the prompt, the call's own item first."""
    asked = use.query or use.argument("pattern") or ""
    if not (items := list_items(prompt)):
        return [f"{prompt[-_MAX_QUERY_CHARS:]} {asked}".strip() if asked != prompt else prompt]
    own_item = closest_item(asked or f"{use.arguments}"[:_MAX_QUERY_CHARS], items)
    return [f"{own_item} {asked}".strip(), *(item for item in items if item != own_item)]


def divide_room(sizes: Sequence[int], room: int) -> list[int]:
    """Divide `room` among the results of parallel calls. What a small result does not need goes to the larger ones."""
    given = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[index] = min(sizes[index], room // (len(sizes) - done))
        room -= given[index]
    return given


async def fit_result(use: ToolUse, queries: Sequence[str], tokens: int, reranker: Reranker | None, keep: bool) -> str:
    """Shorten a new result to `tokens`, with a note on how to get the rest. `keep` saves a whole web result."""
    if use.is_web:
        path = save_result(use.result) if keep else None
        note = f"[Shortened. The whole is in {path}]" if path else "[Shortened to what matches.]"
    else:
        lines = use.result.count("\n") + 1
        note = f"[Shortened from {lines} lines. For the rest, ask for a range of lines or a narrower match.]"
    return f"{await excerpt(use, queries, max(tokens - estimate(note), _MIN_TOKENS), reranker)}\n{note}"


async def clear_result(use: ToolUse, queries: Sequence[str], tokens: int, reranker: Reranker | None, keep: bool) -> str:
    """Replace a result that the model has read by an excerpt. With no queries, only its start and end are kept."""
    path = save_result(use.result) if keep and use.is_web else None
    note = f"[Cleared. The whole is in {path}]" if path else "[Cleared. Call again for more.]"
    return f"{await excerpt(use, queries, tokens, reranker)}\n{note}"


def save_result(text: str) -> Path | None:
    """Save the text and return its path. Return None if that fails, so that the agent still gets its reply."""
    with suppress(OSError):
        path = state_dir("results") / f"{digest(text)}.txt"
        path.write_text(text, encoding="utf-8")
        return path
    return None


async def delete_old_results() -> NoReturn:
    """Delete the saved results that are over a week old, now and then every hour."""
    while True:
        for path in state_dir("results").glob("*.txt"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
        await asyncio.sleep(_SWEEP_S)
