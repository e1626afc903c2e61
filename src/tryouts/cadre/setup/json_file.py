"""Change one entry of a JSON file, and keep every other byte: comments, order, spacing and line ends."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from ...errors import UsageError
from ...models.sources.pi import without_comments, without_last_commas
from ...util.text import read_bytes

T = TypeVar("T", list[Any], dict[str, Any])
Key = str | int

_TOKEN_START = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class _EntrySpan(NamedTuple):
    key: Key
    start: int
    value_start: int
    end: int


class JsonFile:
    """One of Pi's JSON files. Like Pi, it accepts a byte-order mark, and in models.json comments and last commas."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text if text.strip() else "{}\n"
        self._newline = "\r\n" if "\r\n" in self.text else "\n"
        self._indent_step = found[1] if (found := re.search(r'\n([ \t]+)"', self.text)) else "  "
        # Positions are the same in all three: `_code` has the comments blanked, and `_bare` the last commas too.
        self._code = self._bare = re.sub("^\ufeff", " ", self.text)
        if path.name == "models.json":
            self._code = without_comments(self._code)
            self._bare = without_last_commas(self._code)
        try:
            self._value = json.loads(self._bare)
        except (ValueError, RecursionError) as error:
            raise _unreadable_error(path, f"is not valid JSON ({error})") from None
        if not isinstance(self._value, dict):
            raise _unreadable_error(path, "holds no JSON object")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = read_bytes(path).decode() if path.exists() else ""
        except UnicodeDecodeError:
            raise _unreadable_error(path, "is not saved as UTF-8, which Pi needs") from None
        return cls(path, text)

    def get(self, key: str, kind: type[T]) -> T:
        """Return a top-level list or object, which is empty if the key is missing."""
        if not isinstance(value := self._value.get(key, kind()), kind):
            raise _unreadable_error(self.path, f"has a {key!r} that is no {'list' if kind is list else 'object'}")
        return value

    def with_entry(self, parent: str, key: Key, value: Any) -> Self:
        """Return the file with `key` set in the top-level object or list `parent`. An index past the end appends."""
        if not (outer := self._find_entry(root := self._bare.index("{"), parent)):
            return self._append_entry(root, parent, [value] if isinstance(key, int) else {key: value})
        if not (entry := self._find_entry(outer.value_start, key)):
            return self._append_entry(outer.value_start, key, value)
        if self._value[parent][key] == value:
            return self
        return self._replace_span(entry.value_start, entry.end, self._format_value(value, self._indent_at(entry.start)))

    def without_entry(self, parent: str, key: Key) -> Self:
        outer = self._find_entry(self._bare.index("{"), parent)
        if not outer or not (entry := self._find_entry(outer.value_start, key)):
            return self
        before = self._code[: entry.start].rstrip()
        comma = re.compile(r"\s*,").match(self._code, entry.end)
        # Remove the line break before the entry too, unless that would join what follows to a comment.
        start = len(self.text[: entry.start].rstrip())
        if start > len(before) and self.text[comma.end() if comma else entry.end] not in "\r\n":
            start = entry.start
        if comma:
            return self._replace_span(start, comma.end(), self.text[entry.end : comma.end() - 1])
        return self._replace_span(len(before) - before.endswith(","), entry.end, self.text[len(before) : start])

    def _entry_spans(self, opening: int) -> Iterator[_EntrySpan]:
        """Yield the key and position of each entry of the object or list whose bracket is at `opening`."""
        position, index = self._next_item_start(opening + 1), 0
        while self._bare[position] not in "]}":
            key, value_start = index, position
            if self._bare[opening] == "{":
                key, after = _DECODER.raw_decode(self._bare, position)
                value_start = self._next_item_start(after)
            _, end = _DECODER.raw_decode(self._bare, value_start)
            yield _EntrySpan(key, position, value_start, end)
            position, index = self._next_item_start(end), index + 1

    def _find_entry(self, opening: int, key: Key) -> _EntrySpan | None:
        return {entry.key: entry for entry in self._entry_spans(opening)}.get(key)  # of a repeated key, the last counts

    def _append_entry(self, opening: int, key: Key, value: Any) -> Self:
        outer, entries = self._indent_at(opening), list(self._entry_spans(opening))
        indent = (entries and self._indent_at(entries[-1].start)) or outer + self._indent_step
        label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        added = f"{self._newline}{indent}{label}{self._format_value(value, indent)}"
        if not entries:
            closing = self._newline + outer if self.text[opening + 1] in "]}" else ""
            return self._replace_span(opening + 1, opening + 1, added + closing)
        # A comment on the last entry's line stays on that line.
        end = entries[-1].end
        rest = re.compile(r"([ \t]*,)?([ \t]*//[^\r\n]*)|").match(self.text, end)
        assert rest
        later = re.compile(r"\s*,").match(self._code, rest.end())
        return self._replace_span(end, rest.end(), f",{rest[2] or ''}{added}{',' if rest[1] and not later else ''}")

    def _replace_span(self, start: int, end: int, text: str) -> Self:
        return type(self)(self.path, self.text[:start] + text + self.text[end:])

    def _format_value(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._indent_step).replace("\n", self._newline + indent)

    def _next_item_start(self, position: int) -> int:
        return next(_TOKEN_START.finditer(self._bare, position)).start()

    def _indent_at(self, position: int) -> str:
        line = self.text[:position].rpartition("\n")[2]
        return line[: len(line) - len(line.lstrip(" \t"))]


def _unreadable_error(path: Path, fault: str) -> UsageError:
    return UsageError(f"{path} {fault}, so nothing was changed. Correct it or move it away, and run again.")
