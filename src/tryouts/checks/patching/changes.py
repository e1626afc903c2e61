"""Work out the changes that an attempt makes to a workspace, from an agent's saved files or from a reply."""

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
from ..common import shorten
from ..extraction.code import defined_names
from .definitions import with_definitions
from .hunks import PatchError, apply_hunks
from .parsing import FileChange, parse_changes

Changes = Mapping[str, str | None]  # the new text by path; None for a file that is deleted

_MAX_EDITS = 500
_MAX_LINES = 20_000
_MAX_GUESSES = 20  # limits both the changes whose file is guessed and the files that are tried for each


def changes_of(workspace: Workspace, attempt: Attempt) -> Changes:
    """Return the files that an attempt changes. Raise `PatchError` if a reply has no changes that can be applied."""
    saved: Changes = {**attempt.files, **dict.fromkeys(attempt.removed)}
    if saved:
        return _drop_unchanged(workspace, saved)
    if "agent" not in attempt.solver:
        return apply_patch(workspace, attempt.answer)
    with suppress(PatchError):  # a prompt may have asked the agent for a diff
        return apply_patch(workspace, attempt.answer)
    return {}


def as_attempt(changes: Changes) -> Attempt:
    files = {name: text for name, text in changes.items() if text is not None}
    return Attempt(files=files, removed=tuple(name for name in changes if name not in files))


def apply_patch(workspace: Workspace, text: str) -> Changes:
    """Return the changed files that the diffs and whole files in `text` produce. The workspace is not modified."""
    if text.count("\n") > _MAX_LINES:
        raise PatchError(f"the reply has more than {_MAX_LINES:,} lines")
    tree = _FileTree(workspace)
    stated = list(islice(parse_changes(text, tree.looks_like_path), _MAX_EDITS + 1))
    if sum(sum(hunk.edits for hunk in change.hunks) or 1 for change in stated) > _MAX_EDITS:
        raise PatchError(f"the reply holds more than {_MAX_EDITS} edits")
    failures: dict[str, str] = {}
    for change in _intended_changes(stated, tree):
        name = change.new or change.old or ""
        try:
            tree.apply(change)
            failures.pop(name, None)  # a later change that applies replaces one that failed
        except PatchError as error:
            failures[name] = f"the change to {shorten(tree.find(name) or name)} cannot be made: {error}"
    if failures or not tree.changed:
        raise PatchError(next(iter(failures.values()), "the reply holds no diff, and no whole file under its path"))
    return _drop_unchanged(workspace, tree.changed)


def _drop_unchanged(workspace: Workspace, changes: Changes) -> Changes:
    return {name: text for name, text in changes.items() if text != read_initial_file(workspace, name)}


def _intended_changes(stated: list[FileChange], tree: "_FileTree") -> list[FileChange]:
    """Return the changes to apply, in order, without code that only quotes a file or illustrates a diff."""
    distinct = [change for at, change in enumerate(stated) if change not in stated[at + 1 :]]
    made = {_normalise_path(change.new) for change in distinct if change.new and not _needs_old_text(change)}
    diffs = [change for change in distinct if change.text is None]
    diffs = [diff if _normalise_path(diff.old or "") in made else tree.with_path(diff) for diff in diffs]
    patched = {tree.find(change.old or "") for change in diffs}
    whole = [change if diffs else tree.with_path(change) for change in distinct if change.text is not None]
    named = [change for change in whole if change.new and (tree.find(change.new) or "") not in patched]
    if meant := [*diffs, *sorted((change for change in named if not tree.is_quote(change)), key=tree.fit)]:
        return meant
    return [change for change in whole if not tree.is_quote(change)] or whole


