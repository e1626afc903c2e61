"""Answer in OpenAI's Responses format."""

import itertools
import secrets
import time
from contextlib import suppress

from ..records import Call, Json, Reply, Request, ToolCall
from ..util.nesting import decode_object
from .chat_completions import finish_reason
from .responder import BlockKind, BlockResponder, Failure, as_chat, named_event
from .responses import client_tools, read_request

_PARTS = {"reasoning": "reasoning_text", "text": "output_text"}
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED = ("instructions", "max_output_tokens", "parallel_tool_calls", "temperature", "tool_choice", "tools", "top_p")


class ResponsesResponder(BlockResponder):
    streams_overflow = True

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._items: list[Json] = []
        self._state: Json = {"id": _new_id("resp"), "object": "response", "created_at": int(time.time())}
        self._state |= {"status": "in_progress", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        self._echoed: Json = {}  # only at the end, since an agent's instructions and tools are long
        self._tools: dict[str, Json] = {}
        self._sequence = itertools.count()

    def read(self, fields: Json) -> Request:
        request = read_request(fields)
        if fields.get("previous_response_id") or fields.get("conversation"):
            raise ValueError("no response is kept here, so send the whole conversation as `input`")
        self._echoed = {name: fields[name] for name in _ECHOED if fields.get(name) is not None}
        self._tools = client_tools(fields.get("tools") or ())
        return as_chat(request)

    def response(self) -> Json:
        return self._state | {"model": self.model, "output": self._items}

    def error_events(self, failure: Failure) -> bytes:
        opening, error = self.start_once(), {"code": failure.code, "message": failure.message}
        self._state |= {"status": "failed", "error": error}
        return opening + self._event("error", error=error, **error) + self._report("failed")

    def start(self) -> bytes:
        return self._report("created") + self._report("in_progress")

    def ping(self) -> bytes:
        return self._event("response.in_progress", response=self.response() | {"output": []})

    def open_block(self, kind: BlockKind) -> bytes:
        reasoning: Json = {"id": _new_id("rs"), "type": "reasoning", "summary": []}
        message: Json = {"id": _new_id("msg"), "type": "message", "role": "assistant"}
        added = self._add_item((reasoning if kind == "reasoning" else message) | {"content": []})
        return added + self._item_event("content_part.added", content_index=0, part=_part(kind, ""))

    def extend_block(self, kind: BlockKind, piece: str) -> bytes:
        return self._item_event(f"{_PARTS[kind]}.delta", content_index=0, delta=piece, logprobs=[])

    def close_block(self, kind: BlockKind, text: str) -> bytes:
        return (
            self._item_event(f"{_PARTS[kind]}.done", content_index=0, text=text, logprobs=[])
            + self._item_event("content_part.done", content_index=0, part=_part(kind, text))
            + self._complete_item(content=[_part(kind, text)])
        )

    def tool_call(self, call: ToolCall) -> bytes:
        tool = self._tools.get(call.name, {"type": "function", "name": call.name})
        names = {"call_id": call.id} | {key: tool[key] for key in ("name", "namespace") if key in tool}
        if tool["type"] == "custom":
            kind, prefix, field, value = "custom_tool_call", "ctc", "input", _free_text(call.arguments)
        else:
            kind, prefix, field, value = "function_call", "fc", "arguments", call.arguments or "{}"
        return (
            self._add_item({"id": _new_id(prefix), "type": kind, field: ""} | names)
            + self._item_event(f"{kind}_{field}.delta", delta=value)
            + self._item_event(f"{kind}_{field}.done", **{field: value})
            + self._complete_item(**{field: value})
        )

    def finish(self, reply: Reply) -> bytes:
        reason = _INCOMPLETE_REASONS.get(finish_reason(reply))
        status = "incomplete" if reason else "completed"
        self._state |= self._echoed | {"status": status, "usage": _usage(reply.call or Call(wall_s=0))}
        if reason:
            self._state["incomplete_details"] = {"reason": reason}
        return self._report(status)

    def _add_item(self, item: Json) -> bytes:
        self._items.append(item | {"status": "in_progress"})
        return self._item_event("output_item.added", item=self._items[-1])

    def _complete_item(self, **fields: object) -> bytes:
        self._items[-1] |= fields | {"status": "completed"}
        return self._item_event("output_item.done", item=self._items[-1])

    def _item_event(self, step: str, **fields: object) -> bytes:
        place = {"output_index": len(self._items) - 1, "item_id": self._items[-1]["id"]}
        return self._event(f"response.{step}", **place, **fields)

    def _report(self, step: str) -> bytes:
        return self._event(f"response.{step}", response=self.response())

    def _event(self, kind: str, **fields: object) -> bytes:
        return named_event({"type": kind, "sequence_number": next(self._sequence)} | fields)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _part(kind: BlockKind, text: str) -> Json:
    return {"type": _PARTS[kind], "text": text} | ({"annotations": []} if kind == "text" else {})


def _free_text(arguments: str) -> str:
    """Return the text for a custom tool, which the model was asked to give as the argument `input`."""
    with suppress(ValueError):
        if isinstance(text := decode_object(arguments).get("input"), str):
            return text
    return arguments


def _usage(call: Call) -> Json | None:
    if call.prompt_tokens is None or call.output_tokens is None:
        return None
    return {
        "input_tokens": call.prompt_tokens,
        "input_tokens_details": {"cached_tokens": call.cached_tokens or 0, "cache_write_tokens": 0},
        "output_tokens": call.output_tokens,
        "output_tokens_details": {"reasoning_tokens": call.reasoning_tokens or 0},
        "total_tokens": call.prompt_tokens + call.output_tokens,
    }
