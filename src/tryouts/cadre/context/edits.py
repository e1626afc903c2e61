"""Tell a model at once when its edit has left a file that does not parse."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...records import Message
from ...util.syntax import grammar_of, syntax_error
from ..project.files import read_inside
from .messages import Use, steps, uses_in


def syntax_notes(messages: Sequence[Message], uses: Sequence[Use], folder: Path | None) -> list[str]:
    """One for each of `uses`, those of the last step of `messages`. Most are empty."""
    last = {use.path: use for use in uses if use.edits and not use.failed and grammar_of(use.path)}
    errors = {path: _new_error(use, messages, folder) for path, use in last.items()}
    return [
        f"\n[{use.path} now has a syntax error, at {errors[use.path]}. Fix it before you go on.]"
        if last.get(use.path) is use and errors[use.path]
        else ""
        for use in uses
    ]


def _new_error(use: Use, messages: Sequence[Message], folder: Path | None) -> str | None:
    """Not one that the file had before the conversation changed it: that is mostly syntax newer than our parsers."""
    text = _text_after(use, messages, folder) or ""
    if not (error := syntax_error(use.path, text)):
        return None
    for edit in reversed([each for each in _uses_of(use.path, messages) if each.edits]):
        if not edit.replacements:
            return error
        for old, new in edit.replacements:
            if not new or text.count(new) != 1:
                return error
            text = text.replace(new, old)
    before = syntax_error(use.path, text) or ""
    return None if before.partition(":")[2] == error.partition(":")[2] else error  # its line may have moved


def _text_after(use: Use, messages: Sequence[Message], folder: Path | None) -> str | None:
    if use.whole_text is not None:
        return use.whole_text
    saved = read_inside(folder, use.path) if folder else None
    if saved is not None and all(new in saved for _, new in use.replacements):  # or it is another project's file
        return saved
    return _replayed(use.path, messages)


def _replayed(path: str, messages: Sequence[Message]) -> str | None:
    """From what the conversation has read and written, for an agent whose files are out of our sight."""
    text: str | None = None
    for use in _uses_of(path, messages):
        if not use.edits:
            whole = "read" in use.name.lower() and len(use.arguments) == 1 and not syntax_error(path, use.result)
            text = use.result if whole else text
        elif use.whole_text is not None or not use.replacements:
            text = use.whole_text
        else:
            for old, new in use.replacements:
                text = text.replace(old, new, 1) if text is not None and old in text else None
    return text


def _uses_of(path: str, messages: Sequence[Message]) -> Iterator[Use]:
    uses = (use for step in steps(messages) for use in uses_in(step))
    return (use for use in uses if posixpath.normpath(use.path) == posixpath.normpath(path) and not use.failed)
