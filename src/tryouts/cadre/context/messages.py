"""Read the tool calls of a conversation. A model wrote their arguments, so nothing here trusts their shape."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec

from ...records import Json, Message, ToolCall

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


class Use(msgspec.Struct, frozen=True):
    """A tool call, with its result where that has come."""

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
        """OpenAI's format has no flag for it, so this goes by how a short result begins."""
        return len(self.result) < 2000 and bool(_FAILURE.match(self.result))

    @property
    def whole_text(self) -> str | None:
        """What it writes, where that is the whole file."""
        appends = self.arguments.get("append") or self.arguments.get("mode") == "append"
        return None if appends or self.replacements else self.argument("content", "file_text", "contents")

    @property
    def replacements(self) -> list[tuple[str, str]]:
        listed = self.arguments.get("edits")
        edits = [
            Use("", each)
            for each in (listed if isinstance(listed, list) else [self.arguments])
            if isinstance(each, dict)
        ]
        pairs = ((edit.argument(*_OLD_KEYS), edit.argument(*_NEW_KEYS)) for edit in edits)
        return [(old, new) for old, new in pairs if old is not None and new is not None]

    @property
    def wrote(self) -> list[str]:
        return [self.whole_text or "", *(new for _, new in self.replacements)]

    @property
    def said(self) -> list[str]:
        """What it writes or runs."""
        return [*self.wrote, self.argument("command", "cmd") or ""]

    @property
    def query_keys(self) -> list[str]:
        return [key for key in _QUERY_KEYS if key in self.arguments]

    @property
    def query(self) -> str:
        return " ".join(text for key in self.query_keys for text in strings_in(self.arguments[key]))

    def argument(self, *names: str) -> str | None:
        return next((value for name in names if isinstance(value := self.arguments.get(name), str)), None)


@lru_cache(256)
def is_search(name: str) -> bool:
    """Of the web. Agents name their tools freely, so this goes by the usual words."""
    return bool(_SEARCH.match(name))


@lru_cache(256)
def is_web(name: str) -> bool:
    return is_search(name) or bool(_FETCH.match(name))


def tool_names(tools: Sequence[Json]) -> list[str]:
    return [str(function.get("name")) for tool in tools if isinstance(function := tool.get("function"), dict)]


def parse_arguments(arguments: str) -> Json | None:
    try:
        return msgspec.json.decode(arguments or "{}", type=Json)
    except (ValueError, RecursionError):
        return None


def strings_in(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def steps(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Each message with the tool results that follow it. Nothing ever parts a step."""
    starts = [index for index, message in enumerate(messages) if message.role != "tool" or index == 0]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        yield messages[start:end]


def uses_in(step: Sequence[Message]) -> list[Use]:
    """One for each result of the step, in their order."""
    calls = step[0].tool_calls
    by_id: dict[str | None, ToolCall] = {call.id: call for call in calls}
    uses = []
    for index, result in enumerate(step[1:]):
        named = by_id.get(result.tool_call_id) if len(by_id) == len(calls) else None
        call = named or (calls[index] if index < len(calls) else ToolCall("", ""))
        uses.append(Use(call.name, parse_arguments(call.arguments) or {}, result.text))
    return uses


def turn_start(messages: Sequence[Message]) -> int:
    """Where the user's last prompt is. An image that a tool returned comes as a user's message, and is no prompt."""
    return next((index for index in reversed(range(len(messages))) if is_prompt(messages, index)), 0)


def is_prompt(messages: Sequence[Message], index: int) -> bool:
    carries_result = index > 0 and messages[index - 1].role == "tool" and messages[index].attachments
    return messages[index].role == "user" and not carries_result
