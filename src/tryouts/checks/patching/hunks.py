"""Apply the hunks of a diff by their content. Line numbers only choose between places that fit equally well."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

import msgspec

from ..common import shorten

_CONTEXT_LINES = 8  # compared on each side of an edit


class PatchError(ValueError):
    """A reply's changes cannot be applied."""


class Hunk(msgspec.Struct):
    start: int | None  # the line number in its header, from 0
    lines: list[tuple[str, str]] = []  # each a sign (space, - or +) and its text
    unterminated: set[str] = set()  # the signs of the lines that are marked as having no newline

    @property
    def edits(self) -> int:
        """Count the runs of added or removed lines."""
        return sum(not is_context for is_context, _ in groupby(sign == " " for sign, _ in self.lines))

    def side(self, sign: str) -> list[str]:
        """Return the lines before the change for the sign "-", or after it for "+"."""
        return [text for own, text in self.lines if own in (" ", sign)]


class _Edit(NamedTuple):
    before: list[str]
    removed: list[str]
    added: list[str]
    after: list[str]


def apply_hunks(text: str, hunks: Sequence[Hunk]) -> str:
    newline = "\r\n" if "\r\n" in text and text.count("\r\n") == text.count("\n") else "\n"
    lines = text.removesuffix(newline).split(newline) if text else []
    terminated, shift, previous = text.endswith("\n") or not text, 0, 0
    for hunk in hunks:
        near, length = None if hunk.start is None else hunk.start + shift, len(lines)
        old, new = hunk.side("-"), hunk.side("+")
        if places := _find_lines(lines, old):
            at = _nearest_place(places, near, previous, old)
            lines[at : at + len(old)] = new
            previous = at + len(new)
        else:
            for edit in _split_into_edits(hunk):
                near = previous = _apply_edit(lines, edit, near, previous)
        shift += len(lines) - length
        if hunk.unterminated:
            terminated = hunk.unterminated == {"-"}
    return newline.join([*lines, ""] if terminated and lines else lines)


def _find_lines(lines: list[str], wanted: list[str]) -> list[int]:
    if not wanted:
        return list(range(len(lines) + 1))
    return [at for at, line in enumerate(lines) if line == wanted[0] and lines[at : at + len(wanted)] == wanted]


def _nearest_place(places: list[int], near: int | None, previous: int, old: list[str]) -> int:
    """Return the place closest to line `near`. Without a line number, raise unless only one place fits."""
    if near is not None:
        return min(places, key=lambda at: abs(at - near))
    places = [at for at in places if at >= previous] or places  # hunks come in order
    if len(places) > 1:
        what = f"the hunk at {shorten(old[0].strip())}" if old else "a hunk"
        raise PatchError(f"{what} fits in {len(places)} places, and no line number says which")
    return places[0]


def _split_into_edits(hunk: Hunk) -> Iterator[_Edit]:
    start = 0
    for is_context, run in groupby(hunk.lines, lambda line: line[0] == " "):
        end = start + len(lines := list(run))
        if not is_context:
            before = (hunk.lines[at] for at in reversed(range(start)))
            after = (hunk.lines[at] for at in range(end, len(hunk.lines)))
            removed, added = ([text for sign, text in lines if sign == wanted] for wanted in "-+")
            yield _Edit(_context_lines(before, "-")[::-1], removed, added, _context_lines(after, "+"))
        start = end


def _context_lines(lines: Iterable[tuple[str, str]], without: str) -> list[str]:
    texts = (text for sign, text in lines if sign != without)
    return list(islice(texts, 4 * _CONTEXT_LINES))  # more than are compared, since some are blank


