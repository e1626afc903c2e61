"""The two shorter forms of a tool result: fitted to its share when it is new, and cleared once it has been read."""

from collections.abc import Sequence

from . import originals
from .excerpts import excerpt
from .messages import Use
from .ranking import Reranker
from .tokens import estimate

_LEAST_TOKENS = 16


def shares(sizes: Sequence[int], room: int) -> list[int]:
    """For parallel calls. What a small result leaves of an equal share goes to the larger ones."""
    given = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[index] = min(sizes[index], room // (len(sizes) - done))
        room -= given[index]
    return given


async def fitted(use: Use, queries: Sequence[str], tokens: int, reranker: Reranker | None, keep: bool) -> str:
    if use.is_web:
        note = f"[Shortened. The whole is in {path}]" if (path := _kept(use, keep)) else "[Shortened to what matches.]"
    else:
        lines = use.result.count("\n") + 1
        note = f"[Shortened from {lines} lines. For the rest, ask for a range of lines or a narrower match.]"
    return f"{await excerpt(use, queries, max(tokens - estimate(note), _LEAST_TOKENS), reranker)}\n{note}"


async def cleared(use: Use, queries: Sequence[str], tokens: int, reranker: Reranker | None, keep: bool) -> str:
    """With no queries, only how it begins and ends stays."""
    note = f"[Cleared. The whole is in {path}]" if (path := _kept(use, keep)) else "[Cleared. Call again for more.]"
    return f"{await excerpt(use, queries, tokens, reranker)}\n{note}"


def _kept(use: Use, keep: bool) -> str:
    return str(originals.keep(use.result) or "") if keep and use.is_web else ""
