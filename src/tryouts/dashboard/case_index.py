"""What the page searches and lists a task's cases by."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..records import Case, Json
from ..util.images import is_name

_MAX_CHARS, _MAX_EXPECTED_CHARS = 2000, 80
_MAX_OPENING_CHARS = 20_000
_MIN_SHARE = 0.1  # an opening counts as an instruction if at least this share of the cases start with it
_PIECE = re.compile(r'(?s).{0,80}?(?:[.?!]\s|(?<!"):\s|[。：\n])\s*|.{60,80}\s')  # a sentence, a label or a line


def case_index(cases: Iterable[tuple[int, Case]], folder: str) -> Json:
    """Return a row for each stored case, with its prompt split into a shared opening and the rest."""
    rows, prompts = [], []
    for id, case in cases:
        image = next((f"{folder}/{Path(url).name}" for url in case.images if is_name(url)), None)
        rows.append((id, case.tags, _one_line(case.expected or "", _MAX_EXPECTED_CHARS), image))
        prompts.append(_clipped(case.prompt, 2 * (_MAX_OPENING_CHARS + _MAX_CHARS)))
    openings: dict[str, int] = {}
    listed = [
        (id, openings.setdefault(prompt[:length], len(openings)), _one_line(prompt[length:]), *rest)
        for (id, *rest), prompt, length in zip(rows, prompts, opening_lengths(prompts), strict=True)
    ]
    return {"cases": listed, "openings": [_one_line(opening, _MAX_OPENING_CHARS) for opening in openings]}


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"


def _one_line(text: str, limit: int = _MAX_CHARS) -> str:
    return " ".join(_clipped(text, limit).split())


def opening_lengths(prompts: Sequence[str]) -> list[int]:
    """Return how much of the start of each prompt many others share. Each keeps at least its last piece."""
    lengths, fewest = [0] * len(prompts), max(2, _MIN_SHARE * len(prompts))
    groups = [list(range(len(prompts)))]
    while groups:
        by_piece = defaultdict(list)
        for index in groups.pop():
            piece = _PIECE.match(prompts[index], lengths[index])
            if piece and piece.end() < min(len(prompts[index]), _MAX_OPENING_CHARS):
                by_piece[piece[0]].append(index)
        for text, members in by_piece.items():
            if len(members) >= fewest:
                groups.append(members)
                for index in members:
                    lengths[index] += len(text)
    return lengths
