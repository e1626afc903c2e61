"""Read a log's entry as a request and its reply, in whichever API they were made."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...records import Image, Json, Message, Reply, Request, Settings, Text, ToolCall
from ...records.conversation import message_of
from ...util.nesting import check_depth
from ...wire import chat_completions, messages, responses
from ...wire.faults import Fault
from ...wire.messages_client import MessagesStream
from ...wire.stream import ReplyStream
from .entries import REQUEST_KEYS, RESPONSE_KEYS, parse_object, unwrapped

# Of a request's other fields, only these are sent again. The rest belong to one host, or could make a server do more.
_SENT_FIELDS = (
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "presence_penalty",
    "frequency_penalty",
)
_READ_FIELDS = ("tools", "max_tokens", "max_completion_tokens", "temperature", "top_p", *_SENT_FIELDS)


class Exchange(NamedTuple):
    request: Request
    reply: Reply | None  # None for a saved conversation, whose replies are among its messages
    model: str | None
    response_id: str | None = None  # under which the Responses API keeps it for a later request
    previous_id: str | None = None  # the kept response or conversation that this request continues
    has_instructions: bool = False  # its first message is `instructions`, which are not kept


def request_of(entry: Json) -> Json | None:
    """Return the body of an entry's request, if it has one."""
    bodies = (*(unwrapped(entry.get(key)) for key in REQUEST_KEYS), entry)
    return next(
        (body for body in bodies if isinstance(body, dict) and (body.get("messages") or body.get("input"))), None
    )


def response_of(entry: Json) -> Any:
    """Return the body of an entry's response, the text or events of its stream, or None."""
    status = entry.get("status") or entry.get("status_code") or entry.get("response_status") or entry.get("level")
    if status in ("failure", "ERROR") or (isinstance(status, int) and status >= 400):
        return {"error": status}
    found = next(filter(None, (unwrapped(entry.get(key)) for key in RESPONSE_KEYS)), None)
    is_inline = entry.get("choices") or entry.get("error") or ("input" in entry and entry.get("output"))
    return found or (entry if is_inline else None)


def read_exchange(body: Json, response: Any) -> Exchange:
    """Read a request's body and its response. Raises ValueError if either has a shape that no API has."""
    body = {name: value for name, value in body.items() if value != "NOT_GIVEN"}  # how the SDKs print no value
    try:
        if isinstance(response, str) and response.lstrip().startswith(("data:", "event:", ":")):
            lines = (line[5:] for line in response.encode().splitlines() if line.startswith(b"data:"))
            response = [*filter(None, map(parse_object, lines))]
        if isinstance(response, list) and any(str(event.get("type")).startswith("response.") for event in response):
            response = responses.final_response(response)
        reply = None if response is None else _read_reply(response)
        told = response if isinstance(response, dict) else {}
        model = msgspec.convert(body.get("model") or told.get("model"), str | None)
        if body.get("messages"):
            request = messages.read_request(body) if messages.is_request(body) else _read_chat_request(body)
            return Exchange(_as_sent_again(request), reply, model)
        kept = body.get("conversation")
        kept = kept and str(kept["id"] if isinstance(kept, dict) else kept)
        ids = kept or told.get("id"), kept or body.get("previous_response_id")
        id, previous_id = msgspec.convert(ids, list[str | None])
        request = _as_sent_again(responses.read_request(body))
        return Exchange(request, reply, model, id, previous_id, bool(body.get("instructions")))
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _read_reply(response: Any) -> Reply:
    match response:
        case str():
            return Reply(response)
        case {"error": error} if error:
            return Reply(status="error")
        case {"type": "errored" | "canceled" | "expired"}:
            return Reply(status="error")
        case {"choices": _}:
            return _read_chat_reply([response], None)
        case {"output": list()}:
            return responses.read_response(response)
        case {"type": "message"} | {"stop_reason": _} | {"content": list()}:
            return _read_messages_reply([response])
        case {"role": "assistant"}:
            return _read_chat_reply([{"choices": [{"message": response}]}], None)
        case list() if any("choices" in event for event in response):
            return _read_chat_reply(response, 0.0)
        case list():
            return _read_messages_reply(response)
    raise ValueError("its response is of no API that tryouts knows")


def _read_chat_reply(events: list[Json], now_s: float | None) -> Reply:
    stream = chat_completions.ChatStream()
    try:
        for event in events:
            first = [choice for choice in event.get("choices") or () if not choice.get("index")][:1]
            first = [each | {"message": _with_tools(each["message"])} if "message" in each else each for each in first]
            stream.read_event(msgspec.json.encode({"choices": first, "error": event.get("error")}), now_s)
    except Fault:
        return Reply(status="error")
    return _logged_reply(stream)


def _read_messages_reply(events: list[Json]) -> Reply:
    stream = MessagesStream()
    try:
        for event in events:
            stream.read_fields(event, None)
    except Fault:
        return Reply(status="error")
    return Reply(status="skipped") if stream.is_hosted else _logged_reply(stream)


def _logged_reply(stream: ReplyStream) -> Reply:
    is_whole = stream.is_complete and stream.finish_reason not in ("length", "content_filter")
    return replace(stream.reply(0), status="completed" if is_whole else "cut_off")


def _read_chat_request(body: Json) -> Request:
    fields = {name: body[name] for name in _READ_FIELDS if name in body}
    if functions := body.get("functions"):
        fields["tools"] = [{"type": "function", "function": function} for function in functions]
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    request = chat_completions.read_request(fields | {"messages": [*system, *map(_with_tools, body["messages"])]})
    return replace(request, tools=[tool for tool in request.tools if "name" in tool.get("function", ())])


def _with_tools(message: Json) -> Json:
    """Rewrite a message that uses OpenAI's older `function_call` or `function` role as one that uses tools."""
    if call := message.get("function_call"):
        return message | {"tool_calls": [{"id": call["name"], "function": call}]}
    return message | {"role": "tool", "tool_call_id": message["name"]} if message.get("role") == "function" else message


def _as_sent_again(request: Request) -> Request:
    """Return the request without what only the logged host understands, and with its settings checked."""
    given = request.settings
    check_depth([*request.tools, given.extra])
    msgspec.convert([tool["function"]["name"] for tool in request.tools], list[str])
    extra = {name: value for name in _SENT_FIELDS if (value := (given.extra or {}).get(name)) is not None}
    if not request.tools:
        extra = {name: value for name, value in extra.items() if "tool" not in name}
    shape = msgspec.convert(extra.get("response_format", {}), Json)
    if shape.get("type") not in ("json_object", "json_schema"):
        extra.pop("response_format", None)
    schema = msgspec.convert(shape.get("json_schema", {}).get("schema"), Json | None)
    fields = {"temperature": given.temperature, "top_p": given.top_p or None, "extra": extra or None}
    return replace(
        request,
        messages=list(map(plain, request.messages)),
        settings=msgspec.convert(fields, Settings),
        response_schema=schema,
    )


def plain(message: Message) -> Message:
    """Return a message without reasoning and unknown fields. Raises ValueError for a value of the wrong type."""
    if isinstance(message.content, str) and not message.tool_calls:
        return Message(message.role, message.content, tool_call_id=_checked(message.tool_call_id))
    parts = [replace(part, extra=None) if isinstance(part, Text | Image) else part for part in message.parts]
    calls = [ToolCall(*map(_checked, (call.name, call.arguments or "{}", call.id))) for call in message.tool_calls]
    return message_of(message.role, parts, calls, _checked(message.tool_call_id))


def _checked(text: Any) -> Any:
    if not isinstance(text, str | None):
        raise ValueError("a tool call's name or id is not text")
    return text
