"""Answer in Anthropic's Messages format."""

import secrets

import msgspec

from ..records import Call, Json, Reply, Request, ToolCall, digest
from .chat_completions import finish_reason
from .messages import read_request, tool_input
from .responder import OVERFLOW, BlockKind, BlockResponder, Failure, as_chat, named_event

_FIELDS = {"reasoning": "thinking", "text": "text"}  # each is also the type of its block
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {404: "not_found_error", 413: "request_too_large", 502: "api_error", 504: "timeout_error"}


class MessagesResponder(BlockResponder):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._id = f"msg_{secrets.token_hex(12)}"
        self._blocks: list[Json] = []
        self._stop: Json = {"stop_reason": None, "stop_sequence": None}
        self._usage: Json = {"input_tokens": 0, "output_tokens": 0}  # known only at the end
        self._shows_thinking = False
        self._call_ids: list[str | None] = []  # of the whole conversation

    def read(self, fields: Json) -> Request:
        request = as_chat(read_request(fields))
        self._shows_thinking = bool(request.settings.thinking)  # other clients expect the first block to be the text
        self._call_ids = [call.id for message in request.messages for call in message.tool_calls]
        return request

    def response(self) -> Json:
        head = {"id": self._id, "type": "message", "role": "assistant", "model": self.model}
        return head | {"content": self._blocks, "usage": self._usage} | self._stop

    def token_count(self, tokens: int) -> Json:
        return {"input_tokens": tokens}

    def error_body(self, failure: Failure) -> Json:
        cause = "prompt is too long: " if failure.code == OVERFLOW else ""  # the words on which agents compact
        kind = _ERROR_TYPES.get(failure.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": cause + failure.message}}

    def error_events(self, failure: Failure) -> bytes:
        return named_event(self.error_body(failure))

    def token_events(self, text: str | None, reasoning: str | None) -> bytes:
        return super().token_events(text, reasoning if self._shows_thinking else None) or self.ping()

    def start(self) -> bytes:
        return named_event({"type": "message_start", "message": self.response()})

    def ping(self) -> bytes:
        return named_event({"type": "ping"})

    def open_block(self, kind: BlockKind) -> bytes:
        field = _FIELDS[kind]
        return self._open({"type": field, field: ""} | ({"signature": ""} if kind == "reasoning" else {}))

    def extend_block(self, kind: BlockKind, piece: str) -> bytes:
        return self._event("delta", delta={"type": f"{_FIELDS[kind]}_delta", _FIELDS[kind]: piece})

    def close_block(self, kind: BlockKind, text: str) -> bytes:
        self._blocks[-1][_FIELDS[kind]] = text
        return self._event("stop")

    def tool_call(self, call: ToolCall) -> bytes:
        # Some servers number the calls of each reply afresh, and Claude Code drops one whose id it has seen.
        self._call_ids.append(digest(self._call_ids)[:9] if call.id in self._call_ids else call.id)
        opening = self._open({"type": "tool_use", "id": self._call_ids[-1], "name": call.name, "input": {}})
        arguments = self._blocks[-1]["input"] = tool_input(call.arguments)
        delta = {"type": "input_json_delta", "partial_json": msgspec.json.encode(arguments).decode()}
        return opening + self._event("delta", delta=delta) + self._event("stop")

    def finish(self, reply: Reply) -> bytes:
        self._stop["stop_reason"], call = _STOP_REASONS[finish_reason(reply)], reply.call or Call(wall_s=0)
        self._usage = {
            "input_tokens": max(0, (call.prompt_tokens or 0) - (call.cached_tokens or 0)),
            "cache_read_input_tokens": call.cached_tokens or 0,
            "output_tokens": call.output_tokens or 0,
        }
        last = named_event({"type": "message_delta", "delta": self._stop, "usage": self._usage})
        return last + named_event({"type": "message_stop"})

    def _open(self, block: Json) -> bytes:
        self._blocks.append(block)
        return self._event("start", content_block=block)

    def _event(self, step: str, **fields: object) -> bytes:
        return named_event({"type": f"content_block_{step}", "index": len(self._blocks) - 1} | fields)