def _apply_edit(lines: list[str], edit: _Edit, near: int | None, previous: int) -> int:
    """Apply an edit whose context is inexact, at the place where most context agrees. Return the line after it."""
    nonblank = [at for at, line in enumerate(lines) if line.strip()]  # models lose and invent blank lines
    content = [_squeeze_spaces(lines[at]) for at in nonblank]
    parts = (edit.before, edit.removed, edit.after)
    before, removed, after = ([_squeeze_spaces(line) for line in part if line.strip()] for part in parts)

    def score_context(at: int) -> tuple[int, int]:
        end = at + len(removed)
        above = _context_score(reversed(before), content[max(0, at - _CONTEXT_LINES) : at][::-1])
        return above + _context_score(after, content[end : end + _CONTEXT_LINES]), above

    places = _find_lines(content, removed) if removed else _insertion_places(content, before, after)
    scores = {at: score_context(at) for at in places}
    best = max(scores.values(), default=None)
    if best is None:
        present = set(content)
        lost = next((line for line in removed if line not in present), (removed or before or after or [""])[0])
        raise PatchError(f"the file has no lines like the hunk's, at {shorten(lost)}")
    spans = {}
    for at in (at for at, score in scores.items() if score == best):
        if removed:
            spans[nonblank[at]] = nonblank[at + len(removed) - 1] + 1
        else:
            first, last = nonblank[at - 1] + 1 if at else 0, nonblank[at] if at < len(nonblank) else len(lines)
            start = min(first + _count_leading_blanks(edit.before[::-1]), last)
            spans[start] = min(start + len(edit.removed), last)
    start = _nearest_place(list(spans), near, previous, edit.removed or edit.before)
    # The line that was matched shows by how much the reply's indentation is off.
    theirs, ours = _first_nonblank(edit.removed), lines[start : start + 1]
    if not removed:
        theirs = _first_nonblank(edit.before[::-1] if best[1] else edit.after)
        ours = _first_nonblank(lines[:start][::-1] if best[1] else lines[start:])
    lines[start : spans[start]] = _reindented(edit.added, theirs, ours, 1 if removed else _indent_width(lines))
    return start + len(edit.added)


def _insertion_places(lines: list[str], before: list[str], after: list[str]) -> list[int]:
    """Return the positions for an insertion at which at least one line of context is where it should be."""
    distances = defaultdict(list)
    before, after = before[-_CONTEXT_LINES:], after[:_CONTEXT_LINES]
    for distance, text in (*enumerate(reversed(before), 1), *((-at, text) for at, text in enumerate(after))):
        distances[text].append(distance)
    places = {at + distance for at, line in enumerate(lines) for distance in distances.get(line, ())}
    return sorted(at for at in places if 0 <= at <= len(lines))


def _context_score(context: Iterable[str], lines: list[str]) -> int:
    """Score how well two lists of lines agree. Both lead away from the edit, and nearer lines count more."""
    return sum(_CONTEXT_LINES - at for at, (a, b) in enumerate(zip(context, lines, strict=False)) if a == b)


def _reindented(added: list[str], theirs: list[str], ours: list[str], step: int) -> list[str]:
    """Shift the added lines by the gap between the reply's indentation and the file's, snapping to `step`."""
    matched = theirs and ours and _squeeze_spaces(theirs[0]) == _squeeze_spaces(ours[0])
    said, real = (_indent_of(theirs[0]), _indent_of(ours[0])) if matched else ("", "")
    if "\t" in said + real:
        return [real + line[len(said) :] if line.strip() and line.startswith(said) else line for line in added]
    widths, off = list(map(len, _code_indents(added))), len(real) - len(said)

    def count_aligned(shift: int) -> int:
        return sum(width + shift >= 0 and (width + shift) % step == 0 for width in widths)

    shift = off if step == 1 or not off else max((off, off - 1, off + 1, off - 2), key=count_aligned)
    return [" " * shift + re.sub(f"^ {{0,{max(0, -shift)}}}", "", line) if line.strip() else line for line in added]


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _code_indents(lines: list[str]) -> list[str]:
    """Return the indentation of each line, except blank ones and those that continue a comment with a star."""
    return [_indent_of(line) for line in lines if line.lstrip()[:1] not in ("", "*")]


def _indent_width(lines: list[str]) -> int:
    indents = [indent for indent in _code_indents(lines) if indent]
    shares = {step: sum(len(indent) % step == 0 for indent in indents) / (len(indents) or 1) for step in (4, 2)}
    return next((step for step, share in shares.items() if share >= 0.8), 1)


def _first_nonblank(lines: list[str]) -> list[str]:
    return lines[_count_leading_blanks(lines) :][:1]


def _count_leading_blanks(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if line.strip()), len(lines))


@lru_cache(1 << 14)
def _squeeze_spaces(line: str) -> str:
    return " ".join(line.removeprefix("\ufeff").split())
