"""Read the tool calls of a conversation. A model wrote their arguments, so nothing here trusts their shape."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec

from ...records import Json, Message, ToolCall
from ...util.nesting import decode_object

_LOCAL = r"(?!.*(?:file|code|symbol|grep|glob|repo|replace|project|workspace|descry|tool|memory))"
_SEARCH = re.compile(rf"{_LOCAL}.*(?:search|searx|google)", re.IGNORECASE)
_FETCH = re.compile(rf"{_LOCAL}.*(?:web|fetch|brows|url|http|crawl|scrape)", re.IGNORECASE)
_EDIT = re.compile(r"(?!.*todo).*(?:edit|write|patch|replace|create_?file)", re.IGNORECASE)
_FAILURE = re.compile(
    r"\W*(?:\w*error\b|failed|could not|cannot|unable|blocked|denied|not found|enoent|no such|timed out"
    r"|no changes made|found \d+ (?:occurrences|matches) of"
    r"|(?:http|status)\D{0,12}[45]\d\d|[45]\d\d\W+(?:not found|forbidden)|(?:fetch|request|validation) failed)",
    re.IGNORECASE,
)
_OLD_KEYS = ("oldText", "old_string", "old_str", "oldString", "old_text")
_NEW_KEYS = ("newText", "new_string", "new_str", "newString", "new_text")
_QUERY_KEYS = ("query", "queries", "q", "search_query", "search_term", "keywords")


class ToolUse(msgspec.Struct, frozen=True):
    """A tool call with parsed arguments, and its result if there is one yet."""

    name: str
    arguments: Json
    result: str = ""

    @property
    def searches(self) -> bool:
        return is_search(self.name)

    @property
    def is_web(self) -> bool:
        return is_web(self.name)

    @property
    def edits(self) -> bool:
        return bool(_EDIT.match(self.name)) and self.arguments.get("command") != "view"

    @property
    def path(self) -> str:
        return self.argument("path", "file_path", "filePath", "file", "filename") or ""

    @property
    def failed(self) -> bool:
        """Whether the tool failed. The API has no flag for that, so this looks at how a short result begins."""
        return len(self.result) < 2000 and bool(_FAILURE.match(self.result))

    @property
    def whole_text(self) -> str | None:
        """The new content of the file, if the call writes a whole file."""
        appends = self.arguments.get("append") or self.arguments.get("mode") == "append"
        return None if appends or self.replacements else self.argument("content", "file_text", "contents")

    @property
    def replacements(self) -> list[tuple[str, str]]:
        """The pairs of old and new text, if the call edits parts of a file."""
        listed = self.arguments.get("edits")
        items = listed if isinstance(listed, list) else [self.arguments]
        edits = [ToolUse("", item) for item in items if isinstance(item, dict)]
        pairs = ((edit.argument(*_OLD_KEYS), edit.argument(*_NEW_KEYS)) for edit in edits)
        return [(old, new) for old, new in pairs if old is not None and new is not None]

    @property
    def wrote(self) -> list[str]:
        """Every text that the call writes to a file."""
        return [self.whole_text or "", *(new for _, new in self.replacements)]

    @property
    def query_keys(self) -> list[str]:
        return [key for key in _QUERY_KEYS if key in self.arguments]

    @property
    def query(self) -> str:
        values = (self.arguments[key] for key in self.query_keys)
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        return " ".join(item for item in items if isinstance(item, str))

    def argument(self, *names: str) -> str | None:
        """Return the first of these arguments that holds a string."""
        return next((value for name in names if isinstance(value := self.arguments.get(name), str)), None)


@lru_cache(256)
def is_search(name: str) -> bool:
    """Return whether a tool's name suggests a web search."""
    return bool(_SEARCH.match(name))


@lru_cache(256)
def is_web(name: str) -> bool:
    """Return whether a tool's name suggests a web search or a fetch."""
    return is_search(name) or bool(_FETCH.match(name))


def tool_names(tools: Sequence[Json]) -> list[str]:
    return [str(function.get("name")) for tool in tools if isinstance(function := tool.get("function"), dict)]


def parse_arguments(arguments: str) -> Json | None:
    try:
        return decode_object(arguments or "{}")
    except ValueError:
        return None


def steps(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Split messages into steps. A step is one message and the tool results that follow it."""
    starts = [index for index, message in enumerate(messages) if message.role != "tool" or index == 0]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        yield messages[start:end]


def uses_in(step: Sequence[Message]) -> list[ToolUse]:
    """Pair each tool result of a step with its call, in the order of the results."""
    calls = step[0].tool_calls
    by_id: dict[str | None, ToolCall] = {call.id: call for call in calls}
    uses = []
    for index, result in enumerate(step[1:]):
        named = by_id.get(result.tool_call_id) if len(by_id) == len(calls) else None
        call = named or (calls[index] if index < len(calls) else ToolCall("", ""))
        uses.append(ToolUse(call.name, parse_arguments(call.arguments) or {}, result.text))
    return uses


def turn_start(messages: Sequence[Message]) -> int:
    """Return the index of the user's last prompt."""
    return next((index for index in reversed(range(len(messages))) if is_prompt(messages, index)), 0)


def is_prompt(messages: Sequence[Message], index: int) -> bool:
    """Return whether the user wrote this message. Agents also use the user's role to pass on a tool's image."""
    carries_result = index > 0 and messages[index - 1].role == "tool" and messages[index].attachments
    return messages[index].role == "user" and not carries_result
