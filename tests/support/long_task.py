"""A scripted model and a plain agent for a long task, whose tool output is many times the window."""

import json
import random
from bisect import bisect_left
from itertools import pairwise

from scripted import stream

REQUEST = "Read every part of the log in turn, and report the serial number of the turbine gasket."
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
_WORDS = [f"{a}{b}{c}" for a in ("re", "con", "de", "pro", "") for b in ("duc", "ten", "ver", "mis") for c in "tsade"]


def prompt_text(request):
    """Return the request as a chat template might write it."""
    parts = [json.dumps(request.get("tools"))]
    for message in request["messages"]:
        parts += [f"<{message['role']}>", message["content"], json.dumps(message.get("tool_calls", ""))]
    return "\n".join(parts)


def tokens_of(request):
    return len(prompt_text(request)) // 4


def repeated_share(requests):
    """Return the share of prompt tokens that repeat the start of the previous request."""
    texts = [prompt_text(request) for request in requests]
    shared = (_common_prefix_length(*pair) for pair in pairwise(texts))
    return sum(shared) / sum(map(len, texts))


def log_part(number, tokens):
    rng, lines = random.Random(number), [f"part {number}"]
    while sum(map(len, lines)) + len(lines) < 4 * tokens:
        lines.append(" ".join(rng.choices(_WORDS, k=10)))
    return "\n".join(lines)


class Model:
    def __init__(self, steps, reports_usage=True):
        self.steps, self.reports_usage, self.done = steps, reports_usage, 0

    def __call__(self, request):
        usage = {"prompt_tokens": tokens_of(request), "completion_tokens": 9} if self.reports_usage else None
        self.done += 1
        calls = [("read", {"path": f"log/part{self.done}.txt"})] if self.done <= self.steps else []
        return stream("" if calls else "Done.", tool_calls=calls, usage=usage)


def work(chat, result_of):
    """Run an agent's loop. `chat(messages)` gives the model's message, and `result_of(step)` its tool's result."""
    messages = [{"role": "system", "content": "You are a careful agent. " * 160}, {"role": "user", "content": REQUEST}]
    while (reply := chat(messages)).get("tool_calls"):
        result = result_of(len(messages) // 2)
        messages += [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result}]
    return [*messages, reply]


def is_paired(messages):
    open_ids = []
    for message in messages:
        if message["role"] != "tool":
            if open_ids:
                return False
            open_ids = [call["id"] for call in message.get("tool_calls", ())]
        elif not open_ids or open_ids.pop(0) != message["tool_call_id"]:
            return False
    return not open_ids


def _common_prefix_length(a, b):
    return bisect_left(range(1, len(a) + 1), True, key=lambda length: a[:length] != b[:length])
