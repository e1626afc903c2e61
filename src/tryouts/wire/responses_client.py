"""A client's side of OpenAI's Responses format: write a request, and read the response."""

from collections.abc import Iterator

import msgspec

from ..records import Image, Json, Message, Request, Text
from ..records.conversation import Part
from .chat_completions import request_fields
from .event_stream import EventStream
from .faults import classify_error
from .responses import final_response, read_written
from .stream import as_count


def encode_request(request: Request, model: str, runtime_fields: Json) -> Json:
    """Return a request's body. It asks the server to keep nothing, so reasoning cannot be sent back."""
    fields = request_fields(request, model, runtime_fields)
    shape, effort = fields.pop("response_format", None), fields.pop("reasoning_effort", None)
    translated = {
        "max_output_tokens": fields.pop("max_tokens", None),
        "tools": list(map(_tool, fields.pop("tools", ()))),
        "tool_choice": _flattened(fields.pop("tool_choice", None)),
        "text": shape and {"format": _flattened(shape)},
        "reasoning": effort and {"effort": effort},
    }
    items = [item for message in request.messages for item in _items(message)]
    return {"input": items, "store": False} | {name: value for name, value in translated.items() if value} | fields


def _flattened(value: object) -> object:
    """Lift the fields that Chat Completions nests under the name of their type."""
    match value:
        case {"type": str(kind), "function": dict(inner)} | {"type": str(kind), "json_schema": dict(inner)}:
            return {"type": kind} | inner
    return value


def _tool(tool: Json) -> object:
    """Here a function's schema is strict unless it says otherwise, and in Chat Completions it is not."""
    return {"strict": False} | flat if "function" in tool and isinstance(flat := _flattened(tool), dict) else tool


def _items(message: Message) -> Iterator[Json]:
    content = list(map(_part, message.parts)) if message.attachments else message.text
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": content}
    elif content or not message.tool_calls:
        yield {"type": "message", "role": message.role, "content": content}
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments or "{}"}


def _part(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_text", "text": part.text} if isinstance(part, Text) else part.extra


class ResponsesStream(EventStream):
    """Takes text as it comes, and tool calls from the whole response, which ends the stream."""

    def __init__(self) -> None:
        super().__init__()
        self._finished_items: list[Json] = []  # the events that each ended an output item

    def read_fields(self, event: Json, now_s: float | None) -> None:
        match event:
            case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}:
                self.add_tokens(text, None, now_s)
            case {"type": "response.reasoning_text.delta", "delta": str(thought)}:
                self.add_tokens(None, thought, now_s)
            case {"type": "response.function_call_arguments.delta"}:
                self.add_tokens(None, None, now_s, of_tool=True)
            case {"type": "response.output_item.done"}:
                self._finished_items.append(event)
            case {"type": "response.completed" | "response.incomplete" | "response.failed"}:
                self._read_whole(final_response([*self._finished_items, event]))
            case {"output": list()}:
                self._read_whole(event)
            case {"type": "error"} | {"error": _}:
                raise classify_error(event.get("error") or event)

    def _read_whole(self, response: Json) -> None:
        if (reply := read_written(response)).status == "error":
            raise classify_error(response.get("error") or "the response failed")
        if not self.chunks:
            self.add_tokens(reply.text, reply.reasoning, None)
        self.tool_calls = []
        for call in reply.tool_calls:
            self.extend_tool_call(self.start_tool_call(), call.name, call.id, call.arguments)
        self.has_end_marker, self.finish_reason = True, "tool_calls" if reply.tool_calls else "stop"
        if reply.status == "cut_off":
            is_filtered = response.get("incomplete_details") == {"reason": "content_filter"}
            self.finish_reason = "content_filter" if is_filtered else "length"
        self.model, usage = msgspec.convert(response.get("model"), str | None), response.get("usage") or {}
        self.prompt_tokens, self.output_tokens = map(as_count, map(usage.get, ("input_tokens", "output_tokens")))
        self.cached_tokens = as_count((usage.get("input_tokens_details") or {}).get("cached_tokens"))
        self.reasoning_tokens = as_count((usage.get("output_tokens_details") or {}).get("reasoning_tokens")) or 0
