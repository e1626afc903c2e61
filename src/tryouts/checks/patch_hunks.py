"""Apply the hunks of a diff by what they say, and use their line numbers only to choose among equal places."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import msgspec

from .stated import shorten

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
    runs = [list(run) for _, run in groupby(hunk.lines, lambda line: line[0] == " ")]
    for index, run in enumerate(runs):
        if run[0][0] != " ":
            before = [text for each in runs[:index] for sign, text in each if sign != "-"]
            after = [text for each in runs[index + 1 :] for sign, text in each if sign != "+"]
            removed, added = ([text for sign, text in run if sign == wanted] for wanted in "-+")
            yield _Edit(before, removed, added, after)


def _apply_edit(lines: list[str], edit: _Edit, near: int | None, previous: int) -> int:
    """For context that has drifted: the removed lines must be there, and the context only votes. Returns the end."""
    solid = [at for at, line in enumerate(lines) if line.strip()]  # models lose and invent blank lines
    content = [_squeezed(lines[at]) for at in solid]
    before, removed, after = (
        [_squeezed(line) for line in part if line.strip()] for part in (edit.before, edit.removed, edit.after)
    )

    def votes(at: int) -> tuple[int, int]:
        end = at + len(removed)
        above = _agreement(before[::-1], content[max(0, at - _REACH) : at][::-1])
        return above + _agreement(after, content[end : end + _REACH]), above

    ballot = {at: votes(at) for at in _places(content, removed, str)}
    best = max(ballot.values(), default=None)
    if best is None or not (removed or best[0]):
        lost = next((line for line in removed if line not in content), (removed or before or after or [""])[0])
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
    lines[start : spans[start]] = _reindented(edit.added, theirs, ours)
    return start + len(edit.added)


def _agreement(context: list[str], lines: list[str]) -> int:
    """Both run away from the edit, and the nearer a line is, the more it counts."""
    return sum(_REACH - distance for distance, (a, b) in enumerate(zip(context, lines, strict=False)) if a == b)


def _reindented(added: list[str], theirs: list[str], ours: list[str]) -> list[str]:
    if not (theirs and ours) or _squeezed(theirs[0]) != _squeezed(ours[0]):
        return added
    said, real = (line[: len(line) - len(line.lstrip())] for line in (theirs[0], ours[0]))
    return [real + line[len(said) :] if line.strip() and line.startswith(said) else line for line in added]


def _first_solid(lines: list[str]) -> list[str]:
    return lines[_leading_blanks(lines) :][:1]


def _leading_blanks(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if line.strip()), len(lines))


def _squeezed(line: str) -> str:
    return " ".join(line.split())