class _FileTree:
    """A workspace's files, with the changes applied so far. It finds the file that a change is meant for."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.changed = workspace, dict[str, str | None]()
        self.guesses_left = _MAX_GUESSES

    @cached_property
    def names(self) -> set[str]:
        return list_initial_files(self.workspace)

    @cached_property
    def paths_by_basename(self) -> defaultdict[str, list[str]]:
        paths = defaultdict(list)
        for name in self.names:
            paths[posixpath.basename(name)].append(name)
        return paths

    @cached_property
    def suffixes(self) -> set[str]:
        return {posixpath.splitext(name)[1] for name in self.names} - {""}

    @cached_property
    def shown(self) -> list[str]:
        """Return the editable files that the model was shown. A change with no path is for one of these."""
        shown = self.workspace.shown if isinstance(self.workspace, Repository) else None
        paths = {split_shown(entry)[0] for entry in shown} if shown else self.names
        return sorted(filter(self.workspace.is_editable, paths))

    def looks_like_path(self, word: str) -> bool:
        return word in self.names or posixpath.splitext(word)[1] in self.suffixes

    def find(self, name: str) -> str | None:
        """Return the existing path that `name` means. The name may lack its first folders, or be absolute."""
        if not name:
            return self.shown[0] if len(self.shown) == 1 else None
        plain = _normalise_path(name)
        if found := next((path for path in (plain, name) if path in self.names or path in self.changed), None):
            return found
        longer = [path for path in self.paths_by_basename[posixpath.basename(plain)] if path.endswith(f"/{plain}")]
        for pool in ([path for path in longer if path in self.shown], longer):
            if len(pool) == 1:
                return pool[0]
        return self.find_by_suffix(name) if name.startswith("/") else None

    def find_by_suffix(self, name: str) -> str | None:
        path = f"/{_normalise_path(name)}"
        ends = (known for known in self.paths_by_basename[posixpath.basename(path)] if path.endswith(f"/{known}"))
        return max(ends, key=len, default=None)

    def original_text(self, change: FileChange) -> str:
        name = self.find(change.new or "")
        return (name and read_initial_file(self.workspace, name)) or ""

    def fit(self, change: FileChange) -> int:
        """Return how well a change fits its file: the definitions that a whole file keeps, or 1 if a diff applies."""
        if change.text is not None:
            return len(defined_names(self.original_text(change)) & defined_names(change.text))
        with suppress(PatchError):
            apply_hunks(self.original_text(change), change.hunks)
            return 1
        return 0

    def is_quote(self, change: FileChange) -> bool:
        """Return whether the text of the change is already in its file."""
        words = " ".join((change.text or "").split())
        return bool(words) and words in " ".join(self.original_text(change).split())

    def with_path(self, change: FileChange) -> FileChange:
        """Return the change with the path of the file that it fits best, if it names no file or a missing one."""
        names = (change.old, change.new)
        lost = all(names) and _needs_old_text(change) and not any(self.find(name or "") for name in names)
        if lost and (name := self.find_by_suffix(change.old or "") or self.find_by_suffix(change.new or "")):
            return replace(change, old=name, new=change.new if change.moves else name)
        if not (change.new == "" or lost) or not 0 < len(self.shown) <= _MAX_GUESSES or self.guesses_left <= 0:
            return change
        self.guesses_left -= 1
        guesses = [replace(change, old=name, new=name) for name in self.shown]
        fits = list(map(self.fit, guesses))
        return guesses[fits.index(max(fits))] if max(fits) and fits.count(max(fits)) == 1 else change

    def apply(self, change: FileChange) -> None:
        stated, found = change.new or change.old or "", None if change.old is None else self.find(change.old)
        if not found and change.old and change.new and change.old != change.new:
            found = self.find(change.new)
        if not (found or stated):
            raise PatchError("the reply does not say which file it is")
        if change.text is not None:
            merged = found and found.endswith(".py") and with_definitions(self._current_text(found), change.text)
            self.changed[found or self._validate_new_path(stated)] = merged or change.text
        elif not found:
            if change.new is None or change.moves or _needs_old_text(change):
                raise PatchError("there is no such file")
            self.changed[self._validate_new_path(stated)] = apply_hunks("", change.hunks)
        elif change.new is None:
            self.changed[found] = None
        else:
            text = self._patched_text(found, change)
            self.changed |= {found: None, self._validate_new_path(change.new): text} if change.moves else {found: text}

    def _current_text(self, name: str) -> str:
        return self.changed.get(name) or read_initial_file(self.workspace, name) or ""

    def _patched_text(self, name: str, change: FileChange) -> str:
        """Apply a diff on top of earlier changes to the file, or to the original if it does not fit those."""
        if name in self.changed:
            with suppress(PatchError):
                return apply_hunks(self.changed[name] or "", change.hunks)
        return apply_hunks(read_initial_file(self.workspace, name) or "", change.hunks)

    def _validate_new_path(self, name: str) -> str:
        parts = (plain := _normalise_path(name)).split("/")
        if {"", ".", "..", ".git"} & {*parts} or ":" in plain or not plain.isprintable():
            raise PatchError("its path does not lie in the repository")
        known, folders = self.names | self.changed.keys(), map(str, PurePosixPath(plain).parents)
        if len(plain.encode()) > 250 or not known.isdisjoint(folders) or f"\n{plain}/" in "\n".join(["", *known]):
            raise PatchError("no file can have that path")
        return plain


def _needs_old_text(change: FileChange) -> bool:
    return any(hunk.side("-") not in ([], [""]) for hunk in change.hunks)


def _normalise_path(name: str) -> str:
    return posixpath.normpath(re.sub(r"^(?:[ab]|/workspace)/", "", name.replace("\\", "/")))
