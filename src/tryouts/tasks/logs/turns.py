"""Find the replies in a log's entries, each with the history that it answered. Equal histories are held once."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...records import Json, Message, Request, digest
from ...records.conversation import UnknownPart
from ...records.history import History
from ...records.reasoning import without_reasoning
from .exchanges import Exchange, plain, read_exchange, request_of, response_of

MAX_REPEATS = 4  # a reply that more conversations than this go on from is an example in a prompt, or a greeting

# Why a request is left out.
UNREADABLE = "could not be read"
NO_RESPONSE, NO_REQUEST = "had no reply", "had no request"
_FAILED, _UNFINISHED = "failed", "had a reply that was empty or cut off"
_HOSTED = "used audio, files or tools that only the logged host has"
_UNDEFINED = "called a tool that the request's `tools` do not define"
_CONTINUES = "continued a response that is not in the log"
_AMBIGUOUS = "shared a `custom_id` with another batch"
_BY_STATUS = {"error": _FAILED, "cut_off": _UNFINISHED, "skipped": _HOSTED}


class Turn(NamedTuple):
    history: History
    reply: Message
    setup: Request  # all but the messages; turns with equal setups share one
    model: str | None
    name: str | None  # the id that the log gives it


class Turns:
    """Collects the turns of a log, and the lines that gave none."""

    def __init__(self) -> None:
        self.found: list[Turn] = []
        self.left_out: dict[str, list[int]] = defaultdict(list)  # lines, by reason
        self.first_fault = ""
        self._histories: dict[tuple[str | None, Message], History] = {}
        self._shared: dict[object, Any] = {}  # one of each message, setup and list of tools
        self._ends: set[str] = set()  # the keys of saved conversations that a later line may hold more of
        self._repeats: Counter[str] = Counter()
        self._kept: dict[str, tuple[History, Message | None]] = {}  # by response id, with their instructions
        self._waiting: dict[str, list[tuple[int, Json, Exchange]]] = defaultdict(list)  # for a response, by its id
        self._halves: dict[tuple[str, bool], tuple[int, Json]] = {}  # of a batch, by id and whether it is the request
        self._ambiguous_ids: set[str] = set()  # of requests in joined batches that cannot be told apart

    def add(self, line: int, entry: Json | None) -> None:
        if entry is None:
            return self._unreadable(line, "it is not a valid JSON object")
        body, response = request_of(entry), response_of(entry)
        if "custom_id" in entry and not (body and response):
            if not (other := self._other_half(line, entry, is_request=body is not None)):
                return None
            body, response = body or request_of(other), response or response_of(other)
        return self._read(line, entry, body, response)

    def finish(self) -> None:
        """Deal with what was waiting for a line that never came."""
        for line, entry in self._halves.values():
            self._read(line, entry, request_of(entry), None)
        self.left_out[_CONTINUES] += (line for waiting in self._waiting.values() for line, _, _ in waiting)

    def _other_half(self, line: int, entry: Json, *, is_request: bool) -> Json | None:
        """Return the response to a batch's request, or the reverse. If it has yet to come, keep this half for it."""
        id = str(entry["custom_id"])
        if (rival := self._halves.pop((id, is_request), None)) and rival[1] != entry:
            self._ambiguous_ids.add(id)
            self.left_out[_AMBIGUOUS].append(rival[0])
        if id in self._ambiguous_ids:
            self.left_out[_AMBIGUOUS].append(line)
        elif other := self._halves.pop((id, not is_request), None):
            return other[1]
        else:
            self._halves[id, is_request] = line, entry
        return None

    def _read(self, line: int, entry: Json, body: Json | None, response: Any) -> None:
        if body is None:
            return self.left_out[NO_REQUEST].append(line)
        if response is None and body is not entry:
            return self.left_out[NO_RESPONSE].append(line)
        try:
            ready = [(line, entry, read_exchange(body, response))]
            while ready:
                line, entry, exchange = ready.pop()
                if (id := exchange.previous_id) and id != exchange.response_id and id not in self._kept:
                    self._waiting[id].append((line, entry, exchange))
                elif reason := self._add_exchange(entry, exchange):
                    self.left_out[reason].append(line)
                if exchange.response_id in self._kept:
                    ready += self._waiting.pop(exchange.response_id or "", ())
        except ValueError as error:
            self._unreadable(line, str(error))
        return None

    def _unreadable(self, line: int, fault: str) -> None:
        self.left_out[UNREADABLE].append(line)
        self.first_fault = self.first_fault or fault

    def _add_exchange(self, entry: Json, exchange: Exchange) -> str | None:
        """Add the turns of an exchange. Return why it has none, or lacks some."""
        reply, messages = exchange.reply, list(exchange.request.messages)
        if reply and reply.status in ("error", "skipped"):
            return _BY_STATUS[reply.status]
        known = next((index for index, message in enumerate(messages) if _is_hosted(message)), len(messages))
        if (reply and known < len(messages)) or not known:
            return _HOSTED
        instructions = messages[0] if exchange.has_instructions else None
        history = self._continued(exchange.previous_id, instructions, messages[:known])
        given = next(filter(None, map(entry.get, ("custom_id", "id", "request_id"))), None)
        name = str(given).strip() if isinstance(given, str | int) else None
        turn = Turn(history, history.last, self._setup(exchange.request), exchange.model, name)
        if reply is None:
            lack = self._add_conversation(turn)
            return _HOSTED if known < len(messages) else lack
        said = plain(Message("assistant", reply.text, tool_calls=reply.tool_calls))
        if exchange.response_id:
            self._kept[exchange.response_id] = self._extended(history, said), instructions
        if reply.status != "completed" or not _says_something(said):
            return _UNFINISHED
        return self._keep([turn._replace(reply=self._shared.setdefault(said, said))])

    def _keep(self, turns: list[Turn]) -> str | None:
        """Keep the turns, except those that call a tool which no candidate would be offered. Say if any did."""
        kept = [turn for turn in turns if _has_its_tools(turn)]
        self.found += kept
        return _UNDEFINED if len(kept) < len(turns) else None

    def _add_conversation(self, whole: Turn) -> str | None:
        """Add a turn for each reply of a saved conversation. Return why it has none, or lacks some.

        An app may save a conversation again as it grows, so the replies up to the end of an earlier line are skipped.
        So is a reply that more than `MAX_REPEATS` lines hold, unless it is the last.
        """
        turns, has_replies = [], False
        for history in whole.history.backwards():
            earlier, reply = history.earlier, history.last
            if (
                earlier
                and reply.role == "assistant"
                and earlier.last.role in ("user", "tool")
                and _says_something(reply)
            ):
                has_replies, is_end = True, history is whole.history
                if history.key in self._ends and not is_end:
                    self._ends.remove(history.key)
                    break
                self._repeats[history.key] += 1
                if is_end or self._repeats[history.key] <= MAX_REPEATS:
                    name = whole.name and (whole.name if is_end else f"{whole.name}/{len(history)}")
                    turns.append(whole._replace(history=earlier, reply=reply, name=name))
        self._ends.add(whole.history.key)
        return self._keep(turns[::-1]) if has_replies else NO_RESPONSE

    def _continued(self, previous_id: str | None, instructions: Message | None, messages: list[Message]) -> History:
        """Return the history of a request, with what the host kept for it. New instructions replace the kept ones."""
        history, old = self._kept.get(previous_id or "", (None, None))
        if history:
            messages = messages[1:] if instructions else messages
            if old != instructions:
                messages = [*filter(None, [instructions]), *history[bool(old) :], *messages]
                history = None
        for message in messages:
            history = self._extended(history, message)
        assert history is not None
        return history

    def _extended(self, earlier: History | None, message: Message) -> History:
        key = earlier.key if earlier else None
        if (history := self._histories.get((key, message))) is None:
            message = self._shared.setdefault(message, message)
            history = self._histories[key, message] = History(earlier, message)
        return history

    def _setup(self, request: Request) -> Request:
        tools = self._shared.setdefault(key := digest(request.tools), tuple(request.tools))
        setup = replace(request, messages=(), tools=tools)
        shared: Request = self._shared.setdefault(digest(key, request.settings, request.max_tokens), setup)
        return shared


def _is_hosted(message: Message) -> bool:
    return any(isinstance(part, UnknownPart) for part in message.attachments)


def _has_its_tools(turn: Turn) -> bool:
    return all(
        any(tool["function"]["name"] == call.name for tool in turn.setup.tools) for call in turn.reply.tool_calls
    )


def _says_something(reply: Message) -> bool:
    return bool(reply.tool_calls or without_reasoning(reply.text))
