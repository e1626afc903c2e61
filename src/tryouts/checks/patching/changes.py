"""The changes that an attempt makes to a workspace, whether an agent saved them or a reply states them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from msgspec.structs import replace

from ...records import Attempt, Repository, Workspace
from ...records.task import split_shown
from ...sandbox.files import list_initial_files, read_initial_file
from ..extraction.answers import shorten
from ..extraction.code import defined_names
from .hunks import PatchError, apply_hunks
from .parsing import FileChange, parse_changes

__all__ = ["Changes", "PatchError", "apply_patch", "changes_of"]

Changes = Mapping[str, str | None]  # the new text by path; None for a file that is deleted

_MOST_EDITS = 500
_MOST_LINES = 20_000
_MOST_GUESSES = 20  # changes with no path that are placed, and files that are tried for each


def changes_of(workspace: Workspace, attempt: Attempt) -> Changes:
    """Raises PatchError for a reply that states none, or some that cannot be made."""
    saved: Changes = {**attempt.files, **dict.fromkeys(attempt.removed)}
    if saved:
        return _differing(workspace, saved)
    if "agent" not in attempt.solver:
        return apply_patch(workspace, attempt.answer)
    with suppress(PatchError):  # a prompt may have asked the agent for a diff
        return apply_patch(workspace, attempt.answer)
    return {}


def apply_patch(workspace: Workspace, text: str) -> Changes:
    """What the diffs and whole files in `text` make of the workspace, which stays as it is."""
    if text.count("\n") > _MOST_LINES:
        raise PatchError(f"the reply has more than {_MOST_LINES:,} lines")
    tree = _Tree(workspace)
    stated = list(islice(parse_changes(text, tree.could_name), _MOST_EDITS + 1))
    if sum(sum(hunk.edits for hunk in change.hunks) or 1 for change in stated) > _MOST_EDITS:
        raise PatchError(f"the reply holds more than {_MOST_EDITS} edits")
    failures: dict[str, str] = {}
    for change in _meant(stated, tree):
        name = change.new or change.old or ""
        try:
            tree.apply(change)
            failures.pop(name, None)  # a second try mends the first
        except PatchError as error:
            failures[name] = f"the change to {shorten(tree.find(name) or name)} cannot be made: {error}"
    if failures or not tree.changed:
        raise PatchError(next(iter(failures.values()), "the reply holds no diff, and no whole file under its path"))
    return _differing(workspace, tree.changed)


def _differing(workspace: Workspace, changes: Changes) -> Changes:
    return {name: text for name, text in changes.items() if text != read_initial_file(workspace, name)}


def _meant(stated: list[FileChange], tree: "_Tree") -> list[FileChange]:
    """Code beside a diff only quotes or illustrates it, and so does a piece of a file beside the whole."""
    distinct = [change for at, change in enumerate(stated) if change not in stated[at + 1 :]]
    made = {_plain(change.new) for change in distinct if change.new and not _needs_a_file(change)}
    diffs = [each if _plain(each.old or "") in made else tree.placed(each) for each in distinct if each.text is None]
    patched = {tree.find(change.old or "") for change in diffs}
    whole = [change if diffs else tree.placed(change) for change in distinct if change.text is not None]
    named = [change for change in whole if change.new and (tree.find(change.new) or "") not in patched]
    if meant := [*diffs, *sorted((change for change in named if not tree.is_quote(change)), key=tree.likeness)]:
        return meant
    return [change for change in whole if not tree.is_quote(change)] or whole


class _Tree:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.changed = workspace, dict[str, str | None]()
        self.guesses_left = _MOST_GUESSES

    @cached_property
    def names(self) -> set[str]:
        return list_initial_files(self.workspace)

    @cached_property
    def namesakes(self) -> defaultdict[str, list[str]]:
        """The paths by their last part."""
        paths = defaultdict(list)
        for name in self.names:
            paths[posixpath.basename(name)].append(name)
        return paths

    @cached_property
    def suffixes(self) -> set[str]:
        return {posixpath.splitext(name)[1] for name in self.names} - {""}

    @cached_property
    def shown(self) -> list[str]:
        """The files that a change with no path may be meant for."""
        shown = self.workspace.shown if isinstance(self.workspace, Repository) else None
        paths = {split_shown(each)[0] for each in shown} if shown else self.names
        return sorted(filter(self.workspace.is_editable, paths))

    def could_name(self, word: str) -> bool:
        return word in self.names or posixpath.splitext(word)[1] in self.suffixes

    def find(self, name: str) -> str | None:
        """The file that is meant, though the reply may leave out its first folders, or give an absolute path."""
        if not name:
            return self.shown[0] if len(self.shown) == 1 else None
        plain = _plain(name)
        if found := next((each for each in (plain, name) if each in self.names or each in self.changed), None):
            return found
        longer = [each for each in self.namesakes[posixpath.basename(plain)] if each.endswith(f"/{plain}")]
        for pool in ([each for each in longer if each in self.shown], longer):
            if len(pool) == 1:
                return pool[0]
        return self.without_folders(name) if name.startswith("/") else None

    def without_folders(self, name: str) -> str | None:
        path = f"/{_plain(name)}"
        ends = (each for each in self.namesakes[posixpath.basename(path)] if path.endswith(f"/{each}"))
        return max(ends, key=len, default=None)

    def before(self, change: FileChange) -> str:
        name = self.find(change.new or "")
        return (name and read_initial_file(self.workspace, name)) or ""

    def likeness(self, change: FileChange) -> int:
        """How well a change fits its file. A whole file keeps more of its names than a piece of it does."""
        if change.text is not None:
            return len(defined_names(self.before(change)) & defined_names(change.text))
        with suppress(PatchError):
            apply_hunks(self.before(change), change.hunks)
            return 1
        return 0

    def is_quote(self, change: FileChange) -> bool:
        words = " ".join((change.text or "").split())
        return bool(words) and words in " ".join(self.before(change).split())

    def placed(self, change: FileChange) -> FileChange:
        """A change that names no file, or edits one that is not there, belongs to the one that it fits best."""
        lost = change.old and change.new and _needs_a_file(change) and not any(map(self.find, (change.old, change.new)))
        if lost and (name := self.without_folders(change.old or "") or self.without_folders(change.new or "")):
            return replace(change, old=name, new=change.new if change.moves else name)
        if not (change.new == "" or lost) or not 0 < len(self.shown) <= _MOST_GUESSES or self.guesses_left <= 0:
            return change
        self.guesses_left -= 1
        guesses = [replace(change, old=name, new=name) for name in self.shown]
        fits = list(map(self.likeness, guesses))
        return guesses[fits.index(max(fits))] if max(fits) and fits.count(max(fits)) == 1 else change

    def apply(self, change: FileChange) -> None:
        stated, found = change.new or change.old or "", None if change.old is None else self.find(change.old)
        if not found and change.old and change.new and change.old != change.new:
            found = self.find(change.new)
        if not (found or stated):
            raise PatchError("the reply does not say which file it is")
        if change.text is not None:
            self.changed[found or self._new(stated)] = change.text
        elif not found:
            if change.new is None or change.moves or _needs_a_file(change):
                raise PatchError("there is no such file")
            self.changed[self._new(stated)] = apply_hunks("", change.hunks)
        elif change.new is None:
            self.changed[found] = None
        else:
            text = self._patched(found, change)
            self.changed |= {found: None, self._new(change.new): text} if change.moves else {found: text}

    def _patched(self, name: str, change: FileChange) -> str:
        """A second diff of a file builds on the first, or else takes its place."""
        if name in self.changed:
            with suppress(PatchError):
                return apply_hunks(self.changed[name] or "", change.hunks)
        return apply_hunks(read_initial_file(self.workspace, name) or "", change.hunks)

    def _new(self, name: str) -> str:
        parts = (plain := _plain(name)).split("/")
        if {"", ".", "..", ".git"} & {*parts} or ":" in plain or not plain.isprintable():
            raise PatchError("its path does not lie in the repository")
        known, folders = self.names | self.changed.keys(), map(str, PurePosixPath(plain).parents)
        if len(plain.encode()) > 250 or not known.isdisjoint(folders) or f"\n{plain}/" in "\n".join(["", *known]):
            raise PatchError("no file can have that path")
        return plain


def _needs_a_file(change: FileChange) -> bool:
    return any(hunk.side("-") not in ([], [""]) for hunk in change.hunks)


def _plain(name: str) -> str:
    return posixpath.normpath(re.sub(r"^(?:[ab]|/workspace)/", "", name.replace("\\", "/")))
