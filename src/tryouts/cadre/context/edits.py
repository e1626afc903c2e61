"""Tell a model at once when its edit has left a file that does not parse."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...records import Message
from ...util.syntax import grammar_of, syntax_error
from ..project.files import read_inside
from .messages import ToolUse, steps, uses_in


def syntax_notes(messages: Sequence[Message], uses: Sequence[ToolUse], folder: Path | None) -> list[str]:
    """Return a note for each tool use of the last step: the syntax error that it left, or ""."""
    last = {use.path: use for use in uses if use.edits and not use.failed and grammar_of(use.path)}
    errors = {id(use): error for use in last.values() if (error := _new_syntax_error(use, messages, folder))}
    note = "\n[{} now has a syntax error, at {}. Fix it before you go on.]"
    return [note.format(use.path, errors[id(use)]) if id(use) in errors else "" for use in uses]


def _new_syntax_error(use: ToolUse, messages: Sequence[Message], folder: Path | None) -> str | None:
    """Return the syntax error in an edited file, unless it was there before: that is usually just newer syntax."""
    text = _text_after_edit(use, messages, folder) or ""
    if not (error := syntax_error(use.path, text)):
        return None
    for edit in reversed([other for other in _uses_of_path(use.path, messages) if other.edits]):
        if not edit.replacements:
            return error
        for old, new in edit.replacements:
            if not new or text.count(new) != 1:
                return error
            text = text.replace(new, old)
    before = syntax_error(use.path, text) or ""
    return None if before.partition(":")[2] == error.partition(":")[2] else error  # its line may have moved


def _text_after_edit(use: ToolUse, messages: Sequence[Message], folder: Path | None) -> str | None:
    """Return a file's text after an edit: from the call, from the disk, or else rebuilt from the conversation."""
    if use.whole_text is not None:
        return use.whole_text
    saved = read_inside(folder, use.path) if folder else None
    if saved is not None and all(new in saved for _, new in use.replacements):  # otherwise it is another project's file
        return saved
    return _replay_edits(use.path, messages)


def _replay_edits(path: str, messages: Sequence[Message]) -> str | None:
    """Rebuild a file's text from the conversation's reads and edits, or return None if they do not tell it."""
    text: str | None = None
    for use in _uses_of_path(path, messages):
        if not use.edits:
            whole = "read" in use.name.lower() and len(use.arguments) == 1 and not syntax_error(path, use.result)
            text = use.result if whole else text
        elif use.whole_text is not None or not use.replacements:
            text = use.whole_text
        else:
            for old, new in use.replacements:
                text = text.replace(old, new, 1) if text is not None and old in text else None
    return text


def _uses_of_path(path: str, messages: Sequence[Message]) -> Iterator[ToolUse]:
    """Yield the successful tool uses on this path, in order."""
    uses = (use for step in steps(messages) for use in uses_in(step))
    return (use for use in uses if posixpath.normpath(use.path) == posixpath.normpath(path) and not use.failed)
