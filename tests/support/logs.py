"""Write logs as apps do, and play one back as a server."""

import json
from pathlib import Path

from scripted import stream

from tryouts.tasks.catalog import Catalog

ORDER_TOOL = {
    "type": "function",
    "function": {"name": "get_order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}},
}


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def called(name, id="c1", **arguments):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(text, id="c1"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def pair(messages, reply, **fields):
    response = {"choices": [{"message": reply, "finish_reason": "stop"}]}
    return {"request": {"model": "hosted", "messages": messages, **fields}, "response": response}


def pairs(messages, **fields):
    """The exchanges in which an app would have made a conversation."""
    return [pair(messages[:n], each, **fields) for n, each in enumerate(messages) if each["role"] == "assistant"]


def write_log(entries, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(entry) + "\n" for entry in entries), encoding="utf-8")
    return name


def load_log(entries):
    return Catalog().load(write_log(entries))


def history_key(messages):
    return json.dumps(
        [(each["role"], each["content"] or "", each.get("tool_calls")) for each in messages], sort_keys=True
    )


def replayer(conversations, change=lambda arguments: arguments):
    """Respond with the logged reply to each history, with `change` applied to the arguments of its calls."""
    replies = {
        history_key(messages[:n]): each
        for messages in conversations
        for n, each in enumerate(messages)
        if each["role"] == "assistant"
    }

    def respond(request):
        reply = replies[history_key(request["messages"])]
        functions = (call["function"] for call in reply.get("tool_calls") or ())
        calls = [(function["name"], change(json.loads(function["arguments"]))) for function in functions]
        return [b"".join(stream((reply["content"] or "")[:200], tool_calls=calls))]

    return respond
