"""Apply the hunks of a diff by what they say, and use their line numbers only to choose among equal places."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

import msgspec

from ..extraction.answers import shorten

_REACH = 8  # lines of context that are compared, on each side of an edit


class PatchError(ValueError):
    """Why a reply's changes cannot be made."""


class Hunk(msgspec.Struct):
    start: int | None  # where it says that it begins, from 0
    lines: list[tuple[str, str]] = []  # each a sign (space, - or +) and its text
    unterminated: set[str] = set()  # the signs of the lines that are marked as having no newline

    @property
    def edits(self) -> int:
        return sum(not is_context for is_context, _ in groupby(sign == " " for sign, _ in self.lines))

    def side(self, sign: str) -> list[str]:
        return [text for each, text in self.lines if each in (" ", sign)]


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
        if places := _places(lines, old, str):
            at = _nearest(places, near, previous, old)
            lines[at : at + len(old)] = new
            previous = at + len(new)
        else:
            for edit in _edits(hunk):
                near = previous = _apply_edit(lines, edit, near, previous)
        shift += len(lines) - length
        if hunk.unterminated:
            terminated = hunk.unterminated == {"-"}
    return newline.join(lines) + newline * (terminated and bool(lines))


def _places(lines: list[str], wanted: list[str], form: Callable[[str], str]) -> list[int]:
    if not wanted:
        return list(range(len(lines) + 1))
    lines, wanted = list(map(form, lines)), list(map(form, wanted))
    return [at for at, line in enumerate(lines) if line == wanted[0] and lines[at : at + len(wanted)] == wanted]


def _nearest(places: list[int], near: int | None, previous: int, old: list[str]) -> int:
    if near is not None:
        return min(places, key=lambda at: abs(at - near))
    places = [at for at in places if at >= previous] or places  # hunks come in order
    if len(places) > 1:
        what = f"the hunk at {shorten(old[0].strip())}" if old else "a hunk"
        raise PatchError(f"{what} fits in {len(places)} places, and no line number says which")
    return places[0]


def _edits(hunk: Hunk) -> Iterator[_Edit]:
    start = 0
    for is_context, run in groupby(hunk.lines, lambda line: line[0] == " "):
        end = start + len(lines := list(run))
        if not is_context:
            before = (hunk.lines[at] for at in reversed(range(start)))
            after = (hunk.lines[at] for at in range(end, len(hunk.lines)))
            removed, added = ([text for sign, text in lines if sign == wanted] for wanted in "-+")
            yield _Edit(_nearest_lines(before, "-")[::-1], removed, added, _nearest_lines(after, "+"))
        start = end


def _nearest_lines(lines: Iterable[tuple[str, str]], without: str) -> list[str]:
    return list(islice((text for sign, text in lines if sign != without), 4 * _REACH))  # some are blank


def _apply_edit(lines: list[str], edit: _Edit, near: int | None, previous: int) -> int:
    """For context that has drifted: the removed lines must be there, and the context only votes. Returns the end."""
    solid = [at for at, line in enumerate(lines) if line.strip()]  # models lose and invent blank lines
    content = [_squeezed(lines[at]) for at in solid]
    before, removed, after = (
        [_squeezed(line) for line in part if line.strip()] for part in (edit.before, edit.removed, edit.after)
    )

    def votes(at: int) -> tuple[int, int]:
        end = at + len(removed)
        above = _agreement(reversed(before), content[max(0, at - _REACH) : at][::-1])
        return above + _agreement(after, content[end : end + _REACH]), above

    places = _places(content, removed, str) if removed else _beside(content, before[-_REACH:], after[:_REACH])
    ballot = {at: votes(at) for at in places}
    best = max(ballot.values(), default=None)
    if best is None:
        present = set(content)
        lost = next((line for line in removed if line not in present), (removed or before or after or [""])[0])
        raise PatchError(f"the file has no lines like the hunk's, at {shorten(lost)}")
    spans = {}
    for at in (at for at, each in ballot.items() if each == best):
        if removed:
            spans[solid[at]] = solid[at + len(removed) - 1] + 1
        else:
            first, last = solid[at - 1] + 1 if at else 0, solid[at] if at < len(solid) else len(lines)
            start = min(first + _leading_blanks(edit.before[::-1]), last)
            spans[start] = min(start + len(edit.removed), last)
    start = _nearest(list(spans), near, previous, edit.removed or edit.before)
    # The line that was matched shows by how much the reply's indentation is off.
    theirs, ours = _first_solid(edit.removed), lines[start : start + 1]
    if not removed:
        theirs = _first_solid(edit.before[::-1] if best[1] else edit.after)
        ours = _first_solid(lines[:start][::-1] if best[1] else lines[start:])
    lines[start : spans[start]] = _reindented(edit.added, theirs, ours, 1 if removed else _indent_step(lines))
    return start + len(edit.added)


def _beside(lines: list[str], before: list[str], after: list[str]) -> list[int]:
    """The places to insert at for which any line of context is where it should be."""
    distances = defaultdict(list)
    for distance, text in (*enumerate(reversed(before), 1), *((-at, text) for at, text in enumerate(after))):
        distances[text].append(distance)
    places = {at + distance for at, line in enumerate(lines) for distance in distances.get(line, ())}
    return sorted(at for at in places if 0 <= at <= len(lines))


def _agreement(context: Iterable[str], lines: list[str]) -> int:
    """Both run away from the edit, and the nearer a line is, the more it counts."""
    return sum(_REACH - distance for distance, (a, b) in enumerate(zip(context, lines, strict=False)) if a == b)


def _reindented(added: list[str], theirs: list[str], ours: list[str], step: int) -> list[str]:
    """Context may be off by a space or two more than what is added, so the file's `step` of indentation decides."""
    matched = theirs and ours and _squeezed(theirs[0]) == _squeezed(ours[0])
    said, real = (_indent(theirs[0]), _indent(ours[0])) if matched else ("", "")
    if "\t" in said + real:
        return [real + line[len(said) :] if line.strip() and line.startswith(said) else line for line in added]
    widths, off = list(map(len, _indents(added))), len(real) - len(said)

    def fits(shift: int) -> int:
        return sum(width + shift >= 0 and (width + shift) % step == 0 for width in widths)

    shift = off if step == 1 or not off else max((off, off - 1, off + 1, off - 2), key=fits)
    return [" " * shift + re.sub(f"^ {{0,{max(0, -shift)}}}", "", line) if line.strip() else line for line in added]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _indents(lines: list[str]) -> list[str]:
    """A line that begins with a star continues a comment, and is aligned with that."""
    return [_indent(line) for line in lines if line.lstrip()[:1] not in ("", "*")]


def _indent_step(lines: list[str]) -> int:
    indents = [each for each in _indents(lines) if each]
    shares = {step: sum(len(each) % step == 0 for each in indents) / (len(indents) or 1) for step in (4, 2)}
    return next((step for step, share in shares.items() if share >= 0.8), 1)


def _first_solid(lines: list[str]) -> list[str]:
    return lines[_leading_blanks(lines) :][:1]


def _leading_blanks(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if line.strip()), len(lines))


@lru_cache(1 << 14)
def _squeezed(line: str) -> str:
    return " ".join(line.removeprefix("\ufeff").split())
